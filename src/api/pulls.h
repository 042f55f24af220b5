#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "control/service.h"
#include "runtime/images.h"

namespace tranche::api {

/// Pulls images in the background, each once however many ask, and records them. So no GPU is held
/// while one is fetched. It must last as long as the process. References are in full.
class Pulls {
 public:
  /// With no `images`, as on a cluster whose nodes pull for themselves, it only records each.
  Pulls(std::optional<runtime::Images> images, control::Service& service)
      : images_(std::move(images)), service_(&service) {}

  struct Status {
    bool under_way = false;
    runtime::Images::Progress progress;
    /// Why the last pull failed, if it did.
    std::optional<Error> failure;
  };

  /// `then` may be empty, and is called when the pull is over.
  Result<> begin(const std::string& reference, std::function<void()> then = {});
  [[nodiscard]] Status status_of(const std::string& reference);

  [[nodiscard]] bool can_run(const Image& image) const { return !images_ || images_->holds(image); }
  [[nodiscard]] Result<> remove(const Image& image) const {
    return images_ ? images_->remove(image) : Result<>();
  }

 private:
  struct Pull {
    Status status;
    std::vector<std::function<void()>> waiting;
  };

  void see_through(const std::string& reference);

  std::optional<runtime::Images> images_;
  control::Service* service_;
  std::mutex mutex_;
  std::map<std::string, Pull> pulls_;
};

}  // namespace tranche::api
