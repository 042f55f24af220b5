#include <algorithm>
#include <set>

#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/print.h"
#include "cli/screens.h"
#include "core/text.h"
#include "os/fd.h"

namespace tranche::cli {
namespace {

/// From the oldest.
Result<Json> jobs_with(Session& session, const Fields& filters, bool all) {
  constexpr std::size_t page_size = 1000;
  http::Target target{{"jobs"}, filters};
  const auto state = target.query.extract("state");
  target.query["all"] = all ? "true" : "false";
  target.query["limit"] = std::to_string(page_size);
  auto jobs = Json::array();
  while (true) {
    const auto page = TRY(session.get(target));
    for (const auto& job : page) {
      if (!state || job.at("state") == state.mapped()) jobs.push_back(job);
    }
    if (page.size() < page_size) break;
    target.query["before"] = page.back().at("id");
  }
  std::ranges::reverse(jobs.get_ref<Json::array_t&>());
  return jobs;
}

Result<Json> jobs_in(Session& session, const Selection& selection) {
  if (selection.ids.empty()) {
    // Even an administrator means their own, unless they name somebody.
    auto filters = selection.filters;
    if (!filters.contains("user")) filters["mine"] = "true";
    return jobs_with(session, filters, false);
  }
  auto jobs = Json::array();
  for (const auto& name : selection.ids) jobs.push_back(TRY(session.get({{"jobs", name}})));
  return jobs;
}

/// A name could come to mean another job while we wait, so each is turned into an id at once.
Ids ids_of(const Json& jobs, const Session& session) {
  Ids ids;
  for (const auto& job : jobs) ids.push_back(job.at("id"));
  if (ids.empty() && !session.wants_json())
    tell("no unfinished job matches. Without --user, only your own count.");
  return ids;
}

/// Cancels each array's waiting tasks in one commit, and returns the ids that are left to cancel.
Result<Ids> cancel_queued_tasks(Session& session, const Selection& selection, const Json& jobs) {
  std::set<std::string> arrays;
  std::set<std::string> chosen;
  for (const auto& job : jobs) {
    chosen.insert(job.at("id").get<std::string>());
    if (job.at("state") == "queued" && !job.at("array").is_null())
      arrays.insert(job.at("array").at("id").get<std::string>());
  }
  for (const auto& array : arrays) {
    TRY(session.call("POST", {{"jobs", array, "cancel"}, {{"queued", "true"}}}));
  }
  auto in_any_state = selection;
  in_any_state.filters.erase("state");
  const auto unfinished = TRY(jobs_in(session, in_any_state));
  Ids left;
  for (const auto& job : unfinished) {
    if (chosen.contains(job.at("id").get<std::string>())) left.push_back(job.at("id"));
  }
  return left;
}

std::int64_t number_in(const std::string& id) {
  return parse_integer<std::int64_t>(std::string_view(id).substr(id.find('-') + 1)).value_or(0);
}

Result<Json> finished(Session& session, const Ids& ids) {
  auto jobs = Json::array();
  for (const auto& id : ids) {
    jobs.push_back(TRY(Follower(session, id).until("finished")).value_or(Json()));
  }
  return jobs;
}

void print_one_or_all(const Selection& selection, const Json& jobs) {
  print_json(selection.ids.size() == 1 ? jobs.front() : jobs);
}

}  // namespace

Result<int> list_jobs(Session& session, const Fields& filters, bool all) {
  session.present(TRY(jobs_with(session, filters, all)), jobs_screen);
  return 0;
}

Result<int> show_job(Session& session, const std::string& id) {
  session.present(TRY(session.get({{"jobs", id}})), job_screen);
  return 0;
}

Result<int> explain_job(Session& session, const std::string& id) {
  session.present(TRY(session.get({{"jobs", id, "why"}})), why_screen);
  return 0;
}

Result<int> print_log(Session& session, const std::string& id, const Fields& fields, bool follow) {
  const auto job = TRY(session.get({{"jobs", id}}));
  std::string kept;
  const auto write = [&](std::string_view bytes) {
    if (!session.wants_json()) return os::write_all(STDOUT_FILENO, bytes);
    kept += bytes;
    return true;
  };
  for (const auto& task : tasks_of(job)) {
    Follower follower(session, task);
    if (fields.contains("attempt")) follower.read_only(fields.at("attempt"));
    if (follow) {
      TRY(follower.copy_log_to_the_end(write));
    } else {
      TRY(follower.copy_log(write));
    }
  }
  if (session.wants_json()) print_json({{"id", job.at("id")}, {"log", kept}});
  return 0;
}

Result<int> update_job(Session& session, const std::string& id, const Fields& fields) {
  session.present(TRY(session.call("PATCH", {{"jobs", id}}, body_of(fields))), job_screen);
  return 0;
}

Result<int> wait_for_jobs(Session& session, const Selection& selection) {
  const auto jobs = TRY(finished(session, ids_of(TRY(jobs_in(session, selection)), session)));
  if (session.wants_json()) print_one_or_all(selection, jobs);
  int status = 0;
  for (const auto& job : jobs) {
    tell_how_it_ended(job);
    if (status == 0) status = exit_status_of(job);
  }
  return status;
}

Result<int> cancel_jobs(Session& session, const Selection& selection, bool now) {
  const auto chosen = TRY(jobs_in(session, selection));
  const auto resolved = ids_of(chosen, session);
  // The newest first, so that a queued job does not start on what a cancelled one has just left.
  auto order =
      selection.ids.empty() ? TRY(cancel_queued_tasks(session, selection, chosen)) : resolved;
  std::ranges::sort(order, std::greater(), number_in);
  std::optional<Error> refusal;
  for (const auto& id : order) {
    const auto told =
        session.call("POST", {{"jobs", id, "cancel"}, {{"now", now ? "true" : "false"}}});
    if (!told) refusal = told.error();
  }
  if (refusal) return Failure(*refusal);
  const auto jobs = TRY(finished(session, resolved));
  if (session.wants_json()) {
    print_one_or_all(selection, jobs);
    return 0;
  }
  for (auto before = chosen.begin(); const auto& job : jobs) {
    // An array reads as failed if any task did, whatever became of the others.
    const bool was_under_way = job.contains("tasks") && !has_finished(*before);
    print(fmt::format("{} {}\n", shown(job.at("id")),
                      was_under_way || job.at("state") == "cancelled"
                          ? "cancelled"
                          : "had already " + shown(job.at("state"))));
    ++before;
  }
  return 0;
}

}  // namespace tranche::cli
