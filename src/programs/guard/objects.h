#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <optional>

#include "programs/guard/rm_api.h"
#include "programs/guard/tally.h"

namespace tranche::guard {

/// `new` without libstdc++. Null when memory is short. Release it with `std::free`.
template <typename T>
T* make(const T& value) {
  void* memory = std::malloc(sizeof(T));
  return memory != nullptr ? new (memory) T(value) : nullptr;
}

struct ObjectName {
  rm::Handle client;
  rm::Handle handle;

  friend bool operator==(ObjectName, ObjectName) = default;
};

/// One process's devices, subdevices and video memory, as the driver has them. Memory is refunded
/// to the tally when its last handle goes. The caller serialises calls.
class Objects {
 public:
  /// Which card a known object is on.
  [[nodiscard]] std::optional<std::uint32_t> card_of(ObjectName name) const;

  void add_device(ObjectName name, rm::Handle parent, std::uint32_t card, Tally& tally);
  /// `bytes` must already be charged.
  void add_memory(ObjectName name, rm::Handle parent, std::uint32_t card, std::uint64_t bytes,
                  Tally& tally);
  /// A source that belongs to another process is not known here, and stays charged to that one.
  void duplicate(ObjectName source, ObjectName name, rm::Handle parent, Tally& tally);
  /// Removes it and all that is under it.
  void remove(ObjectName name, Tally& tally);

 private:
  struct Memory {
    std::uint64_t bytes;
    std::uint32_t handles;
  };
  struct Object {
    ObjectName name;
    rm::Handle parent;
    std::uint32_t card;
    /// Null for a device or subdevice.
    Memory* memory;
    Object* next;
  };
  static constexpr std::size_t bucket_count = 4096;

  static std::size_t bucket_of(ObjectName name) {
    return (name.handle + name.client * 31U) % bucket_count;
  }
  [[nodiscard]] Object* find(ObjectName name) const;
  void insert(const Object& object, Tally& tally);
  void remove_children(ObjectName parent, Tally& tally);

  std::array<Object*, bucket_count> buckets_{};
};

}  // namespace tranche::guard
