#pragma once

#include <optional>
#include <span>
#include <string>

#include "catalog/catalog.h"
#include "model/state.h"
#include "platform/inventory.h"

namespace tranche::control {

/// What is absent stays as it is, or in a new pool follows from the rest.
struct PoolEdit {
  /// As GKE takes it: "type=MODEL,count=N,gpu-partition-size=SIZE".
  std::optional<std::string> accelerator;
  std::optional<int> size;
  std::optional<int> least;
  std::optional<int> most;
  /// "any" takes either off.
  std::optional<std::string> zone;
  std::optional<std::string> machine_type;
};

/// What a command on pools is checked against.
struct PoolContext {
  const State& state;
  const Catalog& catalog;
  std::span<const NodeInfo> sites;
};

Result<const Pool*> pool_named(const State& state, const std::string& name);

// These three are for administrators.
Result<Pool> create_pool(const Caller& caller, const std::string& name, const PoolEdit& edit,
                         const PoolContext& context, Time now);
Result<Pool> edit_pool(const Caller& caller, const std::string& name, const PoolEdit& edit,
                       const PoolContext& context);
/// It is only marked, and goes once its nodes have been drained.
Result<Pool> delete_pool(const Caller& caller, const std::string& name, const State& state);

/// The indexes of the cards that it takes of that node. Too few if the node has too few.
std::vector<std::size_t> cards_taken(const Accelerator& accelerator, const Node& node);

/// Whether the node has the pool's cards, zone and machine type.
bool is_made_for(const Pool& pool, const NodeInfo& site);

/// Why a node that is made for the pool could not join it, if it could not. It may be in another.
std::optional<std::string> obstacle_to_joining(const Pool& pool, const NodeInfo& site);

}  // namespace tranche::control
