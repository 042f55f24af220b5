#pragma once

#include "api/router/call.h"

namespace tranche::api {

/// A size, and what the caller can do with it in one project.
struct OfferedSize {
  ListedSize listed;
  /// Of the very command that would make an instance of it now.
  Result<std::string> trial;
  /// As that instance, or as a job that may have to wait.
  bool may_run = false;
  std::optional<Credits> per_hour;
};

/// It takes the snapshot. With no `project`, they are for the caller's first.
Result<std::vector<OfferedSize>> offered_sizes(const Call& call,
                                               const std::optional<std::string>& project,
                                               const SizeSearch& search = {});

}  // namespace tranche::api
