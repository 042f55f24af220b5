#include "cli/streams/errand.h"

#include <sys/socket.h>

#include <csignal>
#include <future>
#include <thread>

#include "cli/jobs/follow.h"
#include "cli/jobs/run.h"
#include "cli/output/print.h"
#include "cli/streams/stand_in.h"
#include "core/text.h"
#include "os/secrets.h"
#include "os/unix_socket.h"

namespace tranche::cli {
namespace {

/// A program that started now could take the GPU memory that the others are about to be given back.
Result<> wait_until_awake(Session& session, const std::string& run) {
  for (bool told = false;; std::this_thread::sleep_for(std::chrono::milliseconds(500))) {
    const auto job = TRY(Follower(session, run).settled());
    const auto& pause = job.at("pause");
    if (pause.is_null() || pause.at("resumes") == false) return {};
    if (!std::exchange(told, true)) tell(job.at("message").get<std::string>());
  }
}

}  // namespace

Joining Entry::for_command(std::vector<std::string> command) const {
  return {job, attempt, {.session = os::random_hex(8), .command = std::move(command)}};
}

Result<Work> find_work(Session& session, const std::string& name) {
  const auto job = session.get({{"jobs", name}});
  if (job && !has_finished(*job)) return Work{"jobs", true, *job};
  if (!job && job.error().code != Code::not_found) return Failure(job.error());
  if (const auto instance = session.get({{"instances", name}})) {
    const bool runs = instance->at("state") == "running" || instance->at("state") == "suspended";
    if (runs || !job) return Work{"instances", runs, *instance};
  }
  if (job) return Work{"jobs", false, *job};
  return fail(
      Code::not_found,
      "there is no job or instance \"{}\".\nSee yours: tranche ps --all, or tranche instance list",
      printable(name));
}

Result<Entry> enter(Session& session, const char* kind, const std::string& name) {
  while (true) {
    const auto entry = TRY(session.call("POST", {{kind, name, "exec"}}));
    if (entry.at("waking") == false) {
      return Entry{entry.at("job"), entry.at("attempt"), entry.at("in_container"),
                   entry.at("shell"), entry.value("socket", "")};
    }
    TRY(wait_until_awake(session, entry.at("job")));
  }
}

Result<> run_errand(Session& session, Joining joining,
                    const std::function<Result<>(int socket)>& talk) {
  (void)signal(SIGPIPE, SIG_IGN);
  const auto ending = signals_that_end();
  const auto ends = TRY(os::make_socket_pair());
  auto errors = TRY(os::make_pipe());
  joining.input = joining.output = ends.second.get();
  joining.errors = errors.write.get();
  auto carried = std::async(std::launch::async, [&] {
    auto status = carry_stream(session, std::move(joining), ending.fd());
    shutdown(ends.second.get(), SHUT_RDWR);
    return status;
  });
  auto talked = talk(ends.first.get());
  const bool was_cut = !talked && (talked.error().code == Code::unavailable || errno == EPIPE);
  // What is left unread must not hold the errand up.
  shutdown(ends.first.get(), talked ? SHUT_WR : SHUT_RDWR);
  const int status = TRY(carried.get());
  if (ending.take()) return fail(Code::invalid_state, "it was interrupted.\nRun it again.");
  errors.write.reset();
  if (status == 0 || (!talked && !was_cut)) return talked;
  std::string said(trim(os::read_to_end(errors.read.get(), "its errors").value_or("")));
  if (said.empty()) said = fmt::format("the other side ended with status {}", status);
  if (said.find('\n') == std::string::npos) said += ".\nCheck the path, and your rights there.";
  return fail(
      said.find("No such file") == std::string::npos ? Code::invalid_argument : Code::not_found,
      "{}", said);
}

}  // namespace tranche::cli
