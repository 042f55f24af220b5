#include "cli/jobs/run.h"

#include <sys/socket.h>

#include <csignal>
#include <thread>

#include "cli/instances/images.h"
#include "cli/jobs/attach.h"
#include "cli/jobs/follow.h"
#include "cli/jobs/inheritance.h"
#include "cli/jobs/sync.h"
#include "cli/jobs/variables.h"
#include "cli/output/print.h"
#include "cli/parser/verbs.h"
#include "cli/streams/stand_in.h"
#include "core/text.h"
#include "launch/paths.h"
#include "os/signals.h"
#include "os/unix_socket.h"

namespace tranche::cli {
namespace {

using namespace std::chrono_literals;

/// Each may be several, as in Slurm's afterok:12:13.
Json dependencies_in(const Arguments& options) {
  auto dependencies = Json::object();
  for (const auto* given : {"after", "after_any"}) {
    for (const auto& list : options.all(given)) {
      const bool as_slurm = list.starts_with("afterok:") || list.starts_with("afterany:");
      const auto* key = list.starts_with("afterany:") ? "after_any" : given;
      const auto ids =
          as_slurm ? split(std::string_view(list).substr(list.find(':')), ':') : split(list, ',');
      // An empty one, as from a variable that was never set, must not pass for none.
      if (ids.empty()) dependencies[key].push_back(list);
      for (const auto id : ids) dependencies[key].push_back(id);
    }
  }
  return dependencies;
}

void tell_price(const Json& job) {
  const auto rate = shown_rate(job.value("credits_per_hour", Json()));
  if (rate.empty()) return;
  tell(fmt::format("{} costs project \"{}\" {}{}, by the second.",
                   job.contains("tasks") ? "each task" : "this", shown(job.at("project")),
                   job.contains("tasks") || job.at("state") == "queued" ? "up to " : "", rate));
}

void tell_of_folder(const Json& job, const std::string& expected) {
  const auto folder = optional_at<std::string>(job, "starts_in");
  if (folder && folder != expected && at(job, "image").is_null()) {
    tell(fmt::format("{} starts in {} on the server. To run in a copy of this folder, add --sync.",
                     shown(job.at("id")), printable(*folder)));
  }
}

/// Only the server knows why a command that exited 0 was told to end. `job` is null without it.
int status_at_the_end(const Json& job, int from_init) {
  const bool is_known = job.is_object() && has_finished(job) && job.at("exit_code") == 0;
  return is_known ? exit_status_of(job) : from_init;
}

/// Fails while its sandbox is still to be made, or if it could not be.
Result<os::Fd> connect_to_init(const Json& job) {
  const auto path = optional_at<std::string>(job, "socket");
  if (!path) return Failure(Error{});
  auto socket = os::connect_to(*path, SOCK_SEQPACKET);
  // The caller tries again at once.
  if (!socket) std::this_thread::sleep_for(50ms);
  return socket;
}

/// A submitted job, from the queue to its end.
class Run {
 public:
  Run(Session& session, const os::Signals& ending, const Json& job)
      : session_(&session),
        ending_(&ending),
        id_(job.at("id")),
        follower_(session, id_, ending.fd()),
        watcher_(session, id_),
        is_streamed_(!session.is_local()) {}

  Result<int> attached(Json job) {
    // A stream's output is in the log even if the job has ended before this could join it.
    for (int shown = 0; !has_finished(job) || (is_streamed_ && job.at("attempt") != shown);) {
      const auto socket = connect_to_init(job);
      if (is_streamed_ ? job.at("state") == "queued" : !socket) {
        auto started = TRY(follower_.until("started"));
        if (!started) return give_up();
        job = std::move(*started);
        continue;
      }
      shown = job.value("attempt", 1);
      const auto ended = is_streamed_ ? TRY(follow_stream(job))
                                      : attach(*socket, session_->wants_json(), watcher_);
      if (const auto status = TRY(after_attempt(shown, ended, job))) return *status;
    }
    const int status = conclude(job);
    return status == 0 && lost_output_ ? launch::own_failure_status : status;
  }

  /// Tasks cannot share one input and output.
  Result<int> by_its_log(const Json& job) {
    const int fd = session_->wants_json() ? STDERR_FILENO : STDOUT_FILENO;
    const auto write = [fd](std::string_view bytes) { return os::write_all(fd, bytes); };
    for (const auto& task : job.value("output", Json()).is_null() ? tasks_of(job) : Ids{}) {
      if (!TRY(Follower(*session_, task, ending_->fd()).copy_log_to_the_end(write)))
        return give_up();
    }
    const auto finished = TRY(follower_.until("finished"));
    return finished ? conclude(*finished) : give_up();
  }

