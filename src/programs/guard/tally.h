#pragma once

#include <cstdint>

namespace tranche::guard {

/// The bytes that all of a job's processes hold on each card, in a file that they all map.
///
/// Each process writes only its own row, and marks the row as taken with an open-file-description
/// lock. The kernel drops that lock just when it drops the process's hold on /dev/nvidiactl, and so
/// its video memory: at exit or exec, or when the last forked child that inherited it is gone.
/// Nobody ever waits for a lock, so a killed or stopped process holds up nobody.
class Tally {
 public:
  /// Takes a row. `path` must outlive this. Call it once in each process.
  [[nodiscard]] bool join(const char* path);

  /// Adds `bytes` unless that would take the card's total over `cap`.
  [[nodiscard]] bool try_charge(std::uint32_t card, std::uint64_t bytes, std::uint64_t cap);
  void charge(std::uint32_t card, std::uint64_t bytes);
  void refund(std::uint32_t card, std::uint64_t bytes);
  /// The same on every card, for memory that may go to any of them.
  [[nodiscard]] bool try_charge_all(std::uint64_t bytes, std::uint64_t cap);
  void refund_all(std::uint64_t bytes);

  /// What living processes hold.
  [[nodiscard]] std::uint64_t total(std::uint32_t card);

 private:
  struct Table;

  [[nodiscard]] std::uint64_t sum(std::uint32_t card) const;
  void clear_rows_of_the_dead();

  const char* path_ = nullptr;
  Table* table_ = nullptr;
  std::uint32_t row_ = 0;
};

}  // namespace tranche::guard
