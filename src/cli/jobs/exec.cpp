#include "launch/exec.h"

#include <sys/socket.h>

#include <array>
#include <thread>

#include "cli/jobs/attach.h"
#include "cli/jobs/follow.h"
#include "cli/output/print.h"
#include "cli/parser/commands.h"
#include "launch/attach.h"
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

}  // namespace

Result<int> exec_in(Session& session, const char* kind, const std::string& id,
                    const std::vector<std::string>& command) {
  const bool is_job = std::string_view(kind) == "jobs";
  const auto [socket, in_container, job] = TRY(enter(session, kind, id));
  JobWatcher watcher(session, job);
  const auto file =
      TRY(launch::file_with({command, is_job, in_container, os::environment_variable("SHELL"),
                             os::environment_variable("TERM")}));
  const auto ended = launch::send(socket.get(), launch::Exec{}, std::array{file.get()})
                         ? attach(socket, false, watcher)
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
