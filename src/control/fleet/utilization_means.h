#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "model/fleet/sample.h"

namespace tranche::control {

/// Averages utilisation. The driver's figure for a process comes of a few looks a second, and over
/// one second has read 80 and 20 for two that were really even.
class UtilizationMeans {
 public:
  static constexpr Duration window = std::chrono::seconds(20);
  /// A mean over less than this is not given.
  static constexpr Duration shortest = std::chrono::seconds(5);

  /// Takes note of the sample, and fills in its means.
  void average(Sample& sample, Time now);

 private:
  /// In percent, for the `length` before `at`.
  struct Look {
    Time at;
    Duration length{};
    std::optional<int> card;
    std::map<int, int> processes;
    std::map<std::string, int> attempts;
  };

  /// By card.
  std::vector<std::deque<Look>> looks_;
  Time last_ = never;
};

}  // namespace tranche::control
