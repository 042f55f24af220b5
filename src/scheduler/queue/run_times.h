#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "model/jobs/job.h"

namespace tranche {

/// How long each user's jobs have taken to succeed. Jobs are alike if they are one user's, ask for
/// the same, and have the same name. With no name, the same program and first argument do.
class RunTimes {
 public:
  /// It ignores a job that has not succeeded.
  void observe(const Job& job);

  /// A quarter more than the longest of the last five like it. Absent if there has been none.
  [[nodiscard]] std::optional<Duration> expected_for(const Job& job) const;

 private:
  using Key = std::tuple<std::uint32_t, std::string, int, std::size_t>;
  struct Runs {
    JobId latest{};
    std::vector<Duration> lengths;
  };

  static Key key_of(const Job& job);

  std::map<Key, Runs> runs_;
};

}  // namespace tranche
