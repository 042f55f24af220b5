// Submitting a job, and asking what would come of that.

#include <set>

#include "api/auth/callers.h"
#include "api/bodies/orders.h"
#include "api/bodies/requests.h"
#include "api/bodies/windows.h"
#include "api/router/rate_limit.h"
#include "api/routes/jobs.h"
#include "api/views/views.h"
#include "control/auth/access.h"
#include "control/billing/reports.h"
#include "control/jobs/admission.h"
#include "control/jobs/destinations.h"
#include "control/jobs/retry.h"
#include "core/text.h"
#include "launch/context.h"
#include "os/clock.h"

namespace tranche::api {

namespace {

/// One that no job takes up is kept for some minutes, so this bounds the room that they take.
constexpr int environments_a_second = 10;

Result<http::Response> create_context(const Call& call) {
  TRY(call.needs(Capability::local_callers));
  if (!call.on_socket) {
    return fail(
        Code::permission_denied,
        "a context is a file on the server.\nUse the Unix socket, or POST /v1/environments.");
  }
  const auto [id, path] = TRY(call.local_callers()->stage(TRY(identity_in(call))));
  return json_response({{"id", id}, {"path", path}}, 201);
}

Result<http::Response> save_environment(const Call& call) {
  static RateLimit rate(environments_a_second);
  TRY(control::check_not_removed(call.caller, call.snapshot()->state()));
  if (call.bytes.empty() || call.bytes.size() > launch::largest_sent_context) {
    return fail(call.bytes.empty() ? Code::invalid_argument : Code::too_large,
                "an environment has from 1 byte to 512 KiB.\nPut large values in a file.");
  }
  TRY(rate.admit(call.caller.name, os::uptime()));
  return json_response({{"id", TRY(call.sessions().contexts().save(call.caller, call.bytes))}},
                       201);
}

std::optional<StreamShape> stream_in(const Json& body) {
  const auto& it = at(body, "stream");
  if (!it.is_object()) return std::nullopt;
  return StreamShape{.interactive = it.value("interactive", false),
                     .output_is_terminal = it.value("output_is_terminal", false),
                     .errors_are_terminal = it.value("errors_are_terminal", false),
                     .merged = it.value("merged", false),
                     .rows = it.value("rows", 24),
                     .columns = it.value("columns", 80),
                     .term = printable(it.value("term", ""))};
}

/// What only `init` can do for a command.
Result<> fit_to_platform(const Call& call, control::Submission& submission) {
  const auto& spec = submission.spec;
  auto& batch = submission.batch;
  if (batch.attached && batch.stream)
    return fail_at("stream", "it cannot go with `attached`.\nLeave one of them out.");
  if (!batch.output.empty() && call.caller.local && !call.needs(Capability::local_callers)) {
    TRY(at_field("output",
                 call.storage().check_folder(
                     *call.caller.local, (os::Path(spec.directory) / batch.output).parent_path(),
                     "the folder of --output")));
  }
  const bool has_parts = spec.request.placement.nodes > 1;
  // Parts cannot share one input and output, so their caller follows the log.
  if (has_parts) batch.stream.reset();
  if (call.sessions().has_init(spec)) return {};
  batch.stream.reset();
  if (spec.context.empty() && batch.output.empty() && !has_parts) return {};
  return fail(Code::invalid_argument,
              "the server has not read that image in a registry, so only the nodes know its entry "
              "point, which then takes no --env, --output or --nodes.\nGive the whole command "
              "after --, with "
              "no --entrypoint. Or have it read: tranche image pull IMAGE");
}

Result<control::Submission> submission_in(const Call& call, const std::string& context) {
  const auto& body = call.body;
  const auto home = home_of(call.caller);
  // Where nobody logs in, the shared trees have the same paths as on the callers' own machines.
  const auto callers =
      call.needs(Capability::local_callers) ? "" : body.value("caller_directory", "");
  control::Submission submission{
      .spec = {.name = body.value("name", ""),
               .command = body.value("command", std::vector<std::string>()),
               .directory = body.value("directory", callers.empty() ? home : callers),
               .home = home,
               .context = context,
               .request = TRY(with_size_in(call, TRY(request_in(body, *call.backend->catalog))))},
      .batch = {.attached = body.value("attached", false),
                .output = body.value("output", ""),
                .stream = stream_in(body)},
      .project = optional_at<std::string>(body, "project"),
      .may_wait = call.is_rehearsal || !body.value("no_wait", false)};
  submission.batch.begin = TRY(begin_in(body, call.snapshot()->settings().calendar, os::now()));
  submission.batch.notify.to = trim(body.value("notify_to", ""));
  if (const auto events = optional_at<std::string>(body, "notify"))
    submission.notify = TRY(about("notify", control::parse_notify_events(*events)));
  if (const auto array = optional_at<std::string>(body, "array"))
    submission.array = TRY(about("array", control::parse_array(*array)));
  for (const auto& [key, must_succeed] :
       {std::pair("after", true), std::pair("after_any", false)}) {
    for (const auto& id : body.value(key, Json::array()))
      submission.after.emplace_back(id, must_succeed);
  }
  const bool has_entrypoint = body.value("entrypoint", false);
  if (body.contains("image") || body.contains("volumes") || body.contains("disk") ||
      has_entrypoint) {
    auto& container = submission.spec.container.emplace(TRY(container_in(call, Work::job)));
    container.uses_entrypoint =
        has_entrypoint || (container.image && submission.spec.command.empty());
  }
  TRY(fit_to_platform(call, submission));
  return submission;
}

Result<http::Response> create_job(const Call& call) {
  const auto submission = TRY(submission_in(call, TRY(context_in(call))));
  // So that memory which somebody outside has just taken is not handed out.
  if (submission.spec.request.resources.gpus > 0) call.backend->look_at_cards();
  control::Found made;
  TRY(call.backend->service->change(
      [&](const control::Snapshot& snapshot, Time now) {
        auto changes =
            control::admit(call.caller, submission, *call.backend->catalog, snapshot, now);
        if (changes) made = {get<Job>(changes->front()), submission.array.has_value()};
        return changes;
      },
      call.audit));
  return present_job(call, made.id(), 201);
}

Result<http::Response> preview_job(const Call& asked) {
  auto call = asked;
  call.is_rehearsal = true;
  const auto submission = TRY(submission_in(call, ""));
  if (submission.spec.directory.starts_with('/') && call.body.contains("directory"))
    TRY(check_folder(call, "directory", submission.spec.directory));
  const auto snapshot = call.snapshot();
  const auto input = snapshot->scheduler_input(os::now());
  const auto job = get<Job>(
      TRY(control::admit(call.caller, submission, *call.backend->catalog, *snapshot, input.now))
          .front());
  return json_response(preview_view(job.spec.project, job.spec.request,
                                    control::prospect_of(job, input), *snapshot, input.now));
}

Result<std::vector<Job>> to_retry(const Call& call, const control::Snapshot& snapshot) {
  std::optional<control::ArraySpec> chosen;
  if (const auto array = optional_at<std::string>(call.body, "array"))
    chosen = TRY(about("array", control::parse_array(*array)));
  const auto found = TRY(control::find_job(snapshot, call.caller, call.names.at(0)));
  return control::jobs_to_retry(call.caller, found, chosen, snapshot);
}

/// The call that would submit the job anew, with what this one changes. A null takes a key away,
/// and so does a key that it could not go with.
Result<Call> as_a_submission(const Call& call) {
  auto job = TRY(to_retry(call, *call.snapshot())).front();
  const auto& changes = call.body;
  const auto has = [&](const char* key) { return !at(changes, key).is_null(); };
  const std::array of_a_size{"gpus", "gpu_model", "gpu_memory", "mig", "cpus", "memory"};
  if (std::ranges::any_of(of_a_size, has)) job.spec.request.resources.size.reset();
  auto again = call;
  auto& body = again.body = submission_view(job);
  const auto drop = [&](const auto& keys) {
    for (const auto* key : keys) body.erase(key);
  };
  if (has("size")) drop(of_a_size);
  if (has("mig")) drop(std::array{"gpus", "gpu_memory", "gpu_compute", "strict_compute"});
  if (has("gpu_memory") || has("gpu_compute") || has("gpus")) drop(std::array{"mig"});
  if (at(changes, "gpus") == 0)
    drop(std::array{"gpu_memory", "gpu_model", "gpu_compute", "strict_compute"});
  if (body.value("gpus", 1) == 0 && (has("gpu_memory") || has("gpu_compute") || has("gpu_model")))
    drop(std::array{"gpus"});
  if (has("no_requeue")) drop(std::array{"pause"});
  if (job.batch().notify.events.empty() && !has("notify_to")) body["notify"] = "none";
  if (const auto& begin = job.batch().begin; begin && *begin > os::now())
    body["begin"] = to_text(*begin);
  body.merge_patch(changes);
  return again;
}

Result<> hold_for_retry(const Call& call, std::function<void()> resume) {
  return hold_for_image(Work::job, TRY(as_a_submission(call)), std::move(resume));
}

Result<http::Response> retry_job(const Call& call) {
  const auto again = TRY(as_a_submission(call));
  const auto submission = TRY(submission_in(again, TRY(context_in(again))));
  if (submission.spec.request.resources.gpus > 0) call.backend->look_at_cards();
  control::Revival revival;
  std::string id;
  TRY(call.commit([&](const control::Snapshot& snapshot, Time now) -> Result<std::vector<Change>> {
    const auto found = TRY(control::find_job(snapshot, call.caller, call.names.at(0)));
    if (found.is_array && submission.batch.has_a_caller())
      return fail_at("attached", "an array's tasks cannot be attached to.\nLeave `attached` out.");
    id = found.id();
    revival = TRY(control::retry(call.caller, TRY(to_retry(call, snapshot)), submission,
                                 !call.body.contains("after") && !call.body.contains("after_any"),
                                 *call.backend->catalog, snapshot, now));
    return std::move(revival.changes);
  }));
  auto view = parse_json(TRY(present_job(call, id)).body);
  for (const auto& [key, jobs] :
       {std::pair("retried", &revival.retried), std::pair("dependents", &revival.dependents)}) {
    auto& ids = view[key] = Json::array();
    for (const auto each : *jobs) ids.push_back(to_text(each));
  }
  return json_response(view);
}

/// As `--array` takes them.
Result<std::string> indexes_of(const control::Found& found, const ArrayTask& task,
                               store::Logs& logs) {
  const auto range = found.range();
  std::set<std::int64_t> indexes;
  for (const auto& each : TRY(logs.jobs(
           {.among = range, .with_finished = true, .limit = static_cast<int>(range.size())})))
    indexes.insert(each.batch().task.value_or(task).index);
  std::vector<std::string> runs;
  for (const auto index : indexes) {
    if (!indexes.contains(index - 1)) {
      runs.push_back(std::to_string(index));
    } else if (!indexes.contains(index + 1)) {
      runs.back() += fmt::format("-{}", index);
    }
  }
  return join(runs, ",") + (task.most_at_once ? fmt::format("%{}", *task.most_at_once) : "");
}

Result<http::Response> get_submission(const Call& call) {
  const auto found = TRY(control::find_job(*call.snapshot(), call.caller, call.names.at(0)));
  if (found.job.is_pod() || found.job.is_instance_run()) {
    return fail(Code::invalid_state, "{} was not submitted as a job.\nStart its {} again.",
                found.id(), found.job.is_pod() ? "pod" : "instance");
  }
  TRY(control::check_owns(call.caller, found.job, "read the request of"));
  auto view = submission_view(found.job);
  if (const auto& task = found.job.batch().task)
    view["array"] = TRY(indexes_of(found, *task, control::logs_of(*call.backend->service)));
  return json_response(view);
}

}  // namespace

std::vector<Route> submission_routes() {
  return {{"createContext", create_context},
          {"saveEnvironment", save_environment},
          {"createJob", create_job, hold_for_image_of<Work::job>},
          {"previewJob", preview_job},
          {"retryJob", retry_job, hold_for_retry},
          {"getSubmission", get_submission}};
}

}  // namespace tranche::api
