#include "programs/init/pod.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>

#include "core/text.h"
#include "launch/attach.h"
#include "launch/exec.h"
#include "launch/paths.h"
#include "launch/record.h"
#include "os/process.h"
#include "os/secrets.h"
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

/// The kubelet mounts a volume with root's rights. So its owner must find the same folder on their
/// own, by way of the whole tree, before anything of theirs runs.
Result<> check_volumes(const launch::LaunchSpec& spec, bool are_mounted) {
  for (const auto& [source, target] : spec.volumes) {
    const auto own = launch::trees_folder + source;
    struct stat found{};
    struct stat mounted{};
    if (access(own.c_str(), R_OK | X_OK) != 0 || stat((own + '/').c_str(), &found) != 0) {
      return fail(Code::invalid_argument, "{}.\nName a folder of yours for the volume.",
                  os::cannot("open {}", printable(source)).value().message);
    }
    if (are_mounted && (stat(target.c_str(), &mounted) != 0 || mounted.st_dev != found.st_dev ||
                        mounted.st_ino != found.st_ino)) {
      return fail(Code::invalid_state, "{} changed while it was mounted.\nStart it again.",
                  printable(source));
    }
  }
  return {};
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
  const auto spec = TRY(save_plan(std::move(command)));
  TRY(check_volumes(spec, true));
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
  const auto said = os::read_to_end(words.get(), "its messages").value_or("");
  std::vector<std::string> lines;
  for (const auto line : split(said, '\n')) {
    if (!line.starts_with(launch::usage_mark) && line != launch::told_to_end)
      lines.emplace_back(line);
  }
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
    // Or the kubelet would make a folder that is missing, and as root.
    const auto spec = given_spec();
    TRY(check_volumes(spec, false));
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

Result<int> connect_in_pod(const std::vector<std::string>& arguments) {
  const auto door = TRY(arguments.empty() ? launch::connect_to_init("it", [] { return door_path; })
                                          : start_own_init());
  auto stream = TRY(launch::open_door(door));
  os::write_all(STDOUT_FILENO, launch::connected_mark);
  splice_with_standard_streams(stream.release());
  return 0;
}

}  // namespace tranche::init
