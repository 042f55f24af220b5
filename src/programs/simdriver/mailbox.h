#pragma once

// As in the real driver, a checkpoint call is carried out by a thread of the process that it is
// about. So it goes on if its caller is killed, and hangs while that process is frozen.

#include <fcntl.h>
#include <semaphore.h>

#include <atomic>
#include <cstdint>

#include "programs/guard/rm_api.h"
#include "programs/probe/cuda_api.h"

namespace tranche::sim {

/// The name of the file in memory that holds a Mailbox, and the start of that of its thread.
inline constexpr const char* mailbox_name = "cuda-checkpoint";
inline constexpr const char* thread_prefix = "cuda-";
/// Tell it from any other file that the process could put in its place.
inline constexpr int mailbox_seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

enum class Step : std::uint8_t { state, lock, checkpoint, restore, unlock };

struct Mailbox {
  sem_t rung;
  std::atomic<std::uint32_t> asked;
  std::atomic<std::uint32_t> answered;
  Step step;
  unsigned timeout_ms;
  unsigned pair_count;
  std::array<cuda::CardPair, rm::most_devices> pairs;
  cuda::Status status;
  cuda::ProcessState state;
};

}  // namespace tranche::sim
