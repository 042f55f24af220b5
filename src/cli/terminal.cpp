#include "cli/terminal.h"

#include <sys/ioctl.h>

namespace tranche::cli {

bool is_in_foreground() {
  // A terminal that is not the controlling one has no foreground, and never stops a reader.
  const pid_t group = tcgetpgrp(STDIN_FILENO);
  return isatty(STDIN_FILENO) != 0 && (group < 0 || group == getpgrp());
}

void Keyboard::take() {
  termios settings{};
  if (before_ || hung_up_ || !is_in_foreground() || tcgetattr(STDIN_FILENO, &settings) != 0) return;
  before_ = settings;
  cfmakeraw(&settings);
  tcsetattr(STDIN_FILENO, TCSADRAIN, &settings);
  copy_size();
}

void Keyboard::let_go() {
  if (before_ && is_in_foreground()) tcsetattr(STDIN_FILENO, TCSADRAIN, &*before_);
  before_.reset();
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
