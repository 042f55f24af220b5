#include "cli/jobs/attach.h"

#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "cli/jobs/inheritance.h"
#include "cli/output/print.h"
#include "cli/output/terminal.h"
#include "launch/attach.h"
#include "launch/paths.h"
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

bool has_unread_input() {
  int bytes = 0;
  return ioctl(STDIN_FILENO, FIONREAD, &bytes) == 0 && bytes > 0;
}

class Attachment {
 public:
  Attachment(const os::Fd& socket, JobWatcher& watcher)
      : socket_(socket.get()),
        watcher_(&watcher),
        signals_(unless_ignored(
            {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP, SIGWINCH})) {}

  std::optional<Ended> run() {
    while (true) {
      if (std::chrono::steady_clock::now() - asked_at_ >= between_news) hear_news();
      const auto ready = wait();
      if (const auto ending = take_input(ready.keys); ending && !ready.notice) {
        hear_news();
        // A key wakes one that sleeps, and is then taken as any other.
        if (watcher_->is_paused() && !(ready.keys && watcher_->was_idle())) return leave(*ending);
      }
      if (!ready.notice) continue;

      Notice notice;
      std::vector<os::Fd> received;
      if (!launch::receive(socket_, notice, received)) return std::nullopt;
      was_told_ = was_told_ || notice.kind == Notice::Kind::told;
      if (notice.kind == Notice::Kind::exited)
        return end_with_it(was_told_ && notice.value == 0 ? launch::cut_short_status
                                                          : notice.value);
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
    } else if (watcher_->sleeps()) {
      // The command reads our input itself, so we can only look at how much of it waits.
      timeout_ms = 200;
    }
    poll(watched.data(), watched.size(), timeout_ms);
    return {watched[0].revents != 0, watched[2].revents != 0};
  }

  /// Passes on keys and signals. Returns the signal, if one is of those that end a command.
  std::optional<int> take_input(bool has_keys) {
    std::optional<int> ending;
    if (has_keys && keyboard_) {
      typed_since_news_ = true;
      if (keyboard_->relay()) ending = SIGINT;
    }
    if (watcher_->sleeps() && (has_keys || has_unread_input())) watcher_->wake();
    while (const auto signal = signals_.take()) {
      pass_on(*signal);
      if (ends_a_command(*signal)) ending = signal;
    }
    return ending;
  }

  void hear_news() {
    // Keys and signals wait for this, so a slow server is soon given up on.
    show(watcher_->news({std::chrono::milliseconds(100)}));
    asked_at_ = std::chrono::steady_clock::now();
    // Those keys may have come after it fell asleep.
    if (std::exchange(typed_since_news_, false) && watcher_->sleeps()) watcher_->wake();
  }

  Ended leave(int signal) {
    auto ended = end_with_it(os::status_of_signal(signal));
    ended.left_running = true;
    return ended;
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
  JobWatcher* watcher_;
  std::chrono::steady_clock::time_point asked_at_ = std::chrono::steady_clock::now();
  bool typed_since_news_ = false;
  bool was_told_ = false;
  os::Signals signals_;
  std::optional<Keyboard> keyboard_;
};

}  // namespace

bool ends_a_command(int signal) {
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

std::optional<Ended> attach(const os::Fd& socket, bool keep_stdout, JobWatcher& watcher) {
  Attachment attachment(socket, watcher);
  if (!say_hello(socket, keep_stdout)) return std::nullopt;
  return attachment.run();
}

}  // namespace tranche::cli
