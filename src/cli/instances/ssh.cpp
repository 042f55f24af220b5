#include "cli/instances/ssh.h"

#include <pwd.h>

#include "cli/instances/vm_channels.h"
#include "cli/output/print.h"
#include "cli/parser/session.h"
#include "core/text.h"
#include "launch/paths.h"
#include "os/process.h"
#include "os/system_tool.h"

namespace tranche::cli {
namespace {

using Options = std::vector<std::pair<std::string, std::string>>;

os::Path home() {
  return os::environment_variable("HOME");
}

os::Path own_key() {
  return home() / ".local/state/tranche-ssh/id_ed25519";
}

Result<os::Path> client_program(const char* name) {
  return os::find_tool(name, "openssh-client");
}

/// So that somebody with no key of their own gets in.
Result<> make_own_key() {
  if (getpwuid(getuid()) == nullptr) {
    return fail(Code::unavailable,
                "ssh does not run for uid {}, which has no account.\nUse `tranche instance exec`, "
                "or for a VM `tranche instance console`.",
                getuid());
  }
  if (os::is_present(own_key())) return {};
  std::error_code shows_below;
  create_directories(own_key().parent_path(), shows_below);
  const auto made = TRY(os::run({TRY(client_program("ssh-keygen")), "-q", "-t", "ed25519", "-N", "",
                                 "-C", "tranche", "-f", own_key()}));
  if (made.status == 0 || os::is_present(own_key())) return {};
  return fail(Code::unavailable, "cannot make a key: {}\nCheck that you can write {}.",
              printable(made.output), own_key().parent_path().native());
}

std::vector<os::Path> public_key_files() {
  std::vector<os::Path> files{own_key().native() + ".pub"};
  for (const auto& name : os::names_in(home() / ".ssh")) {
    if (name.ends_with(".pub")) files.push_back(home() / ".ssh" / name);
  }
  return files;
}

/// Whoever has one of these can already be the caller on this machine.
std::string keys_of_the_caller() {
  std::string keys;
  for (const auto& file : public_key_files()) keys += os::read_file(file).value_or("") + '\n';
  keys += os::read_file(home() / ".ssh/authorized_keys").value_or("");
  // It goes as one argument.
  return keys.substr(0, 100'000);
}

/// ssh reads % as the start of a token.
std::string with_percents_doubled(std::string_view text) {
  std::string doubled;
  for (const char c : text) doubled.append(c == '%' ? 2 : 1, c);
  return doubled;
}

/// `key` is the field of the instance to find it by.
Result<Options> options_for(Session& session, const Json& instance, const char* key,
                            const Fields& fields) {
  Json command{os::own_program(), "instance", "ssh",         instance.at(key),
               "--stdio",         "--server", session.name()};
  Options options{{"User", shown(instance.at("ssh_user"))},
                  // The way in is a socket of the instance's own, so there is nobody else to meet.
                  {"StrictHostKeyChecking", "no"},
                  {"UserKnownHostsFile", "/dev/null"},
                  {"LogLevel", "ERROR"}};
  if (fields.contains("via")) {
    command = {"ssh", fields.at("via"), shown_command(command)};
  } else {
    TRY(make_own_key());
    options.emplace_back("IdentityFile",
                         fmt::format("\"{}\"", with_percents_doubled(own_key().native())));
  }
  options.emplace_back("ProxyCommand", with_percents_doubled(shown_command(command)));
  return options;
}

bool is_under_ssh() {
  return isatty(STDIN_FILENO) == 0 &&
         os::read_file(fmt::format("/proc/{}/comm", getppid())) == "ssh\n";
}

}  // namespace

std::string keys_for_a_vm() {
  // Without one, the caller's other keys may still do.
  (void)make_own_key();
  std::string keys;
  for (const auto& file : public_key_files()) {
    const auto key = os::read_file(file).value_or("");
    const auto words = split(trim(key), ' ');
    if (words.size() >= 2 && words[1].starts_with("AAAA"))
      keys += fmt::format("{} {}\n", words[0], words[1]);
  }
  return keys;
}

Result<int> ssh_to_instance(Session& session, const Arguments& typed) {
  const auto instance = TRY(session.get({{"instances", typed.name()}}));
  const bool is_vm = instance.at("runtime") == "vm";
  if (typed.has("stdio") || is_under_ssh()) {
    if (is_vm) return proxy_to_sshd(session, instance.at("id"));
    return exec_in(session, "instances", typed.name(),
                   {launch::program_path, launch::sshd_argument, keys_of_the_caller()});
  }
  // For its refusal, which would otherwise come wrapped in ssh's own.
  if (is_vm) TRY(reach_sshd(session, instance.at("id")));
  if (!is_vm) TRY(session.call("POST", {{"instances", typed.name(), "exec"}}));
  std::vector<std::string> arguments{TRY(client_program("ssh"))};
  for (const auto& [name, setting] : TRY(options_for(session, instance, "id", {})))
    arguments.push_back(fmt::format("-o{}={}", name, setting));
  arguments.push_back(instance.at("id"));
  arguments.insert(arguments.end(), typed.words.begin(), typed.words.end());
  execv(arguments.front().c_str(), os::c_strings(arguments).data());
  return os::cannot("run ssh");
}

Result<int> print_ssh_config(Session& session, const Arguments& typed) {
  const auto instance = TRY(session.get({{"instances", typed.name()}}));
  auto text = fmt::format("Host {}\n", shown(instance.at("name")));
  for (const auto& [name, setting] : TRY(options_for(session, instance, "name", typed.fields)))
    text += fmt::format("  {} {}\n", name, setting);
  session.wants_json() ? print_json({{"config", text}}) : print(text);
  return 0;
}

}  // namespace tranche::cli
