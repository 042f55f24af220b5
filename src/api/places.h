#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "core/result.h"

namespace tranche::api {

/// Bounds how many of something that takes a thread or a descriptor there are at once. Any thread
/// may use it, and it must outlive its places.
class Places {
 public:
  /// It is given back when the last copy goes.
  using Place = std::shared_ptr<void>;

  /// `what` is in the plural.
  Places(const char* what, int most_of_a_user, int most)
      : what_(what), most_of_a_user_(most_of_a_user), most_(most) {}

  Result<Place> take(const std::string& user) {
    const std::scoped_lock locked(mutex_);
    const bool is_greedy = by_user_.contains(user) && by_user_.at(user) >= most_of_a_user_;
    if (is_greedy || taken_ >= most_) {
      return fail(
          Code::unavailable, "{} {} {} at once, which is the most.\nTry again when one has ended.",
          is_greedy ? "you have" : "the server has", is_greedy ? most_of_a_user_ : most_, what_);
    }
    ++taken_;
    ++by_user_[user];
    return Place(nullptr, [this, user](void* /*nothing*/) {
      const std::scoped_lock again(mutex_);
      --taken_;
      if (--by_user_[user] == 0) by_user_.erase(user);
    });
  }

 private:
  const char* what_;
  int most_of_a_user_;
  int most_;
  std::mutex mutex_;
  int taken_ = 0;
  std::map<std::string, int> by_user_;
};

}  // namespace tranche::api
