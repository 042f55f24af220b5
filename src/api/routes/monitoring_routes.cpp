#include <algorithm>

#include "api/auth/callers.h"
#include "api/router/call.h"
#include "api/router/report_limit.h"
#include "api/routes/jobs.h"
#include "api/views/metrics.h"
#include "api/views/numbers.h"
#include "api/views/views.h"
#include "control/auth/access.h"
#include "control/billing/reports.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

using control::Snapshot;

Result<http::Response> get_metrics(const Call& call) {
  const auto caller =
      call.caller.name.empty() ? TRY(person_on_loopback(call)) : std::optional(call.caller);
  return http::Response{
      200,
      call.read([&](const Snapshot& snapshot) { return metrics_of(snapshot, caller, os::now()); }),
      {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}};
}

/// By subject: the series that the caller may see, with no points yet.
std::map<std::string, Json> series_for(const Call& call, const Snapshot& snapshot, Duration step) {
  std::map<std::string, Json> series;
  const auto add = [&](const std::string& subject, const char* kind, const std::string& name) {
    series[subject] = {
        {"kind", kind}, {"name", name}, {"step_seconds", seconds(step)}, {"points", Json::array()}};
  };
  for (const auto& card : snapshot.node().cards) add(card.uuid, "card", card.uuid);
  for (const auto& [name, project] : snapshot.state().projects) {
    if (control::may_use(call.caller, project))
      add(std::string(project_subject) + name, "project", name);
  }
  if (const auto name = call.parameter("name"))
    std::erase_if(series, [&](const auto& entry) { return entry.second["name"] != *name; });
  return series;
}

/// The last stretch of time that a call asks for, and the finest step that is kept for all of it.
struct Stretch {
  Time since;
  Duration step;

  static Result<Stretch> in(const Call& call) {
    const auto span = TRY(about("span", parse_duration(call.parameter("span").value_or("1h"))));
    for (const auto& each : resolutions) {
      if (span <= each.kept) return Stretch{os::now() - span, each.step};
    }
    return fail(Code::invalid_argument, "span: history is kept for {}.\nAsk for that or less.",
                to_text(resolutions.back().kept));
  }

  /// Of all subjects, unless one is given.
  [[nodiscard]] Result<std::vector<Reading>> readings(
      const Call& call, const std::optional<std::string>& subject) const {
    const auto turn = TRY(turn_for_report(call.caller.name));
    // First, so that those which are stored meanwhile are not missed.
    const auto unstored = call.snapshot()->metering().readings();
    auto found = TRY(control::logs_of(*call.backend->service).history(step, since, subject));
    const auto last = found.empty() ? Time{} : found.back().at;
    if (step == resolutions.front().step)
      std::ranges::copy_if(unstored, std::back_inserter(found), [&](const Reading& each) {
        return start_of_step(each.at, step) > last;
      });
    std::erase_if(found, [&](const Reading& each) {
      return each.at < since || each.subject != subject.value_or(each.subject);
    });
    return found;
  }
};

Json since_1970(Time time) {
  return time.time_since_epoch() / std::chrono::seconds(1);
}

Result<http::Response> get_history(const Call& call) {
  const auto stretch = TRY(Stretch::in(call));
  std::map<std::string, Json> series;
  // An earlier project may have had the same name.
  std::map<std::string, Time> made;
  call.read([&](const Snapshot& snapshot) {
    series = series_for(call, snapshot, stretch.step);
    for (const auto& [name, project] : snapshot.state().projects)
      made[std::string(project_subject) + name] = project.created_at;
  });
  const auto readings = TRY(stretch.readings(
      call, series.size() == 1 ? std::optional(series.begin()->first) : std::nullopt));
  for (const auto& reading : readings) {
    if (!series.contains(reading.subject) ||
        reading.at < start_of_step(made[reading.subject], stretch.step))
      continue;
    series.at(reading.subject)["points"].push_back({{"at", since_1970(reading.at)},
                                                    {"allocated", amount(reading.allocated)},
                                                    {"memory", amount(reading.memory)},
                                                    {"busy", or_null(reading.busy, amount)}});
  }
  auto views = Json::array();
  for (auto& [subject, view] : series) views.push_back(std::move(view));
  return json_response(views);
}

Result<http::Response> get_job_history(const Call& call) {
  const auto stretch = TRY(Stretch::in(call));
  const auto found = TRY(control::find_job(*call.snapshot(), call.caller, call.names.at(0)));
  const auto readings =
      TRY(stretch.readings(call, std::string(job_subject) + to_text(found.job.id)));
  const auto percent = [](MilliGpus part) { return amount(part * 100); };
  auto points = Json::array();
  for (const auto& reading : readings) {
    points.push_back({{"at", since_1970(reading.at)},
                      {"memory_percent", percent(reading.memory)},
                      {"utilization_percent", or_null(reading.busy, percent)}});
  }
  return json_response({{"step_seconds", seconds(stretch.step)}, {"points", points}});
}

Result<http::Response> list_queue(const Call& call) {
  constexpr std::int64_t most_in_a_page = 1000;
  const auto limit = std::min(TRY(call.number("limit")).value_or(most_in_a_page), most_in_a_page);
  return present_jobs(call, call.read([&](const Snapshot& snapshot) {
    std::vector<const Wait*> waits;
    for (const auto& wait : snapshot.plan().waits) waits.push_back(&wait);
    std::ranges::stable_sort(waits, {}, &Wait::position);
    const auto& state = snapshot.state();
    std::vector<Job> jobs;
    for (const auto* wait : waits) {
      if (std::ssize(jobs) == limit) break;
      const auto job = state.jobs.find(wait->job);
      if (job != state.jobs.end() && control::check_may_see(call.caller, state, job->second))
        jobs.push_back(job->second);
    }
    return jobs;
  }));
}

}  // namespace

std::vector<Route> monitoring_routes() {
  return {{"getMetrics", get_metrics},
          {"getHistory", get_history},
          {"getJobHistory", get_job_history},
          {"listQueue", list_queue}};
}

}  // namespace tranche::api
