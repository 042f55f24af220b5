#pragma once

// How a job goes off its GPUs and comes back, whoever or whatever asked for that.

#include <string>

#include "control/round/settings.h"
#include "model/fleet/sample.h"
#include "platform/executor.h"
#include "scheduler/scheduler.h"

namespace tranche::control {

/// What a running job holds, or why it is not to be given to the driver.
Result<Footprint> footprint_of(const Job& job, Bytes on_host, const Node& node,
                               const Sample& sample, const Settings& settings);

/// The job as it begins to pause, if there is room for that. One that is paused already then stays
/// so until it is resumed.
Result<Job> suspended(Job job, Pause::Cause cause, const std::string& message,
                      const Result<Footprint>& footprint, const SchedulerInput& input);

/// The job as it waits to have its GPUs back. One that is running stays as it is.
Result<Job> resumed(Job job);

/// Some process of the job that is on a card, if any is.
const GpuProcess* process_on_a_card(const Job& job, const Sample& sample);

/// The job once the step that it is at has ended so. `on_host` is the memory that it has now.
Job after_pause_step(Job job, const PauseEnd& end, Bytes on_host, const Policy& policy, Time now);

/// The job as it is thawed again, because that process was not moved off its card.
Job after_missing(Job job, const GpuProcess& process, Time now);

}  // namespace tranche::control
