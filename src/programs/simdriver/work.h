#pragma once

// The kernels that processes have queued on a card, shared by all through a file. A kernel computes
// nothing, and only takes its time. As on a real card, time goes evenly to the processes that have
// work, some is lost in switching between them, and queued work goes on while its process is
// frozen.

#include <chrono>
#include <cstdint>
#include <map>

namespace tranche::sim {

/// Waits while the process's queue is full. False if the card has too many processes with work.
bool queue_kernel(std::uint32_t card, std::chrono::microseconds length);

/// Waits until this process has nothing queued.
void finish_kernels(std::uint32_t card);

/// By pid, with 0 for any that cannot be seen: the part of the card's time that each has had over
/// that long, or over as much of it as is remembered.
std::map<std::uint32_t, double> time_by_process(std::uint32_t card, std::chrono::microseconds over);

}  // namespace tranche::sim
