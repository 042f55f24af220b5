// Looking back: usage, the ledger and the audit log.

#include <algorithm>

#include "api/router/call.h"
#include "api/router/report_limit.h"
#include "api/views/numbers.h"
#include "api/views/views.h"
#include "billing/usage.h"
#include "control/auth/access.h"
#include "control/billing/reports.h"
#include "core/text.h"
#include "core/typed_time.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

Result<billing::Grouping> grouping_in(const Call& call) {
  const auto typed = lowercase(call.parameter("by").value_or("day,project,user,model"));
  billing::Grouping grouping;
  const std::map<std::string_view, bool*> keys{{"day", &grouping.by_day},
                                               {"month", &grouping.by_month},
                                               {"department", &grouping.by_department},
                                               {"job", &grouping.by_holder},
                                               {"project", &grouping.by_project},
                                               {"user", &grouping.by_user},
                                               {"model", &grouping.by_model}};
  for (const auto key : split(typed, ',')) {
    if (!keys.contains(trim(key))) {
      return fail(Code::invalid_argument,
                  "by: usage is not kept by \"{}\".\nChoose from day, month, department, "
                  "project, user, model and job, joined by commas.",
                  printable(key));
    }
    *keys.at(trim(key)) = true;
  }
  return grouping;
}

/// A date, or any other time, such as "yesterday", for the day that it is in.
Result<std::optional<Day>> day_in(const Call& call, const char* key) {
  const auto text = call.parameter(key);
  if (!text) return std::nullopt;
  const auto calendar = call.snapshot()->settings().calendar;
  const auto time = parse_time(*text, Tense::past, calendar, os::now());
  return time ? calendar.day_of(time->time) : TRY(about(key, parse_day(*text)));
}

/// By job, all its attempts are one. A flexible GPU stands for itself.
void add_keys(std::vector<Usage>& rows, const billing::Grouping& grouping, const Call& call) {
  std::map<std::string, std::string> departments;
  for (const auto snapshot = call.snapshot();
       const auto& [name, project] : snapshot->state().projects)
    departments[name] = project.department.value_or("");
  for (auto& row : rows) {
    if (grouping.by_department) row.department = departments[row.project];
    if (const auto job = job_of_attempt(row.holder)) row.holder = to_text(*job);
  }
}

Json usage_view(const Usage& usage, const billing::Grouping& grouping, bool simulated) {
  const auto& [used, busy, timed, memory] = usage.measured;
  const auto busy_percent = [&] {
    return std::llround(100 * static_cast<double>(busy.count) / static_cast<double>(timed.count));
  };
  return {{"day", grouping.by_day ? Json(usage.day) : Json()},
          {"month", grouping.by_month ? Json(usage.day.substr(0, 7)) : Json()},
          {"department", text_or_null(usage.department)},
          {"job", text_or_null(usage.holder)},
          {"project", text_or_null(usage.project)},
          {"user", text_or_null(usage.user)},
          {"model", text_or_null(usage.model)},
          {"gpu_hours", gpu_hours(usage.active)},
          {"used_gpu_hours", gpu_hours(used)},
          {"memory_gpu_hours", or_null(memory, gpu_hours)},
          {"busy_gpu_hours", timed > GpuTime{} ? gpu_hours(busy) : Json()},
          {"busy_percent", timed > GpuTime{} ? Json(busy_percent()) : Json()},
          {"reserved_gpu_hours", gpu_hours(usage.reserved)},
          {"credits", exact(usage.active_credits + usage.reserved_credits)},
          {"simulated", simulated}};
}

