#pragma once

#include <chrono>
#include <cstddef>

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

 private:
  bool on_terminal_;
  std::chrono::steady_clock::time_point next_drawing_;
};

}  // namespace tranche::cli
