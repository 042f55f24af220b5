#pragma once

#include <pthread.h>

#include <cstdint>
#include <optional>

#include "guard/objects.h"
#include "guard/rm_api.h"
#include "guard/tally.h"

namespace tranche::guard {

/// One `ioctl` on its way to the driver.
struct Call {
  int fd;
  unsigned request;
  void* argument;

  /// Passes it on. Returns what `ioctl` would.
  [[nodiscard]] int forward() const;
};

/// Holds one process to its job's cap. Safe to call from many threads.
class Guard {
 public:
  /// Whether `handle` has any interest in this request.
  static bool watches(unsigned request);

  /// Reads the cap and joins the tally. Null if either cannot be done.
  static Guard* open(const char* cap_path, const char* tally_path);

  int handle(const Call& call);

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

  std::uint64_t cap_ = 0;
  Tally tally_;
  pthread_mutex_t objects_mutex_ = PTHREAD_MUTEX_INITIALIZER;
  Objects objects_;
};

}  // namespace tranche::guard
