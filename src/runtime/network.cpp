#include "runtime/network.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>

#include <algorithm>
#include <thread>

#include "core/json.h"
#include "core/text.h"
#include "os/process.h"
#include "os/unix_socket.h"
#include "runtime/system_tool.h"

namespace tranche::runtime {
namespace {

using namespace std::chrono_literals;

constexpr const char* own_network = "/proc/thread-self/ns/net";
constexpr const char* socket_name = "network.sock";

Result<> enter(const os::Fd& network) {
  if (setns(network.get(), CLONE_NEWNET) != 0) return os::cannot("enter a network namespace");
  return {};
}

/// The thread is left where it was.
Result<os::Fd> new_network() {
  const auto hosts = TRY(os::open_file(own_network, O_RDONLY));
  if (unshare(CLONE_NEWNET) != 0) return os::cannot("make a network namespace");
  // Nothing in it has a capability over it, and these need none.
  for (const auto& [name, value] : {std::pair("ip_unprivileged_port_start", "0"),
                                    std::pair("ping_group_range", "0 2147483647")}) {
    if (const auto file = os::open_file(fmt::format("/proc/sys/net/ipv4/{}", name), O_WRONLY))
      os::write_all(file->get(), value);
  }
  auto made = os::open_file(own_network, O_RDONLY);
  TRY(enter(hosts));
  return made;
}

Result<> publish(const PublishedPort& published, const os::Path& folder) {
  const auto request = to_text(Json{{"execute", "add_hostfwd"},
                                    {"arguments",
                                     {{"proto", "tcp"},
                                      {"host_addr", published.address},
                                      {"host_port", published.host_port},
                                      {"guest_port", published.port}}}});
  // After a reboot, the instance's last network may take a moment to let go of it.
  for (int tries = 0; tries < 50; ++tries) {
    const auto socket = TRY(os::connect_to(folder / socket_name, SOCK_STREAM));
    os::write_all(socket.get(), request);
    shutdown(socket.get(), SHUT_WR);
    if (parse_json(TRY(os::read_to_end(socket.get(), "slirp4netns's answer"))).contains("return"))
      return {};
    std::this_thread::sleep_for(20ms);
  }
  return fail(Code::unavailable,
              "cannot listen on the host's {}:{}.\nStop what has that port, or give `tranche "
              "instance set` another: --publish {}:HOST_PORT:{}",
              published.address, published.host_port, published.address, published.port);
}

/// What is over a limit is dropped, and TCP slows down to match.
Result<> apply(const NetworkLimits& limits) {
  std::string script = "add table inet tranche;";
  for (const auto& [hook, match] :
       {std::pair("input", "iifname"), std::pair("output", "oifname")}) {
    script +=
        fmt::format("add chain inet tranche {0} {{ type filter hook {0} priority 0; }};", hook);
    const auto rule = fmt::format("add rule inet tranche {} {} tap0 limit rate over", hook, match);
    if (limits.megabits > 0)
      script += fmt::format("{} {} bytes/second drop;", rule, limits.megabits * 125'000);
    if (limits.packets > 0) {
      script += fmt::format("{} {}/second burst {} packets drop;", rule, limits.packets,
                            std::max<std::int64_t>(limits.packets / 10, 5));
    }
  }
  return run_tool({"nft", script}, "nftables");
}

}  // namespace

Result<os::Fd> enter_own_network(const Enclosure& enclosure, const os::Path& folder,
                                 const std::function<void(pid_t)>& adopt) {
  const auto program = TRY(find_tool("slirp4netns", "slirp4netns"));
  const auto network = TRY(new_network());
  auto ready = TRY(os::make_pipe());
  auto lifeline = TRY(os::make_pipe());
  const auto log = TRY(os::open_file(folder / "network.log", O_WRONLY | O_CREAT, 0600));
  const pid_t child = TRY(os::spawn({
      .arguments = {program, "--configure", "--mtu=65520", "--disable-host-loopback",
                    "--enable-sandbox", "--enable-seccomp", "--ready-fd=3", "--exit-fd=4",
                    fmt::format("--api-socket={}", socket_name), "--netns-type=path",
                    "/proc/self/fd/5", "tap0"},
      .descriptors = {-1, -1, log.get(), ready.write.get(), lifeline.read.get(), network.get()},
      .folder = folder,
  }));
  std::thread([child] { os::wait_for(child); }).detach();
  adopt(child);
  ready.write.reset();
  if (char byte = 0;
      !os::is_readable(ready.read.get(), 30s) || read(ready.read.get(), &byte, 1) != 1) {
    const auto said = os::read_file(folder / "network.log").value_or("");
    return fail(Code::unavailable, "slirp4netns failed: {}", printable(trim(said).substr(0, 500)));
  }
  for (const auto& published : enclosure.ports) TRY(publish(published, folder));
  TRY(enter(network));
  if (enclosure.limits.any()) TRY(apply(enclosure.limits));
  return std::move(lifeline.write);
}

std::map<std::string, std::string> network_files(const std::string& hostname) {
  // slirp4netns passes questions on to the host's resolver, even one on the host's loopback.
  std::string resolver = "nameserver 10.0.2.3\n";
  const auto of_host = os::read_file("/etc/resolv.conf").value_or("");
  for (const auto line : split(of_host, '\n')) {
    if (line.starts_with("search") || line.starts_with("domain") || line.starts_with("options"))
      resolver += fmt::format("{}\n", line);
  }
  return {{"resolv.conf", resolver},
          {"hostname", hostname + '\n'},
          {"hosts", fmt::format("127.0.0.1 localhost\n10.0.2.100 {}\n{}", hostname,
                                os::read_file("/etc/hosts").value_or(""))}};
}

bool has_visitor(pid_t pid, const std::vector<PublishedPort>& ports) {
  for (const auto* table : {"tcp", "tcp6"}) {
    const auto sockets = os::read_file(fmt::format("/proc/{}/net/{}", pid, table)).value_or("");
    for (const auto line : split(sockets, '\n')) {
      // NUMBER ADDRESS:PORT PEER STATE UNSENT:UNREAD …, where a listener has connections unread.
      const auto fields = split(line, ' ');
      const auto after_colon = [&](std::size_t field) {
        return parse_integer<int>(fields[field].substr(fields[field].find(':') + 1), 16)
            .value_or(0);
      };
      const bool is_open = fields.size() > 4 && (fields[3] == "01" || fields[3] == "0A");
      if (is_open && after_colon(4) > 0 &&
          std::ranges::count(ports, after_colon(1), &PublishedPort::port) > 0)
        return true;
    }
  }
  return false;
}

}  // namespace tranche::runtime
