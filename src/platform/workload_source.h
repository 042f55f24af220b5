#pragma once

#include <functional>

#include "scheduler/scheduler.h"

namespace tranche::platform {

/// Takes a change, which is in the state by the time that it returns.
using Yield = std::function<void(Change)>;

/// Work and nodes that others make, as changes. It is asked whenever the inventory has news.
class WorkloadSource {
 public:
  virtual ~WorkloadSource() = default;

  /// Yields a job for each new piece of work, and the jobs whose work has changed.
  virtual void follow_work(const State& state, Time now, const Yield& yield) = 0;
  /// Yields the pools that are to grow or shrink, given the last plan. Returns whether it did.
  virtual bool follow_demand(const SchedulerInput& input, const Plan& plan, const Yield& yield) = 0;
};

}  // namespace tranche::platform
