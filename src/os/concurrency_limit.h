#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "core/result.h"

namespace tranche::os {

/// Bounds how much of something that takes a thread, a descriptor or memory there is at once. Any
/// thread may use it.
class ConcurrencyLimit {
 public:
  /// It is given back when the last copy goes, which may be after its ConcurrencyLimit have.
  using Permit = std::shared_ptr<void>;

  /// `what` is in the plural.
  ConcurrencyLimit(const char* what, std::int64_t most_of_a_user, std::int64_t most)
      : what_(what), most_of_a_user_(most_of_a_user), most_(most) {}

  [[nodiscard]] Result<Permit> take(const std::string& user, std::int64_t count = 1) const;

 private:
  struct Tally {
    std::mutex mutex;
    std::int64_t all = 0;
    std::map<std::string, std::int64_t> by_user;
  };

  const char* what_;
  std::int64_t most_of_a_user_;
  std::int64_t most_;
  std::shared_ptr<Tally> tally_ = std::make_shared<Tally>();
};

}  // namespace tranche::os
