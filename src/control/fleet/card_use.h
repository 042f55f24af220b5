#pragma once

// What the driver's figures mean: for new work, for running jobs and for projects.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/fleet/sample.h"
#include "model/state.h"

namespace tranche::control {

/// Memory that no process accounts for counts as outside use only if the sample `before` had it
/// too: the driver's figures are not read at one instant.
std::vector<CardCondition> conditions_from(const Sample& sample, const Sample& before);

/// Why a running job must be ended, if it holds GPU memory that it was not given.
std::optional<std::string> find_overuse(const Job& job, const Node& node, const Sample& sample);
/// The same for whatever has those slices, and is called `attempt` in the sample.
std::optional<std::string> find_overuse(const std::string& attempt,
                                        const std::vector<Slice>& slices, const Node& node,
                                        const Sample& sample);

/// What an attempt's processes hold on a card. The driver does not say whose managed memory is
/// there, so a job is taken to have only what it has mapped and no other process can have.
Bytes memory_used_by(const std::string& attempt, const CardSample& card);

/// Of its own time for a whole card or a partition. For a share, its processes' part of the card's
/// time, as a mean. Absent where the driver does not say, or has not for long enough.
std::optional<int> utilization_of(const Job& job, const Slice& slice, const CardSample& card);

/// What is really used of a slice.
struct Load {
  MilliGpus memory;
  std::optional<MilliGpus> busy;

  [[nodiscard]] MilliGpus used() const { return std::max(memory, busy.value_or(MilliGpus{})); }
};

Load load_of(const Job& job, const Slice& slice, const Node& node, const Sample& sample);

/// By project.
std::map<std::string, MilliGpus> measured_use(const State& state, const Node& node,
                                              const Sample& sample);

}  // namespace tranche::control
