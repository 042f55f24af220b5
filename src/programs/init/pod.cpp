#include "programs/init/pod.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "core/text.h"
#include "launch/attach.h"
#include "launch/exec.h"
#include "launch/job_variables.h"
#include "launch/paths.h"
#include "launch/record.h"
#include "os/process.h"
#include "os/secrets.h"
#include "os/signals.h"
#include "os/unix_socket.h"
#include "programs/init/door.h"
#include "programs/init/errands.h"
#include "programs/init/hosted.h"
#include "programs/init/kept_root.h"

namespace tranche::init {
namespace {

constexpr const char* door_path = "/run/tranche/door";

launch::LaunchSpec given_spec() {
  return launch::decode_plan(
      os::from_base64(os::environment_variable(launch::plan_variable)).value_or(""));
}

Result<> check_volumes() {
  for (const auto& name : os::names_in(launch::given_folder)) {
    const auto volume = os::Path(launch::given_folder) / name;
    if (os::is_present(volume / launch::refusal_name) && os::names_in(volume).size() == 1)
      return fail(Code::invalid_argument, "{}", TRY(os::read_file(volume / launch::refusal_name)));
  }
  return {};
}

/// If this container has the socket of Tranche's pod on the node: returns once that has done what
/// the pod's specification asks of it, which takes a process in the container to point at.
Result<> call_the_node(const std::string& working_folder) {
  using namespace std::chrono_literals;
  if (!os::is_present(launch::node_folder)) return {};
  // It may be restarting.
  for (auto waited = 0ms; waited < 1min; waited += 100ms) {
    const auto line =
        os::connect_to(os::Path(launch::node_folder) / launch::node_socket_name, SOCK_SEQPACKET);
    const auto asked = working_folder + '\0';
    if (line && send(line->get(), asked.data(), asked.size(), MSG_NOSIGNAL) > 0) {
      const auto answer = os::read_to_end(line->get(), "its answer").value_or("");
      if (answer == launch::connected_mark) return {};
      if (!answer.empty()) return fail(Code::unavailable, "{}", answer);
    }
    std::this_thread::sleep_for(100ms);
  }
  return fail(Code::unavailable,
              "Tranche's pod on its node does not answer.\nSee what is wrong: tranche doctor");
}

/// Empty until all the parts of its job run, and for ever if it is no part.
std::string hosts_of_parts() {
  return os::read_file(launch::early_hosts_path)
      .value_or(os::read_file(launch::hosts_path).value_or(""));
}

/// Returns once all the parts of its job run, or at once if it is no part.
Result<> wait_for_peers() {
  using namespace std::chrono_literals;
  if (!os::is_present(launch::hosts_path)) return {};
  const os::Signals ending(std::array{SIGTERM});
  while (hosts_of_parts().empty()) {
    if (os::is_readable(ending.fd(), 10ms))
      return fail(Code::unavailable, "it was ended before all its parts had started.");
  }
  return {};
}

/// Less what is only for one server.
std::vector<std::string> messages_in(std::string_view said) {
  std::vector<std::string> lines;
  for (const auto line : split(said, '\n')) {
    if (!line.starts_with(launch::usage_mark) && line != launch::told_to_end)
      lines.emplace_back(line);
  }
  return lines;
}

/// Adds what only the pod knows: the image's variables and folder, and the driver's variables.
Result<launch::LaunchSpec> save_plan(std::vector<std::string> command) {
  auto spec = given_spec();
  spec.fallback.command = std::move(command);
  if (std::error_code gone; spec.fallback.directory == ".")
    spec.fallback.directory = std::filesystem::current_path(gone);
  spec.fallback.environment.clear();
  std::vector<std::string> winning;
  for (const auto& variable : os::own_environment()) {
    const auto name = launch::key_and_value(variable).first;
    if (name == launch::plan_variable) continue;
    spec.fallback.environment.push_back(variable);
    if (spec.in_container || name == "TRITON_LIBCUDA_PATH") winning.push_back(variable);
  }
  spec.variables.insert(spec.variables.begin(), winning.begin(), winning.end());
  if (const auto hosts = hosts_of_parts(); !hosts.empty())
    std::ranges::move(launch::variables_naming(hosts), std::back_inserter(spec.variables));
  const auto own = fmt::format("{}.{}", launch::plan_path, getpid());
  TRY(os::write_file(own, encode(spec)));
  if (rename(own.c_str(), launch::plan_path) != 0) return os::cannot("write its plan");
  if (os::is_present(launch::secret_path)) {
    TRY(os::make_link(launch::secret_path, launch::context_path));
  } else if (spec.has_context && !spec.is_instance) {
    return fail(Code::invalid_state, "the job's saved environment is gone.\nSubmit it again.");
  }
  return spec;
}

Result<int> prepare_and(std::vector<std::string> command,
                        const std::function<Result<int>(const launch::LaunchSpec&)>& supervise) {
  TRY(wait_for_peers());
  const auto spec = TRY(save_plan(std::move(command)));
  // An instance's init container has called, and has left the folder behind.
  if (!spec.is_instance) TRY(call_the_node(spec.fallback.directory));
  const bool keeps_root = spec.is_instance && spec.in_container;
  if (keeps_root) TRY(link_other_folders());
  const auto door = TRY(os::listen_at(door_path, SOCK_SEQPACKET, 0600));
  dup2(door.get(), launch::exec_listener_fd);
  auto status = supervise(spec);
  if (keeps_root) TRY(save_other_folders());
  return status;
}

/// A pod has one log, which is the command's. So what `init` has to say goes into its status.
Result<int> with_own_words_apart(const std::function<Result<int>()>& work) {
  // So that nothing else gets the numbers that a sandbox's `init` is given.
  for (const int fd : {launch::listener_fd, launch::exec_listener_fd, launch::output_fd})
    dup2(STDIN_FILENO, fd);
  const os::Fd words(memfd_create("messages", MFD_CLOEXEC));
  dup2(words.get(), STDERR_FILENO);
  const auto status = work();
  lseek(words.get(), 0, SEEK_SET);
  auto lines = messages_in(os::read_to_end(words.get(), "its messages").value_or(""));
  if (!status) lines.push_back(status.error().message);
  if (!lines.empty())
    (void)os::write_setting("/dev/termination-log", launch::own_words_mark + join(lines, "\n"));
  return status.value_or(launch::own_failure_status);
}

Result<os::Fd> start_own_init() {
  if (!os::is_present(launch::plan_path)) TRY(save_plan({}));
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return os::cannot("make a pair of sockets");
  const os::Fd theirs(ends[1]);
  TRY(os::spawn({.arguments = {launch::program_path, std::string(exec_argument)},
                 .descriptors = {-1, -1, -1, theirs.get()}}));
  return os::Fd(ends[0]);
}

}  // namespace

Result<int> install_in_pod() {
  return with_own_words_apart([]() -> Result<int> {
    const auto spec = given_spec();
    TRY(check_volumes());
    TRY(call_the_node(""));
    if (spec.is_instance) TRY(install_sshd());
    TRY(os::write_file(launch::accounts_path, "root:*:0:0::/root:/bin/sh\n" + spec.account));
    TRY(os::replace_file(launch::program_path, TRY(os::read_file("/proc/self/exe")), 0755));
    return 0;
  });
}

Result<int> lead_pod(std::vector<std::string> command,
                     const std::function<Result<int>(const launch::LaunchSpec&)>& supervise) {
  return with_own_words_apart([&] { return prepare_and(std::move(command), supervise); });
}

Result<int> meet_peers() {
  os::write_all(STDOUT_FILENO, launch::connected_mark);
  std::string hosts;
  for (char next = 0; read(STDIN_FILENO, &next, 1) == 1; hosts += next) {
    if (next != '\n') continue;
    TRY(os::replace_file(launch::early_hosts_path, hosts, 0644));
    break;
  }
  return 0;
}

Result<int> tell_messages() {
  const auto lines = messages_in(TRY(os::read_file("/proc/1/fd/2")));
  os::write_all(STDOUT_FILENO, launch::connected_mark + join(lines, " "));
  return 0;
}

Result<int> connect_in_pod(const std::vector<std::string>& arguments) {
  const auto door = TRY(arguments.empty() ? launch::connect_to_init("it", [] { return door_path; })
                                          : start_own_init());
  auto stream = TRY(launch::open_door(door));
  os::write_all(STDOUT_FILENO, launch::connected_mark);
  splice_with_standard_streams(stream.release());
  return 0;
}

}  // namespace tranche::init
