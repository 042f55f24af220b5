// Clusters that cannot be run here, as their vendors' documents describe them.

#include <gmock/gmock.h>

#include "platform/kube/doctor/diagnosis.h"
#include "platform/kube/mirror/facts.h"

namespace tranche::kube {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Survey cluster_of(const std::string& version, const char* gpu_node) {
  auto node = parse_json(R"({"metadata": {"name": "gpu"},
    "status": {"nodeInfo": {"containerRuntimeVersion": "containerd://2.0.6"}}})");
  node.merge_patch(parse_json(gpu_node));
  return {"tranche", version, true, Json::array({node, {{"metadata", {{"name", "cpu"}}}}})};
}

Check check_of(const Diagnosis& found, const std::string& name) {
  const auto check = std::ranges::find(found.checks, name, &Check::name);
  return check != found.checks.end() ? *check : Check{};
}

TEST(ClusterDoctor, KnowsWhereGkeHasItsDriverAndHowItsPluginIsTurnedOff) {
  const auto found = diagnose(cluster_of("v1.34.1-gke.100", R"({
    "metadata": {"labels": {"cloud.google.com/gke-accelerator": "nvidia-l4"}},
    "spec": {"taints": [{"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}]},
    "status": {"allocatable": {"nvidia.com/gpu": "1"}}})"));
  EXPECT_THAT(found.gpu_nodes, ElementsAre("gpu"));
  EXPECT_EQ(to_text(found.values), R"({"node":{"driverRoot":"/home/kubernetes/bin/nvidia"}})");
  EXPECT_EQ(check_of(found, "device plugin").status, Check::Status::failed);
  EXPECT_THAT(check_of(found, "device plugin").message, HasSubstr("gke-no-default-nvidia"));
}

TEST(ClusterDoctor, AddsOnlyTheTolerationsThatTheChartLacks) {
  const auto found = diagnose(cluster_of("v1.34.0", R"({
    "metadata": {"labels": {"kubernetes.azure.com/accelerator": "nvidia"}},
    "spec": {"taints": [{"key": "sku", "value": "gpu", "effect": "NoSchedule"},
      {"key": "kubernetes.azure.com/scalesetpriority", "value": "spot", "effect": "NoSchedule"}]}})"));
  EXPECT_EQ(found.values, parse_json(R"({"jobs": {"tolerations":
    ["nvidia.com/gpu", "sku=gpu", "kubernetes.azure.com/scalesetpriority=spot"]}})"));
}

TEST(ClusterDoctor, KnowsK0sTheGpuOperatorAndAClassThatIsNoDefault) {
  auto survey =
      cluster_of("v1.33.4+k0s", R"({"metadata": {"labels": {"nvidia.com/gpu.present": "true"}}})");
  survey.daemon_sets = parse_json(R"([{"metadata": {"name": "nvidia-driver-daemonset"}}])");
  survey.storage_classes = parse_json(R"([{"metadata": {"name": "gp2"}}])");
  EXPECT_EQ(diagnose(survey).values, parse_json(R"({
    "node": {"kubeletDir": "/var/lib/k0s/kubelet", "driverRoot": "/run/nvidia/driver"},
    "database": {"storageClass": "gp2"}, "jobs": {"storageClass": "gp2"}})"));
  survey.version = "v1.31.9";
  EXPECT_EQ(check_of(diagnose(survey), "version").status, Check::Status::failed);
}

PodFacts own_pod_with(const std::string& status) {
  return PodFacts::of(parse_json(R"({"metadata": {"labels": {"tranche.dev/attempt": "job-1.1"}},
    "spec": {"containers": [{"name": "main"}], "initContainers": [{"name": "mesh", "restartPolicy": "Always"}]},
    "status": )" + status + '}'));
}

TEST(PodFacts, ASidecarsExitCodeIsNotTheJobs) {
  const auto pod = own_pod_with(R"({"phase": "Succeeded",
    "initContainerStatuses": [{"name": "mesh", "state": {"terminated": {"exitCode": 137, "reason": "Error"}}}],
    "containerStatuses": [{"name": "main", "state": {"terminated": {"exitCode": 0, "reason": "Completed"}}}]})");
  EXPECT_EQ(pod.ending->exit_code, 0);
  EXPECT_EQ(pod.ending->reason, "Completed");
}

TEST(PodFacts, ARegistrysRateLimitMayPassAndItsRefusalWillNot) {
  const auto backing_off = [](const std::string& cause) {
    const Json waiting{{"reason", "ImagePullBackOff"},
                       {"message", "Back-off pulling image \"x\"" + cause}};
    return own_pod_with(
        to_text(Json{{"containerStatuses", {{{"state", {{"waiting", waiting}}}}}}}));
  };
  EXPECT_EQ(backing_off(": ErrImagePull: 429 Too Many Requests").hindrance, "");
  EXPECT_THAT(backing_off("").pull_trouble, HasSubstr("Back-off"));
  EXPECT_THAT(backing_off(": ErrImagePull: x: not found").hindrance, HasSubstr("not found"));
}

}  // namespace
}  // namespace tranche::kube
