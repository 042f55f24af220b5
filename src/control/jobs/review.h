#pragma once

// What happens to jobs by the passing of events, with no command.

#include <optional>
#include <vector>

#include "model/fleet/sample.h"
#include "model/state.h"
#include "platform/executor.h"

namespace tranche::control {

/// How many of its earlier attempts were ended to make way, or by a pause that failed.
int evictions_of(const Job& job);

std::optional<Time> end_of_time_limit(const Job& job);

/// The job once its attempt has ended: finished, or queued again if it was preempted, its node
/// failed to start it or went down, or it has retries left. `last_job` is the end of the queue.
Job after_exit(Job job, const platform::Exit& exit, Time now, JobId last_job = {});

/// A running job as it is to be, if it must be ended or its partition has just been cut. No
/// time before `watching_since` counts against the cutting.
std::optional<Job> review_running(const Job& job, const Node& node, const Sample& sample,
                                  Time watching_since, Time now);

/// The queued jobs that can never start, now that jobs which they come after have failed. Each is
/// cancelled, and so in turn are those that come after it.
std::vector<Job> cancel_dependents(const State& state, Time now);

/// False once its nodes have failed it so often that the trouble is not one that passes.
bool may_start_once_more(const Job& job);

}  // namespace tranche::control
