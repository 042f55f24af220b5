#include "control/jobs/parts.h"

#include <algorithm>

#include "control/jobs/review.h"
#include "control/jobs/right_sizing.h"

namespace tranche::control {
namespace {

std::string part_and_node(const Job& part) {
  const auto* grant = part.granted();
  return fmt::format("its part {}, on {}", part.rank(), grant != nullptr ? grant->node : "no node");
}

bool has_failed(const ObservedPart& part) {
  return part.exit && (part.exit->reason != EndReason::exited || part.exit->exit_code != 0);
}

/// Null if none has failed. A kubelet gives whole seconds. Within one, a part that something ended
/// comes before one that exited, as its peers do when they lose it.
const ObservedPart* first_to_fail(std::span<const ObservedPart> parts, Time now) {
  const auto order = [&](const ObservedPart& part) {
    const auto exit = part.exit.value_or(platform::Exit{});
    const bool was_ended = exit.reason != EndReason::exited || exit.exit_code > 128;
    return std::tuple(!has_failed(part), exit.at.value_or(now), !was_ended);
  };
  const auto first = std::ranges::min_element(parts, {}, order);
  return has_failed(*first) ? &*first : nullptr;
}

Stop stop_after(const Job& part, const platform::Exit& exit, Time now) {
  auto why = exit.message;
  if (why.empty()) {
    why = gpu_memory_shortage(part, exit.last_output)
              .value_or(fmt::format("it exited with status {}.\nSee its output: tranche logs {} "
                                    "--node {}",
                                    exit.exit_code.value_or(0), part.known_as(), part.rank()));
  }
  const bool is_nodes_fault = exit.is_false_start || exit.is_by_eviction;
  return {is_nodes_fault ? EndReason::lost : exit.reason,
          fmt::format("{}, failed first: {}", part_and_node(part), why), now + part.policy().grace,
          PartFailure{exit.exit_code, exit.at.value_or(now),
                      is_nodes_fault && may_start_once_more(part)}};
}

/// Absent if each has the one that it should.
std::optional<Stop> stop_for_all(std::span<const ObservedPart> parts, Time now) {
  const auto is_stopped = [](const ObservedPart& it) { return it.job->status.stop.has_value(); };
  const auto* failed = first_to_fail(parts, now);
  auto by_failure = failed != nullptr && failed->exit
                        ? std::optional(stop_after(*failed->job, *failed->exit, now))
                        : std::nullopt;
  const auto stopped = std::ranges::find_if(parts, is_stopped);
  if (stopped == parts.end()) return by_failure;
  auto stop = stopped->job->status.stop.value_or(Stop{});
  if (!std::ranges::all_of(parts, is_stopped)) {
    stop.message =
        fmt::format("{}, was ended first: {}", part_and_node(*stopped->job), stop.message);
    return stop;
  }
  // Parts that were stopped for different reasons would not be queued again together.
  const auto lasting = std::ranges::min_element(parts, {}, [](const ObservedPart& it) {
    return it.job->status.stop.value_or(Stop{}).may_requeue();
  });
  auto common = lasting->job->status.stop.value_or(stop);
  if (std::ranges::any_of(parts, [&](const ObservedPart& it) {
        const auto its = it.job->status.stop.value_or(common);
        return its.reason != common.reason || its.may_requeue() != common.may_requeue();
      }))
    return common;
  // The kubelet of the part that really failed first may have been slower to say so. It gives whole
  // seconds, in which the peers of an evicted part seem to have failed before it.
  if (!by_failure || !by_failure->failure || !stop.failure || stop.failure->deserves_another ||
      by_failure->failure->at >= std::chrono::floor<std::chrono::seconds>(stop.failure->at))
    return std::nullopt;
  by_failure->kill_at = stop.kill_at;
  return by_failure;
}

}  // namespace

std::vector<Job> parts_of(Job job) {
  if (job.nodes() == 1) return {std::move(job)};
  const auto first = job.id;
  job.spec.gang = {to_text(first), job.nodes()};
  auto& batch = get<Batch>(job.kind);
  std::vector<Job> parts;
  for (int rank = 0; rank < job.nodes(); ++rank) {
    job.id = JobId{static_cast<std::int64_t>(first) + rank};
    batch.part = {first, rank};
    parts.push_back(job);
    // Its name finds the first, and its owner is told of that alone.
    job.spec.name.clear();
    batch.notify.events.clear();
  }
  return parts;
}

std::vector<Job> kept_together(std::span<const ObservedPart> parts, Time now) {
  std::vector<Job> changed;
  const auto finished = std::ranges::find_if(
      parts, [](const ObservedPart& it) { return it.job->status.outcome.has_value(); });
  const auto stop = stop_for_all(parts, now);
  for (const auto& [job, exit] : parts) {
    if (job->status.outcome) continue;
    if (job->status.attempt && stop) {
      changed.emplace_back(*job).status.stop = stop;
    } else if (!job->status.attempt && finished != parts.end()) {
      changed.emplace_back(*job).status.outcome = finished->job->status.outcome;
    }
  }
  return changed;
}

std::vector<platform::Exit> common_exits(std::span<const ObservedPart> parts, Time now) {
  std::vector<platform::Exit> exits;
  for (const auto& part : parts) {
    if (!part.exit) return {};
    exits.push_back(*part.exit);
  }
  const auto* failed = first_to_fail(parts, now);
  auto whole = (failed != nullptr ? failed->exit : parts.front().exit).value_or(platform::Exit{});
  if (const auto& stop = parts.front().job->status.stop; stop && stop->failure)
    std::tie(whole.reason, whole.exit_code) = std::pair(stop->reason, stop->failure->exit_code);
  for (const auto& each : exits)
    whole.at = std::max(whole.at, std::optional(each.at.value_or(now)));
  for (auto& each : exits) {
    each = {.reason = whole.reason,
            .exit_code = whole.exit_code,
            .at = whole.at,
            .kept_folder = each.kept_folder,
            .usage = each.usage};
  }
  return exits;
}

}  // namespace tranche::control
