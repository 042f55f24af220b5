#include <algorithm>

#include "api/call.h"
#include "api/views.h"
#include "control/access.h"
#include "control/job_commands.h"
#include "core/text.h"
#include "os/accounts.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

using namespace std::chrono_literals;
using control::Controller;

constexpr std::int64_t largest_page = 1000;
constexpr std::size_t largest_log_part = std::size_t{1} << 20U;
constexpr Duration longest_hold = 60s;

template <typename Value>
Result<std::optional<Value>> parsed(const Json& body, const char* key,
                                    Result<Value> (*parse)(std::string_view)) {
  const auto text = optional_at<std::string>(body, key);
  if (!text) return std::nullopt;
  return TRY(about(key, parse(*text)));
}

Result<Request> request_in(const Json& body, const Catalog& catalog) {
  Request request;
  request.gpus = body.value("gpus", request.gpus);
  request.gpu_memory = TRY(parsed(body, "gpu_memory", parse_size));
  request.memory = TRY(parsed(body, "memory", parse_size));
  request.time_limit = TRY(parsed(body, "time", parse_duration));
  request.grace = TRY(parsed(body, "grace", parse_duration)).value_or(request.grace);
  if (body.contains("cpus")) request.cpus = {TRY(about("cpus", thousandths_in(body["cpus"])))};
  if (body.contains("gpu_model")) {
    request.gpu_model = catalog.canonical_name(body["gpu_model"].get<std::string>());
  }
  return request;
}

/// A model that exists, though not here, is the scheduler's to refuse.
Result<> check_model_exists(const Request& request, const Catalog& catalog, const Node& node) {
  if (!request.gpu_model || catalog.find(*request.gpu_model) != nullptr ||
      std::ranges::count(node.models(), *request.gpu_model) > 0) {
    return {};
  }
  return fail(Code::invalid_argument, "\"{}\" is no known model.\nChoose one of this server's: {}.",
              *request.gpu_model, join(node.models(), ", "));
}

Result<UnixIdentity> identity_in(const Call& call) {
  return call.read([&](const Controller& controller) {
    return control::identity_of(call.caller, controller.node());
  });
}

Result<Job> job_in(const Call& call) {
  return call.read([&](const Controller& controller) {
    return controller.find_job(call.caller, call.names.at(0));
  });
}

Result<http::Response> present(const Call& call, const std::string& id, unsigned status = 200) {
  return call.read([&](const Controller& controller) -> Result<http::Response> {
    const auto job = TRY(controller.find_job(call.caller, id));
    auto view = job_view(job, controller, os::now());
    if (job.attached && job.held() != nullptr) view["socket"] = call.backend->socket_of(job);
    return json_response(view, status);
  });
}

Result<http::Response> create_context(const Call& call) {
  if (!call.on_socket) {
    return fail(Code::permission_denied,
                "a context is a file on the server.\nUse the Unix socket, or submit without one.");
  }
  const auto id = TRY(call.backend->spool->stage_context(TRY(identity_in(call))));
  return json_response({{"id", id}, {"path", call.backend->spool->context_path(id)}}, 201);
}

Result<Job> submit(const Call& call, const UnixIdentity& identity, const std::string& context) {
  const auto& body = call.body;
  const auto home = os::account_of(identity.uid).home;
  const control::Submission submission{
      .job = {.name = body.value("name", ""),
              .command = body["command"],
              .directory = body.value("directory", home),
              .home = home,
              .context = context,
              .attached = body.value("attached", false),
              .request = TRY(request_in(body, *call.backend->catalog))},
      .project = optional_at<std::string>(body, "project"),
      .may_wait = !body.value("no_wait", false)};
  // So that memory which somebody outside has just taken is not handed out.
  if (submission.job.request.gpus > 0) call.backend->look_at_cards();
  return call.commit([&](const Controller& controller, Time now) -> Result<Job> {
    TRY(check_model_exists(submission.job.request, *call.backend->catalog, controller.node()));
    return control::submit(call.caller, submission, controller.state(), controller.node(),
                           controller.conditions(), now);
  });
}

