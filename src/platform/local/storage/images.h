#pragma once

#include <functional>
#include <string>

#include "model/jobs/container_spec.h"
#include "os/files.h"
#include "platform/storage.h"

namespace tranche::local {

bool has_layers_of(const Image& image, const os::Path& layers_folder);

/// The images that Podman keeps for one server, apart from any others on the machine. Safe to use
/// from any thread.
class Images {
 public:
  explicit Images(os::Path folder) : folder_(std::move(folder)) {}

  /// What an image's `layers` are relative to.
  [[nodiscard]] os::Path layers_folder() const { return folder_ / "store/overlay"; }

  /// It may not, if the server's store is from a backup.
  [[nodiscard]] bool holds(const Image& image) const {
    return has_layers_of(image, layers_folder());
  }

  using Progress = platform::PullProgress;

  /// `reference` is in full, and the image has no id yet. `report` is called several times a second
  /// until it returns. The `login` is used only if the image cannot be had without, which makes it
  /// private.
  [[nodiscard]] Result<Image> pull(const std::string& reference,
                                   const std::optional<RegistryLogin>& login,
                                   const std::function<void(const Progress&)>& report) const;
  /// Asks the registry whether it takes that.
  [[nodiscard]] Result<> check(const RegistryLogin& login) const;
  /// Gives `adopt` the logins that were in Podman's own file up to store format 6, with no holder.
  /// Once that has succeeded, the file is deleted.
  void hand_over_logins(const std::function<Result<>(std::vector<RegistryLogin>)>& adopt) const;
  [[nodiscard]] Result<> remove(const Image& image) const;

 private:
  os::Path folder_;
};

}  // namespace tranche::local
