#pragma once

// What jobs and arrays look like without --json.

#include "cli/output/print.h"

namespace tranche::cli {

std::string jobs_screen(const Json& jobs);
std::string job_screen(const Json& job);
std::string why_screen(const Json& standing);

/// "sweep[3]", or "array-12_3" if the array has no name. Either works as an id.
std::string name_of_task(const Json& job, const Json& index);

/// What it used, and the flags that would have done. Empty unless it held far more.
std::string advice_on_size(const Json& job);

}  // namespace tranche::cli
