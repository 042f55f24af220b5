#include "launch/exec.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "launch/context.h"
#include "os/unix_socket.h"

namespace tranche::launch {

Result<os::Fd> file_with(const ExecOrder& order) {
  // Where the command stays empty, `init` chooses a shell.
  Context asked{.command = order.command};
  const auto shell = order.in_container ? "" : order.shell;
  if (order.command.empty() && order.is_job && !order.in_container)
    asked.command = {shell.empty() ? "/bin/sh" : shell};
  if (order.command.empty() && !shell.empty()) asked.environment.push_back("SHELL=" + shell);
  if (!order.terminal.empty()) asked.environment.push_back("TERM=" + order.terminal);
  os::Fd file(memfd_create("command", MFD_CLOEXEC));
  if (!os::write_all(file.get(), encode(asked)) || lseek(file.get(), 0, SEEK_SET) != 0) {
    return os::cannot("pass the command on");
  }
  return file;
}

Result<os::Fd> connect_to_init(std::string_view what,
                               const std::function<Result<os::Path>()>& find) {
  for (int tries = 0; tries < 200; ++tries) {
    if (auto socket = os::connect_to(TRY(find()), SOCK_SEQPACKET)) return socket;
    os::is_readable(-1, std::chrono::milliseconds(50));
  }
  return fail(Code::unavailable, "{} does not answer.\nSee what is wrong: tranche doctor", what);
}

Result<os::Pipe> make_terminal(const winsize& size, const std::function<void(termios*)>& change) {
  auto master = TRY(os::open_file("/dev/ptmx", O_RDWR | O_NOCTTY));
  unlockpt(master.get());
  os::Fd slave(ioctl(master.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
  termios settings{};
  if (tcgetattr(slave.get(), &settings) != 0) return os::cannot("make a terminal");
  change(&settings);
  tcsetattr(slave.get(), TCSANOW, &settings);
  ioctl(slave.get(), TIOCSWINSZ, &size);
  return os::Pipe{std::move(master), std::move(slave)};
}

}  // namespace tranche::launch
