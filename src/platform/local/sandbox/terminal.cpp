// A terminal's descriptors cannot cross a network, so a thread of the server plays `tranche exec`.
// `init` is the user's, so the descriptor that it sends is used only if it is a terminal's master.

#include "platform/local/sandbox/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <termios.h>

#include <array>

#include "core/text.h"
#include "launch/attach.h"

namespace tranche::local {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto between_notes = 2s;
constexpr char size_mark = '\xFF';
constexpr std::size_t size_length = 5;

/// What stands for the caller's own terminal, to which `init` copies the command's output. Its
/// master is the read end.
Result<os::Pipe> make_screen() {
  auto screen = TRY(launch::make_terminal({24, 80}, cfmakeraw));
  fcntl(screen.read.get(), F_SETFL, O_NONBLOCK);
  return screen;
}

/// `init` runs as the user, who could have it send any descriptor for root to write to.
bool is_terminal_master(const os::Fd& fd) {
  struct stat facts{};
  return fstat(fd.get(), &facts) == 0 && S_ISCHR(facts.st_mode) && facts.st_rdev == makedev(5, 2);
}

class Conversation {
 public:
  Conversation(os::Fd init, os::Fd screen, const os::Fd& stream)
      : init_(std::move(init)), screen_(std::move(screen)), stream_(stream.get()) {}

  void run(const std::function<void()>& note_typing) {
    for (auto noted = Clock::now(); step();) {
      if (Clock::now() - noted < between_notes) continue;
      if (std::exchange(has_typed_, false)) note_typing();
      noted = Clock::now();
    }
    while (show_output()) {
    }
  }

 private:
  /// Returns whether both ends are still there.
  bool step() {
    const bool is_behind = !unsent_.empty() && !awaits_rest_of_size();
    std::array<pollfd, 4> ready{{{init_.get(), POLLIN, 0},
                                 {screen_.get(), POLLIN, 0},
                                 {stream_, static_cast<short>(is_behind ? 0 : POLLIN), 0},
                                 {is_behind ? keyboard_.get() : -1, POLLOUT, 0}}};
    poll(ready.data(), ready.size(), std::chrono::milliseconds(between_notes).count());
    if (ready[1].revents != 0 && !show_output()) screen_.reset();
    if (ready[0].revents != 0 && !hear_init()) return false;
    if (ready[2].revents != 0 && (is_behind || !read_keys())) return false;
    // Nothing has its other side open, and it would never take more.
    if ((ready[3].revents & (POLLHUP | POLLERR)) != 0) unsent_.clear();
    if (keyboard_) type();
    return true;
  }

  bool show_output() {
    const auto length = read(screen_.get(), buffer_.data(), buffer_.size());
    return length > 0 && os::write_all(stream_, {buffer_.data(), static_cast<std::size_t>(length)});
  }

  bool hear_init() {
    launch::Notice notice;
    std::vector<os::Fd> received;
    if (!launch::receive(init_.get(), notice, received)) return false;
    if (!received.empty() && is_terminal_master(received.front()))
      keyboard_ = std::move(received.front());
    return notice.kind != launch::Notice::Kind::exited;
  }

  bool read_keys() {
    const auto length = read(stream_, buffer_.data(), buffer_.size());
    if (length <= 0) return false;
    unsent_.append(buffer_.data(), static_cast<std::size_t>(length));
    has_typed_ = true;
    return true;
  }

  [[nodiscard]] bool awaits_rest_of_size() const {
    return unsent_.starts_with(size_mark) && unsent_.size() < size_length;
  }

  void type() {
    while (!unsent_.empty() && !awaits_rest_of_size()) {
      if (unsent_.starts_with(size_mark)) {
        resize();
        continue;
      }
      const auto keys = std::string_view(unsent_).substr(0, unsent_.find(size_mark));
      const auto written = write(keyboard_.get(), keys.data(), keys.size());
      if (written < 0 && errno == EAGAIN) return;
      unsent_.erase(0, written < 0 ? keys.size() : static_cast<std::size_t>(written));
    }
  }

  void resize() {
    const auto number_at = [&](std::size_t at) {
      return static_cast<unsigned short>((static_cast<unsigned char>(unsent_[at]) * 256U) +
                                         static_cast<unsigned char>(unsent_[at + 1]));
    };
    const winsize size{.ws_row = number_at(3), .ws_col = number_at(1)};
    ioctl(keyboard_.get(), TIOCSWINSZ, &size);
    unsent_.erase(0, size_length);
  }

  os::Fd init_;
  os::Fd screen_;
  int stream_;
  /// The master of the command's own terminal, once it has started.
  os::Fd keyboard_;
  std::string unsent_;
  bool has_typed_ = false;
  std::array<char, 16'384> buffer_{};
};

Result<Conversation> begin(const Bundle& bundle, const launch::ExecOrder& order,
                           const os::Fd& stream) {
  auto init = TRY(launch::connect_to_init("it", [&] { return bundle.exec_socket(); }));
  auto screen = TRY(make_screen());
  const auto file = TRY(launch::file_with(order));
  const int slave = screen.write.get();
  const launch::Hello hello{.interactive = true, .numbers = {0, 1, 2}};
  if (!launch::send(init.get(), launch::Exec{}, std::array{file.get()}) ||
      !launch::send(init.get(), hello, std::array{slave, slave, slave}))
    return fail(Code::invalid_state, "it ended before the shell could start.");
  return Conversation(std::move(init), std::move(screen.read), stream);
}

}  // namespace

void serve_terminal(const Bundle& bundle, const launch::ExecOrder& order, const os::Fd& stream,
                    const std::function<void()>& note_typing) {
  auto conversation = begin(bundle, order, stream);
  if (conversation) {
    conversation->run(note_typing);
    return;
  }
  for (const auto line : split(conversation.error().message, '\n'))
    os::write_all(stream.get(), fmt::format("{}\r\n", line));
}

}  // namespace tranche::local
