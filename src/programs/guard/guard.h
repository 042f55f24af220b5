#pragma once

#include <pthread.h>
#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "programs/guard/mappings.h"
#include "programs/guard/objects.h"
#include "programs/guard/rm_api.h"
#include "programs/guard/tally.h"

namespace tranche::guard {

/// One `ioctl` on its way to the driver.
struct Call {
  int fd;
  unsigned request;
  void* argument;

  /// Passes it on. Returns what `ioctl` would.
  [[nodiscard]] int forward() const;
};

/// One `mmap` on its way to the kernel.
struct Map {
  void* address;
  std::size_t length;
  int protection;
  int flags;
  int fd;
  off_t offset;

  /// Managed memory is a shared mapping of nvidia-uvm, which page faults then fill.
  [[nodiscard]] bool is_of_managed_memory() const;
  [[nodiscard]] void* forward() const;
};

int forward_unmap(void* address, std::size_t length);

/// Holds one process to its job's cap. Safe to call from many threads.
class Guard {
 public:
  /// Whether `handle` has any interest in this request.
  static bool watches(unsigned request);

  /// Reads the cap and joins the tally. Null if either cannot be done.
  static Guard* open(const char* cap_path, const char* tally_path);

  int handle(const Call& call);
  /// Managed memory counts in full, on every card, from when it is mapped.
  void* map_managed(const Map& map);
  /// For any other mapping that takes the place of what is at its address.
  void* map_over(const Map& map);
  int unmap(void* address, std::size_t length);

  /// What to do with a watched call when there is no Guard: memory is refused, never uncapped.
  static int handle_blind(const Call& call);

 private:
  /// Where one way of asking for memory keeps its fields. The driver may fill in the last three.
  struct MemoryRequest {
    rm::Handle client;
    rm::Handle parent;
    std::uint64_t asked;
    const rm::Handle* handle;
    const std::uint64_t* granted;
    std::uint32_t* status;
  };

  static std::optional<MemoryRequest> as_memory_request(const Call& call);
  int allocate_memory(const Call& call, const MemoryRequest& request);
  int allocate_device(const Call& call, const rm::NewObject& object, const std::uint32_t& status);
  int release(const Call& call, ObjectName name, const std::uint32_t& status);
  int duplicate(const Call& call, const rm::Duplicate& duplicate);
  int control(const Call& call, const rm::Control& control);
  std::optional<std::uint32_t> card_of(ObjectName name);
  /// It needs the mutex of the mappings.
  void refund_managed(void* address, std::size_t length);

  std::uint64_t cap_ = 0;
  Tally tally_;
  pthread_mutex_t objects_mutex_ = PTHREAD_MUTEX_INITIALIZER;
  Objects objects_;
  pthread_mutex_t mappings_mutex_ = PTHREAD_MUTEX_INITIALIZER;
  Mappings mappings_;
};

}  // namespace tranche::guard
