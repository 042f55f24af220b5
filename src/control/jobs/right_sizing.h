#pragma once

#include <string>
#include <vector>

#include "model/jobs/job.h"

namespace tranche::control {

/// The flags with which a job that has succeeded would have had room enough, with a quarter to
/// spare. Empty unless that is at most half of what it held. `usage` is its own, or for an array
/// the most of any task, and `run_time` likewise the least.
std::vector<std::string> flags_that_would_do(const Job& job, const ResourceUsage& usage,
                                             Duration run_time);

/// What to tell the owner of a job that failed with that at the end of its output, if it says that
/// GPU memory ran out. Only the program itself hears that from the driver.
std::optional<std::string> gpu_memory_shortage(const Job& job, std::string_view last_output);

}  // namespace tranche::control
