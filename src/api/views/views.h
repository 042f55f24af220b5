#pragma once

// The API's form of each thing. Fields may be added, and never removed or changed.

#include <span>
#include <vector>

#include "billing/funds.h"
#include "control/jobs/admission.h"
#include "control/jobs/job_lookup.h"
#include "control/round/snapshot.h"
#include "core/json.h"
#include "model/fleet/check.h"

namespace tranche::api {

/// Its slices, with how each is isolated. None unless it has started.
Json devices_view(const Job& job, const control::Snapshot& snapshot);
/// Null unless it is paused, or on its way there or back.
Json pause_view(const Job& job);
/// As far as can be told beforehand.
bool can_pause(const Job& job, const control::Snapshot& snapshot);
/// What somebody who is attached to it should be told of its pause, or of one to come, or of
/// credits that are running out. May be empty.
std::string notice_for(const Job& job, const control::Snapshot& snapshot, Time now);

Json job_view(const Job& job, const control::Snapshot& snapshot, Time now);
/// Present for an instance's run that is to be stopped by that time.
std::optional<std::string> notice_of_stop(const Job& run, const control::Snapshot& snapshot,
                                          Time by = never);
/// An array reads as the task that says most about it, with the array's id and all its `tasks`.
Json found_view(const control::Found& found, const control::Snapshot& snapshot, Time now);
/// Of its latest attempt, with the cost of them all. Each figure is null until it is measured.
Json resource_usage_view(const Job& job, std::optional<Credits> cost);
/// Adds to an array's view what takes all its `tasks` to tell: their states, those that failed, and
/// the spread of what they used. `costs` are of those that have finished.
void add_tasks(Json& view, std::span<const Job> tasks, const std::map<JobId, Credits>& costs);
/// Each with its id, its index and how it ended.
Json failed_tasks_view(std::span<const Job> tasks);
/// The body of a request that would submit it again, less the jobs that it came after.
Json submission_view(const Job& job);
Json why_view(const control::Found& found, const control::Snapshot& snapshot, Time now);

/// What work of that project would cost and count as, and whether it would wait.
Json preview_view(const std::string& project, const Request& request,
                  const control::Prospect& prospect, const control::Snapshot& snapshot, Time now);

/// What those flexible GPUs cost an hour, in use and unused.
void add_rates(Json& view, std::span<const FlexibleGpu> gpus, const State& state,
               const Instance* instance = nullptr);

Json slice_view(const Slice& slice);

Json department_view(const Department& department, const control::Snapshot& snapshot);

/// Those that the caller may use, by name.
Json project_views(const Caller& caller, const control::Snapshot& snapshot);

Json token_view(const Token& token);
/// What is left of a member's budget. Each part is null where they have none.
Json member_funds_view(const billing::Funds& funds);
/// Its present or next occurrence.
Json window_view(const Window& window, const control::Snapshot& snapshot, Time now);

Json capabilities_view(const Capabilities& capabilities);
/// The server, or the whole cluster as one, with the processes of each slice whose job the caller
/// may see. Outside processes have a uid and no name: looking one up can take too long to do under
/// a lock.
Json status_view(const Caller& caller, const control::Snapshot& snapshot);
/// Each node, or only the one of that name. They list only outside processes.
Json node_views(const control::Snapshot& snapshot, const std::optional<std::string>& name = {});
/// Adds those names.
void name_outside_users(Json& node);

Json audit_view(const AuditRecord& audit);

Json report_view(std::span<const Check> checks, bool simulated);

Json image_view(const Image& image);

}  // namespace tranche::api
