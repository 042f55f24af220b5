#include "platform/kube/mirror/mirror.h"

#include <algorithm>
#include <thread>

#include "core/json.h"
#include "os/log.h"

namespace tranche::kube {
namespace {

constexpr Duration first_back_off = std::chrono::milliseconds(500);
constexpr Duration longest_back_off = std::chrono::seconds(16);

}  // namespace

void Follower::follow(Api api, std::string path, const os::Bell& bell) {
  std::thread([this, api = std::move(api), path = std::move(path), &bell]() mutable {
    std::string version;
    const auto keep_up = [&]() -> Result<> {
      if (version.empty()) {
        version = TRY(list(api, path));
        bell.ring();
      } else if (!is_current_) {
        // A watch with no news would not show that it works again. A list of all a large cluster's
        // pods is the last thing that a busy API server needs.
        TRY(api.send({"GET", with_query(path, "limit=1")}));
      }
      if (!is_current_.exchange(true)) bell.ring();
      return api.watch(path, version, [&](const Json& object, bool is_deleted) {
        note(object, is_deleted);
        bell.ring();
      });
    };
    auto rest = first_back_off;
    for (std::string last_trouble;;) {
      const auto kept = keep_up();
      const auto trouble = kept ? "" : kept.error().message;
      if (std::exchange(last_trouble, trouble) != trouble && !kept)
        log::warning("cannot follow {}: {}", path, trouble);
      if (kept) {
        rest = first_back_off;
        continue;
      }
      is_current_ = false;
      api.rest(std::exchange(rest, std::min(rest * 2, longest_back_off)));
    }
  }).detach();
}

}  // namespace tranche::kube
