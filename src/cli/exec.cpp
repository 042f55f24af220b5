#include <sys/mman.h>
#include <sys/socket.h>

#include <array>
#include <thread>

#include "cli/attach.h"
#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/print.h"
#include "launch/attach.h"
#include "launch/context.h"
#include "os/process.h"

namespace tranche::cli {
namespace {

using namespace std::chrono_literals;

struct Entry {
  os::Fd socket;
  bool in_container = false;
  std::string job;
};

/// A program that started now could take the GPU memory that the others are about to be given back.
Result<> wait_until_awake(Session& session, const std::string& run) {
  for (bool told = false;; std::this_thread::sleep_for(500ms)) {
    const auto job = TRY(Follower(session, run).settled());
    const auto& pause = job.at("pause");
    if (pause.is_null() || pause.at("resumes") == false) return {};
    if (!std::exchange(told, true)) tell(job.at("message").get<std::string>());
  }
}

/// A job reads as running a moment before its sandbox is made.
Result<Entry> enter(Session& session, const char* kind, const std::string& id) {
  constexpr int most_tries = 200;
  for (int tries = 0; tries < most_tries; ++tries) {
    const auto entry = TRY(session.call("POST", {{kind, id, "exec"}}));
    if (entry.value("waking", false)) {
      TRY(wait_until_awake(session, entry.at("job")));
      continue;
    }
    if (auto socket = os::connect_to(entry.at("socket").get<std::string>(), SOCK_SEQPACKET)) {
      return Entry{std::move(*socket), entry.value("in_container", false), entry.value("job", id)};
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
  const auto [socket, in_container, job] = TRY(enter(session, kind, id));
  Companion companion(session, job);
  const auto file = TRY(file_with(command, is_job, in_container));
  const auto ended = launch::send(socket.get(), launch::Exec{}, std::array{file.get()})
                         ? attach(socket, false, companion)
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
