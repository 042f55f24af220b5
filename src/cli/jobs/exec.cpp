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

/// A program that started now could take the GPU memory that the others are about to be given back.
Result<> wait_until_awake(Session& session, const std::string& run) {
  for (bool told = false;; std::this_thread::sleep_for(500ms)) {
    const auto job = TRY(Follower(session, run).settled());
    const auto& pause = job.at("pause");
    if (pause.is_null() || pause.at("resumes") == false) return {};
    if (!std::exchange(told, true)) tell(job.at("message").get<std::string>());
  }
}

}  // namespace

Result<int> exec_in(Session& session, const char* kind, const std::string& id,
                    const std::vector<std::string>& command) {
  const bool is_job = std::string_view(kind) == "jobs";
  Json entry;
  const auto socket = TRY(launch::connect_to_init(id, [&]() -> Result<os::Path> {
    entry = TRY(session.call("POST", {{kind, id, "exec"}}));
    if (!entry.value("waking", false)) return entry.at("socket").get<std::string>();
    // No socket is at an empty path, so it asks again.
    return wait_until_awake(session, entry.at("job")).map([] { return os::Path(); });
  }));
  JobWatcher watcher(session, entry.value("job", id));
  const auto file =
      TRY(launch::file_with({command, is_job, entry.value("in_container", false),
                             os::environment_variable("SHELL"), os::environment_variable("TERM")}));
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
