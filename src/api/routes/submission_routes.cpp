// Submitting a job, and asking what would come of that.

#include <algorithm>

#include "api/auth/callers.h"
#include "api/bodies/edits.h"
#include "api/bodies/orders.h"
#include "api/routes/jobs.h"
#include "api/views/views.h"
#include "control/auth/access.h"
#include "control/instances/container_specs.h"
#include "control/jobs/isolation.h"
#include "control/round/carry_out.h"
#include "core/text.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

using control::Controller;
using control::Found;

/// A model that exists, though not here, is the scheduler's to refuse.
Result<> check_model_exists(const Request& request, const Catalog& catalog, const Node& node) {
  const auto models = request.placement.gpu_model.value_or("");
  for (const auto model : split(models, ',')) {
    if (catalog.find(model) != nullptr || std::ranges::count(node.models(), model) > 0) continue;
    return fail(Code::invalid_argument,
                "\"{}\" is no known model.\nChoose one of this server's: {}.", model,
                join(node.models(), ", "));
  }
  return {};
}

Result<http::Response> create_context(const Call& call) {
  TRY(check_has_contexts(call));
  if (!call.on_socket) {
    return fail(Code::permission_denied,
                "a context is a file on the server.\nUse the Unix socket, or submit without one.");
  }
  call.backend->make_room();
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
Result<Job> with_container(const Call& call, Job job) {
  const auto& body = call.body;
  const bool asks_for_entrypoint = body.value("entrypoint", false);
  if (!body.contains("image") && !body.contains("volumes") && !body.contains("disk") &&
      !asks_for_entrypoint)
    return job;
  auto& container = job.spec.container.emplace(TRY(container_in(call, Work::job)));
  container.uses_entrypoint = asks_for_entrypoint || (container.image && job.spec.command.empty());
  if (container.image && !job.batch().output.empty() && !call.caller.local &&
      !call.backend->is_cluster()) {
    return fail(Code::permission_denied,
                "--output is a file on the server, and you have no account there.\nLeave it out, "
                "and use: tranche logs");
  }
  const auto find_owner = [&](control::Draft& draft) {
    return control::owner_for(call.caller, draft);
  };
  const auto rehearse = [&](const Controller& controller) {
    control::Draft draft(controller.scheduler_input(os::now()));
    return find_owner(draft);
  };
  const auto owner =
      TRY(call.is_rehearsal ? call.read(rehearse)
                            : control::carry_out(*call.backend->service, {}, find_owner));
  job.spec.identity = owner.identity;
  container.first_id = owner.first_id;
  container.stands_in = container.image && owner.needs_stand_in();
  return job;
}

Result<control::Submission> submission_in(const Call& call, const std::string& context) {
  const auto& body = call.body;
  const auto home = home_of(call.caller);
  const auto callers = body.value("caller_directory", "");
  control::Submission submission{
      .job = {.spec = {.name = body.value("name", ""),
                       .command = body.value("command", std::vector<std::string>()),
                       .directory = body.value(
                           "directory",
                           call.backend->is_cluster() && !callers.empty() ? callers : home),
                       .home = home,
                       .context = context,
                       .request =
                           TRY(with_size_in(call, TRY(request_in(body, *call.backend->catalog))))},
              .kind = Batch{.attached = body.value("attached", false),
                            .output = body.value("output", "")}},
      .project = optional_at<std::string>(body, "project"),
      .may_wait = !body.value("no_wait", false)};
  if (call.backend->is_cluster()) submission.job.spec.request.policy.may_pause = false;
  if (const auto array = optional_at<std::string>(body, "array")) {
    submission.array = TRY(about("array", control::parse_array(*array)));
  }
  submission.job = TRY(with_container(call, std::move(submission.job)));
  return submission;
}

Result<std::vector<Job>> admitted(const Call& call, control::Submission submission,
                                  const Controller& controller, Time now) {
  TRY(check_model_exists(submission.job.spec.request, *call.backend->catalog, controller.node()));
  TRY(control::check_cap_would_hold(submission.job.spec.request, controller.node(),
                                    controller.sample(), controller.settings()));
  get<Batch>(submission.job.kind).after = TRY(dependencies_in(call, controller));
  return control::submit(call.caller, std::move(submission), controller.scheduler_input(now));
}

Result<std::vector<Job>> submit(const Call& call, const std::string& context) {
  const auto submission = TRY(submission_in(call, context));
  // So that memory which somebody outside has just taken is not handed out.
  if (submission.job.resources().gpus > 0) call.backend->look_at_cards();
  return call.commit([&](const Controller& controller, Time now) {
    return admitted(call, submission, controller, now);
  });
}

Result<http::Response> create_job(const Call& call) {
  const auto context = TRY(context_in(call));
  const auto jobs = TRY(submit(call, context));
  return present_job(call, Found{jobs.front(), jobs.front().batch().task.has_value()}.id(), 201);
}

Result<http::Response> preview_job(const Call& asked) {
  auto call = asked;
  call.is_rehearsal = true;
  auto submission = TRY(submission_in(call, ""));
  submission.may_wait = true;
  return call.read([&](const Controller& controller) -> Result<http::Response> {
    const auto input = controller.scheduler_input(os::now());
    const auto job = TRY(admitted(call, submission, controller, input.now)).front();
    return json_response(
        preview_view(job.spec.project, job.spec.request, control::prospect_of(job, input), input));
  });
}

}  // namespace

std::vector<Route> submission_routes() {
  return {{"createContext", create_context},
          {"createJob", create_job, hold_for_image_of<Work::job>},
          {"previewJob", preview_job}};
}

}  // namespace tranche::api
