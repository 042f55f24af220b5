#include "pause/step.h"

#include <sys/prctl.h>

#include <csignal>
#include <functional>
#include <thread>

#include "os/process.h"
#include "pause/checkpoint.h"

namespace tranche::pausing {
namespace {

using namespace std::chrono_literals;
using runtime::Bundle;
using runtime::PauseEnd;
using runtime::PauseOrder;

/// Runs `calls` in a child, since a call into the driver can neither be interrupted nor trusted to
/// return.
Result<> within(Duration timeout, const std::function<Result<>()>& calls) {
  auto answer = TRY(os::make_pipe());
  const pid_t child = fork();
  if (child < 0) return os::cannot("start a process for the driver's calls");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // Or a child that is stuck in the kernel would keep the locks for ever.
    dup2(answer.write.get(), STDOUT_FILENO);
    close_range(STDERR_FILENO + 1, ~0U, 0);
    const auto done = calls();
    os::write_all(STDOUT_FILENO, done ? "\n" : done.error().message);
    _exit(0);
  }
  answer.write.reset();
  if (!os::is_readable(answer.read.get(), timeout)) {
    kill(child, SIGKILL);
    return fail(Code::unavailable, "the driver took longer than {}", to_text(timeout));
  }
  // Its answer is one write. Its exit is not waited for, since letting go of the driver is slow.
  std::string said(4096, '\0');
  said.resize(static_cast<std::size_t>(
      std::max<ssize_t>(read(answer.read.get(), said.data(), said.size()), 0)));
  if (said == "\n") return {};
  return fail(Code::unavailable, "{}", said.empty() ? "the driver's calls crashed" : said);
}

void freeze(const Bundle& bundle) {
  bundle.set_frozen(true);
  const auto group = bundle.cgroup();
  // A process that is stuck in the kernel stops when it comes out, and does no harm meanwhile.
  for (int waited = 0; group && !group->is_frozen() && waited < 200; ++waited)
    std::this_thread::sleep_for(5ms);
}

Result<> move_out(const Bundle& bundle, const PauseOrder& order) {
  if (order.cuda_library.empty()) return {};
  if (const auto group = bundle.cgroup()) TRY(group->limit_memory(order.raised_limit));
  return within(order.timeout, [&] { return checkpoint_all(bundle, order); });
}

/// Never under what it has, which would kill it. The driver may be slow to free its copy.
void lower_memory_limit(const Bundle& bundle, const PauseOrder& order) {
  const auto group = bundle.cgroup();
  if (!group) return;
  for (int waited = 0; group->memory_in_use() > order.usual_limit && waited < 100; ++waited)
    std::this_thread::sleep_for(20ms);
  const auto in_use = group->memory_in_use();
  (void)group->limit_memory(in_use <= order.usual_limit
                                ? order.usual_limit
                                : std::min(in_use * 9 / 8, order.raised_limit));
}

Result<> move_back(const Bundle& bundle, const PauseOrder& order) {
  TRY(within(order.timeout, [&] { return restore_all(bundle, order); }));
  if (!order.cuda_library.empty()) lower_memory_limit(bundle, order);
  return {};
}

PauseEnd end_of_step(const Bundle& bundle, const PauseOrder& order) {
  // The driver does its work on a thread of each process, so none may be frozen.
  bundle.set_frozen(false);
  if (order.resumes) {
    const auto back = move_back(bundle, order);
    return back ? PauseEnd{} : PauseEnd{PauseEnd::Kind::stuck, back.error().message};
  }
  const auto out = move_out(bundle, order);
  if (out) {
    freeze(bundle);
    return {};
  }
  const auto back = move_back(bundle, order);
  if (back) return {PauseEnd::Kind::undone, out.error().message};
  return {PauseEnd::Kind::stuck, fmt::format("{}, and that could not be undone: {}",
                                             out.error().message, back.error().message)};
}

}  // namespace

Result<> take_step(const Bundle& bundle) {
  const runtime::PauseFiles files(bundle);
  const auto order = files.order();
  if (!order) return fail(Code::invalid_state, "{} has no order", bundle.attempt());
  const auto freezer = TRY(files.lock_freezer(true));
  const auto end = end_of_step(bundle, *order);
  if (end.kind == (order->resumes ? PauseEnd::Kind::done : PauseEnd::Kind::undone))
    files.withdraw_order();
  return files.record_end(order->number, end);
}

}  // namespace tranche::pausing
