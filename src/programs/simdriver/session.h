#pragma once

#include <cstdint>

#include "programs/guard/rm_api.h"

namespace tranche::sim {

struct MemoryFigures {
  std::uint64_t total;
  std::uint64_t heap;
  std::uint64_t free;
};

/// A process's line to one card, made and used by the same calls as in NVIDIA's libraries.
class Session {
 public:
  /// Opened on first use, and again in a forked child.
  static Session& with(std::uint32_t card);

  [[nodiscard]] MemoryFigures memory() const;
  /// 0 if there is no room.
  [[nodiscard]] rm::Handle allocate(std::uint64_t bytes) const;
  [[nodiscard]] bool release(rm::Handle memory) const;

  explicit Session(std::uint32_t card);

 private:
  rm::Handle client_ = 0;
  rm::Handle device_ = 0;
  rm::Handle subdevice_ = 0;
};

}  // namespace tranche::sim
