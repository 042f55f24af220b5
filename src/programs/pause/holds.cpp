#include "programs/pause/holds.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>

#include "core/text.h"
#include "os/signals.h"
#include "platform/local/sandbox/pause_files.h"

namespace tranche::pausing {
namespace {

using Clock = std::chrono::steady_clock;

/// Has an attempt frozen for as long as it lives, unless that is being paused.
class Hold {
 public:
  explicit Hold(const local::Bundle& bundle) {
    const local::PauseFiles files(bundle);
    auto lock = files.lock_freezer(false);
    if (!lock || files.order()) return;
    lock_ = std::move(*lock);
    group_ = bundle.cgroup();
    if (group_) (void)group_->set_frozen(true);
  }
  ~Hold() {
    if (group_) (void)group_->set_frozen(false);
  }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;

  Clock::time_point until;

 private:
  os::Fd lock_;
  std::optional<local::Cgroup> group_;
};

void thaw_what_was_left(const os::Path& folder) {
  for (const auto& attempt : os::names_in(folder)) {
    const local::Bundle bundle(folder / attempt);
    const auto group = bundle.cgroup();
    const local::PauseFiles files(bundle);
    const auto lock = files.lock_freezer(false);
    if (group && lock && !files.order()) (void)group->set_frozen(false);
  }
}

}  // namespace

void serve_holds(const os::Path& folder) {
  const os::Signals ending(std::array{SIGTERM, SIGINT, SIGHUP});
  thaw_what_was_left(folder);
  std::map<std::string, Hold> holds;
  std::string unread;
  while (true) {
    const auto now = Clock::now();
    std::erase_if(holds, [&](const auto& entry) { return entry.second.until <= now; });
    int wait_ms = -1;
    for (const auto& [attempt, hold] : holds) {
      const auto left = static_cast<int>(std::chrono::ceil<Duration>(hold.until - now).count());
      wait_ms = wait_ms < 0 ? left : std::min(wait_ms, left);
    }
    std::array<pollfd, 2> ready{{{STDIN_FILENO, POLLIN, 0}, {ending.fd(), POLLIN, 0}}};
    poll(ready.data(), ready.size(), wait_ms);
    if (ready[1].revents != 0) return;
    if (ready[0].revents == 0) continue;

    std::array<char, 4096> bytes{};
    const auto length = read(STDIN_FILENO, bytes.data(), bytes.size());
    if (length <= 0) return;
    unread.append(bytes.data(), static_cast<std::size_t>(length));
    const auto whole_lines = unread.substr(0, unread.rfind('\n') + 1);
    unread.erase(0, whole_lines.size());
    for (const auto line : split(whole_lines, '\n')) {
      const auto words = split(line, ' ');
      if (words.size() != 2) continue;
      auto& hold =
          holds.try_emplace(std::string(words[0]), local::Bundle(folder / words[0])).first->second;
      hold.until = Clock::now() + Duration(parse_integer<int>(words[1]).value_or(0));
    }
  }
}

}  // namespace tranche::pausing
