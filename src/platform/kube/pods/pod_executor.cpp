#include "platform/kube/pods/pod_executor.h"

#include "launch/paths.h"
#include "os/files.h"
#include "platform/kube/client/names.h"
#include "platform/kube/pods/disks.h"
#include "platform/kube/pods/pod_work.h"
#include "platform/kube/wanted.h"

namespace tranche::kube {
namespace {

using namespace std::chrono_literals;
using platform::Exit;

/// So that a job does not spend all its tries on one restart of a kubelet or a plugin.
constexpr Duration between_starts = 5s;
/// For a registry's rate limit or outage to pass.
constexpr Duration longest_pull_trouble = 5min;

/// The kubelet may tell of a pod's end before the node part has sent what it used.
bool awaits_last_figures(const Job& job, const PodFacts& pod, const Report* report, Time now) {
  constexpr Duration longest_wait = 5s;
  return !job.status.stop && !pod.is_deleted && report != nullptr &&
         report->usage.contains(pod.uid) && std::ranges::count(report->ended, pod.uid) == 0 &&
         abs(now - pod.ending->at.value_or(Time{})) < longest_wait;
}

/// A job on one node waits for that to come back, and may lose nothing. A part's peers would hang,
/// with their cards idle.
bool has_lost_its_node(const Job& part, const ClusterCache& cache) {
  const auto& name = part.granted()->node;
  const auto* node = cache.node_named(name);
  const auto* pod = cache.pod_of(part);
  return (pod == nullptr || !pod->ending) &&
         (node == nullptr || (node->is_unreachable && cache.silent.contains(name)));
}

Exit exit_in(const Job& job, const PodFacts& pod, const Ending& ending) {
  Exit exit{.exit_code = ending.exit_code, .at = ending.at, .last_output = ending.message};
  const auto say = [&](EndReason reason, std::string message) {
    exit.reason = reason;
    exit.message = std::move(message);
  };
  if (pod.is_deleted) {
    say(EndReason::cancelled, "its pod was deleted.");
    exit.is_by_eviction = true;
  } else if (ending.reason == "OOMKilled") {
    say(EndReason::out_of_memory, fmt::format("it passed its {} of host memory.\nAsk for more.",
                                              to_text(job.granted()->memory)));
  } else if (ending.message.starts_with(launch::own_words_mark)) {
    const auto said = ending.message.substr(std::string_view(launch::own_words_mark).size());
    // As on one server: `init` fails with that status, and a command can only exit with it.
    say(ending.exit_code == launch::own_failure_status ? EndReason::start_failed
                                                       : EndReason::exited,
        said);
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
    // A pod that wrote too much is evicted too, and would do that again.
    exit.is_by_eviction = ending.message.find("ephemeral") == std::string::npos;
  }
  return exit;
}

/// Absent while its container may still be made.
std::optional<Exit> failure_to_make(const Job& job, const PodFacts& pod, Duration waited) {
  const auto& why =
      waited < longest_pull_trouble || pod.pull_trouble.empty() ? pod.hindrance : pod.pull_trouble;
  if (job.is_pod() || pod.node.empty() || why.empty()) return std::nullopt;
  return Exit{EndReason::start_failed,
              fmt::format("its container could not be made: {}.\nCheck the image's name. If it "
                          "is private, see: tranche image login --help",
                          why)};
}

}  // namespace

std::optional<Exit> PodExecutor::exit_of(const Job& job, Time now) {
  if (!job.status.attempt) return std::nullopt;
  if (job.is_part() && has_lost_its_node(job, look_->cache)) {
    return Exit{.reason = EndReason::lost,
                .message = "its node stopped answering.",
                .is_by_eviction = true};
  }
  if (const auto* pod = look_->cache.pod_of(job)) {
    if (!pod->false_start.empty() && !pod->is_deleted && (pod->ending || !job.is_pod())) {
      if (!job.status.stop && now < job.status.attempt->started_at + between_starts)
        return std::nullopt;
      return Exit{.reason = EndReason::lost,
                  .message = "its node did not start its pod: " + pod->false_start,
                  .at = pod->ending ? pod->ending->at : std::nullopt,
                  .is_false_start = true};
    }
    if (pod->ending) {
      if (awaits_last_figures(job, *pod, look_->cache.report_of(pod->node), now))
        return std::nullopt;
      auto exit = exit_in(job, *pod, *pod->ending);
      exit.usage = reported_usage(job).value_or(ResourceUsage{});
      return exit;
    }
    return failure_to_make(job, *pod, now - job.status.attempt->started_at);
  }
  if (job.is_pod() || !job.status.attempt->pod_uid.empty() || job.status.stop)
    return Exit{
        .reason = EndReason::cancelled, .message = "its pod was deleted.", .is_by_eviction = true};
  const auto made = look_->link->outcome_of(making_of(job));
  if (!made || *made || made->error().code == Code::unavailable) return std::nullopt;
  return Exit{EndReason::start_failed,
              fmt::format("Kubernetes refused its pod: {}\nShow that to an administrator.",
                          made->error().message)};
}

std::optional<std::string> PodExecutor::kept_folder_of(const Job& job, Time now) {
  constexpr Duration longest_wait = 10s;
  const auto* report = look_->cache.report_of(job.granted()->node);
  if (report != nullptr && report->kept_folders.contains(job.attempt_id()))
    return report->kept_folders.at(job.attempt_id());
  if (now - ended_at_.try_emplace(job.attempt_id(), now).first->second < longest_wait)
    return std::nullopt;
  // Tranche's pod there is away, and keeps them when it is back.
  const auto folder = starting_folder_of(job, *look_->cache.settings);
  const auto image = job.spec.container.value_or(ContainerSpec{}).image.value_or(Image{});
  return folder.empty() ? os::Path("/") / image.directory : os::Path(folder);
}

platform::JobNews PodExecutor::observe(const Job& job, Time now) {
  auto exit = exit_of(job, now);
  if (const auto* report = exit ? nullptr : reported_pause(job)) return {.pause_end = report->end};
  const auto* pod = look_->cache.pod_of(job);
  if (!exit || !has_its_files_kept(job) || !job.status.attempt || !job.status.attempt->is_bound ||
      exit->is_false_start || (pod != nullptr && !pod->ending))
    return {exit};
  const auto folder = kept_folder_of(job, now);
  if (!folder) return {};
  exit->kept_folder = *folder;
  return {exit};
}

std::optional<ResourceUsage> PodExecutor::reported_usage(const Job& job) const {
  if (!job.status.attempt) return std::nullopt;
  const auto* report = look_->cache.report_of(job.status.attempt->grant.node);
  const auto* pod = look_->cache.pod_of(job);
  if (report == nullptr || pod == nullptr || !report->usage.contains(pod->uid)) return std::nullopt;
  return report->usage.at(pod->uid);
}

const PauseReport* PodExecutor::reported_pause(const Job& job) const {
  if (!job.status.attempt || job.pause() == nullptr) return nullptr;
  const auto* report = look_->cache.report_of(job.status.attempt->grant.node);
  if (report == nullptr) return nullptr;
  const auto its = report->pauses.find(job.attempt_id());
  return its != report->pauses.end() && its->second.step == job.status.attempt->pause_steps
             ? &its->second
             : nullptr;
}

Result<> PodExecutor::check_can_pause(const Job& job) const {
  const auto& cache = look_->cache;
  const auto* pod = cache.pod_of(job);
  if (cache.only_watches)
    return fail(Code::invalid_state, "Tranche only watches this cluster.\nDelete its pod instead.");
  if (pod == nullptr || pod->is_deleted || !pod->is_running)
    return fail(Code::invalid_state, "it has not begun to run.\nTry again in a moment.");
  if (cache.silent.contains(pod->node)) {
    return fail(Code::invalid_state,
                "Tranche's pod on {} does not report.\nSee what is wrong: tranche doctor",
                pod->node);
  }
  const bool is_by_plugin = !job.granted()->slices.empty() && !cache.goes_by_claim(job);
  if (job.is_pod() && (is_by_plugin || !pod->demand || pod->demand->has_fatal_probe)) {
    return fail(Code::invalid_state,
                "its pod was not made to be paused.\nGive such a pod the annotation {}: \"true\".",
                pause_annotation);
  }
  if (pod->container.empty())
    return fail(Code::invalid_state, "its container is not running.\nTry again in a moment.");
  if (!is_by_plugin) return {};
  return fail(Code::invalid_state,
              "its card came from the device plugin, and no other pod could have it.\nUse a pool "
              "with no fixed partitions, whose nodes have Dynamic Resource Allocation.");
}

platform::InstanceNews PodExecutor::observe(const Instance& instance, const State& state) {
  const auto* pod = instance.run ? look_->cache.pod_of(state.jobs.at(*instance.run)) : nullptr;
  return {instance.state == InstanceState::pending && pod != nullptr && pod->is_running,
          instance.disk_task ? end_of_disk_task(instance) : std::nullopt};
}

/// The link remembers a write by its key for a while, and the next task may be just like the last.
std::string PodExecutor::key_of_disk_task(const Instance& instance) {
  const auto number = disk_tasks_.try_emplace(instance.id, disk_tasks_begun_);
  if (number.second) ++disk_tasks_begun_;
  return fmt::format("change the disk of {} ({})", instance.id, number.first->second);
}

std::optional<Result<>> PodExecutor::end_of_disk_task(const Instance& instance) {
  // A node that has left the cluster has taken its disks along.
  if (const auto& node = instance.container.local_disks_node;
      instance.disk_task && instance.disk_task->kind == DiskTask::Kind::erase &&
      look_->cache.node_named(node) != nullptr) {
    const auto* report = look_->cache.report_of(node);
    if (report == nullptr || std::ranges::count(report->erased, instance.id) == 0)
      return std::nullopt;
  }
  auto done = look_->link->outcome_of(key_of_disk_task(instance));
  if (!done || (!*done && done->error().code == Code::unavailable)) return std::nullopt;
  disk_tasks_.erase(instance.id);
  if (*done) return done;
  return fail(Code::invalid_state,
              "Kubernetes did not change its disk: {}.\nAsk an administrator whether its storage "
              "class can.",
              done->error().message);
}

/// A pod has a network of its own, so any port is free there.
void PodExecutor::prepare(Attempt& attempt, const Job& job, const State& /*state*/, Time /*now*/) {
  constexpr int port = 20'000;
  attempt.is_bound = false;
  if (!job.is_pod() && !job.is_instance_run()) attempt.port = port;
}

/// An earlier leader may have left a cancelled job's pod.
Result<> PodExecutor::recover(const State& /*state*/, store::Lookup& past) {
  constexpr int jobs_to_recall = 10'000;
  if (!has_recovered_)
    dismiss(TRY(past.find_jobs({.with_finished = true, .limit = jobs_to_recall})));
  has_recovered_ = true;
  return {};
}

void PodExecutor::dismiss(std::span<const Job> jobs) {
  for (const auto& job : jobs) {
    if (job.is_pod() && job.status.outcome && job.status.outcome->reason != EndReason::caller_gone)
      look_->cache.dismissed.insert(job.pod().uid);
  }
}

void PodExecutor::reconcile(const platform::Desired& desired) {
  auto& [link, cache, provisioner, is_fresh, fleet, nodes, adoptions] = *look_;
  dismiss(desired.ended);
  for (const auto& job : desired.ended) ended_at_.erase(job.attempt_id());
  const bool has_looked = std::exchange(is_fresh, false);
  if (desired.commit != platform::Desired::Commit::done) {
    link->hold();
  } else if (!has_looked) {
    // A command may have changed anything.
    link->look_again();
  } else {
    std::vector<Write> writes;
    want_of_nodes(writes, cache, desired);
    want_of_pods(writes, cache, desired, adoptions.freed);
    for (const auto& [id, instance] : desired.input.state.instances) {
      const auto& task = instance.disk_task;
      if (!task || task->not_before > desired.input.now || cache.only_watches) continue;
      writes.push_back({key_of_disk_task(instance), [&it = instance, settings = cache.settings] {
                          return calls_for(it, *it.disk_task, *settings);
                        }});
    }
    if (!cache.only_watches) provisioner.run(desired.input.state, desired.input.now);
    introducer_.keep_up_with(desired.input.state, cache);
    link->write(writes, explainer_.events(cache, desired, adoptions.strays));
  }
}

}  // namespace tranche::kube
