#include <algorithm>

#include "api/views/numbers.h"
#include "api/views/views.h"
#include "control/billing/costs.h"
#include "control/billing/quotes.h"
#include "control/instances/container_specs.h"
#include "control/jobs/isolation.h"
#include "control/jobs/job_position.h"
#include "control/jobs/review.h"
#include "control/jobs/right_sizing.h"
#include "control/jobs/story.h"
#include "core/text.h"

namespace tranche::api {
namespace {

/// `ps`, to which a wait for quota points, lists no flexible GPU.
control::Standing standing_in(const control::Snapshot& snapshot, const Job& job, Time now) {
  auto standing = control::standing_of(job, snapshot, now);
  if (standing.reason != name_of(Code::quota_exceeded)) return standing;
  MilliGpus reserved;
  for (const auto& [id, gpu] : snapshot.state().gpus) {
    if (gpu.project == job.spec.project) reserved += gpu.counts;
  }
  if (reserved > MilliGpus{}) {
    standing.message += fmt::format("\nFlexible GPUs count for {}: tranche gpu list --project {}",
                                    to_text(reserved), job.spec.project);
  }
  return standing;
}

Json request_view(const Request& request) {
  return {{"gpus", request.resources.gpus},
          {"nodes", request.placement.nodes.value_or(1)},
          {"gpu_model", or_null(request.placement.gpu_model)},
          {"gpu_memory_mib", or_null(request.resources.gpu_memory, in_mib)},
          {"mig", or_null(request.resources.mig)},
          {"cpus", or_null(request.resources.cpus, amount)},
          {"memory_mib", or_null(request.resources.memory, in_mib)},
          {"time_seconds", or_null(request.policy.time_limit, seconds)},
          {"grace_seconds", seconds(request.policy.grace)},
          {"priority", request.policy.priority},
          {"preemptible", request.policy.preemptible},
          {"gpu_compute", or_null(request.resources.gpu_compute)},
          {"strict_compute", request.resources.strict_compute},
          {"pause", request.policy.may_pause},
          {"requeue", request.policy.requeue},
          {"retries", request.policy.retries}};
}

void add_attempt(Json& view, const Job& job, const Attempt& attempt, Time now) {
  view["cpus"] = amount(attempt.grant.cpus);
  view["memory_mib"] = in_mib(attempt.grant.memory);
  if (attempt.port != 0) view["port"] = attempt.port;
  view["started_at"] = to_text(attempt.started_at);
  const auto until = job.status.outcome ? job.status.outcome->at : now;
  const auto run_time = attempt.run_time(until);
  view["elapsed_seconds"] = seconds(run_time);
  view["paused_seconds"] = seconds(std::max(until - attempt.started_at - run_time, Duration{}));
  view["pause_error"] = text_or_null(attempt.pause_failure);
  if (job.state() == JobState::succeeded)
    view["suggested_flags"] = control::flags_that_would_do(job, attempt.usage, run_time);
}

void add_history(Json& view, const Job& job) {
  view["attempt"] = job.attempt_number() - (job.status.outcome && !job.status.attempt ? 1 : 0);
  auto& earlier = view["earlier_attempts"] = Json::array();
  for (const auto& [attempt, outcome] : job.status.earlier) {
    earlier.push_back({{"attempt", attempt.number},
                       {"started_at", to_text(attempt.started_at)},
                       {"finished_at", to_text(outcome.at)},
                       {"exit_code", or_null(outcome.exit_code)},
                       {"reason", name_in(end_reason_names, outcome.reason)},
                       {"message", outcome.message}});
  }
  auto& alerts = view["alerts"] = Json::array();
  for (const auto& alert : job.status.alerts) {
    alerts.push_back({{"at", to_text(alert.at)}, {"message", alert.message}});
  }
}

std::vector<std::string> whole_command_of(const Job& job) {
  auto words = job.entrypoint();
  words.insert(words.end(), job.spec.command.words().begin(), job.spec.command.words().end());
  return words;
}

std::string notice_of_files(const Job& job, const Outcome& outcome, Time now) {
  if (outcome.kept_folder.empty() || now >= outcome.at + kept_files_last) return "";
  return fmt::format(
      "what {0} wrote outside its volumes is kept until {1}.\nTo fetch its {2}: tranche cp {0}:. "
      "DEST",
      to_text(job.id), to_text(outcome.at + kept_files_last), outcome.kept_folder);
}

std::vector<std::string> events_of(const Subscription& subscription) {
  std::vector<std::string> names;
  names.reserve(subscription.events.size());
  for (const auto event : subscription.events)
    names.emplace_back(name_in(notify_event_names, event));
  return names;
}

void add_sweep(Json& view, const Job& job) {
  view["notify"] = events_of(job.batch().notify);
  view["begin_at"] = or_null(job.batch().begin, [](Time begin) { return to_text(begin); });
  view["held_by"] = job.status.outcome ? Json() : or_null(job.status.hold, &Hold::by);
  view["attached"] = job.batch().has_a_caller();
  view["output"] = text_or_null(job.batch().output);
  view["array"] = or_null(job.batch().task, [](const ArrayTask& task) {
    return Json{{"id", array_id(task.array.first)},
                {"task", task.index},
                {"size", task.array.size()},
                {"most_at_once", or_null(task.most_at_once)}};
  });
  auto& after = view["after"] = Json::array();
  for (const auto& [jobs, must_succeed] : job.batch().after) {
    after.push_back({{"id", to_text(jobs)}, {"must_succeed", must_succeed}});
  }
}

/// The first part of a job on several nodes stands for all.
void add_parts(Json& view, const Job& job, const control::Snapshot& snapshot) {
  auto& parts = view["parts"] = Json::array();
  if (!job.is_part() || !job.status.attempt || job.is_later_part()) return;
  MilliGpus counts;
  view["devices"] = Json::array();
  for (const auto& part : control::all_parts_of(snapshot, job).value_or(std::vector<Job>())) {
    if (!part.status.attempt) continue;
    const auto& grant = part.status.attempt->grant;
    auto cards = Json::array();
    for (const auto& device : devices_view(part, snapshot)) {
      cards.push_back(device.at("index"));
      view["devices"].push_back(device);
    }
    parts.push_back({{"rank", part.rank()}, {"node", grant.node}, {"cards", cards}});
    counts += grant.counts();
  }
  view["counts_as"] = amount(counts);
}

}  // namespace

std::optional<std::string> notice_of_stop(const Job& run, const control::Snapshot& snapshot,
                                          Time by) {
  const auto end = control::end_of_time_limit(run);
  if (!run.is_instance_run() || run.status.stop || run.status.outcome || !end || *end > by)
    return std::nullopt;
  return fmt::format("{} will be stopped at {}, when {}. Save your work before then.",
                     run.known_as(), to_text(*end, snapshot.settings().calendar.zone),
                     end == run.leaves_at()
                         ? "its cards go to another project's reservation"
                         : "it has held its GPUs for as long as its project allows");
}

Json devices_view(const Job& job, const control::Snapshot& snapshot) {
  auto devices = Json::array();
  if (!job.status.attempt) return devices;
  const auto& node = snapshot.node();
  for (const auto& slice : job.status.attempt->grant.slices) {
    const auto isolation =
        control::isolation_of(job, slice, node, snapshot.sample(), snapshot.settings());
    devices.emplace_back(slice_view(slice))
        .update({{"card", slice.card},
                 {"index", or_null(node.index_of(slice.card),
                                   [&](std::size_t number) {
                                     return snapshot.cluster().place_of(number).card;
                                   })},
                 {"model", slice.model},
                 {"gpus", amount(slice.counts)},
                 {"isolation",
                  {{"memory", isolation.memory},
                   {"compute", isolation.compute},
                   {"description", isolation.in_words}}}});
  }
  return devices;
}

Json pause_view(const Job& job) {
  const auto* pause = job.pause();
  if (pause == nullptr) return nullptr;
  return {{"cause", name_in(pause_cause_names, pause->cause)},
          {"step", name_in(pause_step_names, pause->step)},
          {"since", to_text(pause->since)},
          {"memory_mib", in_mib(pause->size)},
          {"resumes", pause->wants_back}};
}

bool can_pause(const Job& job, const control::Snapshot& snapshot) {
  return job.state() == JobState::running && !job.status.stop && snapshot.can_pause(job);
}

std::string notice_for(const Job& job, const control::Snapshot& snapshot, Time now) {
  if (job.status.outcome) return notice_of_files(job, *job.status.outcome, now);
  if (job.pause() != nullptr && !job.status.stop)
    return control::standing_of(job, snapshot, now).message;
  const auto until = snapshot.idle_until(job.id);
  if (until && !job.is_instance_run() && !job.status.stop)
    return control::warning_of_idleness(job, *until, snapshot);
  if (const auto ending = notice_of_stop(job, snapshot, now + std::chrono::minutes(10)))
    return *ending;
  if (!until || !job.spec.container) {
    const bool runs_on_gpus = job.held() != nullptr && job.resources().gpus > 0 &&
                              !job.status.stop && !snapshot.state().has_removed_owner_of(job);
    return runs_on_gpus ? snapshot.warning_about(job.spec.project, job.spec.user) : "";
  }
  return fmt::format(
      "{} is idle, and will be paused at {} unless it is used. It loses nothing by that.",
      job.spec.container->hostname, to_text(*until));
}

Json job_view(const Job& job, const control::Snapshot& snapshot, Time now) {
  const auto standing = standing_in(snapshot, job, now);
  const auto cost = control::cost_of(job, snapshot, now);
  const bool uneventful = job.status.outcome
                              ? job.status.outcome->message.empty()
                              : job.status.attempt && !job.status.stop && job.pause() == nullptr;
  Json view{
      {"id", to_text(job.id)},
      {"name", text_or_null(job.spec.name)},
      {"project", job.spec.project},
      {"user", job.spec.user},
      {"state", name_in(job_state_names, job.state())},
      {"reason", standing.reason},
      {"message", uneventful ? Json() : Json(standing.message)},
      {"exit_code", job.status.outcome ? or_null(job.status.outcome->exit_code) : Json()},
      {"command", whole_command_of(job)},
      {"command_is_cut", job.spec.command.is_cut()},
      {"directory", job.spec.directory},
      {"image",
       job.spec.container ? or_null(job.spec.container->image, &Image::reference) : Json()},
      {"instance", text_or_null(std::string(job.instance()))},
      {"node", job.status.attempt && snapshot.node().can(Capability::multi_node)
                   ? Json(job.status.attempt->grant.node)
                   : Json()},
      {"pod", job.is_pod() ? Json(job.pod().space + '/' + job.pod().name) : Json()},
      {"request", request_view(job.spec.request)},
      {"devices", devices_view(job, snapshot)},
      {"pause", pause_view(job)},
      {"can_pause", can_pause(job, snapshot)},
      {"pause_error", nullptr},
      {"paused_seconds", nullptr},
      {"notice", text_or_null(notice_for(job, snapshot, now))},
      {"cpus", nullptr},
      {"memory_mib", nullptr},
      {"port", nullptr},
      {"submitted_at", to_text(job.spec.submitted_at)},
      {"expected_start_at", or_null(standing.due, [](Time due) { return to_text(due); })},
      {"expected_wait_seconds",
       or_null(standing.due, [&](Time due) { return seconds(std::max(due - now, Duration{})); })},
      {"counts_as", job.status.attempt ? Json(amount(job.status.attempt->grant.counts())) : Json()},
      {"started_at", nullptr},
      {"finished_at", job.status.outcome ? Json(to_text(job.status.outcome->at)) : Json()},
      {"elapsed_seconds", nullptr},
      {"credits_per_hour", or_null(control::quote(job, snapshot.scheduler_input(now)), exact)},
      {"cost", or_null(cost, exact)},
      {"usage", resource_usage_view(job, cost)},
      {"suggested_flags", Json::array()},
      {"idle_seconds", or_null(snapshot.quiet_for(job.id), seconds)},
      {"is_idle", snapshot.idle_until(job.id).has_value()},
      {"simulated", snapshot.node().simulated}};
  if (job.status.attempt) add_attempt(view, job, *job.status.attempt, now);
  add_parts(view, job, snapshot);
  add_history(view, job);
  add_sweep(view, job);
  return view;
}

Json found_view(const control::Found& found, const control::Snapshot& snapshot, Time now) {
  auto view = job_view(found.job, snapshot, now);
  if (!found.is_array) return view;
  const auto [first, last] = found.range();
  view["id"] = found.id();
  // Its other tasks may run on dearer cards than the one that stands for it.
  view["credits_per_hour"] =
      or_null(control::quote(found.job.spec.request, snapshot.scheduler_input(now)), exact);
  view["cost"] = or_null(control::cost_of(found.range(), snapshot, now), exact);
  for (auto id = static_cast<std::int64_t>(first); id <= static_cast<std::int64_t>(last); ++id) {
    view["tasks"].push_back(to_text(JobId{id}));
  }
  if (found.job.state() == JobState::failed) {
    view["message"] = control::standing_of(found.job, snapshot, now).message;
  }
  return view;
}

Json submission_view(const Job& job) {
  const auto& asked = job.resources();
  const auto& terms = job.policy();
  const auto as_time = [](Duration length) { return to_text(length); };
  const auto as_mib = [](Bytes size) { return fmt::format("{}MiB", in_mib(size)); };
  const auto unless_usual = [](const Json& value, const Json& usual) {
    return value == usual ? Json() : value;
  };
  Json view{{"project", job.spec.project},
            {"name", text_or_null(job.spec.name)},
            {"command", job.spec.command.words()},
            {"directory", job.spec.directory},
            {"size", or_null(asked.size)},
            {"nodes", or_null(job.placement().nodes)},
            {"gpu_compute", or_null(asked.gpu_compute)},
            {"strict_compute", unless_usual(asked.strict_compute, false)},
            {"time", or_null(terms.time_limit, as_time)},
            {"grace", unless_usual(as_time(terms.grace), as_time(usual_grace))},
            {"priority", unless_usual(terms.priority, 0)},
            {"no_preempt", unless_usual(!terms.preemptible, false)},
            {"no_requeue", unless_usual(!terms.requeue, false)},
            {"pause", unless_usual(terms.may_pause, terms.requeue)},
            {"retries", unless_usual(terms.retries, 0)},
            {"notify", text_or_null(join(events_of(job.batch().notify), ","))},
            {"notify_to", text_or_null(job.batch().notify.to)},
            {"output", text_or_null(job.batch().output)}};
  if (!asked.size) {
    view.update({{"gpus", asked.gpus},
                 {"gpu_model", or_null(job.placement().gpu_model)},
                 {"gpu_memory", or_null(asked.gpu_memory, as_mib)},
                 {"mig", or_null(asked.mig)},
                 {"cpus", or_null(asked.cpus, amount)},
                 {"memory", or_null(asked.memory, as_mib)}});
  }
  if (const auto& container = job.spec.container; container && container->image) {
    view.update({{"image", container->image->reference},
                 {"entrypoint", unless_usual(container->uses_entrypoint, job.spec.command.empty())},
                 {"disk", unless_usual(as_mib(container->disk), as_mib(control::usual_disk))}});
    for (const auto& [source, target, read_only] : container->volumes)
      view["volumes"].push_back(fmt::format("{}:{}{}", source, target, read_only ? ":ro" : ""));
  }
  auto given = Json::object();
  for (const auto& [key, value] : view.items()) {
    if (!value.is_null()) given[key] = value;
  }
  return given;
}

Json why_view(const control::Found& found, const control::Snapshot& snapshot, Time now) {
  const auto& job = found.job;
  auto standing = standing_in(snapshot, job, now);
  if (found.is_array) {
    const auto tasks = control::unfinished_in(snapshot.state(), found.range());
    const auto running = std::ranges::count(tasks, JobState::running, &Job::state);
    const auto paused = std::ranges::count(tasks, JobState::suspended, &Job::state);
    standing.message +=
        fmt::format("\nTasks of {}: {} running, {}{} queued, {} finished.", found.id(), running,
                    paused > 0 ? fmt::format("{} suspended, ", paused) : "",
                    std::ssize(tasks) - running - paused, found.range().size() - std::ssize(tasks));
  }
  if (const auto files = job.status.outcome ? notice_of_files(job, *job.status.outcome, now) : "";
      !files.empty())
    standing.message += "\nAnd " + files;
  if (const auto until = snapshot.idle_until(job.id); until && !job.is_instance_run())
    standing.message += '\n' + control::warning_of_idleness(job, *until, snapshot);
  auto story = Json::array();
  for (const auto& [kind, message, at] : control::story_of(job)) {
    story.push_back({{"at", to_text(at)},
                     {"when", to_text(at, snapshot.settings().calendar.zone)},
                     {"event", kind},
                     {"message", message}});
  }
  for (const auto& alert : job.status.alerts) {
    standing.message += fmt::format("\nAt {}, {}", to_text(alert.at), alert.message);
  }
  return {{"id", found.id()},
          {"state", name_in(job_state_names, job.state())},
          {"reason", standing.reason},
          {"message", standing.message},
          {"position", or_null(standing.position)},
          {"due_at", or_null(standing.due, [](Time due) { return to_text(due); })},
          {"evictions", control::evictions_of(job) + (standing.reason == "preempted" ? 1 : 0)},
          {"story", story},
          {"simulated", snapshot.node().simulated}};
}

}  // namespace tranche::api
