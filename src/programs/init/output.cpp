#include "programs/init/output.h"

#include <fcntl.h>
#include <poll.h>

#include <array>

#include "launch/log_file.h"
#include "launch/paths.h"

namespace tranche::init {

Output::Output(std::vector<Route> routes, Log log, StreamKeeper* keeper)
    : log_(std::move(log)), keeper_(keeper) {
  for (auto& route : routes) threads_.emplace_back(&Output::copy, this, std::move(route));
}

void Output::copy(Route route) {
  const bool to_terminal = isatty(route.to.get()) != 0;
  std::vector<char> buffer(launch::largest_data);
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
    if (!record(route, bytes) && isatty(route.from.get()) == 0) return;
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

/// Under one lock, so that a position in the stream is the same in the log.
bool Output::record(const Route& route, std::string_view bytes) {
  const std::scoped_lock locked(log_mutex_);
  if (log_) log_(bytes);
  return keeper_ == nullptr || keeper_->put(route.kind, bytes);
}

Result<> Output::finish() {
  finishing_.ring();
  for (auto& thread : threads_) thread.join();
  if (write_error_ == 0) return {};
  errno = write_error_;
  return os::cannot("write the command's output");
}

Result<Output::Log> open_log(const launch::LaunchSpec& spec) {
  if (spec.in_pod) return [](std::string_view bytes) { os::write_all(STDOUT_FILENO, bytes); };
  return [log = std::make_shared<launch::LogWriter>(TRY(os::open_file(launch::log_path, O_RDWR)))](
             std::string_view bytes) { log->append(bytes); };
}

}  // namespace tranche::init
