#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/result.h"
#include "model/jobs/job.h"
#include "scheduler/capacity/node_index.h"
#include "scheduler/explain/wait.h"

namespace tranche {

/// What the cards are like now, beyond what the state says.
struct Conditions {
  /// In the order of `NodeIndex::number_of`.
  std::vector<CardCondition> cards;
  /// How much of a card outside processes may hold before it stops being offered whole.
  Bytes outside_tolerance;
  /// Why shares cannot be held to their size, if they cannot.
  std::optional<Error> shares_refused;
  /// That is still to be found out. Shares keep their turn, which leaves room for the probe.
  bool guard_unproved = false;
  /// By node: who took it out of service, and why. Its cards' conditions say the same.
  std::map<std::size_t, std::string> drained_nodes;
  /// By project: why it may do no GPU work. It has run out of credits or of GPU-hours.
  std::map<std::string, Error, std::less<>> halted;
  /// Jobs that wait for something that the scheduler knows nothing of.
  std::map<JobId, Withheld> withheld;
  /// A node of each sort that a cluster could grow by. Null on one server.
  std::shared_ptr<const NodeIndex> prospects;

  /// By project: why it may put no more on the server's disk.
  std::map<std::string, Error, std::less<>> out_of_disk;

  bool operator==(const Conditions&) const = default;

  [[nodiscard]] Result<> check_has_disk_room(std::string_view project) const {
    const auto why = out_of_disk.find(project);
    return why == out_of_disk.end() ? Result<>() : Failure(why->second);
  }
  [[nodiscard]] Result<> check_funded(std::string_view project) const {
    const auto halt = halted.find(project);
    return halt == halted.end() ? Result<>() : Failure(halt->second);
  }
};

}  // namespace tranche
