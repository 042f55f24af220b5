#include "programs/pause/watchdog.h"

#include <sys/mman.h>
#include <sys/prctl.h>

#include <csignal>

#include "os/fd.h"

namespace tranche::pausing {

Result<> run_watched(Duration at_first, const std::function<Result<>(Deadline&)>& calls) {
  // Never unmapped, since this program ends after one step.
  void* shared =
      mmap(nullptr, sizeof(Deadline), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return os::cannot("share a deadline");
  auto& deadline = *new (shared) Deadline;
  deadline.allow(at_first);

  auto answer = TRY(os::make_pipe());
  const pid_t child = fork();
  if (child < 0) return os::cannot("start a process for the driver's calls");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // Or a child that is stuck in the kernel would keep the locks for ever.
    dup2(answer.write.get(), STDOUT_FILENO);
    close_range(STDERR_FILENO + 1, ~0U, 0);
    const auto done = calls(deadline);
    os::write_all(STDOUT_FILENO, done ? "\n" : done.error().message);
    _exit(0);
  }
  answer.write.reset();
  while (!os::is_readable(answer.read.get(), Duration(100))) {
    if (!deadline.has_passed()) continue;
    kill(child, SIGKILL);
    return fail(Code::unavailable, "the driver took longer than {}", to_text(deadline.allowed()));
  }
  // Its answer is one write. Its exit is not waited for, since letting go of the driver is slow.
  std::string said(4096, '\0');
  said.resize(static_cast<std::size_t>(
      std::max<ssize_t>(read(answer.read.get(), said.data(), said.size()), 0)));
  if (said == "\n") return {};
  return fail(Code::unavailable, "{}", said.empty() ? "the driver's calls crashed" : said);
}

}  // namespace tranche::pausing
