#include <algorithm>

#include "api/bodies/orders.h"
#include "api/bodies/requests.h"
#include "api/bodies/windows.h"
#include "api/router/call.h"
#include "api/routes/jobs.h"
#include "api/routes/pauses.h"
#include "api/views/views.h"
#include "control/auth/access.h"
#include "control/billing/reports.h"
#include "control/jobs/job_commands.h"
#include "core/text.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

using namespace std::chrono_literals;
using control::Found;
using control::Snapshot;

constexpr std::size_t largest_log_part = std::size_t{1} << 20U;
constexpr Duration longest_hold = 60s;

Result<Found> job_in(const Call& call) {
  return control::find_job(*call.snapshot(), call.caller, call.names.at(0));
}

/// From the first. It reads the store with no lock held.
Result<std::vector<Job>> tasks_in(const JobRange& array, const Call& call) {
  auto tasks = TRY(
      control::logs_of(*call.backend->service)
          .jobs({.among = array, .with_finished = true, .limit = static_cast<int>(array.size())}));
  std::ranges::reverse(tasks);
  const auto snapshot = call.snapshot();
  const auto& unfinished = snapshot->state().jobs;
  for (auto& task : tasks) {
    // What it has used so far is stored only now and then.
    if (task.status.attempt && unfinished.contains(task.id)) task = unfinished.at(task.id);
  }
  return tasks;
}

Result<http::Response> get_job(const Call& call) {
  const auto found = TRY(job_in(call));
  if (!found.is_array) return present_job(call, found.id());
  auto view = found_view(found, *call.snapshot(), os::now());
  add_tasks(view, TRY(tasks_in(found.range(), call)),
            TRY(control::logs_of(*call.backend->service).costs_in(found.range())));
  return json_response(view);
}

/// It is asked again and again, so an array's tasks are read only once they have finished.
Result<http::Response> get_awaited_job(const Call& call) {
  const auto found = TRY(job_in(call));
  return found.is_array && found.job.status.outcome ? get_job(call) : present_job(call, found.id());
}

Result<control::Service::Condition> event_in(const Call& call, const Found& found) {
  const auto until = call.parameter("until").value_or("finished");
  const auto attempt = TRY(call.number("attempt")).value_or(found.job.attempt_number());
  if (until != "started" && until != "released" && until != "settled" && until != "finished") {
    return fail(Code::invalid_argument,
                "until: this is no event.\nWrite started, released, settled or finished.");
  }
  const auto range = until == "finished" ? found.range() : JobRange{found.job.id, found.job.id};
  return [until, attempt, range](const State& state) {
    const auto* job = state.first_unfinished(range);
    return job == nullptr || (until == "started" && job->status.attempt) ||
           (until == "settled" && !job->is_changing_over()) ||
           (until == "released" && job->attempt_number() > attempt);
  };
}

Result<> hold_for_job(const Call& call, std::function<void()> resume) {
  const auto timeout =
      TRY(about("timeout", parse_duration(call.parameter("timeout").value_or("30s"))));
  auto event = TRY(event_in(call, TRY(job_in(call))));
  call.backend->service->when(std::move(event), std::min(timeout, longest_hold), std::move(resume));
  return {};
}

/// Only its owner may `change` a job. Its project's managers may do the rest too.
constexpr std::string_view to_change = "change";

/// Commits what `change` makes of the unfinished jobs that the call names.
template <typename ChangeJobs>
Result<http::Response> change_jobs(const Call& call, std::string_view action, ChangeJobs change) {
  std::string id;
  TRY(call.commit([&](const Snapshot& snapshot, Time now) -> Result<std::vector<Job>> {
    const auto found = TRY(control::find_job(snapshot, call.caller, call.names.at(0)));
    id = found.id();
    TRY(action == to_change
            ? control::check_owns(call.caller, found.job, action)
            : control::check_may_halt(call.caller, snapshot.state(), found.job, action));
    return change(control::unfinished_in(snapshot.state(), found.range()), snapshot, now);
  }));
  return present_job(call, id);
}

