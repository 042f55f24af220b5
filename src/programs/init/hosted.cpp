#include "programs/init/hosted.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <map>

#include "core/text.h"
#include "launch/paths.h"
#include "os/process.h"
#include "os/secrets.h"

namespace tranche::init {
namespace {

constexpr const char* usual_sshd = "/usr/sbin/sshd";

Result<int> execute(const std::vector<std::string>& arguments) {
  execv(arguments.front().c_str(), os::c_strings(arguments).data());
  return os::cannot("run {}", arguments.front());
}

/// As root, sshd insists on an account of its own, which its package would have made.
Result<> prepare_container(const std::string& own_account) {
  const auto accounts = '\n' + os::read_file("/etc/passwd").value_or("");
  std::string missing = accounts.ends_with('\n') ? "" : "\n";
  if (accounts.find("\nroot:") == std::string::npos) missing += "root:*:0:0::/root:/bin/sh\n";
  if (accounts.find("\nsshd:") == std::string::npos)
    missing += "sshd:*:65533:65534::/run/sshd:/usr/sbin/nologin\n";
  if (accounts.find('\n' + own_account) == std::string::npos) missing += own_account;
  mkdir("/root", 0700);
  // Without PAM, sshd takes the ! for a locked account. A * matches no password either.
  if (const auto at = ('\n' + os::read_file("/etc/shadow").value_or("")).find("\nroot:!");
      at != std::string::npos) {
    if (pwrite(TRY(os::open_file("/etc/shadow", O_WRONLY)).get(), "*", 1,
               static_cast<off_t>(at + 5)) != 1)
      return os::cannot("write /etc/shadow");
  }
  if (!os::write_all(TRY(os::open_file("/etc/passwd", O_WRONLY | O_APPEND | O_CREAT, 0644)).get(),
                     missing))
    return os::cannot("add to /etc/passwd");
  return {};
}

/// sshd starts its sessions with no variables but its own.
std::string line_that_keeps_the_environment() {
  std::string line = "SetEnv";
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable(*entry);
    if (variable.starts_with("TERM=") || variable.starts_with("SHELL=") ||
        printable(variable) != variable || variable.find('=') == std::string_view::npos) {
      continue;
    }
    line += " \"";
    for (const char c : variable)
      line += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
    line += '"';
  }
  return line;
}

}  // namespace

Result<int> become_hosted(std::vector<std::string> arguments) {
  arguments.front() = launch::host_programs / os::Path(arguments.front()).filename();
  arguments.insert(arguments.begin(),
                   {launch::host_loader, "--library-path",
                    fmt::format("{}/lib64:{}", launch::driver_folder, launch::host_libraries)});
  return execute(arguments);
}

Result<> install_sshd() {
  constexpr const char* loader = "/lib64/ld-linux-x86-64.so.2";
  TRY(os::write_file(launch::ssh_host_key_path, os::new_ssh_key().private_key, 0600));
  const auto listed = os::run({loader, "--list", usual_sshd});
  // Without it only `ssh` fails, and says why.
  if (!listed || listed->status != 0) return {};
  std::map<os::Path, os::Path> copies{{launch::host_loader, loader},
                                      {os::Path(launch::host_programs) / "sshd", usual_sshd}};
  for (const auto line : split(listed->output, '\n')) {
    // NAME => PATH (ADDRESS)
    if (const auto words = split(trim(line), ' '); words.size() == 4)
      copies[os::Path(launch::host_libraries) / words[0]] = words[2];
  }
  for (const auto& [to, from] : copies) {
    std::error_code shows_below;
    create_directories(to.parent_path(), shows_below);
    TRY(os::write_file(to, TRY(os::read_file(from)), 0755));
  }
  return {};
}

Result<int> become_sshd(const launch::LaunchSpec& spec, const std::string& more_keys) {
  const auto of_host = os::Path(launch::host_programs) / "sshd";
  const bool has_its_own = os::is_present(usual_sshd);
  if (!os::is_present(launch::ssh_host_key_path) || (!has_its_own && !os::is_present(of_host))) {
    return fail(Code::unavailable,
                "this server has no sshd.\nAsk an administrator to install openssh-server, and "
                "restart Tranche and the instance.");
  }
  if (geteuid() == 0) mkdir("/run/sshd", 0755);
  if (spec.in_container) TRY(prepare_container(spec.account));
  const auto environment = line_that_keeps_the_environment();
  const auto stem =
      fmt::format("/run/lock/sshd-{:x}", std::hash<std::string>()(more_keys + environment));
  const auto own = fmt::format("{}.{}", stem, getpid());
  const auto settings = fmt::format(
      "HostKey {}\nAuthorizedKeysFile {}.keys .ssh/authorized_keys\nStrictModes "
      "no\nPasswordAuthentication no\n"
      "KbdInteractiveAuthentication no\nPrintMotd no\nPrintLastLog no\nLogLevel FATAL\nSubsystem "
      "sftp internal-sftp\n{}\n",
      launch::ssh_host_key_path, stem, environment);
  // Connections that begin together write the same files.
  for (const auto& [suffix, text] :
       {std::pair(".keys", spec.ssh_keys + '\n' + more_keys), std::pair(".config", settings)}) {
    TRY(os::write_file(own, text, 0600));
    if (rename(own.c_str(), (stem + suffix).c_str()) != 0) return os::cannot("write {}", stem);
  }
  if (os::is_present(launch::powerless_root_path))
    setenv("LD_PRELOAD", launch::powerless_root_path, 1);
  std::vector<std::string> arguments{has_its_own ? usual_sshd : of_host.native(), "-i", "-e", "-f",
                                     stem + ".config"};
  return (spec.in_container || spec.in_pod) && !has_its_own ? become_hosted(std::move(arguments))
                                                            : execute(arguments);
}

}  // namespace tranche::init
