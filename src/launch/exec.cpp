#include "launch/exec.h"

#include <sys/mman.h>

#include "launch/context.h"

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

}  // namespace tranche::launch