Result<http::Response> cancel_job(const Call& call) {
  return change_jobs(
      call, "cancel", [&](const std::vector<Job>& jobs, const Snapshot& /*snapshot*/, Time now) {
        std::vector<Job> changed;
        for (const auto& job : jobs) {
          if (job.status.attempt && call.parameter("queued") == "true") continue;
          if (auto told = control::cancelled(call.caller, job, call.parameter("now") != "true", now,
                                             call.parameter("hung_up") == "true"))
            changed.push_back(std::move(*told));
        }
        return changed;
      });
}

enum class Steer : std::uint8_t { hold, release, requeue };

template <Steer How>
Result<http::Response> steer_job(const Call& call) {
  constexpr std::array actions{"hold", "release", "requeue"};
  return change_jobs(
      call, actions.at(static_cast<std::size_t>(How)),
      [&](std::vector<Job> jobs, const Snapshot& snapshot, Time now) -> Result<std::vector<Job>> {
        if (jobs.empty()) {
          return fail(Code::invalid_state, "{0} has finished.\nTo run it again: tranche retry {0}",
                      printable(call.names.at(0)));
        }
        if (How == Steer::hold) return control::held(call.caller, std::move(jobs), now);
        if (How == Steer::requeue) return control::requeued(call.caller, std::move(jobs), now);
        return control::released(call.caller, std::move(jobs), snapshot.state(), now);
      });
}

/// In one commit, so that none starts on what another has just left.
Result<http::Response> cancel_jobs(const Call& call) {
  const auto project = optional_at<std::string>(call.body, "project");
  const auto state = optional_at<std::string>(call.body, "state");
  const auto user = call.body.value("user", call.caller.name);
  const bool is_of_all = call.body.value("all_users", false);
  if (is_of_all && (!project || call.body.contains("user")))
    return fail_at("all_users", "all_users is for one project.\nName the project, and no user.");
  Json view{{"jobs", Json::array()}, {"ending", Json::array()}};
  TRY(call.commit([&](const Snapshot& snapshot, Time now) -> Result<std::vector<Job>> {
    if (project) TRY(control::check_may_list(call.caller, snapshot.state(), *project));
    std::vector<Job> changed;
    for (const auto& [id, job] : snapshot.state().jobs) {
      if (job.status.outcome || job.is_instance_run() || (!is_of_all && job.spec.user != user) ||
          project.value_or(job.spec.project) != job.spec.project ||
          (state && *state != name_in(job_state_names, job.state())) ||
          !control::check_may_see(call.caller, snapshot.state(), job))
        continue;
      TRY(control::check_may_halt(call.caller, snapshot.state(), job, "cancel"));
      if (!job.is_later_part()) view["jobs"].push_back(to_text(id));
      if (!job.is_later_part() && job.status.attempt) view["ending"].push_back(to_text(id));
      if (auto told = control::cancelled(call.caller, job, !call.body.value("now", false), now))
        changed.push_back(std::move(*told));
    }
    return changed;
  }));
  return json_response(view);
}

Result<http::Response> update_job(const Call& call) {
  auto edit = TRY(job_edit_in(call.body));
  edit.begin = TRY(begin_in(call.body, call.snapshot()->settings().calendar, os::now()));
  return change_jobs(
      call, to_change,
      [&](std::vector<Job> jobs, const Snapshot& snapshot, Time now) -> Result<std::vector<Job>> {
        if (jobs.empty()) {
          return fail(Code::invalid_state, "{0} has finished.\nSee how: tranche why {0}",
                      printable(call.names.at(0)));
        }
        if (edit.time_limit) jobs = TRY(control::those_with_time_ahead(jobs));
        for (auto& job : jobs)
          job = TRY(control::edited(call.caller, job, edit, snapshot.scheduler_input(now),
                                    snapshot.plan()));
        return jobs;
      });
}

template <auto Command>
Result<http::Response> pause_job(const Call& call) {
  const auto changed =
      TRY(Command(call, [&](const Snapshot& snapshot, const char* action) -> Result<Job> {
        auto job = TRY(only_job(TRY(control::find_job(snapshot, call.caller, call.names.at(0)))));
        TRY(control::check_may_halt(call.caller, snapshot.state(), job, action));
        return job;
      }));
  return present_job(call, to_text(changed.id));
}

