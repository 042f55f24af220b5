#pragma once

#include <string>
#include <vector>

#include "model/jobs/job.h"

namespace tranche::launch {

/// The variables that tell a job, or an instance, what it is, as NAME=VALUE.
std::vector<std::string> variables_naming(const Job& job, const Attempt& attempt);
/// For a job that has said how many nodes it runs on. `hosts` are their addresses, joined by
/// commas.
std::vector<std::string> variables_naming(const std::string& hosts);

}  // namespace tranche::launch
