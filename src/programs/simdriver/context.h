#pragma once

// What one process has of the stand-in's CUDA.

#include <sys/types.h>

#include <atomic>
#include <map>
#include <mutex>
#include <shared_mutex>

#include "programs/guard/rm_api.h"
#include "programs/probe/cuda_api.h"

namespace tranche::cuda {

#define TRANCHE_EXPORT(name, ...) \
  extern "C" __attribute__((visibility("default"))) Status name(__VA_ARGS__);
TRANCHE_CUDA_CALLS(TRANCHE_EXPORT)
TRANCHE_CUDA_CHECKPOINT_CALLS(TRANCHE_EXPORT)
TRANCHE_CUDA_WORK_CALLS(TRANCHE_EXPORT)
#undef TRANCHE_EXPORT

struct OpaqueContext {
  std::uint32_t card = 0;
};

struct Block {
  std::uint32_t card;
  /// 0 for managed memory.
  rm::Handle handle;
  void* mapping;
  std::size_t bytes;
  /// All that is kept of its contents: what it was last filled with.
  unsigned char fill = 0;
};

struct Process {
  /// Each call shares it, and a lock for a checkpoint takes it whole.
  std::shared_timed_mutex gate;
  std::mutex mutex;
  std::map<std::uint32_t, OpaqueContext> contexts;
  /// With each context's own.
  std::map<Address, Block> blocks;
  Address last_address = 0;
  std::atomic<bool> shares_memory = false;
  std::atomic<bool> has_started = false;
};

/// A forked child gets a new one. It is never destroyed, since the driver's thread outlives `main`.
Process& process();

/// Starts the thread that takes this process's checkpoint calls.
void start_restore_thread();

}  // namespace tranche::cuda
