#pragma once

// What each of the API's values looks like without --json.

#include <string>

#include "cli/output/print.h"
#include "core/json.h"
#include "core/text.h"

namespace tranche::cli {

std::string status_screen(const Json& status);
std::string report_screen(const Json& report);
std::string projects_screen(const Json& projects);
std::string project_screen(const Json& project);
std::string departments_screen(const Json& departments);
std::string department_screen(const Json& department);
std::string nodes_screen(const Json& nodes);
std::string node_screen(const Json& node);
std::string tokens_screen(const Json& tokens);

/// "3", or on a cluster "node/3".
std::string place_of(const Json& card);
/// "whole", "10 GiB" or "1g.5gb".
std::string size_of(const Json& slice);
/// "2 whole", "10 GiB" for one share, or a partition's profile.
std::string gpus_asked_by(const Json& job);
/// What is left of a member's budget: "7.5 of 10 credits left". Empty for none.
std::string budget_of(const Json& budget);
/// Reservations and planned drains.
std::string windows_table(const Json& windows);
/// "unknown" for null.
std::string shown_percent(const Json& value);
/// A table with a column for each of those keys.
std::string columns_of(const Json& items, Row header, const std::vector<const char*>& keys);
/// A line on what an instance or a flexible GPU costs. Empty if it is free.
std::string rates_of(const Json& holder);
/// Each on lines of its own, after a blank one.
std::string notes(const Json& messages);

/// For the screen of a job or an instance: each slice, and how it is isolated.
void add_devices(std::vector<Row>& rows, const Json& devices);
/// Of a job or an instance.
void add_cost(std::vector<Row>& rows, const Json& work);

/// "-" for none.
template <typename Describe>
std::string list_of(const Json& items, Describe describe, std::string_view separator = ", ") {
  std::vector<std::string> texts;
  for (const auto& item : items) texts.push_back(describe(item));
  return texts.empty() ? "-" : join(texts, separator);
}

}  // namespace tranche::cli
