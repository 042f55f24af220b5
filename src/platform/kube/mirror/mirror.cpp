#include "platform/kube/mirror/mirror.h"

#include <thread>

#include "core/json.h"
#include "os/log.h"

namespace tranche::kube {

void Follower::follow(Api api, std::string path, const os::Bell& bell) {
  std::thread([this, api = std::move(api), path = std::move(path), &bell]() mutable {
    std::string version;
    const auto keep_up = [&]() -> Result<> {
      // After a failure it lists, since a watch with no news would not show that it works again.
      if (version.empty() || !is_current_) {
        version = TRY(list(api, path));
        is_current_ = true;
        bell.ring();
      }
      return api.watch(path, version, [&](const Json& object, bool is_deleted) {
        note(object, is_deleted);
        bell.ring();
      });
    };
    for (std::string last_trouble;;) {
      const auto kept = keep_up();
      const auto trouble = kept ? "" : kept.error().message;
      if (std::exchange(last_trouble, trouble) != trouble && !kept)
        log::warning("cannot follow {}: {}", path, trouble);
      if (kept) continue;
      is_current_ = false;
      std::this_thread::sleep_for(std::chrono::seconds(1));
    }
  }).detach();
}

}  // namespace tranche::kube
