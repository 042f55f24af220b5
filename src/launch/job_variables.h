#pragma once

#include <string>
#include <vector>

#include "model/jobs/job.h"

namespace tranche::launch {

/// The variables that tell a job, or an instance, what it is, as NAME=VALUE.
std::vector<std::string> variables_naming(const Job& job, const Attempt& attempt);

}  // namespace tranche::launch
