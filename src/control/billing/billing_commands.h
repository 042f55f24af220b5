#pragma once

// Each is for administrators.

#include <optional>
#include <string>
#include <vector>

#include "billing/bookkeeper.h"

namespace tranche::control {

struct PriceOrder {
  /// A model's or a size's own name.
  std::string subject;
  /// Absent takes its price away.
  std::optional<Credits> per_hour;
  /// Absent means half of that.
  std::optional<Credits> reserved_per_hour;
  /// Absent means now.
  std::optional<Day> from;
};

Result<Price> set_price(const Caller& caller, const PriceOrder& order, const Calendar& calendar,
                        Time now);

/// A negative amount takes credits back, down to zero.
Result<std::vector<Change>> grant_credits(const Caller& caller, const std::string& project,
                                          Credits amount, const std::string& note,
                                          const billing::Books& books);
Result<std::vector<Change>> close_account(const Caller& caller, const std::string& project,
                                          const billing::Books& books);

/// For a balance that has just been granted more.
Result<> check_not_overfull(const Balance& balance);

/// Empty unless some of the node's cards have no price, so that credits are not spent on them.
std::string warning_about_prices(const State& state, const Node& node, Time now);

}  // namespace tranche::control
