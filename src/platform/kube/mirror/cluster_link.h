#pragma once

#include "platform/kube/client/writer.h"
#include "platform/kube/mirror/cluster_cache.h"

namespace tranche::kube {

/// All that passes between the platform and Kubernetes. The crash simulation has its own.
class ClusterLink {
 public:
  virtual ~ClusterLink() = default;

  /// Begins a look, by bringing the cache up to date. Returns false, and does not, if it is too
  /// soon for any but the first.
  virtual bool catch_up(ClusterCache& cache, bool is_first) = 0;
  /// Asks for the next look as soon as one may be taken.
  virtual void look_again() = 0;
  /// Ends a look. `writes` replace those that wait, and `events` are made once or not at all.
  virtual void write(const std::vector<Write>& writes, std::vector<Call> events) = 0;
  /// Drops the writes that wait, and takes no look for a while.
  virtual void hold() = 0;
  /// How the last write of that key ended, if that was lately.
  virtual std::optional<Result<>> outcome_of(const std::string& key) = 0;

  /// Whether the API server answers. Any thread may ask.
  [[nodiscard]] virtual bool is_in_touch() const = 0;
  [[nodiscard]] virtual Duration uptime() const = 0;
};

/// A look takes long in a large cluster, so the rest after it is this many times as long.
inline constexpr int rest_per_look = 9;

}  // namespace tranche::kube
