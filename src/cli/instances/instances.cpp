#include <thread>

#include "cli/instances/images.h"
#include "cli/instances/ssh.h"
#include "cli/instances/vm_channels.h"
#include "cli/jobs/inheritance.h"
#include "cli/jobs/variables.h"
#include "cli/output/instance_screens.h"
#include "cli/output/print.h"
#include "core/text.h"
#include "os/process.h"
#include "os/secrets.h"

namespace tranche::cli {
namespace {

using namespace std::chrono_literals;

/// Waits until what was asked of it has happened, through a restart of the server too.
Result<int> see_through(Session& session, Result<Json> asked) {
  auto instance = TRY(std::move(asked));
  const std::string id = instance.at("id");
  for (bool told = false; instance.at("settled") == false;) {
    // An erasure that has failed is tried again for as long as it takes.
    if (instance.at("state") == "stopping" && !instance.at("error").is_null()) break;
    auto later = session.get({{"instances", id, "wait"}, {{"timeout", "3s"}}});
    if (later || !session.lost_contact()) instance = TRY(std::move(later));
    if (session.lost_contact()) std::this_thread::sleep_for(200ms);
    if (instance.at("settled") == false && !std::exchange(told, true) && !session.wants_json()) {
      tell(fmt::format("still waiting for {}. It goes on if you press Ctrl-C.",
                       shown(instance.at("name"))));
    }
  }
  if (const auto& error = instance.at("error"); !error.is_null()) {
    return fail(code_named(error.at("code").get<std::string>()), "{} is {}: {}",
                shown(instance.at("name")), shown(instance.at("state")),
                error.at("message").get<std::string>());
  }
  session.present(instance, change_screen);
  return 0;
}

/// A list of just "none" is an empty one.
Result<Json> settings_in(const Arguments& typed) {
  auto body = body_of(typed.fields);
  for (auto [key, values] : typed.lists) {
    if (values == std::vector<std::string>{"none"}) values.clear();
    if (key == "publish") body[key] = values;
    if (key == "volume") body["volumes"] = absolute_volumes(values);
    if (key == "env" || key == "env_file") {
      // Once for both, since a file may be a pipe.
      if (!body.contains("env")) body["env"] = values.empty() ? values : TRY(variables_in(typed));
    }
    if (key != "ssh_key") continue;
    for (auto& file : values) {
      file = TRY(os::read_named_file(file));
      if (file.find("PRIVATE KEY") == std::string::npos) continue;
      return fail(Code::invalid_argument,
                  "--ssh-key names a private key, which has not been sent.\nName its .pub file.");
    }
    body["ssh_keys"] = values;
  }
  return body;
}

Result<int> create_instance(Session& session, const Arguments& typed) {
  auto body = TRY(settings_in(typed));
  body.update({{"name", typed.name()},
               {"dedicated", typed.has("dedicated")},
               {"stopped", typed.has("stopped")},
               {"command", typed.words}});
  if (const auto home = os::environment_variable("HOME");
      shares_files_with(session) && !home.empty())
    body.emplace("home", home);
  if (body.contains("user_data"))
    body["user_data"] = os::base64(TRY(os::read_named_file(body["user_data"].get<std::string>())));
  const auto runtime = lowercase(body.value("runtime", ""));
  const bool is_vm = runtime == "vm" || (body.contains("image") && runtime != "container" &&
                                         TRY(is_vm_image(session, body["image"])));
  if (const auto keys = is_vm ? keys_for_a_vm() : ""; !keys.empty())
    body["ssh_keys"].push_back(keys);
  if (body.contains("image") && !is_vm)
    body["image"] = TRY(pull_image(session, body["image"])).at("id");
  // Its lock keeps the server from taking it for one that was abandoned.
  StagedContext staged;
  if (shares_files_with(session) && !body.contains("image") && !is_vm) {
    staged = TRY(stage_context(session, TRY(inherited_context({})), true));
    body["context"] = staged.id;
  }
  return see_through(session, session.call("POST", {{"instances"}}, body));
}

Result<int> list_instances(Session& session, const Arguments& typed) {
  auto query = typed.fields;
  if (typed.has("all")) query["all"] = "true";
  session.present(TRY(session.get({{"instances"}, query})), instances_screen);
  return 0;
}

Result<int> show_instance(Session& session, const Arguments& typed) {
  session.present(TRY(session.get({{"instances", typed.name()}})), instance_screen);
  return 0;
}

Result<int> start(Session& session, const Arguments& typed) {
  return see_through(session, session.call("POST", {{"instances", typed.name(), "start"}}));
}

Result<int> stop(Session& session, const Arguments& typed) {
  return see_through(session,
                     session.call("POST", {{"instances", typed.name(), "stop"},
                                           {{"now", typed.has("now") ? "true" : "false"}}}));
}

Result<int> reboot(Session& session, const Arguments& typed) {
  return see_through(session, session.call("POST", {{"instances", typed.name(), "reboot"}}));
}

Result<int> resize(Session& session, const Arguments& typed) {
  return see_through(session, session.call("POST", {{"instances", typed.name(), "resize"}},
                                           {{"size", typed.fields.at("size")},
                                            {"restart", typed.has("restart")}}));
}

Result<int> set_instance(Session& session, const Arguments& typed) {
  auto body = TRY(settings_in(typed));
  if (typed.has("protect") || typed.has("unprotect")) body["protected"] = typed.has("protect");
  if (typed.has("no_command") && !typed.words.empty()) {
    return fail(Code::invalid_argument,
                "--no-command cannot go with a command.\nLeave one of them out.");
  }
  if (typed.has("no_command") || !typed.words.empty()) body["command"] = typed.words;
  if (body.empty())
    return fail(Code::invalid_argument, "say what to change.\nSee: tranche instance set --help");
  return see_through(session, session.call("PATCH", {{"instances", typed.name()}}, body));
}

/// Only somebody at a terminal is asked.
Result<> confirm(const Arguments& typed, const std::string& loss) {
  if (typed.has("yes") || isatty(STDIN_FILENO) == 0) return {};
  if (is_confirmed(fmt::format("This {}, for good. Go on?", loss))) return {};
  return fail(Code::invalid_state, "nothing was changed.\nAnswer y, or give --yes.");
}

Result<int> delete_instance(Session& session, const Arguments& typed) {
  const auto instance = TRY(session.get({{"instances", typed.name()}}));
  if (instance.at("state") != "terminated" &&
      (instance.at("runtime") != "sandbox" || instance.at("local_disks") != 0)) {
    TRY(confirm(typed,
                fmt::format("deletes the disks and snapshots of {}", shown(instance.at("name")))));
  }
  return see_through(session, session.call("DELETE", {{"instances", instance.at("id")}}));
}

Result<int> save_snapshot(Session& session, const Arguments& typed) {
  return see_through(
      session,
      session.call("PUT", {{"instances", typed.name(), "snapshots", typed.operands.at(1)}}));
}

Result<int> restore_snapshot(Session& session, const Arguments& typed) {
  TRY(confirm(typed, "undoes all that was written to its disk since that snapshot"));
  return see_through(session, session.call("POST", {{"instances", typed.name(), "snapshots",
                                                     typed.operands.at(1), "restore"}}));
}

Result<int> reset_disks(Session& session, const Arguments& typed) {
  const auto instance = TRY(session.get({{"instances", typed.name()}}));
  const auto local = instance.at("local_disks").get<std::size_t>();
  const auto what = fmt::format("gives up the disks that it lacks, for empty ones{}",
                                local > 0 ? ", and wipes its " + counted(local, "local disk") : "");
  if (instance.at("lacks_disks") == true) {
    TRY(confirm(typed, what));
    if (!session.wants_json())
      tell(fmt::format("at its next start, {} {}.", shown(instance.at("name")), what));
  }
  return see_through(session, session.call("POST", {{"instances", typed.name(), "reset-disks"}}));
}

Result<int> delete_snapshot(Session& session, const Arguments& typed) {
  return see_through(
      session,
      session.call("DELETE", {{"instances", typed.name(), "snapshots", typed.operands.at(1)}}));
}

/// For a guest's shell, which is all that SSH can be given.
std::string as_one_command(const std::vector<std::string>& words, bool for_windows) {
  const char quote = for_windows ? '"' : '\'';
  const std::string inner_quote = for_windows ? R"("")" : R"('\'')";
  std::vector<std::string> quoted;
  for (const auto& word : words) {
    // cmd.exe does not know its own commands in quotes.
    const bool is_plain =
        for_windows && !word.empty() && word.find_first_of(" \t\"&|<>^(),;") == std::string::npos;
    auto& text = quoted.emplace_back();
    for (const char c : word) text += c == quote ? inner_quote : std::string(1, c);
    if (!is_plain) text = fmt::format("{0}{1}{0}", quote, text);
  }
  return join(quoted, " ");
}

Result<int> exec(Session& session, const Arguments& typed) {
  const auto instance = TRY(session.get({{"instances", typed.name()}}));
  if (instance.at("runtime") != "vm")
    return exec_in(session, "instances", typed.name(), typed.words, TRY(variables_in(typed)));
  if (!typed.lists.empty())
    return fail(Code::invalid_argument,
                "a VM is entered through SSH, which passes no --env.\nPut `env NAME=VALUE` before "
                "the command.");
  Arguments for_ssh{.operands = typed.operands};
  if (isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0) for_ssh.words.emplace_back("-t");
  if (!typed.words.empty())
    for_ssh.words.insert(for_ssh.words.end(),
                         {"--", as_one_command(typed.words, instance.at("ssh_user") != "root")});
  return ssh_to_instance(session, for_ssh);
}

Result<int> logs(Session& session, const Arguments& typed) {
  const auto run = TRY(session.get({{"instances", typed.name()}})).at("job");
  if (!run.is_null()) return print_log(session, run, {}, typed.has("follow"), false);
  return fail(Code::invalid_state, "{0} has never run.\nStart it: tranche instance start {0}",
              printable(typed.name()));
}

Result<int> console(Session& session, const Arguments& typed) {
  return typed.has("log") ? logs(session, typed) : open_console(session, typed);
}

constexpr auto its_name = operand("NAME", "The instance's name or id");
constexpr auto its_snapshot = operand("SNAPSHOT", "The snapshot's name");
constexpr auto publish =
    list("--publish", "[ADDRESS:][HOST_PORT:]PORT",
         "Reach this TCP port of it on the host's. With no address, only you can");
constexpr auto volume =
    list("--volume", "DIR[:TARGET][:ro]", "Let a container see this folder of yours");
constexpr auto ssh_key =
    list("--ssh-key", "FILE", "A public key that may log in, besides your own");
constexpr Flag yes_flag{"-y,--yes", "Do not ask first"};

std::vector<Verb> life_cycle_verbs() {
  return {{"create",
           "Make an instance, and start it",
           create_instance,
           {operand("NAME", "What to call it"),
            {"COMMAND", "After --: a command to run at each start", Flag::Kind::words},
            value("--size", "TYPE", "From `tranche sizes` (default: cpu, with no GPU)"),
            value("--image", "REF", "A VM's image, or an OCI image for a container"),
            value("--runtime", "NAME", "sandbox, container or vm (default: as the image is)"),
            value("--project", "NAME", "The project that it counts against (default: your first)"),
            value("--zone", "ZONE", "Where (default: one that has its GPUs free)"),
            value("--home", "DIR", "A sandbox's home on the server, in full (default: yours)"),
            value("--disk", "SIZE", "A container's or a VM's own disk (default 50GiB)"),
            value("--user-data", "FILE", "For a VM's cloud-init, at its first start"),
            volume,
            publish,
            ssh_key,
            env_flag,
            env_file_flag,
            {"--dedicated", "Give it a node to itself; it then takes no GPU"},
            {"--stopped", "Do not start it"}}},
          {"list",
           "List your projects' instances",
           list_instances,
           {value("--project", "NAME", "Only this project's"),
            {"-a,--all", "Those deleted in the last hour too"}}},
          {"show", "Show an instance", show_instance, {its_name}},
          {"start", "Start a stopped instance", start, {its_name}},
          {"stop",
           "Stop an instance; it keeps its files and its GPUs",
           stop,
           {its_name, {"--now", "Kill its programs, or cut a VM's power, at once"}}},
          {"reboot",
           "End an instance's programs and start it again, with the same GPUs",
           reboot,
           {its_name}},
          {"resize",
           "Change an instance's size, and so its GPUs",
           resize,
           {its_name,
            required_value("--size", "TYPE", "From `tranche sizes`"),
            {"--restart", "If it runs, stop it first and start it after"}}},
          {"reset-disks",
           "Give up the disks that a restore did not find, so that an instance can start",
           reset_disks,
           {its_name, yes_flag}},
          {"delete", "Delete an instance and its disk", delete_instance, {its_name, yes_flag}}};
}

std::vector<Verb> verbs_for_using() {
  return {{"exec",
           "Run a command, or a shell, in an instance of yours",
           exec,
           {its_name,
            {"COMMAND", "After --, if it has flags", Flag::Kind::words},
            env_flag,
            env_file_flag},
           true},
          {"ssh",
           "Log in to an instance of yours with ssh",
           ssh_to_instance,
           {its_name,
            {"ARGUMENTS", "After --: ssh's flags, and a command", Flag::Kind::words},
            {"--stdio", "Be ssh's ProxyCommand"}},
           true},
          {"ssh-config",
           "Print the lines for ~/.ssh/config that scp, rsync and VS Code need",
           print_ssh_config,
           {its_name,
            value("--via", "SERVER", "For another machine, which reaches this one by that name")}},
          {"console",
           "Use a VM's serial console",
           console,
           {its_name,
            {"--log", "Print what it has shown since the VM last started"},
            {"-f,--follow", "With --log: go on until it stops"}}},
          {"vnc",
           "Offer a VM's screen to your VNC viewer",
           serve_vnc,
           {its_name, value("--port", "PORT", "On this machine's loopback (default: a free one)")}},
          {"logs",
           "Print what an instance's start command wrote in its last run",
           logs,
           {its_name, {"-f,--follow", "Go on until it stops"}}},
          {"set",
           "Change a stopped instance's command, variables, ports, volumes, keys or disk",
           set_instance,
           {its_name,
            {"COMMAND", "After --: the command to run at each start", Flag::Kind::words},
            {"--no-command", "Run no command at its start"},
            value("--disk", "SIZE", "Grow its disk to this"),
            volume,
            publish,
            ssh_key,
            env_flag,
            env_file_flag,
            {"--protect", "Refuse to delete it"},
            {"--unprotect", "Allow deleting it again"}}},
          {"snapshot",
           "Save a copy of a stopped instance's disk",
           save_snapshot,
           {its_name, its_snapshot}},
          {"restore",
           "Put a stopped instance's disk back as it was in a snapshot",
           restore_snapshot,
           {its_name, its_snapshot, yes_flag}},
          {"delete-snapshot", "Delete a snapshot", delete_snapshot, {its_name, its_snapshot}}};
}

}  // namespace

Noun instance_noun() {
  auto verbs = life_cycle_verbs();
  for (auto& verb : instance_pause_verbs()) verbs.push_back(std::move(verb));
  for (auto& verb : verbs_for_using()) verbs.push_back(std::move(verb));
  return {"instance", "Workspaces that last: sandboxes, containers and VMs", std::move(verbs)};
}

}  // namespace tranche::cli