Result<http::Response> get_usage(const Call& call) {
  const auto grouping = TRY(grouping_in(call));
  const auto turn = TRY(turn_for_report(call.caller.name));
  const auto today = call.snapshot()->settings().calendar.day_of(os::now());
  const auto last = TRY(day_in(call, "to")).value_or(today);
  const auto first = TRY(day_in(call, "from")).value_or(first_day_of(Period::month, last));
  if (first > last) {
    return fail(Code::invalid_argument,
                "from: {} is after the last day, {}.\nGive an earlier one, or a later --to.",
                to_text(first), to_text(last));
  }
  auto rows = TRY(control::usage_for(
      *call.backend->service, call.caller, call.parameter("project"),
      {.first_day = to_text(first), .last_day = to_text(last), .by_holder = grouping.by_holder}));
  add_keys(rows, grouping, call);
  if (const auto user = call.parameter("user"))
    std::erase_if(rows, [&](const Usage& row) { return row.user != *user; });
  JsonList views;
  for (const auto& sum : billing::summed(rows, grouping))
    views.push_back(usage_view(sum, grouping, call.backend->simulated()));
  return std::move(views).response();
}

Result<store::LogQuery> page_in(const Call& call) {
  constexpr std::int64_t most_entries = 10'000;
  store::LogQuery query{.user = call.parameter("user"), .before = TRY(call.number("before"))};
  query.limit =
      static_cast<int>(std::min(TRY(call.number("limit")).value_or(query.limit), most_entries));
  return query;
}

Json entry_view(const Entry& entry) {
  const auto of_charge = [&](const Json& value) {
    return entry.kind == Entry::Kind::charge ? value : Json();
  };
  const auto& rate = entry.rate;
  return {{"number", entry.number},
          {"kind", name_in(entry_kind_names, entry.kind)},
          {"at", to_text(entry.at)},
          {"day", entry.day},
          {"project", rate.project},
          {"user", rate.user},
          {"holder", of_charge(entry.holder)},
          {"model", of_charge(rate.model)},
          {"size", text_or_null(rate.size)},
          {"gpus", of_charge(amount(rate.counts))},
          {"reserved", of_charge(rate.use == Rate::Use::reserved)},
          {"seconds", of_charge(entry.seconds)},
          {"credits_per_hour", of_charge(exact(entry.per_hour))},
          {"amount", exact(entry.amount)},
          {"balance", or_null(entry.balance, exact)},
          {"note", text_or_null(entry.note)}};
}

Result<http::Response> list_entries(const Call& call) {
  auto query = TRY(page_in(call));
  if (const auto first = TRY(day_in(call, "from"))) query.first_day = to_text(*first);
  if (const auto last = TRY(day_in(call, "to"))) query.last_day = to_text(*last);
  if (query.last_day && query.first_day > query.last_day)
    return fail_at("from", "--from is after --to.\nGive the earlier day first.");
  if (const auto kind = call.parameter("kind")) {
    query.kind = value_in(entry_kind_names, lowercase(*kind));
    if (!query.kind)
      return fail_at("kind", "\"{}\" is no kind of entry.\nWrite charge, grant or closing.",
                     printable(*kind));
  }
  const auto turn = TRY(turn_for_report(call.caller.name));
  const auto entries = TRY(
      control::entries_for(*call.backend->service, call.caller, call.parameter("project"), query));
  JsonList views;
  for (const auto& entry : entries) views.push_back(entry_view(entry));
  return std::move(views).response();
}

Result<http::Response> get_balance_history(const Call& call) {
  const auto turn = TRY(turn_for_report(call.caller.name));
  JsonList views;
  for (const auto& [at, balance] :
       TRY(control::balance_history_for(*call.backend->service, call.caller, call.names.at(0))))
    views.push_back({{"at", seconds(at.time_since_epoch())}, {"balance", exact(balance)}});
  return std::move(views).response();
}

Result<http::Response> list_audit_records(const Call& call) {
  TRY(control::check_administrator(call.caller, "read the audit log"));
  const auto query = TRY(page_in(call));
  const auto turn = TRY(turn_for_report(call.caller.name));
  const auto audit_records = TRY(control::logs_of(*call.backend->service).audit_records(query));
  JsonList views;
  for (const auto& audit : audit_records) views.push_back(audit_view(audit));
  return std::move(views).response();
}

}  // namespace

std::vector<Route> log_routes() {
  return {{"getUsage", get_usage},
          {"listLedger", list_entries},
          {"getBalanceHistory", get_balance_history},
          {"listAudit", list_audit_records}};
}

}  // namespace tranche::api
