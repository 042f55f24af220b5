// Listing and searching jobs.

#include <algorithm>
#include <list>

#include <re2/re2.h>

#include "api/router/call.h"
#include "api/router/report_limit.h"
#include "api/routes/jobs.h"
#include "api/views/numbers.h"
#include "api/views/views.h"
#include "control/auth/access.h"
#include "control/billing/costs.h"
#include "control/billing/reports.h"
#include "core/text.h"
#include "core/typed_time.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

using control::Snapshot;

constexpr std::int64_t largest_page = 1000;
constexpr int small_page = 200;
constexpr std::size_t longest_search = 200;

/// What a list asks for, and the store leaves to be checked.
struct Wanted {
  /// Empty means any.
  std::set<JobState> states;
  /// It had not finished by then.
  std::optional<Time> since;
  /// A job has each, in any letter case.
  std::list<RE2> words;
  /// Whether one task stands for its array.
  bool folds = false;

  [[nodiscard]] bool takes(const Job& job) const {
    if (job.is_later_part() || (!states.empty() && !states.contains(job.state()))) return false;
    if (since && job.status.outcome && job.status.outcome->at < *since) return false;
    if (words.empty()) return true;
    const auto& task = job.batch().task;
    const auto text =
        join({to_text(job.id), task ? array_id(task->array.first) : "", job.spec.name,
              job.spec.user, join(job.entrypoint(), " "), join(job.spec.command.words(), " ")},
             " ");
    return std::ranges::all_of(words,
                               [&](const RE2& word) { return RE2::PartialMatch(text, word); });
  }
};

