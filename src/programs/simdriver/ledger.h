#pragma once

// The video memory that each process holds, shared by all through a file. As with a real driver, it
// is given back when the last copy of the process's descriptor closes.

#include <cstdint>
#include <vector>

namespace tranche::sim {

struct Holder {
  std::uint32_t pid;
  std::uint16_t card;
  /// 0 on a card that is not cut.
  std::uint16_t instance;
  std::uint64_t bytes;
  /// Counts towards the card's use, but not in the figure for the process.
  std::uint64_t managed_bytes;
};

std::vector<Holder> holders_of(std::uint32_t card);
/// Of one instance, or with 0 of the whole card.
std::uint64_t free_bytes_of(std::uint32_t card, std::uint32_t instance = 0);

/// Changes what this process holds. False, with nothing changed, if the card, or this
/// process's instance of it, has no room.
bool hold(std::uint32_t card, std::int64_t bytes, std::int64_t managed_bytes = 0);
/// Stands for this process on that card, in any pid namespace. -1 if the card is not open to it.
std::int64_t own_row_on(std::uint32_t card);
/// 0 if it has ended, or cannot be seen from here.
std::uint32_t pid_of_row(std::int64_t row);

}  // namespace tranche::sim
