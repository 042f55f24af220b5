#pragma once

#include <cstdint>
#include <vector>

#include "core/names.h"
#include "core/quantity.h"
#include "sheet/table.h"

namespace tranche::simulate {

/// How to read 01/02/2024.
enum class DateOrder : std::uint8_t { day_first, month_first };

inline constexpr Names<DateOrder, 2> date_order_names{{
    {DateOrder::day_first, "dmy"},
    {DateOrder::month_first, "mdy"},
}};

/// The time in that column of each row: a date as people write it, or a count of seconds. One with
/// no zone is taken as UTC. Without `order`, the column's own dates must show which it has.
Result<std::vector<Time>> times_in(const sheet::Table& table, sheet::Table::Column column,
                                   std::optional<DateOrder> order);

}  // namespace tranche::simulate
