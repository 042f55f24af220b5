#include "launch/exec.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "launch/attach.h"
#include "launch/context.h"
#include "os/unix_socket.h"

namespace tranche::launch {

Result<os::Fd> file_with(const Context& asked) {
#ifdef __linux__
  os::Fd file(memfd_create("command", MFD_CLOEXEC));
#else
  // Only a caller on the server has one.
  os::Fd file;
#endif
  if (!os::write_all(file.get(), encode(asked)) || lseek(file.get(), 0, SEEK_SET) != 0) {
    return os::cannot("pass the command on");
  }
  return file;
}

Result<os::Fd> connect_to_init(std::string_view what, const std::function<Result<os::Path>()>& find,
                               std::chrono::milliseconds patience) {
  using std::chrono::milliseconds;
  for (milliseconds pause{2}; patience.count() > 0; pause = std::min(2 * pause, milliseconds(50))) {
    if (auto socket = os::connect_to(TRY(find()), SOCK_SEQPACKET)) return socket;
    os::is_readable(-1, pause);
    patience -= pause;
  }
  return fail(Code::unavailable, "{} does not answer.\nSee what is wrong: tranche doctor", what);
}

Result<os::Fd> open_door(const os::Fd& socket) {
  auto ends = TRY(os::make_socket_pair());
  if (send(socket.get(), Door{}, std::array{ends.second.get()})) return std::move(ends.first);
  return fail(Code::unavailable, "it has just ended.\nSee how: tranche ps --all");
}

}  // namespace tranche::launch
