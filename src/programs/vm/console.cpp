#include "programs/vm/console.h"

#include <sys/socket.h>

#include <array>
#include <optional>

namespace tranche::vm {
namespace {

constexpr std::size_t most_viewers = 16;
/// A viewer that is further behind misses some.
constexpr std::size_t most_unsent = 1 << 20;

/// Absent once the other end has gone.
std::optional<std::string> receive(const os::Fd& socket) {
  std::array<char, 16384> buffer{};
  const auto count = recv(socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (count == 0 || (count < 0 && errno != EAGAIN)) return std::nullopt;
  return std::string(buffer.data(), count < 0 ? 0 : static_cast<std::size_t>(count));
}

void send_some(const os::Fd& socket, std::string& bytes) {
  if (bytes.empty()) return;
  const auto count = send(socket.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count >= 0) {
    bytes.erase(0, static_cast<std::size_t>(count));
  } else if (errno != EAGAIN) {
    bytes.clear();
  }
}

pollfd watch(const os::Fd& socket, bool reads, bool writes) {
  return {reads || writes ? socket.get() : -1,
          static_cast<short>((reads ? POLLIN : 0) | (writes ? POLLOUT : 0)), 0};
}

}  // namespace

std::vector<pollfd> Console::watched() const {
  std::vector all{watch(serial_, true, !typed_.empty()), watch(listener_, true, false)};
  for (const auto& viewer : viewers_)
    all.push_back(watch(viewer.socket, typed_.empty(), !viewer.unsent.empty()));
  return all;
}

void Console::hear_guest() {
  while (os::is_readable(serial_.get())) {
    const auto said = receive(serial_);
    if (!said) serial_.reset();
    if (!said) return;
    log_.append(*said);
    for (auto& viewer : viewers_) {
      if (viewer.unsent.size() < most_unsent) viewer.unsent += *said;
    }
  }
}

bool Console::serve(Viewer& viewer) {
  send_some(viewer.socket, viewer.unsent);
  const auto keys = typed_.empty() ? receive(viewer.socket) : "";
  typed_ += keys.value_or("");
  return keys.has_value();
}

void Console::relay() {
  if (os::is_readable(listener_.get())) {
    os::Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (socket && viewers_.size() < most_viewers) viewers_.push_back({std::move(socket)});
  }
  hear_guest();
  viewers_.remove_if([&](Viewer& viewer) { return !serve(viewer); });
  send_some(serial_, typed_);
}

}  // namespace tranche::vm
