// `exec` and `attach`: the ways into a job that runs.

#include "launch/exec.h"

#include <array>
#include <csignal>

#include "cli/jobs/follow.h"
#include "cli/jobs/variables.h"
#include "cli/output/print.h"
#include "cli/parser/verbs.h"
#include "cli/streams/errand.h"
#include "cli/streams/stand_in.h"
#include "launch/attach.h"
#include "os/process.h"
#include "os/signals.h"

namespace tranche::cli {
namespace {

Result<std::optional<Ended>> exec_here(Session& session, const char* kind, const std::string& id,
                                       Entry entry, launch::Context asked) {
  const auto socket =
      TRY(launch::connect_to_init(id, [&, is_first = true]() mutable -> Result<os::Path> {
        if (!std::exchange(is_first, false)) entry = TRY(enter(session, kind, id));
        return entry.socket;
      }));
  if (auto term = os::environment_variable("TERM"); !term.empty())
    asked.environment.insert(asked.environment.begin(), "TERM=" + term);
  JobWatcher watcher(session, entry.job);
  const auto file = TRY(launch::file_with(asked));
  return launch::send(socket.get(), launch::Exec{}, std::array{file.get()})
             ? attach(socket, false, watcher)
             : std::nullopt;
}

Result<std::optional<Ended>> exec_afar(Session& session, const Entry& entry,
                                       launch::Context asked) {
  auto joining = entry.for_command(std::move(asked.command));
  joining.order.environment = std::move(asked.environment);
  joining.order.shape = own_stream_shape(false);
  JobWatcher watcher(session, entry.job);
  return stand_in_for(session, std::move(joining), watcher);
}

Result<int> exec_in_job(Session& session, const Arguments& typed) {
  auto id = typed.name();
  if (typed.fields.contains("node")) {
    id = TRY(session.call("POST", {{"jobs", id, "exec"}, {{"node", typed.fields.at("node")}}}))
             .at("job")
             .get<std::string>();
  }
  return exec_in(session, "jobs", id, typed.words, TRY(variables_in(typed)));
}

Result<> check_can_be_joined(const Json& job) {
  const auto id = shown(job.at("id"));
  if (job.contains("tasks"))
    return fail(Code::invalid_argument,
                "{0} is an array.\nName one of its tasks, or use: tranche logs -f {0}", id);
  if (job.value("has_stream", false)) return {};
  return fail(
      Code::invalid_argument,
      "{0} is not a command of yours that can be joined.\nFollow its output: tranche logs -f {0}",
      id);
}

Result<int> attach_to_job(Session& session, const Arguments& typed) {
  auto job = TRY(session.get({{"jobs", typed.name()}}));
  TRY(check_can_be_joined(job));
  const std::string id = job.at("id");
  if (job.at("state") == "queued") tell(job.at("message").get<std::string>());
  if (isatty(STDERR_FILENO) != 0 && !has_finished(job))
    tell(fmt::format(
        "Ctrl-C goes to {}. To leave it running press Ctrl-\\, or Ctrl-] if it has a terminal.",
        id));
  Follower follower(session, id);
  JobWatcher watcher(session, id);
  do {
    job = TRY(follower.until("started")).value_or(job);
    const int output = session.wants_json() ? STDERR_FILENO : STDOUT_FILENO;
    Joining joining{id, job.at("attempt"), {}, STDIN_FILENO, output};
    joining.is_logged = job.at("output").is_null();
    joining.takes_both_as_one = true;
    const auto ended = TRY(stand_in_for(session, joining, watcher, Parting::leave_it_running));
    if (ended && ended->left_running) {
      tell(fmt::format("{0} goes on. To join it again: tranche attach {0}", id));
      return ended->status == os::status_of_signal(SIGQUIT) ? 0 : ended->status;
    }
    job = TRY(follower.until("released", joining.attempt)).value_or(job);
  } while (!has_finished(job));
  if (session.wants_json()) print_json(job);
  tell_how_it_ended(job, watcher.told());
  return exit_status_of(job);
}

}  // namespace

Result<int> exec_in(Session& session, const char* kind, const std::string& id,
                    const std::vector<std::string>& command, std::vector<std::string> variables) {
  const auto entry = TRY(enter(session, kind, id));
  const bool is_here = !entry.socket.empty();
  const auto shell = is_here ? os::environment_variable("SHELL") : entry.shell;
  if (command.empty() && !entry.in_container && !shell.empty())
    variables.insert(variables.begin(), "SHELL=" + shell);
  launch::Context asked{.command = command, .environment = std::move(variables)};
  const auto ended = TRY(is_here ? exec_here(session, kind, id, entry, std::move(asked))
                                 : exec_afar(session, entry, std::move(asked)));
  if (ended) return ended->status;
  if (std::string_view(kind) != "jobs") {
    return fail(Code::invalid_state,
                "the instance stopped before the command ended.\nSee why: tranche instance show {}",
                id);
  }
  return fail(Code::invalid_state, "the job ended before the command did.\nSee how: tranche why {}",
              id);
}

std::vector<Verb> joining_verbs() {
  constexpr auto id = operand("ID", "A job's id, or the name of one of yours");
  return {{"exec",
           "Run a command, or your shell, inside a running job of yours",
           exec_in_job,
           {id,
            {"COMMAND", "After --, if it has flags", Flag::Kind::words},
            value("--node", "RANK", "Of a job on several nodes: in that part (default 0)"),
            env_flag,
            env_file_flag},
           true},
          {"attach",
           "Join a job of yours: its output so far and from now on, its input and its status",
           attach_to_job,
           {id},
           true}};
}

}  // namespace tranche::cli
