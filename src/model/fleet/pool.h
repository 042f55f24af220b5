#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "core/quantity.h"
#include "model/fleet/node.h"

namespace tranche {

/// What a pool's nodes have, and how they are cut.
struct Accelerator {
  std::string model;
  int count = 1;
  /// "off" for cards that are whole or shared, "auto" for partitions that are cut on demand, or the
  /// one profile that every card is cut into.
  std::string layout = "off";

  friend bool operator==(const Accelerator&, const Accelerator&) = default;
};

/// A node's time in a pool.
struct Membership {
  /// What it was taken for. It leaves when its pool's is no longer that.
  Accelerator accelerator;
  Time since;
  /// Why it is being drained, to be given back.
  std::optional<std::string> leaving;
  /// Whether the operator's command made it, so that their other command is to end it.
  bool provisioned = false;

  friend bool operator==(const Membership&, const Membership&) = default;
};

/// Nodes of a cluster that have the same cards, cut in the same way.
struct Pool {
  std::string name;
  Accelerator accelerator;
  /// How many nodes it is to have now. Demand moves it between the other two.
  int size = 1;
  int least = 1;
  int most = 1;
  std::optional<std::string> zone;
  std::optional<std::string> machine_type;
  /// It was made for pods that no pool served, and goes with its last node.
  bool automatic = false;
  /// It goes once its nodes have been drained.
  bool deleted = false;
  Time created_at;
  /// By name.
  std::map<std::string, Membership> nodes;
  /// When each node was asked of the operator's command, by the name of that request.
  std::map<std::string, Time> ordered;
  /// When each of the nodes left that the operator's command is still to end, by its name.
  std::map<std::string, Time> unreleased;
  /// Why the last of those commands failed, if it did.
  std::optional<std::string> trouble;

  friend bool operator==(const Pool&, const Pool&) = default;
};

/// A node of a cluster that Tranche may use, whether a pool has it or not.
struct NodeInfo {
  /// With all its cards, of which a pool may take only some.
  Node node;
  /// May be empty.
  std::string pool;
  std::string machine_type;
  /// Why it takes no work, or could join no pool.
  std::optional<std::string> obstacle;
  /// Whether its containers can be given shares, and partitions that are cut on demand.
  bool takes_claims = false;
  /// The UUIDs of the cards whose MIG mode is on, and whether the operator lets that be changed.
  std::set<std::string> in_mig_mode;
  bool may_change_mig_mode = false;
  /// Whether its cards are cut as its pool says, and Kubernetes has been told of them.
  bool is_set_up = false;
  /// What the device plugin offers there.
  int devices = 0;
};

}  // namespace tranche
