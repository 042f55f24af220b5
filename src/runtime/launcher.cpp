#include "runtime/launcher.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>

#include <csignal>

#include "guard/paths.h"
#include "launch/context.h"
#include "launch/paths.h"
#include "os/log.h"
#include "os/process.h"
#include "os/unix_socket.h"
#include "runtime/host_view.h"
#include "runtime/job_plan.h"
#include "runtime/oci_config.h"

namespace tranche::runtime {
namespace {

Result<os::Fd> listen_for(const UnixIdentity& user, const os::Path& path) {
  auto listener = TRY(os::listen_at(path, SOCK_SEQPACKET, 0600));
  TRY(os::give_to(path, user.uid));
  return listener;
}

/// Mounting over a file of the host's /etc would make that file on the host, so a share gets an
/// /etc of its own.
Result<> add_etc_and_guard(SandboxSpec& spec, const device::Injection& injection,
                           const Bundle& bundle) {
  if (!injection.memory_cap) {
    spec.mounts.push_back({"/etc", "/etc"});
    return {};
  }
  const auto cap = bundle.inner() / "gpu-memory";
  TRY(os::write_file(cap, fmt::format("{}\n", injection.memory_cap->count)));
  TRY(build_own_etc(bundle.inner() / "etc", injection.preload));
  spec.mounts.push_back({"/etc", host_etc});
  spec.mounts.push_back({bundle.inner() / "etc", "/etc"});
  spec.mounts.push_back({cap, guard::cap_path});
  spec.scratch_folders.emplace_back(guard::tally_folder);
  return {};
}

}  // namespace

Result<Launcher> Launcher::open(const os::Path& folder, SandboxOptions options, Spool spool) {
  TRY(os::make_own_folder(folder, 0711));
  TRY(os::make_own_folder(folder / "attempts", 0711));
  TRY(os::make_own_folder(folder / "oci", 0700));
  TRY(os::make_own_folder(folder / "root", 0755));
  return Launcher(folder, std::move(options), std::move(spool));
}

Bundle Launcher::bundle_of(const std::string& attempt) const {
  return Bundle(folder_ / "attempts" / attempt);
}

std::vector<Bundle> Launcher::bundles() const {
  std::vector<Bundle> found;
  for (const auto& name : os::names_in(folder_ / "attempts")) found.push_back(bundle_of(name));
  return found;
}

Result<> Launcher::prepare(const Job& job, const Grant& grant, const Bundle& bundle,
                           const std::optional<os::Path>& probe) const {
  const auto injection =
      TRY(injection_for(grant.slices, options_.node, options_.driver, options_.tools.guard));
  auto plan = plan_for(job);
  plan.search_first = injection.search_first;
  SandboxSpec spec{.arguments = {launch::program_path},
                   .identity = job.identity,
                   .root = folder_ / "root",
                   .mounts = TRY(host_mounts(folder_ / "root", options_.trees)),
                   .scratch_folders = {"/run/lock", fmt::format("/run/user/{}", job.identity.uid)},
                   .memory = grant.memory};
  if (options_.cgroups) {
    const auto name = fmt::format("{}-{}", options_.server_id, bundle.attempt());
    spec.limits = {options_.cgroups->oci_path(name), grant.cpus, job.request.cpus.has_value(),
                   options_.cgroups->can_limit_swap()};
    TRY(bundle.record_cgroup(options_.cgroups->named(name)));
  } else {
    plan.uid_and_gid = {geteuid(), getegid()};
  }

  TRY(os::write_file(bundle.plan(), encode(plan)));
  spec.mounts.push_back({bundle.plan(), launch::plan_path});
  spec.mounts.push_back({probe.value_or(options_.tools.init), launch::program_path});
  if (probe) {
    spec.arguments.insert(spec.arguments.end(), job.command.begin(), job.command.end());
    spec.environment = injection.search_first;
  } else {
    spec.mounts.push_back({TRY(spool_.make_log(job)), launch::log_path, true});
  }
  if (!job.context.empty()) {
    spec.mounts.push_back({spool_.context_path(job.context), launch::context_path});
  }
  spec.mounts.insert(spec.mounts.end(), injection.mounts.begin(), injection.mounts.end());
  TRY(add_etc_and_guard(spec, injection, bundle));
  spec.devices = injection.device_nodes;
  for (const auto& node : options_.devices) spec.devices.push_back({node, node});
  return os::write_file(bundle.inner() / "config.json", TRY(oci_config(spec)), 0600);
}

std::vector<std::string> Launcher::conmon_arguments(const Bundle& bundle) const {
  const auto id = bundle.attempt();
  std::vector<std::string> arguments{
      options_.tools.conmon,
      "--api-version=1",
      "--cid=" + id,
      "--cuuid=" + id,
      "--name=" + id,
      "--runtime=" + options_.tools.oci_runtime.native(),
      "--bundle=" + bundle.inner().native(),
      "--full-attach",
      "--exit-dir=" + bundle.inner().native(),
      "--container-pidfile=" + bundle.init_pid_file().native(),
      "--conmon-pidfile=" + bundle.monitor_pid_file().native(),
      "--log-path=k8s-file:" + bundle.init_messages().native(),
      "--log-size-max=65536",
      "--no-sync-log",
  };
  // conmon always adds `create`, after which a second process would have to `start` the sandbox,
  // and a crash between the two would strand it. Here `create` becomes the value of a --pid-file
  // that conmon's own then overrides, and one `run` does both.
  for (const auto& word : std::vector<std::string>{
           "--root", folder_ / "oci", "--log", bundle.runtime_messages(), "--log-format", "json",
           "run", "--detach", "--preserve-fds", "2", "--pid-file"}) {
    arguments.push_back("--runtime-arg=" + word);
  }
  return arguments;
}

Result<pid_t> Launcher::launch(const Job& job, const std::optional<os::Path>& probe) const {
  const auto* grant = job.held();
  if (grant == nullptr) return fail(Code::internal, "{} holds nothing", to_text(job.id));
  const auto bundle = bundle_of(job.attempt_id());
  os::remove_tree(bundle.folder());
  TRY(os::make_own_folder(bundle.folder(), 0711));
  TRY(os::make_own_folder(bundle.inner(), 0700));
  TRY(prepare(job, *grant, bundle, probe));

  const auto listener = job.attached ? TRY(listen_for(job.identity, bundle.socket())) : os::Fd();
  const auto exec_listener = TRY(listen_for(job.identity, bundle.exec_socket()));
  const auto lock = TRY(os::open_file(bundle.lock(), O_RDONLY | O_CREAT, 0600));
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) return os::cannot("lock the sandbox's folder");
  // conmon waits until this pipe closes, so that it is sheltered before it has children.
  const auto go = TRY(os::make_pipe());
  const pid_t child = TRY(os::spawn({
      .arguments = conmon_arguments(bundle),
      .environment = {fmt::format("PATH={}", os::system_path), "_OCI_STARTPIPE=6"},
      .descriptors = {-1, -1, -1, listener.get(), exec_listener.get(), lock.get(), go.read.get()},
      .folder = bundle.inner(),
  }));
  if (const auto sheltered = options_.cgroups ? options_.cgroups->shelter(child) : Result<>();
      !sheltered) {
    log::warning("{} will not outlive the server: {}", bundle.attempt(), sheltered.error().message);
  }
  return child;
}

void Launcher::destroy(const Bundle& bundle) const {
  const auto root = folder_ / "oci";
  if (os::is_present(root / bundle.attempt())) {
    const auto deleted = os::run(
        {options_.tools.oci_runtime, "--root", root, "delete", "--force", bundle.attempt()});
    if (!deleted || deleted->status != 0) {
      log::warning("cannot delete the sandbox of {}: {}", bundle.attempt(),
                   deleted ? deleted->output : deleted.error().message);
      return;
    }
  }
  os::remove_tree(bundle.folder());
}

}  // namespace tranche::runtime
