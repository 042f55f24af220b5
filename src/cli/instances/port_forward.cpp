#include <poll.h>

#include <thread>

#include "cli/instances/own_port.h"
#include "cli/instances/ssh.h"
#include "cli/jobs/follow.h"
#include "cli/output/print.h"
#include "cli/streams/errand.h"
#include "cli/streams/stand_in.h"
#include "core/text.h"
#include "launch/paths.h"

namespace tranche::cli {
namespace {

struct Forward {
  /// 0 is any that is free.
  std::uint16_t local = 0;
  std::uint16_t port = 0;
};

Result<Forward> forward_in(const std::string& text) {
  const auto colon = text.find(':');
  const auto local = colon == 0 ? 0 : parse_integer<std::uint16_t>(text.substr(0, colon));
  const auto port = parse_integer<std::uint16_t>(text.substr(colon + 1)).value_or(0);
  if (local && port != 0) return Forward{*local, port};
  return fail(Code::invalid_argument,
              "\"{}\" is not a TCP port.\nWrite PORT, LOCAL:PORT, or :PORT for any free one here.",
              printable(text));
}

Result<std::vector<Forward>> forwards_for(const Work& work, const std::vector<std::string>& typed) {
  std::vector<Forward> forwards;
  forwards.reserve(typed.size());
  for (const auto& text : typed) forwards.push_back(TRY(forward_in(text)));
  for (const auto& each : typed.empty() ? at(work.view, "ports") : Json())
    forwards.push_back({each.at("host_port"), each.at("port")});
  if (!forwards.empty()) return forwards;
  return fail(Code::invalid_argument,
              "it publishes no port.\nName one, as in: tranche port-forward NAME 8888");
}

/// Each connection enters anew, so it wakes an instance, and finds one that has been rebooted.
void forward_connection(Session session, const char* kind, const std::string& id,
                        std::uint16_t port, const os::Fd& connection) {
  const auto carried = enter(session, kind, id).and_then([&](const Entry& entry) {
    auto joining =
        entry.for_command({launch::program_path, launch::dial_argument, std::to_string(port)});
    joining.input = joining.output = connection.get();
    return carry_stream(session, std::move(joining), -1);
  });
  if (!carried) tell(carried.error().message);
}

Result<int> forward_through_ssh(Session& session, const std::string& vm,
                                const std::vector<Forward>& forwards) {
  Arguments for_ssh{.operands = {vm}, .words = {"-N", "-oExitOnForwardFailure=yes"}};
  for (const auto& [local, port] : forwards)
    for_ssh.words.push_back(
        fmt::format("-L127.0.0.1:{}:127.0.0.1:{}", local == 0 ? port : local, port));
  return ssh_to_instance(session, for_ssh);
}

Result<int> forward_ports(Session& session, const Arguments& typed) {
  const auto work = TRY(find_work(session, typed.name()));
  const auto forwards = TRY(forwards_for(work, typed.words));
  const std::string id = work.view.at("id");
  if (work.view.value("runtime", "") == "vm") return forward_through_ssh(session, id, forwards);
  TRY(enter(session, work.kind, id));
  std::vector<OwnPort> listeners;
  std::vector<pollfd> ready;
  auto view = Json::array();
  for (const auto& [local, port] : forwards) {
    const auto& own = listeners.emplace_back(TRY(
        OwnPort::listen(local, fmt::format("Name another, or take any free one with :{}", port))));
    ready.push_back({own.fd(), POLLIN, 0});
    view.push_back({{"host", "127.0.0.1"}, {"local_port", own.number()}, {"port", port}});
  }
  session.present(view, [&](const Json& all) {
    std::string text;
    for (const auto& each : all) {
      text += fmt::format("Until Ctrl-C, 127.0.0.1:{} leads to port {} of {}.\n",
                          shown(each.at("local_port")), shown(each.at("port")),
                          printable(typed.name()));
    }
    return text;
  });
  while (true) {
    if (poll(ready.data(), ready.size(), 5000) == 0 && std::string_view(work.kind) == "jobs") {
      const auto job = session.get({{"jobs", id}});
      if (job && has_finished(*job))
        return fail(Code::invalid_state, "{0} has ended.\nSee how: tranche why {0}", id);
    }
    for (std::size_t each = 0; each < ready.size(); ++each) {
      auto connection = ready[each].revents != 0 ? TRY(listeners[each].accept()) : os::Fd();
      if (connection)
        std::thread(forward_connection, session, work.kind, id, forwards[each].port,
                    std::move(connection))
            .detach();
    }
  }
}

}  // namespace

Verb port_forward_verb() {
  return {"port-forward",
          "Reach a port of a job or an instance of yours on this machine",
          forward_ports,
          {operand("NAME", "The job or the instance"),
           {"PORT", "[LOCAL:]PORT, for each (default: those that an instance publishes)",
            Flag::Kind::words}}};
}

}  // namespace tranche::cli
