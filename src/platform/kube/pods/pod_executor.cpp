#include "platform/kube/pods/pod_executor.h"

#include "platform/kube/wanted.h"

namespace tranche::kube {
namespace {

using namespace std::chrono_literals;
using local::Exit;

/// So that a job does not spend all its tries on one restart of a kubelet or a plugin.
constexpr Duration between_starts = 5s;

Exit exit_in(const Job& job, const PodFacts& pod, const Ending& ending) {
  Exit exit{EndReason::exited, "", ending.exit_code, ending.at};
  const auto say = [&](EndReason reason, std::string message) {
    exit.reason = reason;
    exit.message = std::move(message);
  };
  if (pod.is_deleted) {
    say(EndReason::cancelled, "its pod was deleted.");
  } else if (ending.reason == "OOMKilled") {
    say(EndReason::out_of_memory, fmt::format("it passed its {} of host memory.\nAsk for more.",
                                              to_text(job.granted()->memory)));
  } else if (ending.reason == "StartError") {
    const bool is_missing = ending.message.find("not found") != std::string::npos ||
                            ending.message.find("no such file") != std::string::npos;
    exit.exit_code = is_missing ? 127 : 126;
    say(EndReason::start_failed,
        fmt::format("its container did not start: {}\nCheck the command against the image.",
                    ending.message));
  } else if (ending.reason != "Completed" && ending.reason != "Error") {
    say(EndReason::lost, fmt::format("Kubernetes ended its pod ({}): {}\nRun it again.",
                                     ending.reason, ending.message));
  }
  return exit;
}

}  // namespace

std::optional<Exit> PodExecutor::exit_of(const Job& job) {
  if (!job.status.attempt) return std::nullopt;
  if (const auto* pod = cache_->pod_of(job)) {
    if (!pod->false_start.empty() && !pod->is_deleted && (pod->ending || !job.is_pod())) {
      if (!job.status.stop && os::now() < job.status.attempt->started_at + between_starts)
        return std::nullopt;
      return Exit{.reason = EndReason::lost,
                  .message = "its node did not start its pod: " + pod->false_start,
                  .at = pod->ending ? pod->ending->at : std::nullopt,
                  .is_false_start = true};
    }
    if (pod->ending) return exit_in(job, *pod, *pod->ending);
    if (job.is_pod() || pod->node.empty() || pod->hindrance.empty()) return std::nullopt;
    return Exit{EndReason::start_failed,
                fmt::format("its container could not be made: {}.\nCheck the image's name.",
                            pod->hindrance)};
  }
  if (job.is_pod() || !job.status.attempt->pod_uid.empty() || job.status.stop)
    return Exit{EndReason::cancelled, "its pod was deleted."};
  const auto made = writer_->outcome_of(making_of(job));
  if (!made || *made || made->error().code == Code::unavailable) return std::nullopt;
  return Exit{EndReason::start_failed,
              fmt::format("Kubernetes refused its pod: {}\nShow that to an administrator.",
                          made->error().message)};
}

bool PodExecutor::is_up(const Job& job) {
  const auto* pod = cache_->pod_of(job);
  return pod != nullptr && pod->is_running;
}

std::optional<Result<>> PodExecutor::end_of_disk_task(const Instance& instance) {
  auto outcome = writer_->outcome_of(erasing_of(instance));
  return outcome && *outcome ? outcome : std::nullopt;
}

void PodExecutor::remove_attempt(const Job& job) {
  if (job.is_pod() && job.status.outcome && job.status.outcome->reason != EndReason::caller_gone)
    cache_->dismissed.insert(job.pod().uid);
}

}  // namespace tranche::kube
