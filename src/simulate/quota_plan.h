#pragma once

// The projects and departments that a replay runs under.

#include "model/state.h"
#include "simulate/replay_setup.h"

namespace tranche::simulate {

struct QuotaPlan {
  State state;
  std::vector<std::string> unknown_columns;
};

/// Reads a table of projects, and of departments on the rows that name no project. As on a server,
/// a limit is by default the quota, and `default` has what is left. A quota may be given in nodes.
Result<QuotaPlan> read_quota_plan(const sheet::Source& source, int gpus_in_a_node);

/// What is likely to be a slip in a plan for that trace.
std::vector<std::string> doubts_about(const QuotaPlan& plan, const JobTrace& trace, int gpus);
/// Likewise, in the cluster.
std::vector<std::string> doubts_about(const ReplaySetup& setup, const JobTrace& trace);

/// A project for each tenant, with no limit. Its quota is the least that runs its largest job of
/// one node, and then its part of the rest by the GPU-hours that it used.
State plan_from_use(const JobTrace& trace, const ReplaySetup& setup);

/// Takes every limit away, or brings each down to its quota.
void set_lending(State& plan, bool lending);

}  // namespace tranche::simulate
