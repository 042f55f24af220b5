#include "cli/output/print.h"
#include "cli/output/screens.h"
#include "cli/parser/session.h"
#include "cli/parser/verbs.h"
#include "core/text.h"
#include "sheet/table.h"

namespace tranche::cli {
namespace {

std::string balance_screen(const Json& project) {
  const auto& credits = project.at("credits");
  auto warnings = project.at("warnings");
  if (!project.at("notice").is_null()) warnings.push_back(project.at("notice"));
  return fmt::format("project {} has {}.\n{}", shown(project.at("name")),
                     credits.is_null() ? "no credit account" : shown(credits) + " credits",
                     notes(warnings));
}

std::string ledger_screen(const Json& entries) {
  std::vector<Row> rows{{"NUMBER", "AT", "PROJECT", "USER", "AMOUNT", "BALANCE", "FOR"}};
  for (const auto& entry : entries) {
    auto what = shown(entry.at("kind")) +
                (entry.at("note").is_null() ? "" : ": " + shown(entry.at("note")));
    if (entry.at("kind") == "charge") {
      what = fmt::format(
          "{}: {} of {} {}{} at {} an hour", shown(entry.at("holder")),
          shown_seconds(entry.at("seconds")), shown(entry.at("gpus")), shown(entry.at("model")),
          entry.at("reserved") == true ? ", reserved," : "", shown(entry.at("credits_per_hour")));
    }
    rows.push_back({shown(entry.at("number")), shown(entry.at("at")), shown(entry.at("project")),
                    shown(entry.at("user")), shown(entry.at("amount")), shown(entry.at("balance")),
                    what});
  }
  return table(rows);
}

std::string prices_screen(const Json& prices) {
  if (prices.empty())
    return "Nothing has a price. Set one: tranche price set MODEL CREDITS_PER_HOUR\n";
  return columns_of(prices, {"PRICE OF", "CREDITS/H", "RESERVED", "FROM", "STATE"},
                    {"subject", "credits_per_hour", "reserved_credits_per_hour", "from", "state"});
}

Result<int> move_credits(Session& session, const Arguments& typed, const char* way) {
  auto body = body_of(typed.fields);
  body["amount"] = typed.operands.at(1);
  session.present(TRY(session.call("POST", {{"projects", typed.name(), "credits", way}}, body)),
                  balance_screen);
  return 0;
}

Result<int> close_account(Session& session, const Arguments& typed) {
  session.present(TRY(session.call("DELETE", {{"projects", typed.name(), "credits"}})),
                  balance_screen);
  return 0;
}

std::string ledger_as_csv(const Json& entries) {
  const std::vector<std::string> keys{
      "number", "at",   "day",      "kind",    "project",          "user",   "holder",  "model",
      "size",   "gpus", "reserved", "seconds", "credits_per_hour", "amount", "balance", "note"};
  const std::set<std::string> figures{"credits_per_hour", "amount", "balance"};
  auto text = join(keys, ",") + '\n';
  for (const auto& entry : entries) {
    Row cells;
    for (const auto& key : keys) {
      const auto& value = entry.at(key);
      const auto cell = value.is_null() ? "" : shown(value);
      cells.push_back(value.is_string() && !figures.contains(key) ? sheet::csv_cell(cell) : cell);
    }
    text += join(cells, ",") + '\n';
  }
  return text;
}

/// A bill that stopped at a page's end would be wrong, so it has them all unless it is limited.
Result<Json> entries_for(Session& session, const Arguments& typed) {
  constexpr std::size_t page_size = 10'000;
  auto query = typed.fields;
  const bool is_whole = !query.contains("limit") &&
                        (typed.has("csv") || query.contains("from") || query.contains("to"));
  if (!is_whole) return session.get({{"ledger"}, query});
  query["limit"] = std::to_string(page_size);
  for (auto entries = Json::array();; query["before"] = shown(entries.back().at("number"))) {
    const auto page = TRY(session.get({{"ledger"}, query}));
    entries.insert(entries.end(), page.begin(), page.end());
    if (page.size() < page_size) return entries;
  }
}

Result<int> list_entries(Session& session, const Arguments& typed) {
  if (typed.has("csv") && session.wants_json())
    return fail(Code::invalid_argument,
                "--csv and --json are two forms of the ledger.\nGive one of them.");
  const auto entries = TRY(entries_for(session, typed));
  typed.has("csv") ? print(ledger_as_csv(entries)) : session.present(entries, ledger_screen);
  if (typed.has("csv") && session.simulated()) tell("the cards are simulated.");
  return 0;
}

Result<int> set_price(Session& session, const Arguments& typed) {
  auto body = body_of(typed.fields);
  const auto& price = typed.operands.at(1);
  body["credits_per_hour"] = lowercase(price) == "none" ? Json() : Json(price);
  session.present(TRY(session.call("PUT", {{"prices", typed.name()}}, body)), [](const Json& set) {
    return prices_screen(Json::array({set})) + (set.at("credits_per_hour").is_null()
                                                    ? "\nFrom then it has no price: a size pays by "
                                                      "its parts, and anything else is free.\n"
                                                    : "");
  });
  return 0;
}

Result<int> list_prices(Session& session, const Arguments& typed) {
  session.present(TRY(session.get({{"prices"}, {{"all", typed.has("all") ? "true" : "false"}}})),
                  prices_screen);
  return 0;
}

}  // namespace

Noun credits_noun() {
  constexpr auto project = operand("PROJECT", "The project");
  const std::vector moving{project, operand("AMOUNT", "Such as 500 or 2.5"),
                           value("--note", "TEXT", "Kept in the ledger")};
  const auto grant = [](Session& session, const Arguments& typed) {
    return move_credits(session, typed, "grant");
  };
  const auto revoke = [](Session& session, const Arguments& typed) {
    return move_credits(session, typed, "revoke");
  };
  return {"credits",
          "Grant credits to projects, and read the ledger",
          {{"grant", "Give a project credits; from its first grant on, it is stopped at zero",
            grant, moving},
           {"revoke", "Take credits back", revoke, moving},
           {"close",
            "Write a project's balance off; it is then only metered",
            close_account,
            {project}},
           {"ledger",
            "List grants and charges, from the newest",
            list_entries,
            {value("--project", "NAME", "Only this project's"),
             value("--user", "USER", "Only this user's"),
             value("--from", "DATE", "The first day"),
             value("--to", "DATE", "The last day"),
             {"--csv", "For a spreadsheet"},
             value("--limit", "N", "How many (default 100, or all with any of those three)"),
             value("--before", "NUMBER", "Only those before this one")}}}};
}

Noun price_noun() {
  return {"price",
          "What GPUs, CPUs, memory and disks cost, in credits",
          {{"set",
            "Set the price of a model, a size, CPUs, memory or disk",
            set_price,
            {operand("MODEL",
                     "A model, whose slices pay their part of this; a size; or `cpu`, or `memory` "
                     "or `disk` by the GiB"),
             operand("CREDITS_PER_HOUR", "The price, or `none` to remove it"),
             value("--reserved", "CREDITS_PER_HOUR",
                   "For a flexible GPU that is unused (default: half)"),
             value("--from", "DATE", "The day that it applies from (default: now)")}},
           {"list", "List the prices", list_prices, {{"--all", "Past ones too"}}}}};
}

}  // namespace tranche::cli
