#include "platform/local/cards/probe.h"

#include "platform/local/host.h"
#include "platform/local/sandbox/pause_step.h"
#include "programs/probe/cuda_api.h"
#include "scheduler/placement/shape.h"

namespace tranche::local {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t nobody = 65534;

constexpr Duration longest_run = 60s;

/// False if it has ended, or has taken too long.
bool wait_until_ready(Sandboxes& sandboxes, const Job& job, const Bundle& bundle) {
  const auto deadline = std::chrono::steady_clock::now() + longest_run;
  while (!sandboxes.exit_of(job) && std::chrono::steady_clock::now() < deadline) {
    const auto name = os::read_file(fmt::format("/proc/{}/comm", bundle.init_pid().value_or(0)));
    if (name && name->starts_with(cuda::name_of_a_ready_probe)) return true;
    sandboxes.wait(-1, 2ms);
  }
  return false;
}

}  // namespace

Result<> Probe::run(const Card& card, std::optional<Bytes> share) {
  return run(slice_of(card, share), share ? Command{std::to_string(share->count)} : Command(),
             [](const auto&... /*any*/) { return Result<>(); });
}

Result<> Probe::move(const Card& from, const Card& to) {
  const auto take_step = [&](Job& job) -> Result<> {
    const auto end = take_pause_step(launcher_, job);
    if (end.kind != PauseEnd::Kind::done) return fail(Code::unavailable, "{}", end.why);
    job.finish_pause_step({});
    return {};
  };
  return run(slice_of(from, std::nullopt), {"move"},
             [&](Sandboxes& sandboxes, Job& job) -> Result<> {
               if (!wait_until_ready(sandboxes, job, launcher_.bundle_of(job.attempt_id())))
                 return {};
               job.begin_pausing(Pause::Cause::asked, "", {}, {});
               TRY(take_step(job));
               job.begin_resuming({});
               job.move_to({to.uuid});
               TRY(take_step(job));
               sandboxes.stop(job, Force::terminate);
               return {};
             });
}

Result<> Probe::run(const Slice& slice, Command arguments, const Meanwhile& meanwhile) {
  const std::scoped_lock locked(mutex_);
  for (const auto& left_by_a_crash : launcher_.bundles()) launcher_.destroy(left_by_a_crash);
  Sandboxes sandboxes(launcher_, spool_, helpers_folder() / "tranche-probe");
  Job job;
  job.spec.identity =
      geteuid() == 0 ? UnixIdentity{nobody, nobody} : UnixIdentity{geteuid(), getegid()};
  job.spec.command = std::move(arguments);
  auto& attempt = job.status.attempt.emplace();
  attempt.grant = {{slice}, cpus(1), gib(4)};
  attempt.boot_id = sandboxes.boot_id();
  sandboxes.ensure_started(job);
  const auto deadline = std::chrono::steady_clock::now() + longest_run;
  const auto went_well = meanwhile(sandboxes, job);
  auto exit = sandboxes.exit_of(job);
  while (went_well && !exit && std::chrono::steady_clock::now() < deadline) {
    sandboxes.wait(-1, 1s);
    exit = sandboxes.exit_of(job);
  }
  sandboxes.stop(job, Force::kill);
  sandboxes.remove_attempt(job);
  TRY(went_well);
  if (!exit) return fail(Code::unavailable, "the probe did not end within a minute");
  if (exit->exit_code == 0) return {};
  if (exit->reason == EndReason::start_failed || !exit->exit_code)
    return fail(Code::internal, "{}", exit->message.substr(0, exit->message.find('\n')));
  if (exit->message.empty()) {
    return fail(Code::unavailable, "the probe ended with status {}", exit->exit_code.value_or(-1));
  }
  return fail(Code::unavailable, "{}", exit->message.substr(0, exit->message.find('\n')));
}

}  // namespace tranche::local