Result<std::pair<Found, Json>> standing_of_job(const Call& call) {
  const auto snapshot = call.snapshot();
  auto found = TRY(control::find_job(*snapshot, call.caller, call.names.at(0)));
  // Whoever asks why about an array means the tasks that wait.
  const auto& waits = snapshot->plan().waits;
  const auto waiting = std::ranges::lower_bound(waits, found.range().first, {}, &Wait::job);
  if (waiting != waits.end() && found.range().contains(waiting->job)) {
    found.job = TRY(control::find_job(*snapshot, call.caller, to_text(waiting->job))).job;
  }
  return std::pair(found, why_view(found, *snapshot, os::now()));
}

Result<http::Response> explain_job(const Call& call) {
  auto [found, view] = TRY(standing_of_job(call));
  if (found.is_array) view["failed_tasks"] = failed_tasks_view(TRY(tasks_in(found.range(), call)));
  return json_response(view);
}

Result<http::Response> read_log(const Call& call) {
  const auto offset = static_cast<std::uint64_t>(TRY(call.number("offset")).value_or(0));
  const auto job = TRY(part_in(call, *call.snapshot()));
  TRY(control::check_owns(call.caller, job, "read the log of"));
  std::optional<int> attempt;
  if (const auto asked = TRY(call.number("attempt"))) {
    if (*asked < 1 || *asked > job.attempt_number()) {
      return fail(Code::not_found, "{} has had no attempt {}.\nChoose from 1 to {}.",
                  to_text(job.id), *asked, job.attempt_number());
    }
    attempt = static_cast<int>(*asked);
  }
  auto& sessions = call.sessions();
  auto part = TRY(job.is_part() && !job.is_later_part() && !call.parameter("node")
                      ? sessions.read_merged_log(job, attempt, offset, largest_log_part)
                      : sessions.read_log(job, attempt, offset, largest_log_part));
  return http::Response{200,
                        std::move(part.bytes),
                        {{"Content-Type", "application/octet-stream"},
                         {"Tranche-Offset", std::to_string(part.offset)},
                         {"Tranche-Log", part.is_deleted ? "deleted" : part.edition}}};
}

}  // namespace

Result<Job> only_job(Found found) {
  if (!found.is_array) return std::move(found.job);
  return fail(Code::invalid_argument, "{} is an array.\nName one of its tasks, such as {}.",
              found.id(), to_text(found.job.id));
}

Result<Job> part_in(const Call& call, const Snapshot& snapshot) {
  auto job = TRY(only_job(TRY(control::find_job(snapshot, call.caller, call.names.at(0)))));
  const auto rank = TRY(call.number("node"));
  return rank ? control::part_of(snapshot, job, *rank) : job;
}

Result<http::Response> present_job(const Call& call, const std::string& id, unsigned status) {
  const auto snapshot = call.snapshot();
  const auto found = TRY(control::find_job(*snapshot, call.caller, id));
  auto view = found_view(found, *snapshot, os::now());
  const auto& job = found.job;
  if (job.batch().attached && job.granted() != nullptr && call.local_callers() != nullptr)
    view["socket"] = call.local_callers()->socket_of(job);
  if (!job.is_pod() && !job.is_instance_run() && control::is_owner(call.caller, job)) {
    view["starts_in"] = text_or_null(call.sessions().starting_folder(job));
    view["has_environment"] = !job.spec.context.empty();
    view["has_stream"] = call.sessions().has_init(job.spec) && !job.is_part();
  }
  return json_response(view, status);
}

std::vector<Route> job_routes() {
  return {{"getJob", get_job},
          {"holdJob", steer_job<Steer::hold>},
          {"releaseJob", steer_job<Steer::release>},
          {"requeueJob", steer_job<Steer::requeue>},
          {"waitForJob", get_awaited_job, hold_for_job},
          {"updateJob", update_job},
          {"cancelJob", cancel_job},
          {"cancelJobs", cancel_jobs},
          {"suspendJob", pause_job<suspend>},
          {"resumeJob", pause_job<resume>},
          {"explainJob", explain_job},
          {"readJobLog", read_log}};
}

}  // namespace tranche::api
