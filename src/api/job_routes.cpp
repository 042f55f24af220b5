#include <algorithm>

#include "api/call.h"
#include "api/edits.h"
#include "api/orders.h"
#include "api/pauses.h"
#include "api/views.h"
#include "control/access.h"
#include "control/carry_out.h"
#include "control/enclosures.h"
#include "control/isolation.h"
#include "control/job_commands.h"
#include "core/text.h"
#include "os/accounts.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

using namespace std::chrono_literals;
using control::Controller;
using control::Found;

constexpr std::int64_t largest_page = 1000;
constexpr std::size_t largest_log_part = std::size_t{1} << 20U;
constexpr Duration longest_hold = 60s;

/// A model that exists, though not here, is the scheduler's to refuse.
Result<> check_model_exists(const Request& request, const Catalog& catalog, const Node& node) {
  const auto models = request.gpu_model.value_or("");
  for (const auto model : split(models, ',')) {
    if (catalog.find(model) != nullptr || std::ranges::count(node.models(), model) > 0) continue;
    return fail(Code::invalid_argument,
                "\"{}\" is no known model.\nChoose one of this server's: {}.", model,
                join(node.models(), ", "));
  }
  return {};
}

Result<UnixIdentity> identity_in(const Call& call) {
  return call.read([&](const Controller& controller) {
    return control::identity_of(call.caller, controller.node());
  });
}

Result<Found> job_in(const Call& call) {
  return call.read([&](const Controller& controller) {
    return control::find_job(controller, call.caller, call.names.at(0));
  });
}

/// For what only one task at a time can do.
Result<Job> only_job(Found found) {
  if (!found.is_array) return std::move(found.job);
  return fail(Code::invalid_argument, "{} is an array.\nName one of its tasks, such as {}.",
              found.id(), to_text(found.job.id));
}

Result<http::Response> present(const Call& call, const std::string& id, unsigned status = 200) {
  return call.read([&](const Controller& controller) -> Result<http::Response> {
    const auto found = TRY(control::find_job(controller, call.caller, id));
    auto view = found_view(found, controller, os::now());
    if (found.job.attached && found.job.granted() != nullptr && call.backend->bundle_of)
      view["socket"] = call.backend->bundle_of(found.job).socket();
    return json_response(view, status);
  });
}

Result<http::Response> create_context(const Call& call) {
  if (call.backend->is_cluster()) {
    return control::only_on_one_server("a job that inherits its caller's terminal",
                                       "Submit it over the network, with a token.");
  }
  if (!call.on_socket) {
    return fail(Code::permission_denied,
                "a context is a file on the server.\nUse the Unix socket, or submit without one.");
  }
  const auto id = TRY(call.backend->spool->stage_context(TRY(identity_in(call))));
  return json_response({{"id", id}, {"path", call.backend->spool->context_path(id)}}, 201);
}

Result<std::vector<Dependency>> dependencies_in(const Call& call, const Controller& controller) {
  // Each is read from the store, while other callers wait.
  constexpr std::int64_t most_jobs = 30'000;
  std::int64_t jobs = 0;
  std::vector<Dependency> dependencies;
  for (const auto& [key, must_succeed] :
       {std::pair("after", true), std::pair("after_any", false)}) {
    for (const std::string id : call.body.value(key, Json::array())) {
      dependencies.push_back(
          TRY(control::dependency_on(controller, call.caller, id, must_succeed)));
      jobs += dependencies.back().jobs.size();
      if (jobs <= most_jobs) continue;
      return fail(Code::too_large, "a job may come after at most {} others.\nName fewer arrays.",
                  most_jobs);
    }
  }
  return dependencies;
}

/// The job as far as its container goes, if it is to have one.
Result<Job> enclosed(const Call& call, Job job) {
  if (!call.body.contains("image") && !call.body.contains("volumes") && !call.body.contains("disk"))
    return job;
  auto& enclosure = job.enclosure.emplace(TRY(enclosure_in(call, Work::job)));
  const auto owner = TRY(control::carry_out(*call.backend->service, {}, [&](control::Draft& draft) {
    return control::owner_for(call.caller, draft);
  }));
  job.identity = owner.identity;
  enclosure.first_id = owner.first_id;
  enclosure.stands_in = enclosure.image && owner.needs_stand_in();
  return job;
}

