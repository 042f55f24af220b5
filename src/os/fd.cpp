#include "os/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/file.h>

#include <array>

namespace tranche::os {

Fd closed_at_exec(int fd) {
  if (fd >= 0) fcntl(fd, F_SETFD, FD_CLOEXEC);
  return Fd(fd);
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto written = write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

bool is_readable(int fd, std::chrono::milliseconds wait) {
  pollfd readable{fd, POLLIN, 0};
  return poll(&readable, 1, static_cast<int>(wait.count())) > 0;
}

bool is_locked(const Fd& fd) {
  return flock(fd.get(), LOCK_SH | LOCK_NB) != 0;
}

Result<Pipe> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return cannot("make a pipe");
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

Bell::Bell() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

void Bell::ring() const {
  eventfd_write(fd_.get(), 1);
}

void Bell::quiet() const {
  eventfd_t rings = 0;
  eventfd_read(fd_.get(), &rings);
}

}  // namespace tranche::os
