// What is read from a pod, what the webhook makes of it, and where it may run.

#include <gmock/gmock.h>

#include "platform/kube/admission/admission.h"
#include "platform/kube/client/names.h"
#include "platform/kube/mirror/node_constraints.h"

namespace tranche::kube {
namespace {

using testing::HasSubstr;

Json pod_with(const char* limits, const char* annotations = "{}") {
  return parse_json(fmt::format(
      R"({{"metadata":{{"annotations":{}}},"spec":{{"containers":[{{"name":"side"}},
          {{"name":"main","resources":{{"limits":{},"requests":{}}}}}]}}}})",
      annotations, limits, limits));
}

TEST(Quantities, ReadAsKubernetesWritesThem) {
  const std::map<std::string, double> expected{
      {"2", 2},         {"500m", 0.5}, {"3k", 3000}, {"1Ki", 1024}, {"2M", 2e6},
      {"1Gi", 1 << 30}, {"1e3", 1000}, {"", 0},      {"lots", 0},   {"inf", 0}};
  for (const auto& [text, number] : expected) EXPECT_DOUBLE_EQ(quantity_of(text), number) << text;
}

TEST(Admission, LeavesAPodWithNoGpuAsItIs) {
  for (const auto* limits : {R"({"cpu":"1"})", R"({"nvidia.com/gpu":"0"})"})
    EXPECT_EQ(admitted(pod_with(limits), {}).value(), pod_with(limits));
}

TEST(Admission, KeepsAnAskWhileItTakesItsResourcesOut) {
  const auto pod = pod_with(
      R"({"nvidia.com/gpu":"2","nvidia.com/gpumem":"3k","nvidia.com/gpucores":"30","cpu":"1"})");
  const auto once = admitted(pod, {.claim_name = "one"}).value();
  EXPECT_EQ(once["spec"]["containers"][1]["resources"]["limits"], parse_json(R"({"cpu":"1"})"));
  const auto facts = PodFacts::of(admitted(once, {.claim_name = "copy"}).value());
  EXPECT_TRUE(facts.is_gated && !facts.has_other_gates);
  EXPECT_EQ(facts.claim, "copy");
  const auto& ask = facts.demand->ask;
  EXPECT_EQ(std::tie(ask.gpus, ask.memory, ask.compute, ask.container),
            std::tuple(2, std::optional(mib(3000)), std::optional(30), "main"));
}

TEST(Admission, ReadsEachDialect) {
  EXPECT_EQ(gpu_request_of(pod_with("{}", R"({"gpu-memory":"2000"})"))->memory, mib(2000));
  EXPECT_EQ(gpu_request_of(pod_with("{}", R"({"gpu-fraction":".25"})"))->part, 250);
  EXPECT_EQ(gpu_request_of(pod_with("{}", R"({"gpu-fraction":"0.5"})"))->container, "side");
  EXPECT_EQ(gpu_request_of(pod_with(R"({"nvidia.com/gpumem-percentage":"50"})"))->part, 500);
  EXPECT_EQ(gpu_request_of(pod_with(R"({"nvidia.com/mig-1g.5gb.me":"1"})"))->mig, "1g.5gb+me");
}

TEST(Admission, CountsAWholeCardWhateverItsAnnotationsSay) {
  const auto ask =
      gpu_request_of(pod_with(R"({"nvidia.com/gpu":"1"})", R"({"gpu-memory":"1"})")).value();
  EXPECT_FALSE(ask.needs_a_claim());
}

TEST(Admission, RefusesWhatCouldNotBeServed) {
  const auto refusal = [](const Json& pod, bool has_claims = true) {
    return admitted(pod, {has_claims}).error().message;
  };
  EXPECT_THAT(refusal(pod_with("{}", R"({"gpu-memory":"4Gi"})")), HasSubstr("MiB"));
  EXPECT_THAT(refusal(pod_with("{}", R"({"gpu-fraction":"1.5"})")), HasSubstr("part of 1"));
  EXPECT_THAT(refusal(pod_with("{}", R"({"gpu-fraction":"0.5","gpu-memory":"1"})")),
              HasSubstr("both"));
  EXPECT_THAT(refusal(pod_with(R"({"nvidia.com/mig-1g.5gb":"2"})")), HasSubstr("one MIG"));
  EXPECT_THAT(refusal(pod_with(R"({"nvidia.com/gpumem":"1"})"), false), HasSubstr("CDI"));
  auto pod = pod_with(R"({"nvidia.com/gpu":"1"})");
  pod["metadata"]["labels"]["tranche.dev/group"] = "g";
  EXPECT_THAT(refusal(pod), HasSubstr("group-size"));
  pod["metadata"].erase("labels");
  pod["spec"]["nodeName"] = "node";
  EXPECT_THAT(refusal(pod), HasSubstr("nodeSelector"));
}

TEST(Admission, RefusesAPodThatNamesAnothersClaim) {
  for (const auto* limits : {"{}", R"({"nvidia.com/gpu":"1"})", R"({"nvidia.com/gpumem":"1"})"}) {
    auto pod = pod_with(limits);
    pod["spec"]["resourceClaims"] = parse_json(R"([{"name":"x","resourceClaimName":"other"}])");
    EXPECT_TRUE(admitted(pod, {}));
    pod["spec"]["resourceClaims"][0]["resourceClaimName"] = "tranche-12ab";
    EXPECT_FALSE(admitted(pod, {})) << limits;
  }
}

