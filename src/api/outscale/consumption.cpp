#include <algorithm>

#include "api/outscale/exchange.h"
#include "billing/usage.h"
#include "control/billing/reports.h"

namespace tranche::outscale {
namespace {

/// A date, or a date and a time that is midnight.
Result<Day> day_in(Exchange& call, const char* name) {
  const std::string text = call.body[name];
  const auto time = std::min(text.find_first_of("T "), text.size());
  const auto day = parse_day(text.substr(0, time));
  if (day && text.find_first_not_of("T 0:.+Z", time) == std::string::npos) return *day;
  return call.refuse(
      faults::bad_value,
      fmt::format("{} is a date, such as 2026-03-01, or that date's midnight.", name));
}

double number_in(const std::string& decimal) {
  return parse_json(decimal).get<double>();
}

Result<Json> read_consumption(Exchange& call) {
  const auto first = TRY(day_in(call, "FromDate"));
  const auto end = TRY(day_in(call, "ToDate"));
  if (end <= first)
    return call.refuse(faults::bad_value,
                       "ToDate is left out of the period, so it must be after FromDate.");
  const bool by_holder = call.body.value("ShowResourceDetails", false);
  const bool with_price = call.body.value("ShowPrice", false);
  const auto project = call.caller.only_project.value_or("");
  auto& service = *call.backend->service;
  const auto zone = service.snapshot()->node().zone;
  const auto rows = TRY(control::usage_for(
      service, call.caller, project,
      {to_text(first), to_text(end - std::chrono::days(1)), std::nullopt, by_holder}));
  auto entries = Json::array();
  const auto add = [&](const Usage& usage, const char* state, GpuTime time, Credits cost) {
    if (time == GpuTime{}) return;
    const auto model = call.backend->catalog->outscale_name_of(usage.model);
    const auto hours = static_cast<double>(time.count) / static_cast<double>(gpu_hour.count);
    auto& entry = entries.emplace_back(Json{{"AccountId", account_of(project)},
                                            {"PayingAccountId", account_of(project)},
                                            {"Category", "compute"},
                                            {"Service", "TinaOS-FCU"},
                                            {"Operation", "AllocateGpu"},
                                            {"Type", fmt::format("Gpu:{}:{}", state, model)},
                                            {"Title", fmt::format("GPU-hours of {}", model)},
                                            {"SubregionName", zone},
                                            {"FromDate", to_text(first) + "T00:00:00.000+0000"},
                                            {"ToDate", to_text(end) + "T00:00:00.000+0000"},
                                            {"Value", hours}});
    if (by_holder) entry["ResourceId"] = usage.holder;
    if (with_price)
      entry.update(
          {{"Price", number_in(to_text(cost))}, {"UnitPrice", number_in(to_text(cost)) / hours}});
  };
  for (const auto& usage : billing::summed(rows, {.by_model = true, .by_holder = by_holder})) {
    add(usage, "attach", usage.active, usage.active_credits);
    add(usage, "allocate", usage.reserved, usage.reserved_credits);
  }
  Json answer{{"ConsumptionEntries", entries}};
  if (with_price) answer["Currency"] = "credits";
  return answer;
}

}  // namespace

Action consumption_action() {
  // An account is one project, and pays for no other, so `Overall` adds nothing.
  return {"ReadConsumptionAccount",
          read_consumption,
          {required("FromDate"),
           required("ToDate"),
           {"ShowPrice", Type::flag},
           {"ShowResourceDetails", Type::flag},
           {"Overall", Type::flag}}};
}

}  // namespace tranche::outscale
