#include "programs/init/errands.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <csignal>
#include <thread>

#include "core/text.h"
#include "launch/context.h"
#include "launch/frames.h"
#include "launch/paths.h"
#include "launch/sync.h"
#include "os/process.h"

namespace tranche::init {
namespace {

using Words = std::vector<std::string>;

/// A signal then cuts a read short, and the half file is taken away.
void survive_signals() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { close(STDIN_FILENO); };
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

Result<int> send_errand(const Words& words) {
  const os::Path path = words.at(0).empty() ? "." : words.at(0);
  if (!os::is_present(path)) return os::cannot("read {}", printable(path.native()));
  os::write_all(STDOUT_FILENO, std::to_string(launch::size_of_tree(path)) + '\0');
  TRY(launch::send_tree(path, STDOUT_FILENO));
  return 0;
}

Result<int> receive_errand(const Words& words) {
  survive_signals();
  os::Path target = words.at(0).empty() ? "." : words.at(0);
  if (std::error_code absent; is_directory(target, absent)) target /= words.at(1);
  launch::Incoming incoming(STDIN_FILENO);
  TRY(launch::receive_tree(incoming, target));
  os::write_all(STDOUT_FILENO, absolute(target).lexically_normal().native() + '\0');
  return 0;
}

/// In the user's home if that lasts and can be written, and else in a closed folder of their own.
Result<os::Path> folder_for_copies(const launch::LaunchSpec& spec) {
  auto home = os::Path(os::environment_variable("HOME")) / ".tranche";
  if ((!spec.in_pod || spec.shares(home)) && os::make_own_folder(home, 0700)) return home;
  for (const os::Path tree : spec.in_pod ? spec.trees : Words{"/var/tmp", "/tmp"}) {
    auto own = tree / fmt::format("tranche-{}", geteuid());
    if (os::make_own_folder(own, 0700)) return own;
  }
  return fail(Code::invalid_state,
              "you have no home there that jobs can write, to keep the copy in.\nName a folder for "
              "it with --directory.");
}

Result<int> sync_errand(const Words& words) {
  survive_signals();
  const auto spec = launch::decode_plan(TRY(os::read_file(launch::plan_path)));
  os::Path copy = words.at(0);
  if (!copy.is_absolute()) copy = TRY(folder_for_copies(spec)) / "sync" / copy;
  if (spec.in_pod && !spec.shares(copy)) {
    return fail(Code::invalid_argument,
                "{} is not among the folders that the nodes share: {}.\nName one in those.",
                printable(copy.native()), spec.trees.empty() ? "none" : join(spec.trees, ", "));
  }
  if (std::error_code failure; !create_directories(copy, failure) && failure) {
    return fail(Code::invalid_argument, "cannot make {}: {}.\nName another --directory.",
                printable(copy.native()), failure.message());
  }
  TRY(launch::receive_changes(copy, STDIN_FILENO, STDOUT_FILENO));
  return 0;
}

template <typename Address>
os::Fd connected_to(int family, const Address& address) {
  os::Fd stream(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!stream ||
      connect(stream.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return {};
  const int yes = 1;
  setsockopt(stream.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  return stream;
}

Result<int> dial_errand(const Words& words) {
  const auto port = parse_integer<std::uint16_t>(words.at(0)).value_or(0);
  auto stream = connected_to(AF_INET, sockaddr_in{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}});
  if (!stream)
    stream = connected_to(AF_INET6, sockaddr_in6{AF_INET6, htons(port), 0, in6addr_loopback});
  if (!stream) {
    return fail(Code::unavailable,
                "nothing answers on its port {0}.\nStart it there, listening on 127.0.0.1:{0}.",
                port);
  }
  if (words.size() > 1) os::write_all(STDOUT_FILENO, words.at(1));
  splice_with_standard_streams(stream.release());
  return 0;
}

void copy_to_the_end(int from, int to) {
  std::vector<char> buffer(launch::largest_data);
  for (auto length = read(from, buffer.data(), buffer.size());
       length > 0 && os::write_all(to, {buffer.data(), static_cast<std::size_t>(length)});)
    length = read(from, buffer.data(), buffer.size());
}

}  // namespace

Errand errand_named(std::string_view name) {
  if (name == launch::send_argument) return send_errand;
  if (name == launch::receive_argument) return receive_errand;
  if (name == launch::sync_argument) return sync_errand;
  return name == launch::dial_argument ? dial_errand : nullptr;
}

void splice_with_standard_streams(int socket) {
  (void)signal(SIGPIPE, SIG_IGN);
  std::thread([socket] {
    copy_to_the_end(STDIN_FILENO, socket);
    shutdown(socket, SHUT_WR);
  }).detach();
  copy_to_the_end(socket, STDOUT_FILENO);
}

}  // namespace tranche::init
