#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace tranche::cli {

/// Drawn on standard error if that is a terminal, and wiped when it goes.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  /// Cheap enough to call for every job.
  void operator()(std::size_t done, std::size_t all, const char* unit = "");
  /// `all` is 0 if it is not known.
  void show_bytes(std::uint64_t done, std::uint64_t all);

 private:
  bool on_terminal_;
  std::chrono::steady_clock::time_point next_drawing_;
};

}  // namespace tranche::cli
