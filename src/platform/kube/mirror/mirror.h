#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "os/fd.h"
#include "platform/kube/client/api.h"

namespace tranche::kube {

/// Follows a collection for the life of the process, on a thread of its own.
class Follower {
 public:
  Follower(const Follower&) = delete;
  Follower& operator=(const Follower&) = delete;
  virtual ~Follower() = default;

  /// `bell` is rung at each change. It and this must last as long as the process.
  void follow(Api api, std::string path, const os::Bell& bell);

  /// Whether the collection has been listed, and the API server answered when it was last asked.
  [[nodiscard]] bool is_current() const { return is_current_; }

 protected:
  Follower() = default;

 private:
  virtual Result<std::string> list(Api& api, const std::string& path) = 0;
  virtual void note(const Json& object, bool is_deleted) = 0;

  std::atomic<bool> is_current_ = false;
};

/// What has changed in a collection since another thread last looked. Of each object it keeps only
/// what `Facts::of` makes of it, under `Facts::key_of`.
template <typename Facts>
class Mirror final : public Follower {
 public:
  using Map = std::map<std::string, Facts>;

  /// Brings `known` up to date.
  void update(Map& known) {
    std::unique_lock locked(mutex_);
    auto listed = std::exchange(listed_, std::nullopt);
    auto changes = std::exchange(changes_, {});
    locked.unlock();
    if (listed) known = std::move(*listed);
    for (auto& [key, facts] : changes) {
      facts ? void(known.insert_or_assign(key, std::move(*facts))) : void(known.erase(key));
    }
  }

 private:
  Result<std::string> list(Api& api, const std::string& path) override {
    Map all;
    auto version = TRY(api.list(
        path, [&](const Json& object) { all.emplace(Facts::key_of(object), Facts::of(object)); }));
    const std::scoped_lock locked(mutex_);
    listed_ = std::move(all);
    changes_.clear();
    return version;
  }

  void note(const Json& object, bool is_deleted) override {
    auto facts = is_deleted ? std::nullopt : std::optional(Facts::of(object));
    const std::scoped_lock locked(mutex_);
    changes_.insert_or_assign(Facts::key_of(object), std::move(facts));
  }

  std::mutex mutex_;
  std::optional<Map> listed_;
  std::map<std::string, std::optional<Facts>> changes_;
};

}  // namespace tranche::kube
