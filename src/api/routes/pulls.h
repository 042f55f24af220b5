#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "control/round/service.h"

namespace tranche::api {

/// Pulls images in the background, each once however many ask, and records them. So no GPU is held
/// while one is fetched. It must last as long as the process. References are in full.
class Pulls {
 public:
  Pulls(platform::Storage& storage, control::Service& service)
      : storage_(&storage), service_(&service) {}

  struct Order {
    std::string reference;
    std::optional<RegistryLogin> login;
    /// Whose disk quota it counts against.
    std::string project;

    /// Only callers who have the same login, or none, share a pull.
    [[nodiscard]] std::string key() const {
      return login ? reference + ' ' + login->holder : reference;
    }
  };

  struct Status {
    bool under_way = false;
    platform::PullProgress progress;
    /// Why the last pull failed, if it did.
    std::optional<Error> failure;
  };

  /// `then` may be empty, and is called when the pull is over.
  Result<> begin(const Order& order, std::function<void()> then = {});
  [[nodiscard]] Status status_of(const Order& order);

 private:
  struct Pull {
    Status status;
    std::vector<std::function<void()>> waiting;
  };

  void see_through(const Order& order);

  platform::Storage* storage_;
  control::Service* service_;
  std::mutex mutex_;
  std::map<std::string, Pull> pulls_;
};

}  // namespace tranche::api
