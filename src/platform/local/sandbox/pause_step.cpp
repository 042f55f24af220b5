// Each step has a number, and is committed before tranche-pause is given it. Its order and its end
// are files in the attempt's folder, so a server that has just started finds a step over, waits for
// it, or gives it again.

#include "platform/local/sandbox/pause_step.h"

#include <algorithm>

#include "os/process.h"

namespace tranche::local {
namespace {

using namespace std::chrono_literals;

/// It is started again if it is killed, since each of its steps learns all from the driver.
constexpr int most_tries = 3;
/// A third of the speed at which an H200's memory was copied out.
constexpr Duration for_each_gib = 2s;

SandboxCards cards_of(const Grant& grant, const SandboxOptions& options) {
  auto injection = injection_for(grant.slices, options.node, options.driver);
  if (!injection) return {};
  SandboxCards cards{{}, std::move(injection->device_nodes)};
  for (const auto& slice : grant.slices) cards.uuids.push_back(slice.card);
  return cards;
}

bool has_moved(const Grant& grant, const Bundle& bundle) {
  const auto before = PauseFiles(bundle).cards();
  return before && !before->uuids.empty() &&
         !std::ranges::equal(before->uuids, grant.slices, {}, {}, &Slice::card);
}

Result<> run_helper(const Pauser& pauser, const Bundle& bundle, const PauseOrder& order,
                    const os::Fd& lock) {
  TRY(PauseFiles(bundle).give(order));
  auto go = TRY(os::make_pipe());
  const pid_t child =
      TRY(os::spawn({.arguments = {pauser.program, "step", bundle.folder()},
                     .descriptors = {go.read.get(), -1, STDERR_FILENO, lock.get()}}));
  pauser.shelter(child);
  go.write = {};
  os::wait_for(child);
  return {};
}

/// Whether the job is wholly as the step expects to find it: running, or paused.
bool is_untouched(const PauseFiles& files, const PauseOrder& order) {
  const auto last = files.order();
  if (!last) return !order.resumes;
  const auto end = files.end_of(last->number);
  return order.resumes && !last->resumes && end && end->kind == PauseEnd::Kind::done;
}

}  // namespace

Pauser Pauser::of(const Launcher& launcher) {
  const auto& options = launcher.options();
  return {options.tools.pauser, launcher.attempts_folder(), options.cuda_library,
          [launcher](pid_t pid) { launcher.shelter(pid, launcher.bundle_of("tranche-pause")); }};
}

PauseOrder Pauser::order_for(const Attempt& attempt, Duration timeout, Bytes memory_limit) const {
  const auto pause = attempt.pause.value_or(Pause{});
  // By the slices and not by what was measured: a job that is killed for its copy loses all.
  Bytes of_slices;
  for (const auto& slice : attempt.grant.slices) of_slices += slice.memory;
  return {.number = attempt.pause_steps,
          .resumes = pause.step == Pause::Step::resuming,
          .cuda_library = pause.footprint.can_checkpoint ? cuda_library : "",
          .timeout = timeout + for_each_gib * in_mib(pause.footprint.on_cards) / 1024,
          .raised_limit = memory_limit + of_slices + of_slices / 16,
          .usual_limit = memory_limit,
          .lock_timeout = timeout / 2,
          .has_several_cards = attempt.grant.slices.size() > 1};
}

PauseEnd Pauser::take(const Bundle& bundle, const PauseOrder& order) const {
  const PauseFiles files(bundle);
  // As when the disk is full, or no process can be made.
  const auto failed = [](const Error& error, bool has_done_nothing) {
    return PauseEnd{has_done_nothing ? PauseEnd::Kind::undone : PauseEnd::Kind::stuck,
                    error.message};
  };
  const auto lock = files.lock_for_step();
  const bool was_untouched = is_untouched(files, order);
  if (!lock) return failed(lock.error(), was_untouched);
  const auto last = files.order();
  for (int tries = 0; tries < most_tries && !files.end_of(order.number); ++tries) {
    const auto run = run_helper(*this, bundle, order, *lock);
    if (run) continue;
    if (tries > 0 || !was_untouched) return failed(run.error(), false);
    last ? (void)files.give(*last) : files.withdraw_order();
    return failed(run.error(), true);
  }
  return files.end_of(order.number)
      .value_or(PauseEnd{PauseEnd::Kind::stuck,
                         fmt::format("tranche-pause ended {} times without a word", most_tries)});
}

PauseEnd take_pause_step(const Launcher& launcher, const Job& job) {
  if (!job.status.attempt || !job.status.attempt->pause) return {};
  const auto& attempt = *job.status.attempt;
  const auto bundle = launcher.bundle_of(job.attempt_id());
  const auto pauser = Pauser::of(launcher);
  auto order = pauser.order_for(attempt, launcher.options().pause_timeout, attempt.grant.memory);
  order.cards = cards_of(attempt.grant, launcher.options());
  // It would go back to its old cards, which may be another's by now.
  if (order.resumes && order.cards.uuids.empty() && has_moved(attempt.grant, bundle))
    return {PauseEnd::Kind::undone, "the device nodes of its new cards cannot be found"};
  return pauser.take(bundle, order);
}

}  // namespace tranche::local
