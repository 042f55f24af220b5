#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>

#include <csignal>
#include <thread>

#include "cli/attach.h"
#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/inheritance.h"
#include "cli/print.h"
#include "os/signals.h"
#include "os/unix_socket.h"

namespace tranche::cli {
namespace {

using namespace std::chrono_literals;

/// Saves the caller's context where the job's `init` will find it. The file stays locked for as
/// long as the descriptor is open, which is how the server knows that its caller is still there.
Result<os::Fd> stage_context(Session& session, const RunOptions& options, Json& request) {
  const auto context = TRY(inherited_context(options.command));
  const auto staged = TRY(session.call("POST", {{"contexts"}}));
  auto file = TRY(os::open_file(staged.at("path").get<std::string>(), O_WRONLY | O_NOFOLLOW));
  // An attached job does not outlive the machine, so only a detached one's must be on disk.
  if (flock(file.get(), LOCK_EX) != 0 || !os::write_all(file.get(), encode(context)) ||
      (options.detach && fsync(file.get()) != 0)) {
    return os::cannot("save the job's environment on the server's disk");
  }
  request.update({{"context", staged.at("id")},
                  {"directory", context.directory},
                  {"attached", !options.detach}});
  return file;
}

Result<Json> submit(Session& session, const RunOptions& options, const Json& request) {
  auto job = session.call("POST", {{"jobs"}}, request);
  // On the socket the server has just answered, so it may have gone after its commit.
  if (job || !session.lost_contact() || !session.is_local() || !options.detach) return job;
  return fail(Code::unavailable,
              "the server went away before it answered, so the job may have been accepted.\n"
              "Look before you submit it again: tranche ps --all");
}

/// A submitted job, from the queue to its end.
class Run {
 public:
  Run(Session& session, const os::Signals& ending, const Json& job)
      : session_(&session),
        ending_(&ending),
        id_(job.at("id")),
        follower_(session, id_, ending.fd()) {}

  Result<int> attached(Json job) {
    std::optional<Ended> ended;
    while (!has_finished(job)) {
      if (const auto path = optional_at<std::string>(job, "socket")) {
        if (const auto socket = os::connect_to(*path, SOCK_SEQPACKET)) {
          ended = attach(*socket, session_->wants_json());
          break;
        }
        // Its sandbox is still to be made, or could not be.
        std::this_thread::sleep_for(50ms);
      }
      auto started = TRY(follower_.until("started"));
      if (!started) return give_up();
      job = std::move(*started);
    }
    after_ctrl_c_ = ended && ended->after_ctrl_c;
    if (ended && !session_->wants_json()) return confirm(ended->status);
    const auto finished = TRY(follower_.until("finished"));
    return finished ? conclude(*finished) : give_up();
  }

  /// From another machine there are no descriptors to hand over.
  Result<int> by_its_log() {
    const int fd = session_->wants_json() ? STDERR_FILENO : STDOUT_FILENO;
    const auto write = [fd](std::string_view bytes) { return os::write_all(fd, bytes); };
    const auto finished = TRY(follower_.copy_log_to_the_end(write));
    return finished ? conclude(*finished) : give_up();
  }

  [[nodiscard]] bool was_interrupted() const { return after_ctrl_c_ || ending_->saw_ctrl_c(); }

 private:
  /// Waits until the end is on record and the slice is free, but not for a server that is down.
  int confirm(int status) {
    const auto response =
        session_->send("GET", {{"jobs", id_, "wait"}}, {}, {.interrupt = ending_->fd()});
    const auto job = parse_json(response.value_or(std::nullopt).value_or(http::Response{}).body);
    if (job.is_object()) tell_how_it_ended(job);
    return status;
  }

  [[nodiscard]] int conclude(const Json& job) const {
    if (session_->wants_json()) print_json(job);
    tell_how_it_ended(job);
    return exit_status_of(job);
  }

  Result<int> give_up() {
    const int signal = ending_->take().value_or(SIGINT);
    const auto job = session_->call("POST", {{"jobs", id_, "cancel"}});
    if (session_->wants_json()) print_json(TRY(job));
    tell(job ? fmt::format("cancelled {}.", id_) : job.error().message);
    return os::status_of_signal(signal);
  }

  Session* session_;
  const os::Signals* ending_;
  std::string id_;
  Follower follower_;
  bool after_ctrl_c_ = false;
};

}  // namespace

Result<int> run_job(Session& session, const RunOptions& options) {
  auto request = body_of(options.fields);
  request.update(
      {{"command", options.command}, {"gpus", options.gpus}, {"no_wait", options.no_wait}});
  const auto context =
      session.is_local() ? TRY(stage_context(session, options, request)) : os::Fd();
  const os::Signals ending(unless_ignored({SIGINT, SIGTERM, SIGHUP, SIGQUIT}));
  const auto job = TRY(submit(session, options, request));

  if (options.detach && session.wants_json()) {
    print_json(job);
    return 0;
  }
  if (session.simulated() && isatty(STDERR_FILENO) != 0) tell("the cards are simulated.");
  if (job.at("state") == "queued") tell(job.at("message").get<std::string>());
  if (options.detach) {
    print(shown(job.at("id")) + '\n');
    return 0;
  }
  Run run(session, ending, job);
  const int status = TRY(session.is_local() ? run.attached(job) : run.by_its_log());
  // A shell reads either as 130, but leaves a loop only if its command died of the signal. The
  // leader of a session has no shell above it.
  if (status == os::status_of_signal(SIGINT) && run.was_interrupted() && getsid(0) != getpid()) {
    os::suffer(SIGINT);
  }
  return status;
}

}  // namespace tranche::cli