/// The longest that a job's document must have, letter for letter.
std::optional<std::string> likely_word_in(const std::string& search) {
  std::optional<std::string> longest;
  const auto lower = lowercase(search);
  for (const auto word : split(lower, ' ')) {
    if (word.size() > longest.value_or("").size() && !word.starts_with("array-") &&
        word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.=/:@") == std::string::npos)
      longest = word;
  }
  return longest;
}

Result<Wanted> wanted_in(const Call& call) {
  Wanted wanted{.folds = call.parameter("fold") == "true"};
  const auto states = lowercase(call.parameter("state").value_or(""));
  for (const auto word : split(states, ',')) {
    auto state = value_in(job_state_names, trim(word));
    if (trim(word) == "paused") state = JobState::suspended;
    if (trim(word) == "pending") state = JobState::queued;
    if (!state) {
      return fail_at(
          "state",
          "\"{}\" is no job's state.\nWrite queued, running, suspended, succeeded, failed "
          "or cancelled.",
          printable(word));
    }
    wanted.states.insert(*state);
  }
  if (const auto since = call.parameter("since")) {
    const auto calendar = call.snapshot()->settings().calendar;
    wanted.since = TRY(about("since", parse_time(*since, Tense::past, calendar, os::now()))).time;
  }
  const auto search = call.parameter("search").value_or("");
  if (characters_in(search) > longest_search)
    return fail_at("search", "a search has at most {} characters.\nShorten it.", longest_search);
  RE2::Options options(RE2::Quiet);
  options.set_literal(true);
  options.set_case_sensitive(false);
  for (const auto word : split(search, ' ')) wanted.words.emplace_back(std::string(word), options);
  return wanted;
}

Result<store::JobQuery> job_query_in(const Call& call, const Wanted& wanted) {
  const auto& states = wanted.states;
  store::JobQuery query{
      .project = call.parameter("project"),
      .user = call.parameter("mine") == "true" ? call.caller.name : call.parameter("user"),
      .name = call.parameter("name"),
      .likely_state = states.size() == 1 ? std::optional(*states.begin()) : std::nullopt,
      .likely_word = likely_word_in(call.parameter("search").value_or("")),
      .likely_unfinished_at = wanted.since,
      .with_finished = states.empty() ? call.parameter("all") == "true" || wanted.since
                                      : *states.rbegin() >= JobState::succeeded,
      .limit = static_cast<int>(
          std::min(TRY(call.number("limit")).value_or(largest_page), largest_page))};
  if (const auto before = call.parameter("before")) {
    query.before = before->starts_with("array-") ? parse_array_id(*before) : parse_job_id(*before);
    if (!query.before) {
      return fail(Code::invalid_argument, "before: this is not a job's id.\nWrite it like job-12.");
    }
  }
  const auto snapshot = call.snapshot();
  if (const auto array = call.parameter("array")) {
    const auto first = parse_array_id(*array);
    const auto found =
        TRY(control::find_job(*snapshot, call.caller, first ? to_text(*first) : *array));
    const auto& task = found.job.batch().task;
    query.among = task ? task->array : found.range();
  }
  return control::within_reach(call.caller, snapshot->state(), query);
}

Result<std::vector<Job>> jobs_for(const Call& call, store::JobQuery query, const Wanted& wanted) {
  const auto limit = std::exchange(query.limit, std::max(query.limit, small_page));
  std::vector<Job> jobs;
  // A short page would read as the last.
  for (bool has_more = true; has_more && std::ssize(jobs) < limit;) {
    auto page = TRY(control::logs_of(*call.backend->service).jobs(query));
    has_more = std::ssize(page) == query.limit;
    const auto last = has_more ? page.back().id : JobId{};
    std::erase_if(page, [&](const Job& job) { return !wanted.takes(job); });
    const auto snapshot = call.snapshot();
    for (auto& job : page) {
      if ((query.before && job.id >= query.before) || std::ssize(jobs) == limit ||
          !control::check_may_see(call.caller, snapshot->state(), job))
        continue;
      if (const auto& task = job.batch().task; task && wanted.folds)
        query.before = task->array.first;
      jobs.push_back(std::move(job));
    }
    query.before = std::min(last, query.before.value_or(last));
  }
  return jobs;
}

/// As they stand by now, with long commands cut short.
Result<std::vector<Json>> row_views(std::span<const Job> jobs, const Snapshot& snapshot) {
  const auto& unfinished = snapshot.state().jobs;
  std::vector<Json> views;
  for (auto job : jobs) {
    if (const auto present = unfinished.find(job.id); present != unfinished.end()) {
      job = present->second;
    } else if (!job.status.outcome) {
      job = TRY(snapshot.store().find_job(job.id)).value_or(job);
    }
    job.spec.command = job.spec.command.cut_short();
    views.push_back(job_view(job, snapshot, os::now()));
  }
  return views;
}

Result<> add_whole_array(Json& view, const JobRange& array, const Call& call) {
  for (const auto& [state, count] : TRY(control::logs_of(*call.backend->service).states_in(array)))
    view["states"][std::string(name_in(job_state_names, state))] = count;
  view["cost"] = or_null(control::cost_of(array, *call.snapshot(), os::now()), exact);
  return {};
}

Result<http::Response> list_jobs(const Call& call) {
  const auto wanted = TRY(wanted_in(call));
  const auto query = TRY(job_query_in(call, wanted));
  const bool is_long =
      query.with_finished && (query.limit > small_page || !wanted.words.empty() || wanted.since);
  const auto turn = is_long ? TRY(turn_for_report(call.caller.name)) : nullptr;
  return present_jobs(call, TRY(jobs_for(call, query, wanted)), wanted.folds);
}

}  // namespace

Result<http::Response> present_jobs(const Call& call, std::span<const Job> jobs, bool folds) {
  // So that a round never waits for long.
  constexpr std::size_t at_a_time = 32;
  JsonList views;
  for (auto rest = jobs; !rest.empty(); rest = rest.subspan(std::min(at_a_time, rest.size()))) {
    auto some = TRY(row_views(rest.first(std::min(at_a_time, rest.size())), *call.snapshot()));
    for (std::size_t place = 0; place < some.size(); ++place) {
      if (const auto& task = rest[place].batch().task; task && folds)
        TRY(add_whole_array(some[place]["array"], task->array, call));
      views.push_back(some[place]);
    }
  }
  return std::move(views).response();
}

std::vector<Route> job_list_routes() {
  return {{"listJobs", list_jobs}};
}

}  // namespace tranche::api
