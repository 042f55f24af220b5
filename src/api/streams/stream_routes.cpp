// The ways into running work, and the WebSocket of events.

#include "api/auth/callers.h"
#include "api/routes/jobs.h"
#include "api/streams/kept_terminals.h"
#include "api/streams/terminal.h"
#include "api/streams/visits.h"
#include "control/auth/access.h"
#include "control/jobs/job_lookup.h"
#include "os/accounts.h"
#include "os/background.h"
#include "os/concurrency_limit.h"
#include "os/secrets.h"
#include "os/unix_socket.h"

namespace tranche::api {
namespace {

constexpr std::chrono::minutes longest_waking{2};

Result<http::Response> listen_to_events(const Call& call) {
  TRY(check_is_upgrade(call));
  return upgrade_to(TRY(call.backend->events->listen(call.caller.name)));
}

std::string shell_of(const Caller& caller) {
  const auto shell = caller.local ? os::account_of(caller.local->uid).shell : "";
  // An account with no login can run any command as a job all the same.
  return shell.empty() || shell.ends_with("/nologin") || shell.ends_with("/false") ? "/bin/bash"
                                                                                   : shell;
}

Result<Job> job_to_enter(const Call& call) {
  const auto snapshot = call.snapshot();
  auto job = TRY(part_in(call, *snapshot));
  if (job.is_pod()) {
    return fail(
        Code::invalid_argument,
        "{} stands for a pod that Tranche did not make.\nUse: kubectl exec -it -n {} {} -- sh",
        to_text(job.id), job.pod().space, job.pod().name);
  }
  TRY(control::check_may_enter(call.caller, snapshot->state(), job));
  return job;
}

http::Response entry_to(const Call& call, const Job& job, bool is_waking) {
  Json entry{{"job", to_text(job.id)},
             {"attempt", job.attempt_number()},
             {"waking", is_waking},
             {"in_container", job.has_image()},
             {"shell", shell_of(call.caller)}};
  if (const auto* local = call.local_callers()) entry["socket"] = local->exec_socket_of(job);
  return json_response(entry);
}

Result<http::Response> enter_job(const Call& call) {
  return entry_to(call, TRY(job_to_enter(call)), false);
}

Result<http::Response> enter_instance(const Call& call) {
  const auto run = TRY(run_to_visit(*call.backend, call.caller, call.names.at(0)));
  if (run.is_vm()) {
    return fail(Code::invalid_argument,
                "{} is a VM, which is entered through SSH.\nOpen its /ssh or /console.",
                run.known_as());
  }
  return entry_to(call, run, TRY(visit(*call.backend, run)));
}

Result<http::Response> open_command_stream(const Call& call) {
  static const os::ConcurrencyLimit limit("streams of commands", 256, 2048);
  const auto job = TRY(job_to_enter(call));
  TRY(check_is_upgrade(call));
  if (const auto attempt = TRY(call.number("attempt"));
      attempt && attempt != job.attempt_number()) {
    return fail(Code::invalid_state, "{0} is not at its attempt {1}.\nSee: tranche why {0}",
                to_text(job.id), *attempt);
  }
  auto permit = TRY(limit.take(call.caller.name));
  auto response = upgrade_to(TRY(call.sessions().streams().open_stream(job)));
  response.permit = std::move(permit);
  return response;
}

Result<os::Fd> start_shell(const Call& call, const Job& job) {
  static const os::ConcurrencyLimit limit("terminals", 32, 500);
  auto permit = TRY(limit.take(call.caller.name));
  auto ends = TRY(os::make_socket_pair());
  launch::StreamOrder order{
      .session = os::random_hex(8),
      .shape = {.interactive = true, .merged = true, .term = "xterm-256color"}};
  if (!job.has_image()) order.environment = {"SHELL=" + shell_of(call.caller)};
  os::in_background([call, job, order, permit = std::move(permit), viewer = std::move(ends.first)] {
    serve_terminal([&] { return call.sessions().streams().open_stream(job); }, order, viewer,
                   [&] {
                     if (job.is_instance_run()) (void)visit(*call.backend, job);
                   });
  });
  return std::move(ends.second);
}

/// Each sign-in has its own, so that ending one ends its terminals and no others.
Result<std::string> kept_name(const Call& call, const Job& job) {
  return fmt::format("{} {} {} {} {}", job.attempt_id(), TRY(call.number("keep")).value_or(0),
                     call.session, call.token, call.caller.name);
}

Result<http::Response> open_terminal(const Call& call, const Job& job) {
  TRY(control::check_may_enter(call.caller, call.snapshot()->state(), job));
  TRY(check_is_upgrade(call));
  if (!call.parameter("keep")) return upgrade_to(TRY(start_shell(call, job)));
  const auto name = TRY(kept_name(call, job));
  return upgrade_to(TRY(call.backend->terminals->attach(
      name, [&] { return start_shell(call, job); },
      [call] { return call.on_socket || is_still_signed_in(call); })));
}

Result<http::Response> close_terminal(const Call& call) {
  const auto found = TRY(control::find_job(*call.snapshot(), call.caller, call.names.at(0)));
  TRY(control::check_owns(call.caller, found.job, "close a terminal of"));
  call.backend->terminals->close(TRY(kept_name(call, found.job)));
  return json_response({{"id", found.id()}});
}

Result<http::Response> open_in_job(const Call& call) {
  return open_terminal(call, TRY(job_to_enter(call)));
}

Result<http::Response> open_in_instance(const Call& call) {
  return open_terminal(call, TRY(run_to_visit(*call.backend, call.caller, call.names.at(0))));
}

/// A program that started now could take the GPU memory that the others are about to be given back.
Result<> hold_until_awake(const Call& call, std::function<void()> resume) {
  const auto run = TRY(run_to_visit(*call.backend, call.caller, call.names.at(0)));
  TRY(visit(*call.backend, run));
  call.backend->service->when(
      [id = run.id](const State& state) {
        return !state.jobs.contains(id) || state.jobs.at(id).pause() == nullptr;
      },
      longest_waking, std::move(resume));
  return {};
}

}  // namespace

std::vector<Route> stream_routes() {
  return {{"listenToEvents", listen_to_events},
          {"enterJob", enter_job},
          {"enterInstance", enter_instance},
          {"openStream", open_command_stream},
          {"openJobTerminal", open_in_job},
          {"closeTerminal", close_terminal},
          {"openInstanceTerminal", open_in_instance, hold_until_awake}};
}

}  // namespace tranche::api
