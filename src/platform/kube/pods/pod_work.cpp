#include "platform/kube/pods/pod_work.h"

#include <algorithm>

#include "core/json.h"
#include "launch/job_variables.h"
#include "launch/paths.h"
#include "launch/plan.h"
#include "model/instances/image_reference.h"
#include "os/files.h"
#include "os/secrets.h"
#include "platform/kube/client/names.h"
#include "store/documents.h"

namespace tranche::kube {
namespace {

using Words = std::vector<std::string>;

constexpr const char* workspace = "/workspace";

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

/// By its digest where the server has read that, so that it is the one whose entry point is known.
std::string image_of(const Job& job, const Settings& settings) {
  const auto image = container_of(job).image.value_or(Image{.reference = settings.job_image});
  if (image.digest.empty()) return image.reference;
  return fmt::format("{}@sha256:{}", parts_of(image.reference).name(), image.digest);
}

/// A container's root is the node's, so one that reaches the shared trees runs as its owner too.
bool runs_as_its_owner(const Job& job) {
  return !job.has_image() || !container_of(job).volumes.empty() || !job.batch().output.empty();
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
  if (job.has_image()) {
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
    const bool has_home = !job.has_image() && job.spec.home.find(':') == std::string::npos;
    spec.account = fmt::format("{}:*:{}:{}::{}:/bin/sh\n",
                               container.stands_in ? std::to_string(user.uid) : job.spec.user,
                               user.uid, user.gid, has_home ? job.spec.home : workspace);
  }
  if (!spec.output.empty()) {
    spec.output = (job.has_image() ? launch::trees_folder : "") +
                  (std::filesystem::path(job.spec.directory) / spec.output).native();
  }
  if (!job.has_image()) return spec;
  spec.variables = container.variables;
  if (spec.stream && !spec.stream->term.empty())
    spec.variables.push_back("TERM=" + spec.stream->term);
  // The runtime has seen to that.
  spec.user.clear();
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
    if (job_->is_part()) add_hosts();
    if (runs_as_its_owner(*job_)) run_as_its_owner();
    if (!job_->has_image() || !job_->batch().output.empty()) add_trees();
    add_what_the_node_gives();
    if (job_->is_instance_run() && !job_->has_image())
      mount(*main_, own_, "/etc/passwd")["subPath"] = os::Path(launch::accounts_path).filename();
    (*spec_)["initContainers"].push_back(installer_);
    if (job_->is_instance_run() && job_->has_image()) add_disk();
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
    if (image == settings_->init_image) {
      container["imagePullPolicy"] = "IfNotPresent";
    } else {
      add_pull_policy(container);
    }
    mount(container, own_, os::Path(launch::program_path).parent_path());
    return container;
  }

  /// A node may have a private image that another's login has fetched, and knows it by its digest.
  /// Whoever names that without having shown the server that they may must show the registry.
  void add_pull_policy(Json& container) const {
    const auto image = container_of(*job_).image;
    if (image && image->digest.empty() && image->reference.find('@') != std::string::npos)
      container["imagePullPolicy"] = "Always";
  }

  void add_command() {
    const auto& words = job_->spec.command.words();
    (*main_)["image"] = image_of(*job_, *settings_);
    add_pull_policy(*main_);
    if (is_led_by_init(job_->spec)) {
      (*main_)["command"] = command_of({launch::program_path, launch::pod_argument}, words);
    } else {
      (*main_)["args"] = command_of({}, words);
    }
    if (!job_->has_image() || job_->is_instance_run()) return;
    auto& resources = (*main_)["resources"];
    resources["requests"]["ephemeral-storage"] = "0";
    resources["limits"]["ephemeral-storage"] = std::to_string(container_of(*job_).disk.count);
  }

  void run_as_its_owner() {
    const auto user = pod_identity_of(*job_);
    (*main_)["securityContext"]["capabilities"]["drop"] = {"ALL"};
    (*spec_)["securityContext"] = {{"runAsUser", user.uid},
                                   {"runAsGroup", user.gid},
                                   {"runAsNonRoot", true},
                                   {"supplementalGroups", user.groups}};
  }

  /// Addresses, and not a Service's names, which DNS may deny for half a minute after they exist.
  void add_hosts() {
    const os::Path path = launch::hosts_path;
    const Json item{
        {"path", path.filename()},
        {"fieldRef", {{"fieldPath", fmt::format("metadata.annotations['{}']", hosts_annotation)}}}};
    mount(*main_, add_volume({{"downwardAPI", {{"items", Json::array({item})}}}}),
          path.parent_path());
  }

  void add_trees() {
    for (const auto& tree : settings_->trees) {
      mount(*main_, add_volume({{"hostPath", {{"path", tree}, {"type", "Directory"}}}}),
            (job_->has_image() ? launch::trees_folder : "") + tree)["mountPropagation"] =
          "HostToContainer";
    }
  }

  void add_what_the_node_gives() {
    using Kind = VolumeOrder::Kind;
    const auto container = container_of(*job_);
    const auto user = runs_as_its_owner(*job_) ? pod_identity_of(*job_) : UnixIdentity{};
    const auto give = [&](const VolumeOrder& order, const std::string& target, bool is_read_only) {
      const auto name = add_volume(volume_for(order, is_read_only));
      mount(*main_, name, target);
      mount(installer_, name, os::Path(launch::given_folder) / name);
    };
    for (const auto& each : container.volumes)
      give({Kind::folder, each.source, user}, each.target, each.read_only);
    for (int number = 0; const auto& disk : container.local_disks) {
      give({Kind::local_disk, disk, user, container.instance},
           fmt::format("{}/{}", launch::local_disks_folder, number++), false);
    }
    // Limits are asked for before anything of the user's runs.
    if (container.limits.any()) {
      // A raw socket's packets would pass the rules by.
      (*main_)["securityContext"]["capabilities"]["drop"].push_back("NET_RAW");
      mount(installer_,
            add_volume(volume_for({.kind = Kind::socket, .limits = container.limits}, true)),
            launch::node_folder);
    }
    if (has_its_files_kept(*job_)) {
      const VolumeOrder order{
          .kind = Kind::socket, .attempt = job_->attempt_id(), .project = job_->spec.project};
      mount(*main_, add_volume(volume_for(order, true)), launch::node_folder);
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
  const auto& container = spec.container;
  return !container || !container->uses_entrypoint ||
         (container->image && container->image->startup);
}

bool has_its_files_kept(const Job& job) {
  return job.has_image() && !job.is_instance_run() && is_led_by_init(job.spec);
}

Json volume_for(const VolumeOrder& order, bool is_read_only) {
  return {{"csi",
           {{"driver", volume_driver},
            {"readOnly", is_read_only},
            {"volumeAttributes", {{order_attribute, store::to_document(order)}}}}}};
}

std::string starting_folder_of(const Job& job, const Settings& settings) {
  if (!job.has_image()) {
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
