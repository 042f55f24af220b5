#pragma once

#include <optional>

#include "control/round/draft.h"
#include "platform/executor.h"

namespace tranche::control {

// How an instance moves between its states, whoever or whatever asked for that.

/// As it is while a place is sought for it.
Instance starting(Instance instance);

/// Finds a place for an instance that has no run, and makes it `pending` there.
Result<> begin_run(Draft& draft, Instance instance);

/// Tells its run to end, or if it has none goes straight on to the next action.
void end_run(Draft& draft, Instance instance, NextAction next_action, const Caller& caller,
             bool at_once);

/// Fails if an instance whose run is ending could not start again as things stand. It changes
/// nothing.
Result<> rehearse_next_action(const Draft& draft, const std::string& id);

/// False if `review_instance` would change nothing, which saves making a draft.
bool needs_review(const Instance& instance, const platform::InstanceNews& news,
                  const SchedulerInput& input);
/// Call it before the first review of a round, so that one which starts again leaves the others
/// room.
void reserve_again_what_ended_runs_had(Draft& draft);
void review_instance(Draft& draft, Instance instance, const platform::InstanceNews& news);

/// When it needs a review by the passing of time alone.
std::optional<Time> next_review_of(const Instance& instance);

}  // namespace tranche::control
