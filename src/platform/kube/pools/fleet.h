#pragma once

// The cluster's nodes, as the scheduler is to see them.

#include <map>
#include <string>
#include <vector>

#include "platform/inventory.h"
#include "platform/kube/mirror/cluster_cache.h"
#include "platform/kube/mirror/node_constraints.h"

namespace tranche::kube {

class Fleet {
 public:
  /// `cache` must outlive it, unchanged. Of the state it reads the pools, and who is on the nodes.
  Fleet(const ClusterCache& cache, const State& state);

  /// The nodes that are labelled for Tranche, by name.
  [[nodiscard]] const std::vector<NodeInfo>& sites() const { return sites_; }
  /// Null if there is none.
  [[nodiscard]] const NodeInfo* site_named(const std::string& name) const;
  /// Those of the pods that wait, by name.
  [[nodiscard]] const std::map<std::string, NodeConstraints>& constraints() const {
    return constraints_;
  }

  /// A node as it is in that pool, or will be once it has been set up.
  [[nodiscard]] Node node_in(const Pool& pool, const NodeInfo& site) const;
  /// One that the operator's command might make for it. Absent if there is no telling.
  [[nodiscard]] std::optional<Node> likely_node_of(const Pool& pool) const;

  /// Those in pools. While it only watches, all.
  [[nodiscard]] std::vector<Node> nodes(const State& state) const;
  /// Of those `nodes`, once the state's jobs have the slices that their pods really have.
  [[nodiscard]] platform::FleetSnapshot snapshot(const std::vector<Node>& nodes,
                                                 const State& state) const;

 private:
  [[nodiscard]] NodeInfo site_of(const NodeFacts& facts, const Pool* pool, Host taken) const;
  [[nodiscard]] Node node_in(const Pool& pool, const NodeInfo& site, const NodeFacts& facts) const;

  const ClusterCache* cache_;
  std::vector<NodeInfo> sites_;
  std::map<std::string, NodeConstraints> constraints_;
  /// Of those, the ones of pods that need a claim.
  std::set<std::string> claims_constraints_;
};

/// GKE's and NVIDIA's, for a node of that pool.
Labels labels_for(const Pool& pool, const Node& node, const Catalog& catalog);

/// How a model's cards are cut under that layout, by the catalog. Null if they are not.
std::shared_ptr<const MigGeometry> usual_geometry(const Catalog& catalog, const std::string& model,
                                                  const std::string& layout);

}  // namespace tranche::kube