TEST(Admission, RefusesCardsThatOnlyAnInitContainerHas) {
  const auto with_init = [](const char* first, const char* later, const char* policy = "") {
    auto pod = pod_with(later);
    pod["spec"]["initContainers"] = pod_with(first)["spec"]["containers"];
    pod["spec"]["initContainers"][1]["restartPolicy"] = policy;
    return admitted(pod, {}).has_value();
  };
  const auto* one = R"({"nvidia.com/gpu":"1"})";
  EXPECT_FALSE(with_init(one, "{}"));
  EXPECT_FALSE(with_init(R"({"nvidia.com/gpu":"2"})", one));
  EXPECT_TRUE(with_init(one, one));
  EXPECT_TRUE(with_init(one, "{}", "Always"));
}

TEST(Pods, TheContainerToPauseIsTheOneWithTheClaim) {
  auto pod = pod_with(R"({"nvidia.com/gpu":"1"})", R"({"tranche.dev/pause":"true"})");
  pod["status"] = parse_json(R"({"containerStatuses": [
    {"name": "side", "containerID": "containerd://aa", "state": {"running": {}}},
    {"name": "main", "containerID": "containerd://bb", "state": {"running": {}}}]})");
  EXPECT_EQ(PodFacts::of(pod).container, "bb");
  pod["spec"]["containers"][0]["resources"]["claims"].push_back({{"name", claim_alias}});
  EXPECT_EQ(PodFacts::of(pod).container, "aa");
}

TEST(Pods, TellAFalseStartFromAFaultOfTheirOwn) {
  const auto is_false_start = [](const Json& status) {
    auto pod = pod_with(R"({"nvidia.com/gpu":"1"})");
    pod["status"] = status;
    return !PodFacts::of(pod).false_start.empty();
  };
  const auto in_state = [](const char* state, const char* reason, const char* message) {
    Json container;
    container["state"][state] = {{"reason", reason}, {"message", message}};
    return Json{{"containerStatuses", Json::array({container})}};
  };
  EXPECT_TRUE(is_false_start({{"message", "Pod was rejected: Allocate failed"}}));
  EXPECT_TRUE(is_false_start(in_state("terminated", "StartError", "task: context canceled")));
  EXPECT_TRUE(is_false_start(
      in_state("waiting", "CreateContainerError", "failed to reserve container name main")));
  EXPECT_FALSE(is_false_start({{"message", "The node was low on resource: memory."}}));
  EXPECT_FALSE(is_false_start(in_state("terminated", "StartError", "permission denied")));
  EXPECT_FALSE(is_false_start(in_state("terminated", "Error", "context canceled")));
  EXPECT_FALSE(is_false_start(in_state("waiting", "ErrImagePull", "context deadline exceeded")));
}

TEST(NodeConstraints, FollowSelectorsAffinityTaintsAndLayouts) {
  NodeFacts node{.name = "n", .labels = {{"zone", "a"}, {"cores", "8"}}};
  const auto are_met = [&](const std::string& spec, const char* layout = "off",
                           bool claims = false) {
    return NodeConstraints(NodeConstraints::text_in(parse_json(spec), claims))
        .are_met_by(node, node.labels, layout);
  };
  const auto any_of = [](const char* constraints) {
    return fmt::format(
        R"({{"affinity":{{"nodeAffinity":{{"requiredDuringSchedulingIgnoredDuringExecution":{{"nodeSelectorTerms":{}}}}}}}}})",
        constraints);
  };
  EXPECT_TRUE(are_met(R"({"nodeSelector":{"zone":"a"}})"));
  EXPECT_FALSE(are_met(R"({"nodeSelector":{"zone":"b"}})"));
  EXPECT_TRUE(are_met(
      any_of(R"([{},{"matchExpressions":[{"key":"cores","operator":"Gt","values":["4"]}]}])")));
  EXPECT_FALSE(are_met(
      any_of(R"([{"matchFields":[{"key":"metadata.name","operator":"NotIn","values":["n"]}]}])")));
  EXPECT_FALSE(are_met("{}", "auto"));
  EXPECT_FALSE(are_met("{}", "1g.5gb", true));
  node.taints = {{"team", "x", "NoSchedule"}};
  EXPECT_FALSE(are_met(R"({"tolerations":[{"key":"team","value":"y"}]})"));
  EXPECT_TRUE(are_met(R"({"tolerations":[{"operator":"Exists"}]})"));
}

TEST(Runtimes, ReadCdiFromTheseVersions) {
  const auto reads = [](const char* runtime, bool is_on) {
    return NodeFacts{.runtime = runtime}.reads_cdi(is_on);
  };
  EXPECT_FALSE(reads("containerd://1.6.20~ds1", true));
  EXPECT_FALSE(reads("containerd://1.7.24", false));
  EXPECT_TRUE(reads("containerd://1.7.24", true));
  EXPECT_TRUE(reads("containerd://2.1.4-k3s2", false));
  EXPECT_TRUE(reads("cri-o://1.34.0", false));
}

}  // namespace
}  // namespace tranche::kube
