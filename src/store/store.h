#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/result.h"
#include "model/state.h"

namespace tranche::store {

/// Jobs that belong to `uid` or to one of `projects`.
struct Reach {
  std::optional<std::uint32_t> uid;
  std::vector<std::string> projects;
};

/// Each part that is present narrows the search.
struct JobQuery {
  std::optional<Reach> reach;
  std::optional<std::string> project;
  std::optional<std::string> user;
  std::optional<std::string> name;
  std::optional<JobId> before;
  std::optional<JobRange> among;
  bool with_finished = false;
  int limit = 1000;
};

/// All that must outlive the server. One thread uses it at a time.
class Store {
 public:
  virtual ~Store() = default;

  virtual Result<State> load() = 0;

  /// All of them are on disk when it succeeds, and none when it fails.
  virtual Result<> commit(std::span<const Change> changes) = 0;

  virtual Result<std::optional<Job>> find_job(JobId id) = 0;

  /// The newest first. Instances' runs are left out.
  virtual Result<std::vector<Job>> find_jobs(const JobQuery& query) = 0;
};

}  // namespace tranche::store
