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

struct Entry {
  os::Fd socket;
  bool in_container = false;
};

/// A job reads as running a moment before its sandbox is made.
Result<Entry> enter(Session& session, const char* kind, const std::string& id) {
  constexpr int most_tries = 200;
  for (int tries = 0; tries < most_tries; ++tries) {
    const auto entry = TRY(session.call("POST", {{kind, id, "exec"}}));
    if (auto socket = os::connect_to(entry.at("socket").get<std::string>(), SOCK_SEQPACKET)) {
      return Entry{std::move(*socket), entry.value("in_container", false)};
    }
    std::this_thread::sleep_for(50ms);
  }
  return fail(Code::unavailable, "{} does not answer.\nSee what is wrong: tranche doctor", id);
}

/// Where the command is empty, `init` chooses a shell.
Result<os::Fd> file_with(const std::vector<std::string>& command, bool is_job, bool in_container) {
  launch::Context asked{.command = command};
  const auto shell = in_container ? "" : os::environment_variable("SHELL");
  if (command.empty() && is_job && !in_container)
    asked.command = {shell.empty() ? "/bin/sh" : shell};
  if (command.empty() && !shell.empty()) asked.environment.push_back("SHELL=" + shell);
  if (const auto terminal = os::environment_variable("TERM"); !terminal.empty()) {
    asked.environment.push_back("TERM=" + terminal);
  }
  os::Fd file(memfd_create("command", MFD_CLOEXEC));
  if (!os::write_all(file.get(), encode(asked)) || lseek(file.get(), 0, SEEK_SET) != 0) {
    return os::cannot("pass the command on");
  }
  return file;
}

}  // namespace

Result<int> exec_in(Session& session, const char* kind, const std::string& id,
                    const std::vector<std::string>& command) {
  const bool is_job = std::string_view(kind) == "jobs";
  const auto [socket, in_container] = TRY(enter(session, kind, id));
  const auto file = TRY(file_with(command, is_job, in_container));
  const auto ended = launch::send(socket.get(), launch::Exec{}, std::array{file.get()})
                         ? attach(socket, false)
                         : std::nullopt;
  if (ended) return ended->status;
  if (!is_job) {
    return fail(Code::invalid_state,
                "the instance stopped before the command ended.\nSee why: tranche instance show {}",
                id);
  }
  return fail(Code::invalid_state, "the job ended before the command did.\nSee how: tranche why {}",
              id);
}

}  // namespace tranche::cli
