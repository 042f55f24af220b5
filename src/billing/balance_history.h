#pragma once

#include <span>
#include <vector>

#include "model/projects/books.h"

namespace tranche::billing {

struct BalancePoint {
  Time at;
  Credits balance;
};

/// A project's balance over time, from the oldest, to be joined by straight lines. A grant is two
/// points at one time. The ledger's own balances will not do: a charge is dated from its first
/// second, and is posted up to an hour later.
///
/// `posted` is its latest entries, from the newest. `accrued` is what its open charges have run up.
/// It is empty with no account.
std::vector<BalancePoint> balance_history(std::span<const Entry> posted,
                                          std::span<const Entry> accrued, Time now);

}  // namespace tranche::billing
