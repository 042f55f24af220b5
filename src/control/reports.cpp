#include "control/reports.h"

#include <algorithm>

#include "control/access.h"

namespace tranche::control {

Result<std::optional<std::vector<std::string>>> projects_to_report(
    const Caller& caller, const Controller& controller, const std::optional<std::string>& project) {
  const auto& state = controller.state();
  if (project) {
    const store::LogQuery any{.projects = std::vector{*project}, .limit = 1};
    if (!caller.administrator || TRY(controller.store().logs().entries(any)).empty())
      TRY(project_for(caller, state, *project));
    return std::vector{*project};
  }
  if (caller.administrator) return std::nullopt;
  std::vector<std::string> names;
  for (const auto& [name, each] : state.projects) {
    if (may_use(caller, each)) names.push_back(name);
  }
  return names;
}

Result<std::vector<Usage>> usage_in(const Controller& controller, const store::UsageQuery& query,
                                    Time now) {
  auto rows = TRY(controller.store().logs().usage(query));
  const auto books = controller.books(now);
  for (const auto& [holder, tab] : controller.state().tabs) {
    if (query.projects && std::ranges::count(*query.projects, tab.terms.project) == 0) continue;
    for (const auto& entry : books.accrued(tab)) {
      if (query.first_day <= entry.day && entry.day <= query.last_day)
        rows.push_back(Usage::of(entry));
    }
  }
  return rows;
}

}  // namespace tranche::control
