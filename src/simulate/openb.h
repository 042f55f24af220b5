#pragma once

// The node and pod lists of Alibaba's openb trace, and others with their columns.

#include <string>
#include <vector>

#include "model/jobs/job.h"
#include "sheet/table.h"

namespace tranche::simulate {

/// Each card has this much memory, so that a thousandth of a GPU is a share of 1 MiB.
inline constexpr Bytes card_memory = mib(1000);

struct Pod {
  std::string name;
  Request request;

  [[nodiscard]] MilliGpus demand() const;
};

/// A node of `count` cards of that model, with no topology.
Node plain_node(std::string name, int count, const std::string& model, MilliCpus cpus,
                Bytes memory);

Result<std::vector<Node>> read_nodes(const sheet::Source& source);
Result<std::vector<Pod>> read_pods(const sheet::Source& source);

}  // namespace tranche::simulate
