#include "cli/output/terminal.h"

#include <sys/ioctl.h>

namespace tranche::cli {

bool is_in_foreground() {
  // A terminal that is not the controlling one has no foreground, and never stops a reader.
  const pid_t group = tcgetpgrp(STDIN_FILENO);
  return isatty(STDIN_FILENO) != 0 && (group < 0 || group == getpgrp());
}

TerminalMode::TerminalMode(void (*change)(termios*)) {
  tcgetattr(STDIN_FILENO, &before_);
  changed_ = before_;
  change(&changed_);
  redo();
}

void TerminalMode::undo() const {
  if (is_in_foreground()) tcsetattr(STDIN_FILENO, TCSADRAIN, &before_);
}

void TerminalMode::redo() const {
  tcsetattr(STDIN_FILENO, TCSADRAIN, &changed_);
}

void Keyboard::take() {
  if (raw_ || hung_up_ || !is_in_foreground()) return;
  raw_.emplace(cfmakeraw);
  copy_size();
}

bool Keyboard::relay() {
  bool has_ctrl_c = false;
  if (unsent_.empty()) {
    unsent_.resize(4096);
    const auto length = read(STDIN_FILENO, unsent_.data(), unsent_.size());
    hung_up_ = length == 0 || (length < 0 && errno != EAGAIN && errno != EINTR);
    unsent_.resize(static_cast<std::size_t>(std::max<ssize_t>(length, 0)));
    if (hung_up_) let_go();
    if (termios job{}; tcgetattr(master_.get(), &job) == 0 && (job.c_lflag & ISIG) != 0) {
      has_ctrl_c = unsent_.find(static_cast<char>(job.c_cc[VINTR])) != std::string::npos;
      saw_ctrl_c_ = saw_ctrl_c_ || has_ctrl_c;
    }
  }
  const auto written = write(master_.get(), unsent_.data(), unsent_.size());
  if (written >= 0) {
    unsent_.erase(0, static_cast<std::size_t>(written));
  } else if (errno != EAGAIN) {
    unsent_.clear();
  }
  return has_ctrl_c;
}

void Keyboard::copy_size() const {
  if (winsize size{}; ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0) {
    ioctl(master_.get(), TIOCSWINSZ, &size);
  }
}

}  // namespace tranche::cli
