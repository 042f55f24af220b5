#pragma once

#include <map>
#include <string>

#include "model/node.h"
#include "model/state.h"

namespace tranche {

struct Entitlement {
  /// What the project is entitled to hold at once.
  MilliGpus quota;
  /// What it may never pass.
  MilliGpus limit;
};

Entitlement entitlement_of(const Project& project, const State& state, const Node& node);

/// The sum of the quotas that were set by hand.
MilliGpus promised_quota(const State& state);

/// What one project holds. Its slices of one card never count as more than 1 together.
class Holding {
 public:
  void add(const Slice& slice);

  [[nodiscard]] MilliGpus total() const { return total_; }
  [[nodiscard]] MilliGpus of_model(const std::string& model) const;

 private:
  MilliGpus total_;
  std::map<std::string, MilliGpus> by_model_;
  std::map<std::string, MilliGpus> by_card_;
};

/// By project. One that holds nothing is absent.
std::map<std::string, Holding> holdings(const State& state);

}  // namespace tranche
