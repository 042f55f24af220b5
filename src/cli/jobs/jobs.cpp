#include <algorithm>
#include <set>

#include "cli/jobs/follow.h"
#include "cli/output/job_screens.h"
#include "cli/output/print.h"
#include "cli/output/screens.h"
#include "cli/parser/commands.h"
#include "core/text.h"
#include "os/fd.h"

namespace tranche::cli {
namespace {

constexpr const char* none_matches =
    "no unfinished job matches. Without --user, only your own count.";

std::int64_t number_in(const std::string& id) {
  return parse_integer<std::int64_t>(std::string_view(id).substr(id.find('-') + 1)).value_or(0);
}

/// From the oldest. It looks no further back than it must to reach the job numbered `oldest`.
Result<Json> jobs_with(Session& session, const Fields& filters, bool all, std::int64_t oldest = 0) {
  constexpr std::size_t page_size = 1000;
  http::Target target{{"jobs"}, filters};

  target.query["all"] = all ? "true" : "false";
  target.query["limit"] = std::to_string(page_size);
  auto jobs = Json::array();
  while (true) {
    const auto page = TRY(session.get(target));
    jobs.insert(jobs.end(), page.begin(), page.end());
    if (page.size() < page_size || number_in(page.back().at("id")) <= oldest) break;
    const auto& last = page.back();
    target.query["before"] =
        at(last, "array", "states").is_null() ? last.at("id") : last.at("array").at("id");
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
  if (ids.empty() && !session.wants_json()) tell(none_matches);
  return ids;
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

/// Fails unless those jobs are all the caller's own, or the answer is yes.
Result<> confirm_for_all_users(Session& session, const Fields& filters, const Json& caller) {
  std::set<std::string> users;
  const auto jobs = TRY(jobs_with(session, filters, false));
  for (const auto& job : jobs) users.insert(shown(job.at("user")));
  if (users.empty() || users == std::set{shown(caller)}) return {};
  const auto what = fmt::format("{} of {} in project \"{}\"", counted(jobs.size(), "job"),
                                counted(users.size(), "user"), printable(filters.at("project")));
  if (is_confirmed(fmt::format("cancel {}?", what))) return {};
  return fail(Code::invalid_state,
              "that is {}, and none was cancelled.\nAnswer y, or add --yes. For your own alone, "
              "add --user {}.",
              what, shown(caller));
}

/// Begins each line with a label.
class Labeller {
 public:
  explicit Labeller(std::string label) : label_(std::move(label)) {}

  std::string operator()(std::string_view bytes) {
    std::string labelled;
    for (const char byte : bytes) {
      if (std::exchange(is_at_start_, byte == '\n')) labelled += label_;
      labelled += byte;
    }
    return labelled;
  }

  /// So that the next task's first line is its own.
  [[nodiscard]] const char* ending() const { return is_at_start_ || label_.empty() ? "" : "\n"; }

 private:
  std::string label_;
  bool is_at_start_ = true;
};

/// Those that the filters choose: the caller's, that user's, or for an administrator a whole
/// project's.
Result<int> cancel_chosen(Session& session, Fields filters, bool now, bool is_sure) {
  const auto caller = filters.contains("project") && !filters.contains("user")
                          ? TRY(session.get({{"session"}}))
                          : Json();
  const bool is_of_all = at(caller, "administrator") == true;
  if (is_of_all && !is_sure) TRY(confirm_for_all_users(session, filters, caller.at("user")));
  auto body = body_of(filters);
  if (is_of_all) body["all_users"] = true;
  body["now"] = now;
  const auto told = TRY(session.call("POST", {{"job-cancellations"}}, body));
  const Ids ids = told.at("jobs");
  TRY(finished(session, told.at("ending")));
  if (!session.wants_json()) {
    if (ids.empty()) tell(is_of_all ? "no unfinished job matches." : none_matches);
    std::string lines;
    for (const auto& id : ids) lines += shown(id) + " cancelled\n";
    print(lines);
    return 0;
  }
  filters.erase("state");
  if (!filters.contains("user") && !is_of_all) filters["mine"] = "true";
  auto jobs =
      ids.empty() ? Json::array() : TRY(jobs_with(session, filters, true, number_in(ids.front())));
  const std::set chosen(ids.begin(), ids.end());
  std::erase_if(jobs.get_ref<Json::array_t&>(),
                [&](const Json& job) { return !chosen.contains(job.at("id")); });
  print_json(jobs);
  return 0;
}

}  // namespace

Result<int> list_jobs(Session& session, Fields filters, bool all, bool lists_tasks) {
  const bool is_of_one_array = filters.contains("array");
  if (!lists_tasks && !is_of_one_array && !session.wants_json()) filters["fold"] = "true";
  const auto jobs = TRY(jobs_with(session, filters, all || is_of_one_array));
  session.present(jobs, jobs_screen);
  const bool left_out_finished =
      !all && !is_of_one_array && !filters.contains("state") && !filters.contains("since");
  if (jobs.empty() && left_out_finished && filters.contains("name") && !session.wants_json())
    tell("no unfinished job has that name. For finished ones too, add --all.");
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

Result<int> print_log(Session& session, const std::string& id, const Fields& fields, bool follow,
                      bool is_raw) {
  const auto job = TRY(session.get({{"jobs", id}}));
  const bool is_array = job.contains("tasks");
  std::string kept;
  auto tasks = Json::array();
  for (const auto& task : tasks_of(job)) {
    const auto& index = at(job, "array", "indexes", task);
    Labeller labelled(is_array && !is_raw ? name_of_task(job, index) + ": " : "");
    const auto start = kept.size();
    const auto write = [&](std::string_view bytes) {
      if (!session.wants_json()) return os::write_all(STDOUT_FILENO, labelled(bytes));
      kept += bytes;
      return true;
    };
    Follower follower(session, task);
    if (fields.contains("attempt")) follower.read_only(fields.at("attempt"));
    if (fields.contains("node")) follower.read_only_part(fields.at("node"));
    if (follow) {
      TRY(follower.copy_log_to_the_end(write));
    } else {
      TRY(follower.copy_log(write));
    }
    print(labelled.ending());
    tasks.push_back({{"id", task}, {"task", index}, {"log", kept.substr(start)}});
  }
  if (!session.wants_json()) return 0;
  Json view{{"id", job.at("id")}, {"log", kept}};
  if (is_array) view["tasks"] = std::move(tasks);
  print_json(view);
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

Result<int> cancel_jobs(Session& session, const Selection& selection, bool now, bool is_sure) {
  if (selection.ids.empty()) return cancel_chosen(session, selection.filters, now, is_sure);
  const auto chosen = TRY(jobs_in(session, selection));
  const auto resolved = ids_of(chosen, session);
  // The newest first, so that a queued job does not start on what a cancelled one has just left.
  auto order = resolved;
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
