#include "cli/output/progress_bar.h"

#include <algorithm>

#include "os/fd.h"

namespace tranche::cli {

ProgressBar::ProgressBar() : on_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (on_terminal_) os::write_all(STDERR_FILENO, "\r\033[K");
}

void ProgressBar::operator()(std::size_t done, std::size_t all, const char* unit) {
  constexpr std::size_t length = 30;
  if (!on_terminal_ || std::chrono::steady_clock::now() < next_drawing_) return;
  next_drawing_ = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
  os::write_all(STDERR_FILENO, fmt::format("\r[{:<{}}] {:3}%  {} of {}{}\033[K",
                                           std::string(done * length / all, '#'), length,
                                           done * 100 / all, done, all, unit));
}

void ProgressBar::show_bytes(std::uint64_t done, std::uint64_t all) {
  const bool is_large = std::max(done, all) >= (std::uint64_t{10} << 20U);
  const unsigned shift = is_large ? 20 : 10;
  (*this)(done >> shift, std::max<std::uint64_t>(std::max(done, all) >> shift, 1),
          is_large ? " MiB" : " KiB");
}

}  // namespace tranche::cli