  [[nodiscard]] bool was_interrupted() const { return after_ctrl_c_ || ending_->saw_ctrl_c(); }

 private:
  /// The status to exit with, if that is known already. Otherwise it brings `job` up to date.
  Result<std::optional<int>> after_attempt(int attempt, const std::optional<Ended>& ended,
                                           Json& job) {
    lost_output_ = lost_output_ || (ended && ended->lost_output);
    after_ctrl_c_ = ended && ended->after_ctrl_c;
    if (ended && ended->left_running) return TRY(cancel(ended->status));
    if (ended && !lost_output_ && !session_->wants_json()) {
      // So that the slice is free when we return. A server that is down is not waited for.
      job = ask_once(
          {{"jobs", id_, "wait"}, {{"until", "released"}, {"attempt", std::to_string(attempt)}}},
          90s);
      if (!goes_on_after(attempt, job)) return status_at_the_end(job, ended->status);
    } else {
      auto released = TRY(follower_.until("released", attempt));
      if (!released) return TRY(give_up());
      job = std::move(*released);
    }
    // Its command may have taken the Ctrl-C and failed, which is no reason for a retry.
    if (after_ctrl_c_ && !has_finished(job)) return TRY(cancel(os::status_of_signal(SIGINT)));
    tell_if_requeued(job);
    return std::nullopt;
  }

  Result<std::optional<Ended>> follow_stream(const Json& job) {
    const bool keeps_stdout = session_->wants_json();
    Joining joining{
        id_, job.at("attempt"), {}, STDIN_FILENO, keeps_stdout ? STDERR_FILENO : STDOUT_FILENO};
    joining.is_logged = job.at("output").is_null();
    joining.takes_both_as_one = own_stream_shape(keeps_stdout).merged;
    return stand_in_for(*session_, std::move(joining), watcher_).map_error([&](Error error) {
      if (error.code != Code::internal && error.code != Code::invalid_state)
        error.message += fmt::format("\n{0} goes on. To join it again: tranche attach {0}", id_);
      return error;
    });
  }

  /// If it does not, this says how it ended.
  [[nodiscard]] bool goes_on_after(int attempt, const Json& job) const {
    if (!job.is_object()) return false;
    if (!has_finished(job) && job.value("attempt", attempt) != attempt) return true;
    tell_how_it_ended(job, watcher_.told());
    return false;
  }

  void tell_if_requeued(const Json& job) const {
    if (has_finished(job)) return;
    const auto& last = job.at("earlier_attempts").back();
    const std::string message = last.at("message");
    tell(fmt::format("{} is queued again: {}", id_,
                     message.empty()
                         ? fmt::format("it exited with status {}.", shown(last.at("exit_code")))
                         : message));
  }

  /// Not an object if there was no answer.
  Json ask_once(const http::Target& target, Duration longest) {
    const auto response = session_->send("GET", target, {}, {longest, ending_->fd()});
    return parse_json(response.value_or(std::nullopt).value_or(http::Response{}).body);
  }

  [[nodiscard]] int conclude(const Json& job) const {
    if (session_->wants_json()) print_json(job);
    tell_how_it_ended(job, watcher_.told());
    return exit_status_of(job);
  }

  Result<int> give_up() { return cancel(os::status_of_signal(ending_->take().value_or(SIGINT))); }

  Result<int> cancel(int status) {
    http::Target target{{"jobs", id_, "cancel"}};
    if (status == os::status_of_signal(SIGHUP)) target.query["hung_up"] = "true";
    const auto job = session_->call("POST", target);
    if (session_->wants_json()) print_json(TRY(job));
    tell(job ? fmt::format("cancelled {}.", id_) : job.error().message);
    if (!job && is_streamed_)
      tell(fmt::format("{0} may go on. To join it again: tranche attach {0}", id_));
    return status;
  }

