#include "cli/instances/vm_channels.h"

#include <sys/socket.h>
#include <termios.h>

#include <array>
#include <csignal>
#include <thread>

#include "cli/instances/own_port.h"
#include "cli/output/print.h"
#include "cli/output/terminal.h"
#include "cli/parser/session.h"
#include "core/text.h"
#include "os/background.h"
#include "os/clock.h"
#include "os/signals.h"

namespace tranche::cli {
namespace {

using namespace std::chrono_literals;

/// Ctrl-].
constexpr char leave_key = 0x1d;
constexpr Duration longest_boot = 3min;
/// For the answer to the last line that was piped in.
constexpr Duration longest_silence = 2s;

/// Empty at the end.
std::string read_some(int fd) {
  std::string bytes(65536, '\0');
  bytes.resize(
      static_cast<std::size_t>(std::max<ssize_t>(read(fd, bytes.data(), bytes.size()), 0)));
  return bytes;
}

void copy_all(int from, int to) {
  for (auto bytes = read_some(from); !bytes.empty() && os::write_all(to, bytes);)
    bytes = read_some(from);
}

/// Until either side ends.
void splice_to(int in, int out, os::Fd stream) {
  const auto shared = std::make_shared<os::Fd>(std::move(stream));
  std::thread([in, shared] {
    copy_all(in, shared->get());
    shutdown(shared->get(), SHUT_WR);
  }).detach();
  copy_all(shared->get(), out);
}

void converse(os::Fd stream, bool on_terminal) {
  const os::Signals signals(std::array{SIGTERM, SIGINT, SIGHUP});
  const TerminalMode raw(cfmakeraw);
  const auto shared = std::make_shared<os::Fd>(std::move(stream));
  const auto typing = os::in_background([shared, on_terminal] {
    for (auto keys = read_some(STDIN_FILENO); !keys.empty(); keys = read_some(STDIN_FILENO)) {
      const auto end = on_terminal ? keys.find(leave_key) : std::string::npos;
      if (!os::write_all(shared->get(), keys.substr(0, end)) || end != std::string::npos) return;
    }
  });
  for (auto heard_at = os::uptime(); !signals.take();) {
    const bool is_over = os::is_ready(typing);
    if (is_over && (on_terminal || os::uptime() - heard_at > longest_silence)) return;
    if (!is_over) heard_at = os::uptime();
    if (!os::is_readable(shared->get(), 100ms)) continue;
    const auto said = read_some(shared->get());
    if (said.empty() || !os::write_all(STDOUT_FILENO, said)) return;
    heard_at = os::uptime();
  }
}

}  // namespace

Result<int> open_console(Session& session, const Arguments& typed) {
  (void)signal(SIGPIPE, SIG_IGN);
  auto stream = TRY(session.open_stream({{"instances", typed.name(), "console"}}));
  const bool on_terminal = isatty(STDIN_FILENO) != 0;
  if (on_terminal)
    tell("this is its serial console. Press Enter for a prompt, and Ctrl-] to leave.");
  converse(std::move(stream), on_terminal);
  if (on_terminal) print("\n");
  return 0;
}

Result<int> serve_vnc(Session& session, const Arguments& typed) {
  (void)signal(SIGPIPE, SIG_IGN);
  const auto port = parse_integer<std::uint16_t>(typed.field("port").value_or("0"));
  if (!port) return fail(Code::invalid_argument, "--port is no port.\nWrite one such as 5901.");
  const http::Target screen{{"instances", typed.name(), "vnc"}};
  TRY(session.open_stream(screen));
  const auto listener = TRY(OwnPort::listen(*port, "Leave --port out, to get a free one."));
  session.present({{"host", "127.0.0.1"}, {"port", listener.number()}}, [](const Json& it) {
    return fmt::format("Until Ctrl-C, its screen is at vnc://127.0.0.1:{}, for you alone.\n",
                       shown(it.at("port")));
  });
  while (true) {
    auto viewer = TRY(listener.accept());
    if (!viewer) continue;
    auto stream = TRY(session.open_stream(screen));
    std::thread([viewer = std::move(viewer), stream = std::move(stream)] {
      std::thread inward([&] {
        copy_all(viewer.get(), stream.get());
        shutdown(stream.get(), SHUT_RDWR);
      });
      copy_all(stream.get(), viewer.get());
      shutdown(viewer.get(), SHUT_RDWR);
      inward.join();
    }).detach();
  }
}

Result<os::Fd> reach_sshd(Session& session, const std::string& instance) {
  const auto until = os::uptime() + longest_boot;
  for (bool told = false;; std::this_thread::sleep_for(500ms)) {
    auto stream = session.open_stream({{"instances", instance, "ssh"}});
    if (stream || stream.error().code != Code::unavailable || session.lost_contact() ||
        os::uptime() > until)
      return stream;
    if (!std::exchange(told, true)) tell("waiting for its SSH server to answer.");
  }
}

Result<int> proxy_to_sshd(Session& session, const std::string& instance) {
  (void)signal(SIGPIPE, SIG_IGN);
  splice_to(STDIN_FILENO, STDOUT_FILENO, TRY(reach_sshd(session, instance)));
  return 0;
}

}  // namespace tranche::cli
