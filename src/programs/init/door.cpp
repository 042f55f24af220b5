#include "programs/init/door.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "launch/attach.h"
#include "launch/paths.h"
#include "os/process.h"
#include "programs/init/instance.h"
#include "programs/init/saved_context.h"
#include "programs/init/supervise.h"

namespace tranche::init {
namespace {

using launch::Frame;

constexpr std::chrono::seconds longest_greeting{20};

Result<launch::Context> context_for(const launch::Context& asked, const launch::LaunchSpec& spec) {
  auto context = TRY(read_context(spec));
  context.command = asked.command.empty() ? shell_for(spec, asked) : asked.command;
  context.ignored_signals.clear();
  context.overrides.insert(context.overrides.end(), asked.environment.begin(),
                           asked.environment.end());
  return context;
}

Result<int> serve_descriptors(os::Fd caller, const launch::LaunchSpec& spec,
                              const os::Signals& signals) {
  launch::Exec exec;
  std::vector<os::Fd> received;
  if (!launch::receive(caller.get(), exec, received) || received.empty())
    return launch::own_failure_status;
  const auto asked =
      launch::decode_context(TRY(os::read_to_end(received.front().get(), "the command")));
  auto streams = TRY(greet(caller, {}, true));
  const auto context = TRY(context_for(asked, spec));
  return see_through(context, spec, std::move(streams), {std::move(caller)}, signals);
}

Result<int> start_session(const launch::StreamOrder& order, os::Fd stream,
                          const launch::LaunchSpec& spec, const os::Signals& signals) {
  launch::Context asked{.command = order.command, .environment = order.environment};
  if (!order.shape.term.empty()) asked.environment.push_back("TERM=" + order.shape.term);
  const auto context = TRY(context_for(asked, spec));
  auto streams = TRY(streams_like(order.shape, {}));
  // So that a command which cannot be run says so to the caller.
  dup2(streams.of_command.back().fd.get(), STDERR_FILENO);
  StreamKeeper keeper(order.session, StreamKeeper::Role::needed);
  if (!StreamKeeper::hand_over(order, stream.get())) return os::cannot("keep its stream");
  stream.reset();
  return see_through(context, spec, std::move(streams), {.keeper = &keeper}, signals);
}

Result<int> serve_stream(const os::Fd& caller, const launch::LaunchSpec& spec,
                         const os::Signals& signals, bool may_start) {
  launch::Door door;
  std::vector<os::Fd> received;
  if (!launch::receive(caller.get(), door, received) || received.empty())
    return launch::own_failure_status;
  launch::FrameLink link(std::move(received.front()));
  const auto first = link.await(longest_greeting);
  if (!first || first->kind != Frame::Kind::open) return launch::own_failure_status;
  const auto order = launch::decode_stream_order(first->payload);
  const bool is_a_name = order.session.size() <= 32 &&
                         order.session.find_first_not_of("0123456789abcdef") == std::string::npos;
  if (is_a_name && StreamKeeper::hand_over(order, link.fd())) return 0;
  if (is_a_name && may_start && !order.resumes && !order.session.empty())
    return start_session(order, link.release(), spec, signals);
  link.send(Frame::Kind::refused, launch::no_such_session);
  return launch::own_failure_status;
}

}  // namespace

void admit_caller(int listener, std::string_view argument) {
  const os::Fd caller(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC));
  if (!caller) return;
  (void)os::spawn({.arguments = {launch::program_path, std::string(argument)},
                   .descriptors = {-1, -1, -1, caller.get()}});
}

Result<int> serve_caller(const launch::LaunchSpec& spec, const os::Signals& signals,
                         bool may_start) {
  os::Fd caller(launch::listener_fd);
  fcntl(caller.get(), F_SETFD, FD_CLOEXEC);
  if (recv(caller.get(), nullptr, 0, MSG_PEEK | MSG_TRUNC) == sizeof(launch::Door))
    return serve_stream(caller, spec, signals, may_start);
  return may_start ? serve_descriptors(std::move(caller), spec, signals)
                   : launch::own_failure_status;
}

}  // namespace tranche::init
