#pragma once

#include "control/round/draft.h"
#include "control/round/service.h"

namespace tranche::control {

/// Runs `step` on a draft, and returns its result once what it recorded is on disk. If it fails,
/// nothing has changed.
template <typename Step>
auto carry_out(Service& service, std::optional<AuditRecord> audit, Step step) {
  std::invoke_result_t<Step, Draft&> result = Failure(Error{});
  const auto committed = service.change(
      [&](Controller& controller, Time now) -> Result<> {
        Draft draft(controller.scheduler_input(now));
        result = step(draft);
        if (!result) return Failure(result.error());
        for (const auto& change : draft.changes()) controller.record(change);
        return {};
      },
      std::move(audit));
  if (!committed) result = Failure(committed.error());
  return result;
}

}  // namespace tranche::control
