// The WebSockets of events and of terminals.

#include "api/auth/callers.h"
#include "api/bodies/orders.h"
#include "api/streams/kept_terminals.h"
#include "api/streams/visits.h"
#include "control/auth/access.h"
#include "control/jobs/job_lookup.h"
#include "os/accounts.h"
#include "os/background.h"
#include "os/concurrency_limit.h"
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

Result<os::Fd> start_shell(const Call& call, const Job& job) {
  static const os::ConcurrencyLimit limit("terminals", 32, 500);
  auto permit = TRY(limit.take(call.caller.name));
  auto ends = TRY(os::make_socket_pair());
  const launch::ExecOrder order{.is_job = job.instance().empty(),
                                .in_container = job.spec.container && job.spec.container->image,
                                .shell = shell_of(call.caller),
                                .terminal = "xterm-256color"};
  os::in_background([call, job, order, permit = std::move(permit), stream = std::move(ends.first)] {
    call.streams()->serve_terminal(job, order, stream, [&] {
      if (!order.is_job) (void)visit(*call.backend, job);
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
  TRY(check_can_enter(call, job));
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
  const auto found = TRY(control::find_job(*call.snapshot(), call.caller, call.names.at(0)));
  return open_terminal(call, found.job);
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
          {"openJobTerminal", open_in_job},
          {"closeTerminal", close_terminal},
          {"openInstanceTerminal", open_in_instance, hold_until_awake}};
}

}  // namespace tranche::api