Result<std::vector<Job>> submit(const Call& call, const std::string& context) {
  const auto& body = call.body;
  const auto home = call.caller.local ? os::account_of(call.caller.local->uid).home : "/";
  const auto callers = body.value("caller_directory", "");
  control::Submission submission{
      .job = {.name = body.value("name", ""),
              .command = body["command"],
              .directory = body.value(
                  "directory", call.backend->is_cluster() && !callers.empty() ? callers : home),
              .home = home,
              .context = context,
              .attached = body.value("attached", false),
              .request = TRY(with_size_in(call, TRY(request_in(body, *call.backend->catalog)))),
              .output = body.value("output", "")},
      .project = optional_at<std::string>(body, "project"),
      .may_wait = !body.value("no_wait", false)};
  if (const auto array = optional_at<std::string>(body, "array")) {
    submission.array = TRY(about("array", control::parse_array(*array)));
  }
  submission.job = TRY(enclosed(call, std::move(submission.job)));
  // So that memory which somebody outside has just taken is not handed out.
  if (submission.job.request.gpus > 0) call.backend->look_at_cards();
  return call.commit([&](const Controller& controller, Time now) -> Result<std::vector<Job>> {
    TRY(check_model_exists(submission.job.request, *call.backend->catalog, controller.node()));
    TRY(control::check_cap_would_hold(submission.job.request, controller.node(),
                                      controller.sample(), controller.settings()));
    submission.job.after = TRY(dependencies_in(call, controller));
    return control::submit(call.caller, submission, controller.situation(now));
  });
}

Result<http::Response> create_job(const Call& call) {
  const auto context = call.body.value("context", "");
  const bool needs_context = !context.empty() || call.body.value("attached", false);
  if (needs_context && call.backend->is_cluster()) return create_context(call);
  if (needs_context && !call.backend->spool->owns_context(TRY(identity_in(call)).uid, context)) {
    return fail(Code::invalid_argument, "you have no such context.\nMake one: POST /v1/contexts");
  }
  const auto jobs = submit(call, context);
  if (jobs) return present(call, Found{jobs->front(), jobs->front().task.has_value()}.id(), 201);
  call.read([&](const Controller& controller) {
    const auto has_it = [&](const auto& entry) { return entry.second.context == context; };
    if (!context.empty() && std::ranges::none_of(controller.state().jobs, has_it)) {
      call.backend->spool->discard_context(context);
    }
  });
  return Failure(jobs.error());
}

Result<http::Response> list_jobs(const Call& call) {
  store::JobQuery query{.project = call.parameter("project"),
                        .user = call.parameter("user"),
                        .with_finished = call.parameter("all") == "true",
                        .limit = static_cast<int>(std::min(
                            TRY(call.number("limit")).value_or(largest_page), largest_page))};
  if (call.parameter("mine") == "true") query.user = call.caller.name;
  if (const auto before = call.parameter("before")) {
    query.before = parse_job_id(*before);
    if (!query.before) {
      return fail(Code::invalid_argument, "before: this is not a job's id.\nWrite it like job-12.");
    }
  }
  return call.read([&](const Controller& controller) -> Result<http::Response> {
    const auto jobs = TRY(control::find_jobs(controller, call.caller, query));
    auto views = Json::array();
    for (const auto& job : jobs) views.push_back(job_view(job, controller, os::now()));
    return json_response(views);
  });
}

