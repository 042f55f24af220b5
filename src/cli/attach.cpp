#include "cli/attach.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "cli/inheritance.h"
#include "cli/print.h"
#include "cli/terminal.h"
#include "launch/attach.h"
#include "os/signals.h"

namespace tranche::cli {
namespace {

using launch::Notice;

constexpr std::chrono::milliseconds between_news{5000};

bool say_hello(const os::Fd& socket, bool keep_stdout) {
  auto descriptors = inherited_descriptors();
  launch::Hello hello;
  std::ranges::copy(descriptors, hello.numbers.begin());
  if (keep_stdout) descriptors.at(STDOUT_FILENO) = STDERR_FILENO;
  hello.interactive = isatty(STDIN_FILENO) != 0 && isatty(descriptors.at(STDOUT_FILENO)) != 0;
  hello.in_foreground = is_in_foreground();
  return launch::send(socket.get(), hello, descriptors);
}

class Attachment {
 public:
  explicit Attachment(const os::Fd& socket)
      : socket_(socket.get()),
        signals_(unless_ignored(
            {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP, SIGWINCH})) {}

  std::optional<Ended> run(const News& news) {
    auto asked_at = std::chrono::steady_clock::now();
    while (true) {
      if (news && std::chrono::steady_clock::now() - asked_at >= between_news) {
        show(news());
        asked_at = std::chrono::steady_clock::now();
      }
      const auto ready = wait();
      if (ready.keys && keyboard_) keyboard_->relay();
      while (const auto signal = signals_.take()) pass_on(*signal);
      if (!ready.notice) continue;

      Notice notice;
      std::vector<os::Fd> received;
      if (!launch::receive(socket_, notice, received)) return std::nullopt;
      if (notice.kind == Notice::Kind::exited) return end_with_it(notice.value);
      if (notice.kind == Notice::Kind::stopped) stop_with_it();
      if (!received.empty()) keyboard_.emplace(std::move(received.front()));
    }
  }

 private:
  struct Ready {
    bool notice;
    bool keys;
  };

  Ready wait() {
    std::array<pollfd, 3> watched{{{socket_, POLLIN, 0}, {signals_.fd(), POLLIN, 0}, {-1, 0, 0}}};
    auto timeout_ms = static_cast<int>(between_news.count());
    if (keyboard_) {
      keyboard_->take();
      if (keyboard_->is_behind()) {
        watched[2] = {keyboard_->master(), POLLOUT, 0};
      } else if (keyboard_->is_taken()) {
        watched[2] = {STDIN_FILENO, POLLIN, 0};
      } else {
        // A shell's `fg` sends no signal to a job that is running.
        timeout_ms = 200;
      }
    }
    poll(watched.data(), watched.size(), timeout_ms);
    return {watched[0].revents != 0, watched[2].revents != 0};
  }

  void show(const std::vector<std::string>& messages) {
    if (keyboard_ && !messages.empty()) keyboard_->let_go();
    for (const auto& message : messages) tell(message);
  }

  void pass_on(int signal) const {
    if (signal == SIGWINCH && keyboard_) {
      keyboard_->copy_size();
    } else {
      launch::send(socket_, Notice{Notice::Kind::signal, signal});
    }
  }

  Ended end_with_it(int status) {
    const bool kept_from_others = keyboard_ && keyboard_->saw_ctrl_c();
    keyboard_.reset();
    if (kept_from_others && status == os::status_of_signal(SIGINT)) {
      // As with Ctrl-Z, below. Our own copy is taken here, so that it cuts nothing short.
      kill(0, SIGINT);
      (void)signals_.take();
    }
    return {status, kept_from_others || signals_.saw_ctrl_c()};
  }

  void stop_with_it() {
    if (keyboard_) {
      // The key went to the job's terminal alone, and was meant for any script that called us too.
      const bool typed = keyboard_->is_taken();
      keyboard_->let_go();
      if (typed) kill(0, SIGTSTP);
    }
    os::suffer(SIGTSTP);
    pass_on(SIGCONT);
  }

  int socket_;
  os::Signals signals_;
  std::optional<Keyboard> keyboard_;
};

}  // namespace

std::optional<Ended> attach(const os::Fd& socket, bool keep_stdout, const News& news) {
  Attachment attachment(socket);
  if (!say_hello(socket, keep_stdout)) return std::nullopt;
  return attachment.run(news);
}

}  // namespace tranche::cli
