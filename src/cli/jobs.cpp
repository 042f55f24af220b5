#include <algorithm>

#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/print.h"
#include "cli/screens.h"
#include "os/fd.h"

namespace tranche::cli {
namespace {

/// A name could come to mean another job while we wait, so each is turned into an id at once.
Result<Ids> resolve(Session& session, const Ids& names) {
  Ids ids;
  for (const auto& name : names) ids.push_back(TRY(session.get({{"jobs", name}})).at("id"));
  return ids;
}

Result<Json> finished(Session& session, const Ids& ids) {
  auto jobs = Json::array();
  for (const auto& id : ids) {
    jobs.push_back(TRY(Follower(session, id).until("finished")).value_or(Json()));
  }
  return jobs;
}

void print_one_or_all(const Json& jobs) {
  print_json(jobs.size() == 1 ? jobs.front() : jobs);
}

}  // namespace

Result<int> list_jobs(Session& session, const Fields& filters, bool all) {
  constexpr std::size_t page_size = 1000;
  http::Target target{{"jobs"}, filters};
  target.query["all"] = all ? "true" : "false";
  target.query["limit"] = std::to_string(page_size);
  auto jobs = Json::array();
  while (true) {
    const auto page = TRY(session.get(target));
    jobs.insert(jobs.end(), page.begin(), page.end());
    if (page.size() < page_size) break;
    target.query["before"] = page.back().at("id");
  }
  std::ranges::reverse(jobs.get_ref<Json::array_t&>());
  session.present(jobs, jobs_screen);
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

Result<int> print_log(Session& session, const std::string& id, bool follow) {
  const auto resolved = TRY(resolve(session, {id})).front();
  std::string kept;
  const auto write = [&](std::string_view bytes) {
    if (!session.wants_json()) return os::write_all(STDOUT_FILENO, bytes);
    kept += bytes;
    return true;
  };
  Follower follower(session, resolved);
  if (follow) {
    TRY(follower.copy_log_to_the_end(write));
  } else {
    TRY(follower.copy_log(write));
  }
  if (session.wants_json()) print_json({{"id", resolved}, {"log", kept}});
  return 0;
}

Result<int> wait_for_jobs(Session& session, const Ids& ids) {
  const auto jobs = TRY(finished(session, TRY(resolve(session, ids))));
  if (session.wants_json()) print_one_or_all(jobs);
  int status = 0;
  for (const auto& job : jobs) {
    tell_how_it_ended(job);
    if (status == 0) status = exit_status_of(job);
  }
  return status;
}

Result<int> cancel_jobs(Session& session, const Ids& ids, bool now) {
  const auto resolved = TRY(resolve(session, ids));
  // The newest first, so that a queued job does not start on what a cancelled one has just left.
  auto order = resolved;
  std::ranges::sort(order, std::greater(), [](const auto& id) { return std::pair(id.size(), id); });
  std::optional<Error> refusal;
  for (const auto& id : order) {
    const auto told =
        session.call("POST", {{"jobs", id, "cancel"}, {{"now", now ? "true" : "false"}}});
    if (!told) refusal = told.error();
  }
  if (refusal) return Failure(*refusal);
  const auto jobs = TRY(finished(session, resolved));
  if (session.wants_json()) {
    print_one_or_all(jobs);
    return 0;
  }
  for (const auto& job : jobs) {
    print(fmt::format("{} {}{}\n", shown(job.at("id")),
                      job.at("state") == "cancelled" ? "" : "had already ",
                      shown(job.at("state"))));
  }
  return 0;
}

}  // namespace tranche::cli
