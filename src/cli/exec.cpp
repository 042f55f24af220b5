#include <sys/mman.h>
#include <sys/socket.h>

#include <array>
#include <thread>

#include "cli/attach.h"
#include "cli/commands.h"
#include "cli/session.h"
#include "launch/attach.h"
#include "launch/context.h"
#include "os/process.h"

namespace tranche::cli {
namespace {

using namespace std::chrono_literals;

/// A job reads as running a moment before its sandbox is made.
Result<os::Fd> connect_to_job(Session& session, const std::string& id) {
  constexpr int most_tries = 200;
  for (int tries = 0; tries < most_tries; ++tries) {
    const auto entry = TRY(session.call("POST", {{"jobs", id, "exec"}}));
    if (auto socket = os::connect_to(entry.at("socket").get<std::string>(), SOCK_SEQPACKET))
      return socket;
    std::this_thread::sleep_for(50ms);
  }
  return fail(Code::unavailable, "{0} does not answer.\nSee how it stands: tranche why {0}", id);
}

Result<os::Fd> file_with(const std::vector<std::string>& command) {
  launch::Context asked{.command = command};
  if (command.empty()) {
    const auto shell = os::environment_variable("SHELL");
    asked.command = {shell.empty() ? "/bin/sh" : shell};
  }
  if (const auto terminal = os::environment_variable("TERM"); !terminal.empty()) {
    asked.environment = {"TERM=" + terminal};
  }
  os::Fd file(memfd_create("command", MFD_CLOEXEC));
  if (!os::write_all(file.get(), encode(asked)) || lseek(file.get(), 0, SEEK_SET) != 0) {
    return os::cannot("pass the command on");
  }
  return file;
}

}  // namespace

Result<int> exec_in_job(Session& session, const std::string& id,
                        const std::vector<std::string>& command) {
  const auto file = TRY(file_with(command));
  const auto socket = TRY(connect_to_job(session, id));
  const auto ended = launch::send(socket.get(), launch::Exec{}, std::array{file.get()})
                         ? attach(socket, false)
                         : std::nullopt;
  if (ended) return ended->status;
  return fail(Code::invalid_state, "the job ended before the command did.\nSee how: tranche why {}",
              id);
}

}  // namespace tranche::cli
