#include <array>

#include "cli/output/print.h"
#include "cli/parser/session.h"
#include "cli/parser/verbs.h"
#include "core/text.h"
#include "sheet/table.h"

namespace tranche::cli {
namespace {

using Keys = std::vector<std::string>;

/// Those that the rows are kept apart by.
Keys keys_of(const Arguments& typed) {
  const auto by = lowercase(typed.field("by").value_or("day,project,user,model"));
  Keys keys{"day", "month", "department", "project", "user", "model", "job"};
  std::erase_if(keys, [&](const std::string& key) { return by.find(key) == std::string::npos; });
  return keys;
}

/// Never as 1e-06.
std::string plain_number(const Json& number) {
  return number.is_number_float() ? fmt::format("{:.6f}", number.get<double>()) : shown(number);
}

std::string usage_as_csv(const Json& rows, const Keys& keys) {
  const Keys figures{"gpu_hours", "used_gpu_hours",   "busy_percent",  "reserved_gpu_hours",
                     "credits",   "memory_gpu_hours", "busy_gpu_hours"};
  auto text = fmt::format("{}{}{}\n", join(keys, ","), keys.empty() ? "" : ",", join(figures, ","));
  for (const auto& row : rows) {
    Row cells;
    for (const auto& key : keys)
      cells.push_back(row.at(key).is_null() ? "" : sheet::csv_cell(shown(row.at(key))));
    for (const auto& key : figures)
      cells.push_back(row.at(key).is_null() ? "" : plain_number(row.at(key)));
    text += join(cells, ",") + '\n';
  }
  return text;
}

std::string memory_percent_of(const Json& row) {
  const auto& memory = row.at("memory_gpu_hours");
  if (memory.is_null() || row.at("gpu_hours") == 0) return "unknown";
  return fmt::format(
      "{:.0f}%", std::min(100 * memory.get<double>() / row.at("gpu_hours").get<double>(), 100.0));
}

std::string usage_screen(const Json& usage, const Keys& keys) {
  if (usage.empty()) return "No GPU was held in that time.\n";

  std::vector<Row> rows(1);
  for (auto key : keys) {
    for (auto& letter : key) letter = static_cast<char>(std::toupper(letter));
    rows.front().push_back(key);
  }
  rows.front().insert(rows.front().end(),
                      {"ALLOCATED", "USED", "MEMORY", "BUSY", "RESERVED", "CREDITS"});
  std::array<double, 3> all_hours{};
  Credits all_credits;
  const auto figures = [](const std::array<double, 3>& hours, const std::string& memory,
                          const std::string& busy, const std::string& credits) {
    return Row{fmt::format("{:.3f}", hours[0]),
               fmt::format("{:.3f}", hours[1]),
               memory,
               busy,
               fmt::format("{:.3f}", hours[2]),
               credits};
  };
  for (const auto& each : usage) {
    auto& row = rows.emplace_back();
    for (const auto& key : keys) row.push_back(shown(each.at(key)));
    const std::array<double, 3> hours{each.at("gpu_hours"), each.at("used_gpu_hours"),
                                      each.at("reserved_gpu_hours")};
    const auto& busy = each.at("busy_percent");
    std::ranges::copy(
        figures(hours, memory_percent_of(each), busy.is_null() ? "unknown" : shown(busy) + "%",
                shown(each.at("credits"))),
        std::back_inserter(row));
    std::ranges::transform(hours, all_hours, all_hours.begin(), std::plus());
    all_credits += parse_credits(shown(each.at("credits"))).value_or(Credits{});
  }
  if (usage.size() > 1) {
    auto& total = rows.emplace_back(keys.size());
    total.front() = "total";
    std::ranges::copy(figures(all_hours, "", "", to_text(all_credits)), std::back_inserter(total));
  }
  return table(rows) +
         "\nALLOCATED, USED and RESERVED are GPU-hours. MEMORY is the part of the allocated\n"
         "memory that was filled, and BUSY the part of the allocated time that was worked.\n";
}

Result<int> show_usage(Session& session, const Arguments& typed) {
  if (typed.has("csv") && session.wants_json())
    return fail(Code::invalid_argument,
                "--csv and --json are two forms of the report.\nGive one of them.");
  const auto usage = TRY(session.get({{"usage"}, typed.fields}));
  if (!typed.has("csv")) {
    session.present(usage, [&](const Json& rows) { return usage_screen(rows, keys_of(typed)); });
    return 0;
  }
  print(usage_as_csv(usage, keys_of(typed)));
  if (session.simulated()) tell("the cards are simulated.");
  return 0;
}

std::string audit_screen(const Json& audit_records) {
  std::vector<Row> rows{{"NUMBER", "AT", "USER", "ACTION", "CHANGED", "REQUEST"}};
  for (const auto& audit : audit_records) {
    const auto request =
        fmt::format("{} {}", optional_at<std::string>(audit, "target").value_or(""),
                    optional_at<std::string>(audit, "details").value_or(""));
    rows.push_back({shown(audit.at("number")), shown(audit.at("at")), shown(audit.at("user")),
                    shown(audit.at("action")),
                    printable(join(audit.at("changed").get<Keys>(), ",")),
                    printable(trim(request))});
  }
  return table(rows);
}

Result<int> show_audit(Session& session, const Arguments& typed) {
  session.present(TRY(session.get({{"audit"}, typed.fields})), audit_screen);
  return 0;
}

}  // namespace

std::vector<Verb> report_verbs() {
  return {
      {"usage",
       "Report GPU-hours and credits, allocated against really used",
       show_usage,
       {value("--from", "DATE", "The first day (default: the first of the month)"),
        value("--to", "DATE", "The last day (default: today)"),
        value(
            "--by", "KEYS",
            "Any of day,month,department,project,user,model,job (default: day,project,user,model)"),
        value("--project", "NAME", "Only this project's"),
        value("--user", "USER", "Only this user's"),
        {"--csv", "For a spreadsheet"}}},
      {"audit",
       "List who changed what, from the newest",
       show_audit,
       {value("--user", "USER", "Only this user's changes"),
        value("--limit", "N", "How many (default 100)"),
        value("--before", "NUMBER", "Only those before this one")}}};
}

}  // namespace tranche::cli
