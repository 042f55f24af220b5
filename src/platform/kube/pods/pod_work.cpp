#include "platform/kube/pods/pod_work.h"

#include <algorithm>

#include "core/json.h"
#include "launch/job_variables.h"
#include "launch/paths.h"
#include "launch/plan.h"
#include "os/files.h"
#include "os/secrets.h"

namespace tranche::kube {
namespace {

using Words = std::vector<std::string>;

constexpr const char* workspace = "/workspace";
constexpr const char* installed_init = "/usr/lib/tranche/tranche-init";

/// The kubelet would take $(NAME) for a variable.
std::string verbatim(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped.append(c == '$' ? 2 : 1, c);
  return escaped;
}

Json command_of(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  for (auto& word : words) word = verbatim(word);
  return words;
}

/// Blank for a job that has none.
ContainerSpec container_of(const Job& job) {
  return job.spec.container.value_or(ContainerSpec{});
}

std::string image_of(const Job& job, const Settings& settings) {
  return container_of(job).image.value_or(Image{.reference = settings.job_image}).reference;
}

bool has_image(const Job& job) {
  return job.spec.container && job.spec.container->image;
}

/// A container's root is the node's, so one that reaches the shared trees runs as its owner too.
bool runs_as_its_owner(const Job& job) {
  return !has_image(job) || !container_of(job).volumes.empty() || !job.batch().output.empty();
}

UnixIdentity pod_identity_of(const Job& job) {
  const auto& container = job.spec.container;
  return container && container->stands_in ? UnixIdentity{container->first_id, container->first_id}
                                           : job.spec.identity;
}

/// Those that `kubectl exec` gets too. NAME=VALUE.
Words variables_of(const Job& job) {
  const auto attempt = job.status.attempt.value_or(Attempt{});
  launch::LaunchSpec spec{.port = attempt.port};
  // `init` adds these itself, unless the caller has chosen.
  if (!is_led_by_init(job.spec)) spec.threads = attempt.grant.whole_cpus();
  if (has_image(job)) {
    spec.variables = container_of(job).variables;
  } else {
    spec.variables = {"HOME=" + job.spec.home, "USER=" + job.spec.user,
                      "PATH=/usr/local/nvidia/bin:/usr/local/cuda/bin:/usr/local/bin:/usr/bin:/bin",
                      "LD_LIBRARY_PATH=/usr/local/nvidia/lib64"};
  }
  std::ranges::move(launch::variables_naming(job, attempt), std::back_inserter(spec.variables));
  return launch::environment_for({}, spec);
}

/// As on one server, less what the pod's own variables say of its image.
launch::LaunchSpec plan_in_pod(const Job& job, const Settings& settings) {
  auto spec = launch::plan_for(job);
  spec.in_pod = true;
  spec.has_context = !job.spec.context.empty();
  spec.trees = settings.trees;
  const auto folder = starting_folder_of(job, settings);
  spec.fallback = {.directory = folder.empty() ? "." : folder};
  spec.search_first = {fmt::format("PATH={}/bin", launch::driver_folder),
                       fmt::format("LD_LIBRARY_PATH={}/lib64", launch::driver_folder)};
  const auto container = container_of(job);
  if (runs_as_its_owner(job) && job.is_instance_run()) {
    const auto user = pod_identity_of(job);
    const bool has_home = !has_image(job) && job.spec.home.find(':') == std::string::npos;
    spec.account = fmt::format("{}:*:{}:{}::{}:/bin/sh\n",
                               container.stands_in ? std::to_string(user.uid) : job.spec.user,
                               user.uid, user.gid, has_home ? job.spec.home : workspace);
  }
  if (!spec.output.empty()) {
    spec.output = (has_image(job) ? launch::trees_folder : "") +
                  (std::filesystem::path(job.spec.directory) / spec.output).native();
  }
  if (!has_image(job)) return spec;
  spec.variables = container.variables;
  if (spec.stream && !spec.stream->term.empty())
    spec.variables.push_back("TERM=" + spec.stream->term);
  for (const auto& volume : container.volumes)
    spec.volumes.emplace_back(volume.source, volume.target);
  return spec;
}

class PodWork {
 public:
  PodWork(Json& spec, Json& main, const Job& job, const Settings& settings)
      : spec_(&spec), main_(&main), job_(&job), settings_(&settings) {}

  void add() {
    const auto plan = plan_in_pod(*job_, *settings_);
    const Json plan_variable{{"name", launch::plan_variable}, {"value", os::base64(encode(plan))}};
    for (const auto& variable : variables_of(*job_)) {
      const auto equals = variable.find('=');
      (*main_)["env"].push_back(
          {{"name", variable.substr(0, equals)}, {"value", verbatim(variable.substr(equals + 1))}});
    }
    (*main_)["env"].push_back(plan_variable);
    // A runtime's own has 64 MiB. This one's pages count as the pod's memory, as on one server.
    const auto& memory = at(*main_, "resources", "limits", "memory");
    mount(*main_, add_volume({{"emptyDir", {{"medium", "Memory"}, {"sizeLimit", memory}}}}),
          "/dev/shm");
    own_ = add_volume({{"emptyDir", Json::object()}});
    mount(*main_, own_, os::Path(launch::program_path).parent_path());
    mount(*main_, add_volume({{"emptyDir", Json::object()}}), launch::sessions_folder);
    installer_ = init_container("tranche", settings_->init_image,
                                {installed_init, launch::install_argument});
    installer_["env"].push_back(plan_variable);

    add_command();
    if (plan.has_context) {
      const Json secret{{"secretName", secret_of(job_->spec.context)}, {"optional", true}};
      mount(*main_, add_volume({{"secret", secret}}), os::Path(launch::secret_path).parent_path());
    }
    if (runs_as_its_owner(*job_)) add_trees();
    if (job_->is_instance_run() && !has_image(*job_))
      mount(*main_, own_, "/etc/passwd")["subPath"] = os::Path(launch::accounts_path).filename();
    (*spec_)["initContainers"].push_back(installer_);
    if (job_->is_instance_run() && has_image(*job_)) add_disk();
  }

