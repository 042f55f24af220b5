#include "runtime/pause_step.h"

#include "os/process.h"
#include "runtime/pause_files.h"

namespace tranche::runtime {
namespace {

using namespace std::chrono_literals;

/// It is started again if it is killed, since each of its steps learns all from the driver.
constexpr int most_tries = 3;
/// A third of the speed at which an H200's memory was copied out.
constexpr Duration for_each_gib = 2s;

PauseOrder order_for(const Attempt& attempt, const Pause& pause, const SandboxOptions& options) {
  // By the slices and not by what was measured: a job that is killed for its copy loses all.
  Bytes of_slices;
  for (const auto& slice : attempt.grant.slices) of_slices += slice.memory;
  return {.number = attempt.pause_steps,
          .resumes = pause.step == Pause::Step::resuming,
          .cuda_library = pause.footprint.can_checkpoint ? options.cuda_library : "",
          .timeout = options.pause_timeout + for_each_gib * in_mib(pause.footprint.on_cards) / 1024,
          .raised_limit = attempt.grant.memory + of_slices + of_slices / 16,
          .usual_limit = attempt.grant.memory};
}

Result<PauseEnd> take(const Launcher& launcher, const Bundle& bundle, const PauseOrder& order) {
  const PauseFiles files(bundle);
  const auto lock = TRY(files.lock_for_step());
  for (int tries = 0; tries < most_tries && !files.end_of(order.number); ++tries) {
    TRY(files.give(order));
    const pid_t child =
        TRY(os::spawn({.arguments = {launcher.options().tools.pauser, "step", bundle.folder()},
                       .descriptors = {-1, -1, STDERR_FILENO, lock.get()}}));
    launcher.shelter(child, bundle);
    os::wait_for(child);
  }
  if (const auto end = files.end_of(order.number)) return *end;
  return fail(Code::internal, "tranche-pause ended {} times without a word", most_tries);
}

}  // namespace

PauseEnd take_pause_step(const Launcher& launcher, const Job& job) {
  if (!job.attempt || !job.attempt->pause) return {};
  const auto bundle = launcher.bundle_of(job.attempt_id());
  const auto end =
      take(launcher, bundle, order_for(*job.attempt, *job.attempt->pause, launcher.options()));
  if (end) return *end;
  // As when the disk is full. With no order, nothing has been done to the job.
  const bool is_untouched = !PauseFiles(bundle).order() && job.is_at(Pause::Step::pausing);
  return {is_untouched ? PauseEnd::Kind::undone : PauseEnd::Kind::stuck, end.error().message};
}

}  // namespace tranche::runtime
