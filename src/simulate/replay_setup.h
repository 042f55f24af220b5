#pragma once

// The cluster of a replay, and what a job of a trace asks of it.

#include <vector>

#include "model/state.h"
#include "scheduler/capacity/node_index.h"
#include "scheduler/policy.h"
#include "simulate/job_trace.h"

namespace tranche::simulate {

struct ReplaySetup {
  int gpus = 0;
  /// The last node has fewer if they do not divide.
  int gpus_in_a_node = 8;
  /// A node has these for each of its cards.
  MilliCpus cpus_of_a_card = cpus(12);
  Bytes host_memory_of_a_card = gib(128);
  Bytes card_memory = gib(40);

  Policy policy;
  /// A paused job keeps all of its GPU memory, and this much of the host memory that it was given.
  int percent_of_memory_used = 25;
  /// One with more is ended instead, as a job with several ranks is.
  int most_cards_paused = most_cards_in_a_node;
  /// Whether a paused job may resume on other cards of its node.
  bool moves_paused = false;
  /// A job that is ended keeps the work up to its last checkpoint. Absent if it saves none.
  std::optional<Duration> checkpoint_every;
  /// How many of each user's waiting jobs the scheduler is shown at first, from 2 up. It asks
  /// for more whenever those could matter, so this changes only how long a replay takes.
  std::size_t queue_depth = 0;
  /// Projects and departments. A tenant that has no project works in `default`.
  State plan;

  [[nodiscard]] int widest() const { return std::min(gpus, gpus_in_a_node); }
};

NodeIndex cluster_of(const ReplaySetup& setup);

/// As many as it had, or more if it is wider than those.
int nodes_for(const TracedJob& job, const ReplaySetup& setup);
/// A gang cannot.
bool can_be_paused(const TracedJob& job, const ReplaySetup& setup);
/// What it asks of one of those nodes, counted from 0. None asks for more than the first, or than a
/// node has.
Request request_of(const TracedJob& job, int part, const ReplaySetup& setup);

}  // namespace tranche::simulate
