#include "api/streams/terminal.h"

#include <poll.h>

#include <array>

#include "core/text.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

using launch::Frame;

constexpr std::chrono::milliseconds between_notes{2000};
constexpr std::chrono::seconds longest_start{30};
constexpr char size_mark = '\xFF';
constexpr std::size_t size_length = 5;

class TerminalRelay {
 public:
  TerminalRelay(launch::FrameLink init, const os::Fd& viewer)
      : init_(std::move(init)), viewer_(viewer.get()) {}

  void run(const std::function<void()>& note_typing) {
    for (auto noted = os::uptime(); show_output() && wait();) {
      if (os::uptime() - noted < between_notes) continue;
      if (std::exchange(has_typed_, false)) note_typing();
      if (!init_.is_behind()) init_.send(Frame::Kind::ping);
      noted = os::uptime();
    }
    init_.send(Frame::Kind::leave);
  }

 private:
  /// Returns whether both ends are still there.
  bool wait() {
    const bool has_room = typed_ - taken_ < launch::stream_window;
    std::array<pollfd, 2> ready{
        {{init_.fd(), init_.events(), 0}, {viewer_, static_cast<short>(has_room ? POLLIN : 0), 0}}};
    poll(ready.data(), ready.size(), between_notes.count());
    init_.flush();
    if (ready[0].revents != 0 && !init_.receive()) return false;
    return ready[1].revents == 0 || (has_room && read_keys());
  }

  bool show_output() {
    using enum Frame::Kind;
    while (const auto frame = init_.next()) {
      if (frame->kind == exited) return false;
      if (frame->kind == taken) taken_ = std::min(frame->number(), typed_);
      if (frame->kind != output) continue;
      if (!os::write_all(viewer_, frame->payload)) return false;
      init_.send(taken, std::to_string(shown_ += frame->payload.size()));
    }
    return true;
  }

  bool read_keys() {
    std::array<char, 16'384> buffer{};
    const auto length = read(viewer_, buffer.data(), buffer.size());
    if (length <= 0) return false;
    unsent_.append(buffer.data(), static_cast<std::size_t>(length));
    has_typed_ = true;
    while (!unsent_.empty() && (!unsent_.starts_with(size_mark) || unsent_.size() >= size_length))
      unsent_.erase(0, unsent_.starts_with(size_mark) ? send_size() : send_keys());
    return true;
  }

  // Each returns how many bytes it has used.
  std::size_t send_size() {
    const auto number_at = [&](std::size_t at) {
      return (static_cast<unsigned char>(unsent_[at]) * 256U) +
             static_cast<unsigned char>(unsent_[at + 1]);
    };
    init_.send(Frame::Kind::size, fmt::format("{} {}", number_at(3), number_at(1)));
    return size_length;
  }
  std::size_t send_keys() {
    const auto keys = std::string_view(unsent_).substr(0, unsent_.find(size_mark));
    init_.send(Frame::Kind::input, keys);
    typed_ += keys.size();
    return keys.size();
  }

  launch::FrameLink init_;
  int viewer_;
  std::string unsent_;
  bool has_typed_ = false;
  std::uint64_t typed_ = 0;
  std::uint64_t taken_ = 0;
  std::uint64_t shown_ = 0;
};

Result<launch::FrameLink> start_terminal(const std::function<Result<os::Fd>()>& open,
                                         const launch::StreamOrder& order) {
  auto stream = open();
  for (const auto until = os::uptime() + longest_start;
       !stream && stream.error().code == Code::unavailable && os::uptime() < until; stream = open())
    os::is_readable(-1, std::chrono::milliseconds(200));
  launch::FrameLink init(TRY(std::move(stream)));
  init.send(Frame::Kind::open, encode(order));
  const auto answer = init.await(longest_start);
  if (answer && answer->kind == Frame::Kind::opened) return init;
  return fail(Code::invalid_state, "it ended before the shell could start.");
}

}  // namespace

void serve_terminal(const std::function<Result<os::Fd>()>& open, const launch::StreamOrder& order,
                    const os::Fd& viewer, const std::function<void()>& note_typing) {
  auto init = start_terminal(open, order);
  if (init) {
    TerminalRelay(std::move(*init), viewer).run(note_typing);
    return;
  }
  for (const auto line : split(init.error().message, '\n'))
    os::write_all(viewer.get(), fmt::format("{}\r\n", line));
}

}  // namespace tranche::api
