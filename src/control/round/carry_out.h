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
      [&](const Snapshot& snapshot, Time now) -> Result<std::vector<Change>> {
        Draft draft(snapshot.scheduler_input(now));
        result = step(draft);
        if (!result) return Failure(result.error());
        return draft.changes();
      },
      std::move(audit));
  if (!committed) result = Failure(committed.error());
  return result;
}

}  // namespace tranche::control
