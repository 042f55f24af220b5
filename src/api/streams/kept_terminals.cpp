#include "api/streams/kept_terminals.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <bit>
#include <thread>

#include <arpa/inet.h>

#include "os/background.h"
#include "os/unix_socket.h"

namespace tranche::api {
namespace {

constexpr std::size_t most_scrollback = std::size_t{256} * 1024;
constexpr std::chrono::milliseconds between_checks{2000};

/// One of a relay's two sockets. The other is not read while this has bytes waiting.
struct RelayEnd {
  os::Fd socket;
  std::string unsent;

  [[nodiscard]] pollfd interest(const RelayEnd& other) const {
    const int events = (other.unsent.empty() ? POLLIN : 0) | (unsent.empty() ? 0 : POLLOUT);
    return {events != 0 ? socket.get() : -1, static_cast<short>(events), 0};
  }

  void flush() {
    if (unsent.empty()) return;
    const auto sent = send(socket.get(), unsent.data(), unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0 || errno != EAGAIN)
      unsent.erase(0, sent >= 0 ? static_cast<std::size_t>(sent) : unsent.size());
  }

  /// What has come. At the end of the stream, it closes the socket.
  std::string take() {
    std::array<char, 16'384> buffer{};
    const auto length = recv(socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (length > 0) return {buffer.data(), static_cast<std::size_t>(length)};
    if (length == 0 || errno != EAGAIN) socket.reset();
    return {};
  }
};

RelayEnd viewer_at(os::Fd socket, const std::string& scrollback) {
  const auto count =
      std::bit_cast<std::array<char, 4>>(htonl(static_cast<std::uint32_t>(scrollback.size())));
  return {std::move(socket), std::string(count.begin(), count.end()) + scrollback};
}

}  // namespace

/// Copies between a shell and whoever views it, and reads the shell's output while nobody does.
class KeptTerminals::Relay {
 public:
  Relay(os::Fd shell, os::Fd viewer, std::function<bool()> may_go_on)
      : shell_{std::move(shell)},
        viewer_(viewer_at(std::move(viewer), "")),
        may_go_on_(std::move(may_go_on)),
        thread_([this](const std::stop_token& stopped) { run(stopped); }) {}

  /// Returns false if it has ended.
  bool show_to(os::Fd& viewer) {
    const std::scoped_lock locked(mutex_);
    if (has_ended_) return false;
    arriving_ = std::move(viewer);
    bell_.ring();
    return true;
  }

  [[nodiscard]] bool has_ended() const { return has_ended_; }

 private:
  void run(const std::stop_token& stopped) {
    using Clock = std::chrono::steady_clock;
    const std::stop_callback wake(stopped, [this] { bell_.ring(); });
    for (auto checked = Clock::now(); shell_.socket && !stopped.stop_requested();) {
      step();
      if (Clock::now() - checked < between_checks) continue;
      if (!may_go_on_()) break;
      checked = Clock::now();
    }
    const std::scoped_lock locked(mutex_);
    has_ended_ = true;
    arriving_.reset();
    shell_ = {};
    viewer_ = {};
    scrollback_ = std::string();
  }

  void step() {
    std::array ready{pollfd{bell_.fd(), POLLIN, 0}, shell_.interest(viewer_),
                     viewer_.interest(shell_)};
    poll(ready.data(), ready.size(), between_checks.count());
    if (ready[0].revents != 0) welcome();
    if (viewer_.socket && shell_.unsent.empty()) shell_.unsent = viewer_.take();
    if (viewer_.unsent.empty()) {
      viewer_.unsent = shell_.take();
      scrollback_ += viewer_.unsent;
      if (scrollback_.size() > 2 * most_scrollback)
        scrollback_.erase(0, scrollback_.size() - most_scrollback);
    }
    shell_.flush();
    viewer_.flush();
  }

  void welcome() {
    const std::scoped_lock locked(mutex_);
    bell_.quiet();
    if (arriving_) viewer_ = viewer_at(std::move(arriving_), scrollback_);
  }

  // Only its thread uses these.
  RelayEnd shell_;
  RelayEnd viewer_;
  std::string scrollback_;
  std::function<bool()> may_go_on_;

  std::mutex mutex_;
  os::Fd arriving_;
  std::atomic<bool> has_ended_ = false;
  os::Bell bell_;
  std::jthread thread_;
};

KeptTerminals::KeptTerminals() = default;
KeptTerminals::~KeptTerminals() = default;

Result<os::Fd> KeptTerminals::attach(const std::string& name,
                                     const std::function<Result<os::Fd>()>& start,
                                     std::function<bool()> may_go_on) {
  auto ends = TRY(os::make_socket_pair());
  const std::scoped_lock locked(mutex_);
  if (!relays_.contains(name) || !relays_.at(name)->show_to(ends.first)) {
    std::erase_if(relays_, [](const auto& each) { return each.second->has_ended(); });
    relays_[name] =
        std::make_unique<Relay>(TRY(start()), std::move(ends.first), std::move(may_go_on));
  }
  return std::move(ends.second);
}

void KeptTerminals::close(const std::string& name) {
  const std::scoped_lock locked(mutex_);
  relays_.erase(name);
}

}  // namespace tranche::api
