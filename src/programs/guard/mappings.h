#pragma once

#include <cstddef>
#include <cstdint>

namespace tranche::guard {

/// The address ranges in which a process has managed memory. It never calls `malloc`, which may
/// itself be what is mapping or unmapping.
class Mappings {
 public:
  /// False if there is no room to remember it.
  [[nodiscard]] bool add(std::uintptr_t start, std::size_t length);
  /// Forgets whatever lies in that range, and returns how many bytes that was.
  std::uint64_t remove(std::uintptr_t start, std::size_t length);

 private:
  struct Range {
    std::uintptr_t start;
    std::uintptr_t end;
  };

  Range* ranges_ = nullptr;
  std::size_t count_ = 0;
};

}  // namespace tranche::guard
