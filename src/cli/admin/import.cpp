#include <algorithm>
#include <array>
#include <limits>

#include "cli/output/print.h"
#include "cli/output/screens.h"
#include "cli/parser/session.h"
#include "cli/parser/verbs.h"
#include "core/text.h"
#include "os/files.h"
#include "sheet/table.h"

namespace tranche::cli {
namespace {

using sheet::Table;

constexpr std::size_t most_rows = 5000;
constexpr const char* user_names = "user|username|login|member|account|users";
constexpr const char* project_names = "project|projectname|projects";

struct Amount {
  const char* key;
  const char* names;
  double most;
  int decimals;
};

constexpr std::array amounts{Amount{"limit", "limit|gpulimit|limitgpus|gpus", 1e6, 3},
                             Amount{"quota", "quota|gpuquota|quotagpus", 1e6, 3},
                             Amount{"credits", "credits|credit", 1e9, 6}};

/// As the server reads it, whatever marks the spreadsheet wrote it with.
Result<std::string> amount_in(const Table& table, const Table::Row& row, const Amount& amount) {
  const auto column = table.column(amount.names);
  const double number = TRY(table.number(row, column, 0, amount.most));
  auto text = fmt::format("{:.{}f}", number + 0.0, amount.decimals);
  if (parse_json(text) == number) return text;
  return table.refuse(row, column,
                      fmt::format("has more than {} decimals.\nRound it.", amount.decimals));
}

/// A spreadsheet takes a uid for a number, and may save it as 61,001 or 61001.0.
Result<std::string> user_in(const Table& table, const Table::Row& row) {
  const auto column = table.column(user_names);
  const auto uid = table.whole_number(row, column, 0, std::numeric_limits<std::uint32_t>::max());
  const auto name = TRY(table.name(row, column));
  const bool has_letters =
      std::ranges::any_of(name, [](unsigned char c) { return std::isalpha(c) != 0; });
  return uid && !has_letters && !name.starts_with('0') ? std::to_string(*uid) : name;
}

Result<Json> rows_in(const Table& table) {
  if (table.rows().size() > most_rows)
    return fail(Code::too_large, "a list has at most {} rows, and this has {}.\nSplit it.",
                most_rows, table.rows().size());
  auto rows = Json::array();
  for (const auto& row : table.rows()) {
    rows.push_back({{"line", row.line},
                    {"user", TRY(user_in(table, row))},
                    {"project", TRY(table.name(row, table.column(project_names)))}});
    for (const auto& amount : amounts) {
      if (!Table::text(row, table.column(amount.names)).empty())
        rows.back()[amount.key] = TRY(amount_in(table, row, amount));
    }
  }
  return rows;
}

std::string import_screen(const Json& done) {
  auto projects = done.at("projects");
  for (auto& project : projects) project["created"] = project.at("created") == true ? "yes" : "no";
  const auto rows = counted(done.at("rows").get<std::size_t>(), "row");
  return columns_of(
             projects,
             {"PROJECT", "NEW", "QUOTA", "MEMBERS ADDED", "LIMITS CHANGED", "CREDITS GRANTED"},
             {"name", "created", "quota", "members_added", "limits_changed", "credits_granted"}) +
         (done.at("dry_run") == true
              ? fmt::format("\nThat is what {} would do. Nothing was changed.\n", rows)
              : fmt::format("\nImported {}.\n", rows)) +
         notes(done.at("warnings"));
}

Result<int> import_list(Session& session, const Arguments& typed) {
  const sheet::Source source{printable(typed.name()), TRY(os::read_named_file(typed.name()))};
  const auto table = TRY(
      Table::read(source, std::array{sheet::Layout{{user_names, project_names}}},
                  "Give it a header of user, project, limit, credits, and a row for each member."));
  const Json request{{"rows", TRY(rows_in(table))}, {"dry_run", typed.has("dry_run")}};
  auto done = TRY(session.call("POST", {{"project-imports"}}, request).map_error([&](Error error) {
    if (error.message.starts_with("line ")) error.message.replace(0, 5, source.name + ':');
    return error;
  }));
  auto known = fmt::format("{}|{}", user_names, project_names);
  for (const auto& amount : amounts) known += fmt::format("|{}", amount.names);
  if (const auto others = table.headings_but(known); !others.empty())
    done["warnings"].push_back(fmt::format("these columns were not used: {}.", join(others, ", ")));
  session.present(done, import_screen);
  return 0;
}

}  // namespace

Verb import_verb() {
  return {"import",
          "Add a class or a lab from a spreadsheet: all of its rows, or none",
          import_list,
          {operand("FILE",
                   "CSV with the columns user and project, and any of limit, credits and quota"),
           {"--dry-run", "Only say what it would do"}}};
}

}  // namespace tranche::cli
