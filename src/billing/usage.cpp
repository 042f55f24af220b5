#include "billing/usage.h"

#include <array>

namespace tranche::billing {

std::vector<Usage> summed(std::span<const Usage> rows, const Grouping& grouping) {
  const auto kept = [](bool is_kept, const std::string& key) {
    return is_kept ? std::string_view(key) : std::string_view();
  };
  using Keys = std::array<std::string_view, 6>;
  // Holders go by length first, so that job-2 comes before job-10.
  const auto is_before = [](const Keys& one, const Keys& other) {
    const auto ranked = [](const Keys& it) {
      return std::tuple(it[0], it[1], it[2], it[3], it[4], it[5].size(), it[5]);
    };
    return ranked(one) < ranked(other);
  };
  std::map<Keys, Usage, decltype(is_before)> sums;
  for (const auto& row : rows) {
    const auto day = kept(grouping.by_day || grouping.by_month, row.day);
    auto& sum = sums[{grouping.by_day ? day : day.substr(0, day.rfind('-')),
                      kept(grouping.by_department, row.department),
                      kept(grouping.by_project, row.project), kept(grouping.by_user, row.user),
                      kept(grouping.by_model, row.model), kept(grouping.by_holder, row.holder)}];
    sum.active += row.active;
    sum.reserved += row.reserved;
    sum.measured += row.measured;
    sum.active_credits += row.active_credits;
    sum.reserved_credits += row.reserved_credits;
  }
  std::vector<Usage> report;
  report.reserve(sums.size());
  for (auto& [keys, sum] : sums) {
    std::tie(sum.day, sum.department, sum.project, sum.user, sum.model, sum.holder) =
        std::tuple_cat(keys);
    report.push_back(std::move(sum));
  }
  return report;
}

}  // namespace tranche::billing
