#include "platform/kube/pods/disks.h"

#include "core/json.h"
#include "os/secrets.h"
#include "platform/kube/client/names.h"
#include "platform/kube/pods/manifests.h"

namespace tranche::kube {
namespace {

using Verdict = std::optional<Result<>>;
using Answer = Result<std::string>;

constexpr const char* snapshot_group = "snapshot.storage.k8s.io";

/// A snapshot's own name need not be one that Kubernetes takes.
std::string object_name(const Instance& instance, const std::string& snapshot) {
  return fmt::format("{}-{}", instance.id, os::hash_hex(snapshot).substr(0, 12));
}

std::string snapshots_path(const Settings& settings, const std::string& name = "") {
  return path_of("/apis/snapshot.storage.k8s.io/v1", settings.jobs_space, "volumesnapshots", name);
}

/// The API server may be away for a moment.
Verdict unless_passing(const Answer& answer) {
  return answer.error().code == Code::unavailable ? Verdict() : Failure(answer.error());
}

Verdict is_gone(const Answer& answer) {
  if (answer) return std::nullopt;
  return answer.error().code == Code::not_found ? Result<>() : unless_passing(answer);
}

Verdict is_bound(const Answer& answer) {
  if (!answer && answer.error().code != Code::not_found) return unless_passing(answer);
  if (answer && at(parse_json(*answer), "status", "phase") == "Bound") return Result<>();
  return fail(Code::invalid_state, "it has no volume until it has been started");
}

/// A restored claim may be filled only when a pod first has it.
Verdict is_not_waiting_for(const std::string& snapshot, const Answer& answer) {
  if (!answer) return is_gone(answer);
  const auto claim = parse_json(*answer);
  if (at(claim, "status", "phase") == "Bound" ||
      at(claim, "spec", "dataSource", "name") != snapshot)
    return Result<>();
  return fail(Code::invalid_state,
              "it is still to be filled from that snapshot, at its next start");
}

Verdict is_taken_up(const Answer& answer) {
  if (answer || answer.error().code == Code::invalid_state) return Result<>();
  if (answer.error().code != Code::not_found) return unless_passing(answer);
  return fail(Code::invalid_state, "this cluster has no VolumeSnapshots");
}

Verdict is_ready_to_use(const Answer& answer) {
  if (!answer) return unless_passing(answer);
  const auto snapshot = parse_json(*answer);
  if (at(snapshot, "status", "readyToUse") == true) return Result<>();
  const auto& trouble = at(snapshot, "status", "error", "message");
  return trouble.is_null() ? Verdict() : fail(Code::invalid_state, "{}", text_of(trouble));
}

}  // namespace

std::string volume_claims_path(const Settings& settings, const std::string& name) {
  return path_of("/api/v1", settings.jobs_space, "persistentvolumeclaims", name);
}

std::vector<Call> calls_for(const Instance& instance, const DiskTask& task,
                            const Settings& settings) {
  const auto claim = volume_claims_path(settings, instance.id);
  const auto name = object_name(instance, task.snapshot);
  const auto snapshot = snapshots_path(settings, name);
  // A claim is not deleted while any pod names it, even one that has ended.
  const Call release{"DELETE",
                     fmt::format("{}?labelSelector={}%3D{}", pod_path(settings.jobs_space),
                                 instance_label, instance.id)};
  auto container = instance.container;
  container.instance = instance.id;
  container.disk = task.disk;
  auto wanted = volume_claim_for(instance.project, container, settings);
  switch (task.kind) {
    case DiskTask::Kind::grow:
      return {{"PATCH", claim, to_text({{"spec", {{"resources", wanted["spec"]["resources"]}}}})}};
    case DiskTask::Kind::save: {
      const Json object{
          {"apiVersion", fmt::format("{}/v1", snapshot_group)},
          {"kind", "VolumeSnapshot"},
          {"metadata",
           {{"name", name}, {"annotations", {{"tranche.dev/snapshot", task.snapshot}}}}},
          {"spec", {{"source", {{"persistentVolumeClaimName", instance.id}}}}}};
      // One that failed may still be there.
      return {{"GET", claim, "", is_bound},
              {"DELETE", snapshot},
              {"GET", snapshot, "", is_gone},
              {"POST", snapshots_path(settings), to_text(object), is_taken_up},
              {"GET", snapshot, "", is_ready_to_use}};
    }
    case DiskTask::Kind::restore:
      wanted["spec"]["dataSource"] = {
          {"apiGroup", snapshot_group}, {"kind", "VolumeSnapshot"}, {"name", name}};
      return {{"GET", snapshot, "", is_ready_to_use},
              release,
              {"DELETE", claim},
              {"GET", claim, "", is_gone},
              {"POST", volume_claims_path(settings), to_text(wanted), is_taken_up}};
    case DiskTask::Kind::discard:
      return {{"GET", claim, "",
               [name](const Answer& answer) { return is_not_waiting_for(name, answer); }},
              {"DELETE", snapshot}};
    case DiskTask::Kind::erase:
      break;
  }
  std::vector<Call> calls{release, {"DELETE", claim}};
  for (const auto& [each, facts] : instance.snapshots)
    calls.push_back({"DELETE", snapshots_path(settings, object_name(instance, each))});
  return calls;
}

}  // namespace tranche::kube
