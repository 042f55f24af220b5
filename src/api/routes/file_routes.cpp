// What a container has written outside its volumes.

#include "api/router/call.h"
#include "control/auth/access.h"
#include "control/instances/instance_lookup.h"
#include "control/jobs/job_lookup.h"
#include "core/text.h"
#include "os/concurrency_limit.h"

namespace tranche::api {
namespace {

using control::Controller;

Result<http::Response> send_files(const Call& call, const os::Path& disk,
                                  const std::string& folder) {
  static const os::ConcurrencyLimit limit("copies of files", 4, 24);
  TRY(check_is_upgrade(call));
  return upgrade_to(
      TRY(local::send_files(disk, os::Path(folder) / call.parameter("path").value_or(""),
                            TRY(limit.take(call.caller.name)))));
}

/// Those of its attempts that have files, from the last, with the working folder of each.
Result<std::vector<std::pair<os::Path, std::string>>> kept_disks_in(const Call& call,
                                                                    const char* action) {
  const auto found = TRY(call.read([&](const Controller& controller) {
    return control::find_job(controller, call.caller, call.names.at(0));
  }));
  const auto& job = found.job;
  const auto id = to_text(job.id);
  TRY(control::check_owns(call.caller, job, action));
  if (call.backend->is_cluster())
    return control::only_on_one_server(
        "keeping a job's files",
        "Have it write to the operator's shared trees, or use: kubectl cp");
  if (found.is_array)
    return fail(Code::invalid_argument, "{} is an array.\nName one of its tasks, such as {}.",
                found.id(), id);
  std::vector<std::pair<os::Path, std::string>> disks;
  for (int number = job.attempt_number(); number > 0; --number) {
    const auto outcome = number == job.attempt_number()
                             ? job.status.outcome.value_or(Outcome{})
                             : job.status.earlier.at(static_cast<std::size_t>(number - 1)).outcome;
    auto disk = call.backend->kept->disk_of(job, number);
    if (!outcome.kept_folder.empty() && os::is_present(disk))
      disks.emplace_back(std::move(disk), outcome.kept_folder);
  }
  if (!disks.empty()) return disks;
  if (!job.spec.container || !job.spec.container->image)
    return fail(Code::invalid_argument,
                "{} is in no container, so its files are the host's.\nLook in {}.", id,
                printable(job.spec.directory));
  if (!job.status.outcome)
    return fail(Code::invalid_state,
                "{0} has not finished.\nWait for it, or use: tranche exec {0} -- cat PATH", id);
  return fail(Code::not_found,
              "no files of {} are kept: it wrote none outside its volumes, or they are over {} old "
              "or discarded.\nNext time, give it a --volume.",
              id, to_text(kept_files_last));
}

Result<http::Response> fetch_job_files(const Call& call) {
  const auto [disk, folder] = TRY(kept_disks_in(call, "read the files of")).front();
  return send_files(call, disk, folder);
}

Result<http::Response> discard_job_files(const Call& call) {
  for (const auto& [disk, folder] : TRY(kept_disks_in(call, "discard the files of")))
    os::remove_tree(disk);
  return json_response({{"id", call.names.at(0)}});
}

Result<http::Response> fetch_instance_files(const Call& call) {
  const auto instance = TRY(call.read([&](const Controller& controller) {
    return control::own_instance(call.caller, controller.state(), call.names.at(0),
                                 "read the files of");
  }));
  if (call.backend->is_cluster()) return control::only_on_one_server("cp", "Use: kubectl cp");
  const auto& image = instance.container.image;
  if (!image || instance.is_vm())
    return fail(Code::invalid_argument,
                "{} is no container.\nA sandbox's files are the host's, and a VM's come by scp.",
                instance.name);
  if (instance.state != InstanceState::stopped || instance.disk_task)
    return fail(Code::invalid_state,
                "the disk of {0} is in use.\nUse scp, or stop it first: tranche instance stop {0}",
                instance.name);
  return send_files(call, call.backend->kept->disk_of(instance),
                    image->directory.empty() ? "/root" : image->directory);
}

}  // namespace

std::vector<Route> file_routes() {
  return {{"fetchJobFiles", fetch_job_files},
          {"discardJobFiles", discard_job_files},
          {"fetchInstanceFiles", fetch_instance_files}};
}

}  // namespace tranche::api
