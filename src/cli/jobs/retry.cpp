// Running a job again, and steering one that has not finished.

#include <algorithm>

#include "cli/jobs/follow.h"
#include "cli/jobs/run.h"
#include "cli/jobs/sync.h"
#include "cli/jobs/variables.h"
#include "cli/output/print.h"
#include "core/text.h"

namespace tranche::cli {
namespace {

constexpr auto job_operand = operand("ID", "A job's or an array's id, or the name of one of yours");

std::string some_of(const Json& ids) {
  constexpr std::size_t most_named = 5;
  Ids named;
  for (const auto& id : ids) {
    if (named.size() < most_named) named.push_back(shown(id));
  }
  if (ids.size() > most_named) named.push_back(fmt::format("and {} more", ids.size() - most_named));
  return join(named, ", ");
}

Result<Json> changes_in(Session& session, Arguments typed, bool attaches) {
  auto taken_away = Json::object();
  std::erase_if(typed.fields, [&](const auto& field) {
    const bool is_none = lowercase(field.second) == "none" && field.first != "notify";
    if (is_none) taken_away[field.first] = nullptr;
    return is_none;
  });
  std::erase_if(typed.lists, [&](const auto& list) {
    const bool is_none = list.second.size() == 1 && lowercase(list.second.front()) == "none";
    if (is_none) taken_away[list.first == "volume" ? "volumes" : list.first] = nullptr;
    return is_none;
  });
  auto changes = TRY(request_for(session, typed, attaches));
  changes.update(taken_away);
  if (typed.has("preempt")) changes["no_preempt"] = false;
  if (typed.has("requeue")) changes["no_requeue"] = false;
  return changes;
}

Result<int> retry_job(Session& session, const Arguments& typed) {
  const auto before = TRY(session.get({{"jobs", typed.name()}}));
  const bool attaches = before.at("attached") == true && !typed.has("detach");
  auto changes = TRY(changes_in(session, typed, attaches));
  if (typed.has("sync")) {
    if (!changes.contains("image") && !at(before, "image").is_null())
      changes["image"] = before.at("image");
    TRY(sync_for(session, changes));
  }
  const bool moves = changes.contains("directory");
  const auto context =
      TRY(stage_job_context(session, {.overrides = TRY(variables_in(typed))}, attaches, changes));
  if (before.value("has_environment", false) && !changes.contains("context"))
    tell("its variables were not kept. If it needs them, give --env again.");
  if (!moves) changes.erase("directory");

  const auto ending = signals_that_end();
  const auto job = TRY(session.call("POST", {{"jobs", before.at("id"), "retry"}}, changes));
  if (!attaches && session.wants_json()) {
    print_json(job);
    return 0;
  }
  if (job.contains("tasks"))
    tell(fmt::format("running {} again: {}.", counted(job.at("retried").size(), "task"),
                     some_of(job.at("retried"))));
  if (const auto& left = at(job, "array", "states", "cancelled"); left > 0 && !typed.field("array"))
    tell(fmt::format(
        "{} cancelled, and can be named with --array: tranche ps --array {} --state cancelled",
        left == 1 ? "1 task stays" : shown(left) + " tasks stay", shown(job.at("id"))));
  if (!job.at("dependents").empty())
    tell(fmt::format("waiting for it again: {}.", some_of(job.at("dependents"))));
  tell_of_submission(session, job);
  if (attaches) return see_to_its_end(session, ending, job, true);
  print(shown(job.at("id")) + '\n');
  return 0;
}

Verb retry_verb() {
  auto flags = run_verb().flags;
  *std::ranges::find(flags, std::string_view("--array"), &Flag::name) =
      value("--array", "TASKS", "These tasks of the array, in place of those that failed");
  flags.insert(flags.begin(), job_operand);
  flags.insert(flags.end(),
               {{"--preempt", "Undo --no-preempt"}, {"--requeue", "Undo --no-requeue"}});
  return {"retry", "Run a finished job again, or an array's failed tasks, with any flag changed",
          retry_job, flags, true};
}

/// `done` completes "job-12 ".
Result<int> steer(Session& session, const Arguments& typed, const char* action, const char* done) {
  const auto before = TRY(session.get({{"jobs", typed.name()}}));
  const std::string id = before.at("id");
  auto job = TRY(session.call("POST", {{"jobs", id, action}}));
  if (std::string_view(action) == "requeue" && !job.contains("tasks"))
    job = TRY(Follower(session, id).until("released", before.at("attempt"))).value_or(job);
  if (session.wants_json()) {
    print_json(job);
  } else {
    print(fmt::format("{} {}\n", shown(id), has_finished(job) ? "has ended meanwhile" : done));
  }
  return 0;
}

}  // namespace

std::vector<Verb> steering_verbs() {
  return {retry_verb(),
          {"requeue",
           "End a running job, and queue it again from the start",
           [](Session& session, const Arguments& typed) {
             return steer(session, typed, "requeue", "requeued");
           },
           {job_operand}},
          {"hold",
           "Keep a queued job, or an array's queued tasks, from starting",
           [](Session& session, const Arguments& typed) {
             return steer(session, typed, "hold", "held");
           },
           {job_operand}},
          {"release",
           "Let a held job start",
           [](Session& session, const Arguments& typed) {
             return steer(session, typed, "release", "released");
           },
           {job_operand}}};
}

}  // namespace tranche::cli
