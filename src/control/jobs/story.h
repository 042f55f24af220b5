#pragma once

#include "model/jobs/job.h"

namespace tranche::control {

/// "it exited with status 1.", or the first line of its message.
std::string how_it_ended(const Outcome& outcome);

/// All that has happened to the job, from the oldest. Each message is one line.
std::vector<JobEvent> story_of(const Job& job);

/// How many times it has been paused or ended to make way.
int preemptions_of(const Job& job);

}  // namespace tranche::control
