#pragma once

// Who may put more in the state folder.

#include <map>
#include <string>
#include <vector>

#include "model/fleet/disk_use.h"
#include "model/state.h"

namespace tranche::control {

/// Disks are sparse, so they are held to quotas by what they really take.
class DiskQuotas {
 public:
  void observe(DiskUse use) { use_ = std::move(use); }

  /// Absent where nothing is measured.
  [[nodiscard]] std::optional<Bytes> quota_of(const Project& project) const;
  [[nodiscard]] Bytes used_by(std::string_view project) const;
  /// By project: why it may add nothing.
  [[nodiscard]] std::map<std::string, Error, std::less<>> refusals(const State& state) const;
  /// The running work that has gone on writing in spite of those, told to end. Work that only
  /// reads or deletes is left, so that its owner can make room.
  std::vector<Job> review(const State& state,
                          const std::map<std::string, Error, std::less<>>& refusals, Time now);

 private:
  DiskUse use_;
  /// By attempt: the least that its disk has taken since it last had room.
  std::map<std::string, Bytes, std::less<>> allowed_;
};

/// What users may not take of a file system of that size.
Bytes least_available(Bytes capacity);

}  // namespace tranche::control