Result<http::Response> create_job(const Call& call) {
  const auto identity = TRY(identity_in(call));
  const auto context = call.body.value("context", "");
  const bool needs_context = !context.empty() || call.body.value("attached", false);
  if (needs_context && !call.backend->spool->owns_context(identity.uid, context)) {
    return fail(Code::invalid_argument, "you have no such context.\nMake one: POST /v1/contexts");
  }
  const auto job = submit(call, identity, context);
  if (job) return present(call, to_text(job->id), 201);
  call.read([&](const Controller& controller) {
    const auto has_it = [&](const auto& entry) { return entry.second.context == context; };
    if (std::ranges::none_of(controller.state().jobs, has_it)) {
      call.backend->spool->discard_context(context);
    }
  });
  return Failure(job.error());
}

Result<http::Response> list_jobs(const Call& call) {
  store::JobQuery query{.project = call.parameter("project"),
                        .user = call.parameter("user"),
                        .with_finished = call.parameter("all") == "true",
                        .limit = static_cast<int>(std::min(
                            TRY(call.number("limit")).value_or(largest_page), largest_page))};
  if (const auto before = call.parameter("before")) {
    query.before = parse_job_id(*before);
    if (!query.before) {
      return fail(Code::invalid_argument, "before: this is not a job's id.\nWrite it like job-12.");
    }
  }
  return call.read([&](const Controller& controller) -> Result<http::Response> {
    const auto jobs = TRY(controller.find_jobs(call.caller, query));
    auto views = Json::array();
    for (const auto& job : jobs) views.push_back(job_view(job, controller, os::now()));
    return json_response(views);
  });
}

Result<http::Response> get_job(const Call& call) {
  return present(call, call.names.at(0));
}

Result<> hold_for_job(const Call& call, std::function<void()> resume) {
  const auto until = call.parameter("until").value_or("finished");
  if (until != "started" && until != "finished") {
    return fail(Code::invalid_argument, "until: this is no event.\nWrite started or finished.");
  }
  const auto timeout =
      TRY(about("timeout", parse_duration(call.parameter("timeout").value_or("30s"))));
  const auto job = TRY(job_in(call));
  call.backend->service->when_past(job.id,
                                   until == "started" ? JobState::queued : JobState::running,
                                   std::min(timeout, longest_hold), std::move(resume));
  return {};
}

Result<http::Response> cancel_job(const Call& call) {
  std::string id;
  TRY(call.backend->service->change([&](Controller& controller, Time now) -> Result<> {
    const auto job = TRY(controller.find_job(call.caller, call.names.at(0)));
    id = to_text(job.id);
    const auto changed =
        TRY(control::cancel(call.caller, job, call.parameter("now") != "true", now));
    if (changed) controller.record(*changed);
    return {};
  }));
  return present(call, id);
}

Result<http::Response> explain_job(const Call& call) {
  return call.read([&](const Controller& controller) -> Result<http::Response> {
    const auto job = TRY(controller.find_job(call.caller, call.names.at(0)));
    const auto standing = control::standing_of(job, controller.plan());
    return json_response({{"id", to_text(job.id)},
                          {"state", name_in(job_state_names, job.state())},
                          {"reason", standing.reason},
                          {"message", standing.message},
                          {"position", or_null(standing.position)},
                          {"simulated", controller.node().simulated}});
  });
}

Result<http::Response> read_log(const Call& call) {
  const auto offset = static_cast<std::uint64_t>(TRY(call.number("offset")).value_or(0));
  const auto job = TRY(job_in(call));
  TRY(control::check_owns(call.caller, job, "read the log of"));
  auto part = call.backend->spool->read_log(job, offset, largest_log_part);
  return http::Response{200,
                        std::move(part.bytes),
                        {{"Content-Type", "application/octet-stream"},
                         {"Tranche-Offset", std::to_string(part.offset)}}};
}

}  // namespace

std::vector<Route> job_routes() {
  return {{"createContext", create_context},
          {"createJob", create_job},
          {"listJobs", list_jobs},
          {"getJob", get_job},
          {"waitForJob", get_job, hold_for_job},
          {"cancelJob", cancel_job},
          {"explainJob", explain_job},
          {"readJobLog", read_log}};
}

}  // namespace tranche::api
