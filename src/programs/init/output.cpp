#include "programs/init/output.h"

#include <poll.h>

#include <array>

namespace tranche::init {

Output::Output(std::vector<Route> routes, os::Fd log) : log_(std::move(log)) {
  for (auto& route : routes) threads_.emplace_back(&Output::copy, this, std::move(route));
}

void Output::copy(Route route) {
  const bool to_terminal = isatty(route.to.get()) != 0;
  std::vector<char> buffer(65536);
  bool finishing = false;
  while (true) {
    const auto length = read(route.from.get(), buffer.data(), buffer.size());
    if (length <= 0) {
      // The end of the file may never come: a terminal has none, and a pipe can be passed outside.
      if (length == 0 || errno != EAGAIN || finishing) return;
      std::array<pollfd, 2> ready{{{route.from.get(), POLLIN, 0}, {finishing_.fd(), POLLIN, 0}}};
      poll(ready.data(), ready.size(), -1);
      finishing = ready[1].revents != 0;
      continue;
    }
    const std::string_view bytes(buffer.data(), static_cast<std::size_t>(length));
    {
      const std::scoped_lock locked(log_mutex_);
      log_.append(bytes);
    }
    if (!route.to || os::write_all(route.to.get(), bytes)) continue;
    if (to_terminal) {
      route.to.reset();
      continue;
    }
    if (errno != EPIPE) write_error_ = errno;
    // Closing the pipe gives the command SIGPIPE at its next write.
    return;
  }
}

Result<> Output::finish() {
  finishing_.ring();
  for (auto& thread : threads_) thread.join();
  if (write_error_ == 0) return {};
  errno = write_error_;
  return os::cannot("write the command's output");
}

}  // namespace tranche::init
