#pragma once

#include "api/router/call.h"
#include "control/jobs/job_lookup.h"

namespace tranche::api {

/// Refuses an array, and names one of its tasks.
Result<Job> only_job(control::Found found);

/// The job that the call names, or with its parameter `node` that job's part of that rank.
Result<Job> part_in(const Call& call, const control::Snapshot& snapshot);

/// The job or the array of that id or name, as it stands.
Result<http::Response> present_job(const Call& call, const std::string& id, unsigned status = 200);

/// Those jobs as they stand by now, with long commands cut short. With `folds`, a task stands for
/// its array.
Result<http::Response> present_jobs(const Call& call, std::span<const Job> jobs,
                                    bool folds = false);

}  // namespace tranche::api
