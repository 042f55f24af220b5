#include "platform/kube/pods/manifests.h"

#include <algorithm>

#include "launch/context.h"
#include "launch/job_variables.h"
#include "platform/kube/client/names.h"

namespace tranche::kube {
namespace {

constexpr const char* workspace = "/workspace";

// These scripts are constants. What users wrote reaches them only as arguments.

/// The runtime would make a working directory that is missing, and as root.
constexpr const char* enter_and_run = R"(cd -- "$0" && exec "$@")";
/// An instance outlasts its command.
constexpr const char* run_and_stay =
    R"(trap 'kill -TERM -1; wait; exit 0' TERM; [ $# = 0 ] || "$@" & while :; do sleep 3600 & wait $!; done)";

/// The kubelet would take $(NAME) for a variable.
std::string verbatim(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped.append(c == '$' ? 2 : 1, c);
  return escaped;
}

Json command_of(std::vector<std::string> words, const std::vector<std::string>& more) {
  words.insert(words.end(), more.begin(), more.end());
  for (auto& word : words) word = verbatim(word);
  return words;
}

Json terms_for(const std::string& node) {
  return {{"matchFields",
           Json::array({{{"key", "metadata.name"}, {"operator", "In"}, {"values", {node}}}})}};
}

/// NAME=VALUE.
std::vector<std::string> variables_of(const Job& job, const Attempt& attempt) {
  launch::LaunchSpec spec{
      .variables = {"HOME=" + job.spec.home, "USER=" + job.spec.user,
                    "PATH=/usr/local/nvidia/bin:/usr/local/cuda/bin:/usr/local/bin:/usr/bin:/bin",
                    "LD_LIBRARY_PATH=/usr/local/nvidia/lib64"},
      .threads = attempt.grant.whole_cpus()};
  if (job.spec.container) spec.variables = job.spec.container->variables;
  std::ranges::move(launch::variables_naming(job, attempt), std::back_inserter(spec.variables));
  return launch::environment_for({}, spec);
}

void add_volume(Json& spec, Json& container, Json volume, Json mount) {
  mount["name"] = volume["name"] = fmt::format("volume-{}", at(spec, "volumes").size());
  spec["volumes"].push_back(std::move(volume));
  container["volumeMounts"].push_back(std::move(mount));
}

/// It runs as its owner, among the operator's trees.
void add_host(Json& spec, Json& container, const Job& job, const Settings& settings) {
  const auto is_shared = [&](const std::string& path) {
    return std::ranges::any_of(settings.trees, [&](const std::string& tree) {
      return (path + '/').starts_with(tree + '/');
    });
  };
  const auto otherwise = is_shared(job.spec.home) ? job.spec.home : "/tmp";
  container["image"] = settings.job_image;
  container["command"] =
      command_of({"/bin/sh", "-c", enter_and_run,
                  is_shared(job.spec.directory) ? job.spec.directory : otherwise},
                 job.spec.command.words());
  container["securityContext"]["capabilities"]["drop"] = {"ALL"};
  spec["securityContext"] = {{"runAsUser", job.spec.identity.uid},
                             {"runAsGroup", job.spec.identity.gid},
                             {"runAsNonRoot", true},
                             {"supplementalGroups", job.spec.identity.groups}};
  for (const auto& tree : settings.trees) {
    add_volume(spec, container, {{"hostPath", {{"path", tree}, {"type", "Directory"}}}},
               {{"mountPath", tree}, {"mountPropagation", "HostToContainer"}});
  }
}

void add_image(Json& spec, Json& container, const Job& job, const ContainerSpec& container_spec,
               const Image& image) {
  container["image"] = image.reference;
  if (container_spec.instance.empty()) {
    container[container_spec.uses_entrypoint ? "args" : "command"] =
        command_of({}, job.spec.command.words());
    container["resources"]["requests"]["ephemeral-storage"] = "0";
    container["resources"]["limits"]["ephemeral-storage"] =
        std::to_string(container_spec.disk.count);
    return;
  }
  container["command"] =
      command_of({"/bin/sh", "-c", run_and_stay, "sh"}, job.spec.command.words());
  container["workingDir"] = workspace;
  add_volume(spec, container, {{"persistentVolumeClaim", {{"claimName", container_spec.instance}}}},
             {{"mountPath", workspace}});
}

}  // namespace

Json pod_for(const Job& job, const Attempt& attempt, const ClusterCache& cache) {
  const auto name = cache.name_of_pod(job);
  const auto& grant = attempt.grant;
  const auto memory = std::to_string(grant.memory.count);
  Json container{
      {"name", "main"},
      // So that the end of its output comes with its status, if it fails.
      {"terminationMessagePolicy", "FallbackToLogsOnError"},
      {"securityContext", {{"allowPrivilegeEscalation", false}}},
      {"resources",
       {{"requests", {{"cpu", fmt::format("{}m", grant.held_cpus().count)}, {"memory", memory}}},
        {"limits", {{"memory", memory}}}}}};
  auto& limits = container["resources"]["limits"];
  if (job.resources().cpus) limits["cpu"] = fmt::format("{}m", grant.cpus.count);
  Json spec{{"restartPolicy", "Never"},
            {"automountServiceAccountToken", false},
            {"enableServiceLinks", false},
            {"terminationGracePeriodSeconds",
             std::chrono::ceil<std::chrono::seconds>(job.policy().grace).count()},
            {"tolerations", Json::array({{{"key", gpu_resource}, {"operator", "Exists"}}})}};
  spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
      ["nodeSelectorTerms"] = Json::array({terms_for(grant.node)});
  if (cache.goes_by_claim(job)) {
    spec["resourceClaims"].push_back({{"name", claim_alias}, {"resourceClaimName", name.claim}});
    container["resources"]["claims"].push_back({{"name", claim_alias}});
  } else if (!grant.slices.empty()) {
    limits[gpu_resource] = std::to_string(grant.slices.size());
  }
  for (const auto& variable : variables_of(job, attempt)) {
    const auto equals = variable.find('=');
    container["env"].push_back(
        {{"name", variable.substr(0, equals)}, {"value", verbatim(variable.substr(equals + 1))}});
  }
  // A runtime's own has 64 MiB. This one's pages count as the pod's memory, as on one server.
  add_volume(spec, container, {{"emptyDir", {{"medium", "Memory"}, {"sizeLimit", memory}}}},
             {{"mountPath", "/dev/shm"}});
  if (job.spec.container && job.spec.container->image) {
    add_image(spec, container, job, *job.spec.container, *job.spec.container->image);
  } else {
    add_host(spec, container, job, *cache.settings);
  }
  spec["containers"].push_back(std::move(container));
  Labels labels{{attempt_label, job.attempt_id()}};
  if (!job.instance().empty()) labels[instance_label] = job.instance();
  return {
      {"metadata",
       {{"name", name.name},
        {"labels", labels},
        {"annotations", {{project_label, job.spec.project}, {"tranche.dev/user", job.spec.user}}}}},
      {"spec", spec}};
}

Json volume_claim_for(const Job& run, const ContainerSpec& container_spec,
                      const Settings& settings) {
  Json spec{
      {"accessModes", {"ReadWriteOnce"}},
      {"resources", {{"requests", {{"storage", std::to_string(container_spec.disk.count)}}}}}};
  if (settings.storage_class) spec["storageClassName"] = *settings.storage_class;
  return {
      {"metadata",
       {{"name", container_spec.instance}, {"annotations", {{project_label, run.spec.project}}}}},
      {"spec", spec}};
}

Json resource_claim_for(const Job& job, const PodFacts& pod) {
  const auto expression =
      fmt::format(R"(device.attributes["{}"].attempt == "{}")", driver_name, job.attempt_id());
  const Json request{{"name", "gpu"},
                     {"exactly",
                      {{"deviceClassName", driver_name},
                       {"selectors", Json::array({{{"cel", {{"expression", expression}}}}})}}}};
  const Json owner{{"apiVersion", "v1"}, {"kind", "Pod"}, {"name", pod.name}, {"uid", pod.uid}};
  return {{"metadata", {{"name", pod.claim}, {"ownerReferences", Json::array({owner})}}},
          {"spec", {{"devices", {{"requests", Json::array({request})}}}}}};
}

Json ungating_of(const PodFacts& pod, const std::string& node, const Labels& required) {
  // Gates can only be taken away, so one that has no other now will have none then.
  Json patch{{"metadata", {{"uid", pod.uid}}}, {"spec", {{"schedulingGates", nullptr}}}};
  if (node.empty() || !pod.demand) return patch;
  if (!required.empty()) patch["spec"]["nodeSelector"] = required;
  auto preferences = parse_json(pod.demand->preferences);
  preferences.push_back({{"weight", 100}, {"preference", terms_for(node)}});
  patch["spec"]["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] =
      std::move(preferences);
  return patch;
}

Json event_about(const PodFacts& pod, const std::string& name, const char* reason,
                 const std::string& message, Time now) {
  return {{"metadata", {{"name", fmt::format("{}.{}", pod.uid, name)}}},
          {"involvedObject",
           {{"apiVersion", "v1"},
            {"kind", "Pod"},
            {"namespace", pod.space},
            {"name", pod.name},
            {"uid", pod.uid}}},
          {"type", std::string_view(reason) == "Waiting" ? "Normal" : "Warning"},
          {"reason", reason},
          {"message", message},
          {"source", {{"component", "tranche"}}},
          {"count", 1},
          {"firstTimestamp", to_text(now)},
          {"lastTimestamp", to_text(now)}};
}

}  // namespace tranche::kube
