#include <algorithm>

#include "api/call.h"
#include "api/metrics.h"
#include "api/numbers.h"
#include "api/views.h"
#include "control/access.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

using control::Controller;

Result<http::Response> get_metrics(const Call& call) {
  // On loopback nobody is asked who they are.
  const auto caller = call.caller.name.empty() ? std::nullopt : std::optional(call.caller);
  return http::Response{200,
                        call.read([&](const Controller& controller) {
                          return metrics_of(controller, caller, os::now());
                        }),
                        {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}};
}

/// By subject: the series that the caller may see, with no points yet.
std::map<std::string, Json> series_for(const Call& call, const Controller& controller,
                                       Duration step) {
  std::map<std::string, Json> series;
  const auto add = [&](const std::string& subject, const char* kind, const std::string& name) {
    series[subject] = {
        {"kind", kind}, {"name", name}, {"step_seconds", seconds(step)}, {"points", Json::array()}};
  };
  for (const auto& card : controller.node().cards) add(card.uuid, "card", card.uuid);
  for (const auto& [name, project] : controller.state().projects) {
    if (control::may_use(call.caller, project))
      add(std::string(project_subject) + name, "project", name);
  }
  if (const auto name = call.parameter("name"))
    std::erase_if(series, [&](const auto& entry) { return entry.second["name"] != *name; });
  return series;
}

Result<http::Response> get_history(const Call& call) {
  const auto span = TRY(about("span", parse_duration(call.parameter("span").value_or("1h"))));
  const auto* resolution =
      std::ranges::find_if(resolutions, [&](const Resolution& each) { return span <= each.kept; });
  if (resolution == resolutions.end()) {
    return fail(Code::invalid_argument, "span: history is kept for {}.\nAsk for that or less.",
                to_text(resolutions.back().kept));
  }
  const auto since = os::now() - span;
  std::map<std::string, Json> series;
  const auto readings = TRY(call.read([&](const Controller& controller) {
    series = series_for(call, controller, resolution->step);
    auto found = controller.store().logs().history(
        resolution->step, since,
        series.size() == 1 ? std::optional(series.begin()->first) : std::nullopt);
    if (found && resolution == resolutions.begin())
      std::ranges::copy(controller.readings(), std::back_inserter(*found));
    return found;
  }));
  for (const auto& reading : readings) {
    if (reading.at < since || !series.contains(reading.subject)) continue;
    series.at(reading.subject)["points"].push_back(
        {{"at", reading.at.time_since_epoch() / std::chrono::seconds(1)},
         {"allocated", amount(reading.allocated)},
         {"memory", amount(reading.memory)},
         {"busy", or_null(reading.busy, amount)}});
  }
  auto views = Json::array();
  for (auto& [subject, view] : series) views.push_back(std::move(view));
  return json_response(views);
}

Result<http::Response> list_queue(const Call& call) {
  constexpr std::int64_t largest_page = 1000;
  const auto limit = std::min(TRY(call.number("limit")).value_or(largest_page), largest_page);
  return json_response(call.read([&](const Controller& controller) {
    std::vector<const Wait*> waits;
    for (const auto& wait : controller.plan().waits) waits.push_back(&wait);
    std::ranges::stable_sort(waits, {}, &Wait::position);
    const auto& state = controller.state();
    auto views = Json::array();
    for (const auto* wait : waits) {
      if (std::ssize(views) == limit) break;
      const auto job = state.jobs.find(wait->job);
      if (job != state.jobs.end() && control::check_may_see(call.caller, state, job->second))
        views.push_back(job_view(job->second, controller, os::now()));
    }
    return views;
  }));
}

}  // namespace

std::vector<Route> monitoring_routes() {
  return {{"getMetrics", get_metrics}, {"getHistory", get_history}, {"listQueue", list_queue}};
}

}  // namespace tranche::api
