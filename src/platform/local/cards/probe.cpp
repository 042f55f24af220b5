#include "platform/local/cards/probe.h"

#include "platform/local/host.h"
#include "platform/local/sandbox/sandboxes.h"
#include "scheduler/placement/shape.h"

namespace tranche::local {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t nobody = 65534;

}  // namespace

Result<> Probe::run(const Card& card, std::optional<Bytes> share) {
  const std::scoped_lock locked(mutex_);
  for (const auto& left_by_a_crash : launcher_.bundles()) launcher_.destroy(left_by_a_crash);
  Sandboxes sandboxes(launcher_, spool_, helpers_folder() / "tranche-probe");
  Job job;
  job.spec.identity =
      geteuid() == 0 ? UnixIdentity{nobody, nobody} : UnixIdentity{geteuid(), getegid()};
  if (share) job.spec.command = {std::to_string(share->count)};
  auto& attempt = job.status.attempt.emplace();
  attempt.grant = {{slice_of(card, share)}, cpus(1), gib(4)};
  attempt.boot_id = sandboxes.boot_id();
  sandboxes.ensure_started(job);
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  std::optional<Exit> exit;
  while (!exit && std::chrono::steady_clock::now() < deadline) {
    sandboxes.wait(-1, 1s);
    exit = sandboxes.exit_of(job);
  }
  sandboxes.stop(job, Force::kill);
  sandboxes.remove_attempt(job);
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
