#include "platform/kube/doctor/survey.h"

#include <sys/mman.h>

#include "core/next_step.h"
#include "core/text.h"
#include "os/process.h"
#include "platform/kube/client/names.h"
#include "platform/kube/client/values.h"

namespace tranche::kube {
namespace {

class Kubectl {
 public:
  Kubectl(const os::Path& program, const std::string& kubeconfig)
      : start_{program, "--kubeconfig", std::filesystem::absolute(kubeconfig),
               "--request-timeout=30s"} {}

  /// A failure has its own words, on one line.
  [[nodiscard]] Result<Json> ask(const std::vector<std::string>& words,
                                 const Json& input = {}) const {
    std::array<os::Fd, 3> files;
    for (auto& file : files) file = os::Fd(memfd_create("kubectl", MFD_CLOEXEC));
    const auto from_the_start = [](const os::Fd& file) {
      lseek(file.get(), 0, SEEK_SET);
      return file.get();
    };
    os::write_all(files[0].get(), to_text(input));
    auto arguments = start_;
    arguments.insert(arguments.end(), words.begin(), words.end());
    const pid_t child =
        TRY(os::spawn({.arguments = arguments,
                       .environment = os::own_environment(),
                       .descriptors = {from_the_start(files[0]), files[1].get(), files[2].get()},
                       .stays_in_session = true}));
    const bool has_worked = os::wait_for(child) == 0;
    const auto said =
        TRY(os::read_to_end(from_the_start(files.at(has_worked ? 1 : 2)), "its answer"));
    if (has_worked) return parse_json(said);
    const auto lines = split(said, '\n');
    return fail(Code::unavailable, "{}", printable(lines.empty() ? "" : lines.back()));
  }

  [[nodiscard]] Result<Json> list(std::vector<std::string> words) const {
    words.insert(words.begin(), {"get", "--output=json"});
    return at(TRY(ask(words)), "items");
  }

  [[nodiscard]] Result<Json> try_pod(const std::string& space, Json container, Json spec) const {
    container.update({{"name", "trial"}, {"image", "none"}});
    spec["containers"].push_back(std::move(container));
    return ask(
        {"create", "--dry-run=server", "--output=json", "--namespace=" + space, "--filename=-"},
        {{"apiVersion", "v1"},
         {"kind", "Pod"},
         {"metadata", {{"generateName", "tranche-doctor-"}}},
         {"spec", spec}});
  }

 private:
  std::vector<std::string> start_;
};

Result<Survey> survey_by(const Kubectl& kubectl, const std::string& space) {
  const auto in_space = "--namespace=" + space;
  Survey it{.space = space,
            .version = text_of(at(TRY(kubectl.ask({"get", "--raw=/version"})), "gitVersion")),
            .has_dra = kubectl.ask({"get", "--raw=/apis/resource.k8s.io/v1"}).has_value(),
            .nodes = TRY(kubectl.list({"nodes"})),
            .daemon_sets = TRY(kubectl.list({"daemonsets", "--all-namespaces"})),
            .storage_classes = TRY(kubectl.list({"storageclasses"})),
            .leases = TRY(kubectl.list({"leases", in_space, "--selector", lease_label}))};
  for (const auto& each : TRY(kubectl.list({"deployments", in_space})))
    if (at(each, "spec", "selector", "matchLabels", "app.kubernetes.io/name") == "tranche")
      it.server = each;
  const Json asks_for_a_gpu{{"resources", {{"limits", {{gpu_resource, 1}}}}}};
  for (const auto& each : TRY(kubectl.list({"namespaces"}))) {
    const auto name = text_of(at(each, "metadata", "name"));
    it.has_space = it.has_space || name == space;
    if (it.server.is_null() || it.trial_pod ||
        at(each, "metadata", "labels", project_label).is_null())
      continue;
    // No admission policy answers for this scheduler's pods, so it takes the webhook.
    it.trial_pod = kubectl.try_pod(name, asks_for_a_gpu, {{"schedulerName", "kai-scheduler"}});
  }
  const auto privileged =
      kubectl.try_pod(it.has_space ? space : "default",
                      {{"securityContext", {{"privileged", true}}}}, {{"hostPID", true}});
  if (!privileged) it.refusal_of_privilege = privileged.error().message;
  return it;
}

}  // namespace

Result<Survey> survey(const std::string& kubeconfig, const std::string& space) {
  const auto program = os::find_program("kubectl");
  if (!program)
    return fail(Code::not_found, "there is no kubectl, which reads the cluster.\nInstall it.");
  TRY(os::read_named_file(kubeconfig));
  return explained("cannot read the cluster", survey_by(Kubectl(*program, kubeconfig), space),
                   "Check that this kubeconfig is an administrator's, and that the cluster is up.");
}

}  // namespace tranche::kube