  Session* session_;
  const os::Signals* ending_;
  std::string id_;
  Follower follower_;
  JobWatcher watcher_;
  bool is_streamed_;
  bool after_ctrl_c_ = false;
  bool lost_output_ = false;
};

}  // namespace

Result<Json> request_for(Session& session, const Arguments& options, bool attaches) {
  auto request = body_of(options.fields);
  request["no_wait"] = options.has("no_wait");
  request.update(dependencies_in(options));
  if (options.fields.contains("gpus"))
    request["gpus"] = parse_integer<int>(options.fields.at("gpus")).value_or(-1);
  if (options.lists.contains("volume"))
    request["volumes"] = absolute_volumes(options.all("volume"));
  for (const auto* toggle : {"no_preempt", "strict_compute", "entrypoint"}) {
    if (options.has(toggle)) request[toggle] = true;
  }

  // Somebody at a terminal would rather be told than have it start again later.
  const bool on_terminal = attaches && (isatty(STDIN_FILENO) != 0 || isatty(STDOUT_FILENO) != 0);
  if (on_terminal || options.has("no_requeue")) request["no_requeue"] = true;
  if (on_terminal) request["pause"] = !options.has("no_requeue");
  if (options.has("pause") || options.has("no_pause")) request["pause"] = options.has("pause");
  if (request.contains("image"))
    request["image"] = TRY(pull_image(session, request["image"])).at("id");
  return request;
}

Result<os::Fd> stage_job_context(Session& session, const launch::Context& asked, bool attaches,
                                 Json& request) {
  auto context = asked;
  const auto folder = optional_at<std::string>(request, "directory");
  if (shares_files_with(session)) {
    context = TRY(inherited_context(asked.command));
    if (folder) context = TRY(moved_to(*folder, std::move(context)));
    request["directory"] = context.directory;
  }
  context.overrides = asked.overrides;
  if (session.is_local()) {
    request["attached"] = attaches;
  } else if (attaches) {
    const auto shape = own_stream_shape(session.wants_json());
    request["stream"] = {{"interactive", shape.interactive},
                         {"output_is_terminal", shape.output_is_terminal},
                         {"errors_are_terminal", shape.errors_are_terminal},
                         {"merged", shape.merged},
                         {"rows", shape.rows},
                         {"columns", shape.columns},
                         {"term", shape.term}};
  }
  // JSON carries any command that is UTF-8.
  const bool is_text = parse_json(to_text(Json(asked.command))) == Json(asked.command);
  const bool has_own_entry =
      request.value("entrypoint", false) || (asked.command.empty() && request.contains("command"));
  if (!session.is_local() && has_own_entry) context = {.overrides = context.overrides};
  if (context.directory.empty() && context.overrides.empty() && is_text) return os::Fd();
  // An attached job does not outlive the machine, so only a detached one's must be on disk.
  auto staged = TRY(stage_context(session, std::move(context), !attaches));
  request["context"] = staged.id;
  return std::move(staged.file);
}

os::Signals signals_that_end() {
  return os::Signals(unless_ignored({SIGINT, SIGTERM, SIGHUP, SIGQUIT}));
}

void tell_of_submission(const Session& session, const Json& job) {
  if (session.simulated() && isatty(STDERR_FILENO) != 0) tell("the cards are simulated.");
  tell_price(job);
  if (job.at("state") == "queued") tell(job.at("message").get<std::string>());
}

Result<int> run_job(Session& session, const Arguments& options) {
  const bool attaches = !options.has("detach") && !options.fields.contains("array");
  auto request = TRY(request_for(session, options, attaches));
  request["command"] = options.words;
  std::error_code gone;
  const std::string here = std::filesystem::current_path(gone);
  if (!session.is_local()) request["caller_directory"] = here;
  // Before anything is sent, since it may be refused.
  auto variables = TRY(variables_in(options));
  if (options.has("sync")) TRY(sync_for(session, request));
  const auto context = TRY(stage_job_context(
      session, {.command = options.words, .overrides = std::move(variables)}, attaches, request));

  const auto ending = signals_that_end();
  const auto job = TRY(session.call("POST", {{"jobs"}}, request));
  if (options.has("detach") && session.wants_json()) {
    print_json(job);
    return 0;
  }
  tell_of_submission(session, job);
  if (!session.is_local()) tell_of_folder(job, request.value("directory", here));
  if (!options.has("detach")) return see_to_its_end(session, ending, job, attaches);
  if (const auto notice = optional_at<std::string>(job, "notice")) tell(*notice);
  print(shown(job.at("id")) + '\n');
  return 0;
}

Result<int> see_to_its_end(Session& session, const os::Signals& ending, const Json& job,
                           bool attaches) {
  Run run(session, ending, job);
  const int status =
      TRY(attaches && job.at("attached") == true ? run.attached(job) : run.by_its_log(job));
  // A shell reads either as 130, but leaves a loop only if its command died of the signal. The
  // leader of a session has no shell above it.
  if (status == os::status_of_signal(SIGINT) && run.was_interrupted() && getsid(0) != getpid()) {
    os::suffer(SIGINT);
  }
  return status;
}

}  // namespace tranche::cli