 private:
  /// Returns its name.
  std::string add_volume(Json volume) {
    const auto name = fmt::format("volume-{}", at(*spec_, "volumes").size());
    volume["name"] = name;
    (*spec_)["volumes"].push_back(std::move(volume));
    return name;
  }

  static Json& mount(Json& container, const std::string& volume, const std::string& path) {
    return container["volumeMounts"].emplace_back(Json{{"name", volume}, {"mountPath", path}});
  }

  /// It asks for what the main one does, so that the pod asks for no more.
  [[nodiscard]] Json init_container(const char* name, const std::string& image,
                                    const Words& command) const {
    const auto& asked = at(*main_, "resources");
    Json container{{"name", name},
                   {"image", image},
                   {"command", command},
                   {"securityContext", {{"allowPrivilegeEscalation", false}}},
                   {"resources",
                    {{"requests", at(asked, "requests")},
                     {"limits", {{"memory", at(asked, "limits", "memory")}}}}}};
    // The node part runs the same image, so every node has it.
    if (image == settings_->init_image) container["imagePullPolicy"] = "IfNotPresent";
    mount(container, own_, os::Path(launch::program_path).parent_path());
    return container;
  }

  void add_command() {
    const auto& words = job_->spec.command.words();
    (*main_)["image"] = image_of(*job_, *settings_);
    if (is_led_by_init(job_->spec)) {
      (*main_)["command"] = command_of({launch::program_path, launch::pod_argument}, words);
    } else {
      (*main_)["args"] = command_of({}, words);
    }
    if (!has_image(*job_) || job_->is_instance_run()) return;
    auto& resources = (*main_)["resources"];
    resources["requests"]["ephemeral-storage"] = "0";
    resources["limits"]["ephemeral-storage"] = std::to_string(container_of(*job_).disk.count);
  }

  void add_trees() {
    const auto user = pod_identity_of(*job_);
    (*main_)["securityContext"]["capabilities"]["drop"] = {"ALL"};
    (*spec_)["securityContext"] = {{"runAsUser", user.uid},
                                   {"runAsGroup", user.gid},
                                   {"runAsNonRoot", true},
                                   {"supplementalGroups", user.groups}};
    const auto volumes = container_of(*job_).volumes;
    for (const auto& tree : settings_->trees) {
      const auto name = add_volume({{"hostPath", {{"path", tree}, {"type", "Directory"}}}});
      const auto path = (has_image(*job_) ? launch::trees_folder : "") + tree;
      mount(*main_, name, path)
          .update({{"mountPropagation", "HostToContainer"},
                   {"readOnly", has_image(*job_) && job_->batch().output.empty()}});
      if (!volumes.empty()) mount(installer_, name, path)["mountPropagation"] = "HostToContainer";
      for (const auto& volume : volumes) {
        if (launch::tree_of(volume.source, settings_->trees) != tree) continue;
        // The kubelet follows no link out of a volume for a subPath, as it would for a hostPath.
        const auto part = os::Path(volume.source).lexically_relative(tree);
        mount(*main_, name, volume.target)
            .update({{"subPath", part == "." ? "" : part}, {"readOnly", volume.read_only}});
      }
    }
  }

  void add_disk() {
    const auto container = container_of(*job_);
    const auto disk = add_volume({{"persistentVolumeClaim", {{"claimName", container.instance}}}});
    Words command{launch::program_path, launch::keep_root_argument};
    if (runs_as_its_owner(*job_)) {
      command.push_back(std::to_string(pod_identity_of(*job_).uid));
    } else {
      (*main_)["securityContext"]["runAsUser"] = 0;
    }
    auto copier = init_container("disk", image_of(*job_, *settings_), command);
    copier["securityContext"].update({{"runAsUser", 0}, {"runAsNonRoot", false}});
    mount(copier, disk, launch::disk_folder);
    (*spec_)["initContainers"].push_back(std::move(copier));

    (*main_)["workingDir"] = workspace;
    mount(*main_, disk, launch::disk_folder);
    const auto keep = [&](const std::string& path, const std::string& part) {
      if (std::ranges::count(container.volumes, path, &Volume::target) == 0)
        mount(*main_, disk, path)["subPath"] = part;
    };
    keep(workspace, launch::kept_workspace);
    for (const std::string name : launch::kept_folders)
      keep('/' + name, os::Path(launch::kept_root) / name);
  }

  Json* spec_;
  Json* main_;
  const Job* job_;
  const Settings* settings_;
  /// The volume that has `init`.
  std::string own_;
  Json installer_;
};

}  // namespace

bool is_led_by_init(const JobSpec& spec) {
  return !spec.container || !spec.container->uses_entrypoint;
}

std::string starting_folder_of(const Job& job, const Settings& settings) {
  if (!has_image(job)) {
    for (const auto& folder : {job.spec.directory, job.spec.home}) {
      if (launch::tree_of(folder, settings.trees)) return folder;
    }
    return "/tmp";
  }
  if (job.is_instance_run()) return workspace;
  const auto is_in = [&](const Volume& each) {
    return launch::tree_of(job.spec.directory, {each.source}).has_value();
  };
  return std::ranges::any_of(container_of(job).volumes, is_in)
             ? launch::plan_for(job).fallback.directory
             : "";
}

void add_work(Json& spec, Json& container, const Job& job, const Settings& settings) {
  PodWork(spec, container, job, settings).add();
}

}  // namespace tranche::kube
