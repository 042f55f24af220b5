// What a container has written outside its volumes.

#include "api/routes/jobs.h"
#include "control/auth/access.h"
#include "control/instances/instance_lookup.h"
#include "control/jobs/job_lookup.h"
#include "core/text.h"
#include "os/concurrency_limit.h"

namespace tranche::api {
namespace {

/// `disk` is a job and one of its attempts, or an instance.
Result<http::Response> send_files(const Call& call, const os::Path& folder, const auto&... disk) {
  static const os::ConcurrencyLimit limit("copies of files", 4, 24);
  TRY(check_is_upgrade(call));
  auto permit = TRY(limit.take(call.caller.name));
  auto response =
      upgrade_to(TRY(call.files().send(disk..., folder / call.parameter("path").value_or(""))));
  response.permit = std::move(permit);
  return response;
}

/// The job, and those of its attempts that have files, from the last, with their working folders.
Result<std::pair<Job, std::vector<std::pair<int, std::string>>>> kept_disks_in(const Call& call,
                                                                               const char* action) {
  const auto found = TRY(control::find_job(*call.snapshot(), call.caller, call.names.at(0)));
  const auto& job = found.job;
  const auto id = to_text(job.id);
  TRY(control::check_owns(call.caller, job, action));
  TRY(call.needs(Capability::job_files));
  TRY(only_job(found));
  std::vector<std::pair<int, std::string>> disks;
  for (int number = job.attempt_number(); number > 0; --number) {
    const auto outcome = number == job.attempt_number()
                             ? job.status.outcome.value_or(Outcome{})
                             : job.status.earlier.at(static_cast<std::size_t>(number - 1)).outcome;

    if (!outcome.kept_folder.empty() && call.files().has_disk_of(job, number))
      disks.emplace_back(number, outcome.kept_folder);
  }
  if (!disks.empty()) return std::pair(job, disks);
  if (!job.has_image())
    return fail(Code::invalid_argument,
                "{} is in no container, so its files are the host's.\nLook in {}.", id,
                printable(job.spec.directory));
  if (!job.status.outcome)
    return fail(Code::invalid_state,
                "{} has not finished.\nWait for it, or use `tranche cp` while it runs.", id);
  return fail(Code::not_found,
              "no files of {} are kept: it wrote none outside its volumes, or they are over {} old "
              "or discarded.\nNext time, give it a --volume.",
              id, to_text(kept_files_last));
}

Result<http::Response> fetch_job_files(const Call& call) {
  const auto [job, disks] = TRY(kept_disks_in(call, "read the files of"));
  return send_files(call, disks.front().second, job, disks.front().first);
}

Result<http::Response> discard_job_files(const Call& call) {
  const auto [job, disks] = TRY(kept_disks_in(call, "discard the files of"));
  const auto parts = TRY(control::all_parts_of(*call.snapshot(), job));
  Result<> all;
  for (const auto& [attempt, folder] : disks) {
    for (const auto& part : parts) {
      if (!call.files().has_disk_of(part, attempt)) continue;
      if (auto one = call.files().discard_disk_of(part, attempt); !one) all = std::move(one);
    }
  }
  TRY(all);
  return json_response({{"id", call.names.at(0)}});
}

Result<http::Response> fetch_instance_files(const Call& call) {
  const auto instance = TRY(control::own_instance(call.caller, call.snapshot()->state(),
                                                  call.names.at(0), "read the files of"));
  TRY(call.needs(Capability::instance_files));
  const auto& image = instance.container.image;
  if (!image || instance.is_vm())
    return fail(Code::invalid_argument,
                "{} is no container.\nStart a sandbox to copy its files. A VM's come by scp.",
                instance.name);
  if (instance.state != InstanceState::stopped || instance.disk_task)
    return fail(Code::invalid_state,
                "the disk of {0} is in use.\nUse `tranche cp` while it runs, or stop it: tranche "
                "instance stop {0}",
                instance.name);
  return send_files(call, "", instance);
}

}  // namespace

std::vector<Route> file_routes() {
  return {{"fetchJobFiles", fetch_job_files},
          {"discardJobFiles", discard_job_files},
          {"fetchInstanceFiles", fetch_instance_files}};
}

}  // namespace tranche::api