Result<http::Response> get_job(const Call& call) {
  return present(call, call.names.at(0));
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
    return job == nullptr || (until == "started" && job->attempt) ||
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

/// Commits what `change` makes of the unfinished jobs that the call names.
template <typename ChangeJobs>
Result<http::Response> change_jobs(const Call& call, const char* action, ChangeJobs change) {
  std::string id;
  TRY(call.commit([&](const Controller& controller, Time now) -> Result<std::vector<Job>> {
    const auto found = TRY(control::find_job(controller, call.caller, call.names.at(0)));
    id = found.id();
    TRY(control::check_owns(call.caller, found.job, action));
    return change(control::unfinished_in(controller.state(), found.range()), controller, now);
  }));
  return present(call, id);
}

Result<http::Response> cancel_job(const Call& call) {
  return change_jobs(call, "cancel",
                     [&](const std::vector<Job>& jobs, const Controller& /*controller*/, Time now) {
                       std::vector<Job> changed;
                       for (const auto& job : jobs) {
                         if (job.attempt && call.parameter("queued") == "true") continue;
                         if (auto told = control::cancelled(call.caller, job,
                                                            call.parameter("now") != "true", now))
                           changed.push_back(std::move(*told));
                       }
                       return changed;
                     });
}

Result<http::Response> update_job(const Call& call) {
  const auto edit = TRY(job_edit_in(call.body));
  return change_jobs(call, "change",
                     [&](std::vector<Job> jobs, const Controller& controller,
                         Time now) -> Result<std::vector<Job>> {
                       if (jobs.empty()) {
                         return fail(Code::invalid_state,
                                     "{0} has finished.\nSee how: tranche why {0}",
                                     printable(call.names.at(0)));
                       }
                       for (auto& job : jobs)
                         job = TRY(control::edited(call.caller, job, edit, controller.state(),
                                                   controller.plan(), now));
                       return jobs;
                     });
}

template <auto Command>
Result<http::Response> pause_job(const Call& call) {
  const auto changed =
      TRY(Command(call, [&](const Controller& controller, const char* action) -> Result<Job> {
        auto job = TRY(only_job(TRY(control::find_job(controller, call.caller, call.names.at(0)))));
        TRY(control::check_owns(call.caller, job, action));
        return job;
      }));
  return present(call, to_text(changed.id));
}

Result<http::Response> enter_job(const Call& call) {
  const auto job = TRY(only_job(TRY(job_in(call))));
  if (call.backend->is_cluster()) return refuse_entry(call, job);
  TRY(control::check_may_enter(call.caller, job));
  if (!call.on_socket) {
    return fail(Code::permission_denied,
                "exec hands the job your terminal, so it works only on the server.\nLog in there, "
                "and run it again.");
  }
  return json_response({{"socket", call.backend->bundle_of(job).exec_socket()},
                        {"job", to_text(job.id)},
                        {"waking", false},
                        {"in_container", job.enclosure && job.enclosure->image}});
}

Result<http::Response> explain_job(const Call& call) {
  return call.read([&](const Controller& controller) -> Result<http::Response> {
    auto found = TRY(control::find_job(controller, call.caller, call.names.at(0)));
    // Whoever asks why about an array means the tasks that wait.
    const auto& waits = controller.plan().waits;
    const auto waiting = std::ranges::lower_bound(waits, found.range().first, {}, &Wait::job);
    if (waiting != waits.end() && found.range().contains(waiting->job)) {
      found.job = TRY(control::find_job(controller, call.caller, to_text(waiting->job))).job;
    }
    return json_response(why_view(found, controller, os::now()));
  });
}

Result<http::Response> read_log(const Call& call) {
  const auto offset = static_cast<std::uint64_t>(TRY(call.number("offset")).value_or(0));
  const auto job = TRY(only_job(TRY(job_in(call))));
  TRY(control::check_owns(call.caller, job, "read the log of"));
  std::optional<int> attempt;
  if (const auto asked = TRY(call.number("attempt"))) {
    if (*asked < 1 || *asked > job.attempt_number()) {
      return fail(Code::not_found, "{} has had no attempt {}.\nChoose from 1 to {}.",
                  to_text(job.id), *asked, job.attempt_number());
    }
    attempt = static_cast<int>(*asked);
  }
  auto part = TRY(call.backend->read_log(job, attempt, offset, largest_log_part));
  return http::Response{200,
                        std::move(part.bytes),
                        {{"Content-Type", "application/octet-stream"},
                         {"Tranche-Offset", std::to_string(part.offset)}}};
}

}  // namespace

std::vector<Route> job_routes() {
  return {{"createContext", create_context},
          {"createJob", create_job, hold_for_image_of<Work::job>},
          {"listJobs", list_jobs},
          {"getJob", get_job},
          {"waitForJob", get_job, hold_for_job},
          {"updateJob", update_job},
          {"enterJob", enter_job},
          {"cancelJob", cancel_job},
          {"suspendJob", pause_job<suspend>},
          {"resumeJob", pause_job<resume>},
          {"explainJob", explain_job},
          {"readJobLog", read_log}};
}

}  // namespace tranche::api
