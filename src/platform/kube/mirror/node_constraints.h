#pragma once

#include <string>

#include "config/kube_settings.h"
#include "platform/kube/mirror/facts.h"

namespace tranche::kube {

/// For the specification of one of Tranche's own pods.
Json own_tolerations(const Settings& settings);

/// Where a pod may run, by what it says of nodes. Kubernetes' scheduler also weighs volumes and
/// other pods, and has the last word.
class NodeConstraints {
 public:
  /// The parts of a pod's spec that they are read from, as text.
  static std::string text_in(const Json& spec, bool needs_a_claim);
  /// What `Request::constraints` calls that text.
  static std::string name_of(const std::string& text);

  explicit NodeConstraints(const std::string& text);
  /// Those of Tranche's own pods.
  explicit NodeConstraints(const Settings& settings);

  /// `labels` are the node's as they will be in its pool, which has that `layout`.
  [[nodiscard]] bool are_met_by(const NodeFacts& node, const Labels& labels,
                                const std::string& layout) const;

  /// The first value that they allow that label. Empty if they do not name one.
  [[nodiscard]] std::string value_of(const char* label) const;

 private:
  Json constraints_;
};

}  // namespace tranche::kube
