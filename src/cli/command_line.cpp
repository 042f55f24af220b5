#include "cli/command_line.h"

#include <algorithm>

#include <CLI/CLI.hpp>

#include "cli/commands.h"
#include "core/text.h"
#include "core/version.h"
#include "launch/paths.h"
#include "server/serve.h"

namespace tranche::cli {
namespace {

constexpr int failed = 1;
constexpr int wrong_usage = 2;

/// With ours for it, if it is one that a hand used to Slurm would type.
std::string unknown_run_flag(const std::string& typed) {
  static const std::map<std::string, std::string> ours{
      {"--gres", "--gpus"},       {"--gpu", "--gpus"},
      {"-G", "--gpus"},           {"--gpu-mem", "--gpu-memory"},
      {"--mem", "--memory"},      {"--cpus-per-task", "--cpus"},
      {"-c", "--cpus"},           {"-t", "--time"},
      {"--job-name", "--name"},   {"-J", "--name"},
      {"--account", "--project"}, {"-A", "--project"}};
  const auto found = ours.find(typed.substr(0, typed.find('=')));
  return fmt::format("`tranche run` takes no \"{}\"{}", typed,
                     found == ours.end() ? "" : ". Use " + found->second);
}

/// The grammar. Only one command is ever parsed, so they all share these variables.
class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", fmt::format("tranche {}", version));
    app_.require_subcommand(1);
    add_common_flags(app_);
    add_run();
    add_job_commands();
    add(app_, "status", "Show the cards, who is on them, and your projects", show_status);
    add(app_, "doctor", "Check this machine and its server, and say what to change", examine);
    add_project_commands();
    add_token_commands();
    add_serve();
  }

  int dispatch(std::vector<std::string> arguments) {
    if (!arguments.empty() && arguments.front() == "help") {
      arguments.erase(arguments.begin());
      arguments.emplace_back("--help");
    }
    // CLI11 would read meaning into a command's own arguments, such as [a,b], so it never sees
    // them.
    const auto dashes = std::ranges::find(arguments, "--");
    if (std::find(arguments.begin(), dashes, "run") != dashes) {
      after_dashes_.assign(dashes, arguments.end());
      arguments.erase(dashes, arguments.end());
    }
    const Common as_typed{.json = std::ranges::count(arguments, "--json") > 0};
    std::ranges::reverse(arguments);
    try {
      app_.parse(arguments);
    } catch (const CLI::Success& asked) {
      return app_.exit(asked);
    } catch (const CLI::ParseError& error) {
      return refuse(as_typed, usage_error(error), wrong_usage);
    }
    return action_();
  }

 private:
  using Command = std::function<Result<int>(Session&)>;

  [[nodiscard]] Error usage_error(const CLI::ParseError& error) const {
    std::string path = "tranche";
    const auto* deepest = &app_;
    while (!deepest->get_subcommands().empty()) {
      deepest = deepest->get_subcommands().front();
      path += ' ' + deepest->get_name();
    }
    const auto unknown = deepest->remaining();
    std::vector<std::string> commands;
    for (const auto* each : deepest->get_subcommands({})) commands.push_back(each->get_name());
    std::string what = error.what();
    if (!commands.empty()) {
      what = fmt::format("{}. The commands are: {}",
                         unknown.empty() ? "a command is missing"
                                         : fmt::format("\"{}\" is no command", unknown.front()),
                         join(commands, ", "));
    } else if (!unknown.empty() && !deepest->get_prefix_command()) {
      what = fmt::format("`{}` takes no \"{}\"", path, unknown.front());
    }
    return {Code::invalid_argument,
            fmt::format("{}{}\nSee: {} --help", what, what.ends_with('.') ? "" : ".", path)};
  }

  /// The server names a bad value by its key, and the user knows it by its flag.
  [[nodiscard]] Error with_flags(Error error) const {
    for (const auto& [key, value] : fields_) {
      if (!error.message.starts_with(key + ": ")) continue;
      std::replace(error.message.begin(), error.message.begin() + std::ssize(key), '_', '-');
      error.message.insert(0, "--");
    }
    return error;
  }

  void add_common_flags(CLI::App& app) {
    app.add_option("--server", common_.server,
                   "unix:PATH or a URL; else TRANCHE_SERVER, else this machine's")
        ->type_name("ADDRESS");
    app.add_flag_callback("--json", [this] { common_.json = true; }, "Print one JSON value");
  }

  CLI::App& add(CLI::App& parent, const char* name, const char* help, Command command,
                int failure_status = failed) {
    auto& app = *parent.add_subcommand(name, help);
    add_common_flags(app);
    app.callback([this, command = std::move(command), failure_status] {
      action_ = [=, this] {
        return execute(common_, failure_status, [&](Session& session) {
          return command(session).map_error([&](const Error& error) { return with_flags(error); });
        });
      };
    });
    return app;
  }

  /// A flag whose value the server reads. `--gpu-memory` is the API's `gpu_memory`.
  void add_field(CLI::App& app, const std::string& flag, const char* type, const char* help) {
    auto key = flag.substr(2);
    std::ranges::replace(key, '-', '_');
    app.add_option_function<std::string>(
           flag, [this, key](const auto& text) { fields_[key] = text; }, help)
        ->type_name(type);
  }

  void add_run() {
    auto& run = add(
        app_, "run", "Run a command on a slice of a GPU",
        [this](Session& session) {
          run_.fields = fields_;
          return run_job(session, run_);
        },
        launch::own_failure_status);
    run.prefix_command();
    run.footer("The command comes last:\n  tranche run --gpu-memory 10GiB -- python train.py");
    run.add_option("--gpus", run_.gpus,
                   "Cards, or shares on that many cards; 0 for none (default 1)")
        ->type_name("N")
        ->check([](const std::string& text) {
          return parse_integer<int>(text).value_or(-1) >= 0
                     ? ""
                     : "write a whole number. For a part of a card, use --gpu-memory";
        });
    add_field(run, "--gpu-memory", "SIZE", "A share of this size, in place of a whole card");
    add_field(run, "--gpu-model", "MODEL", "Only this model; see `tranche status`");
    add_field(run, "--cpus", "N",
              "At most this many CPUs (default: a weight that follows the slice)");
    add_field(run, "--memory", "SIZE", "Host memory (default: follows the slice)");
    add_field(run, "--time", "DURATION", "End it after this long: 90s, 1h30m, 01:30:00");
    add_field(run, "--grace", "DURATION", "From SIGTERM to SIGKILL when it is ended (default 10s)");
    add_field(run, "--name", "NAME", "A name to use in place of its id");
    add_field(run, "--project", "NAME", "The project that it counts against (default: your first)");
    run.add_flag("-d,--detach", run_.detach, "Print its id and return at once");
    run.add_flag("--no-wait", run_.no_wait, "Refuse it rather than queue it");
    run.parse_complete_callback([this, &run] {
      auto& command = run_.command = run.remaining();
      if (!command.empty() && command.front().starts_with('-')) {
        throw CLI::ValidationError(unknown_run_flag(command.front()));
      }
      const bool only_after_dashes = command.empty() && !after_dashes_.empty();
      command.insert(command.end(), after_dashes_.begin() + (only_after_dashes ? 1 : 0),
                     after_dashes_.end());
      if (command.empty()) throw CLI::ValidationError("there is no command to run");
    });
  }

  void add_job_commands() {
    constexpr const char* id_help = "A job's id, or the name of one of yours";
    auto& ps = add(app_, "ps", "List unfinished jobs",
                   [this](Session& session) { return list_jobs(session, fields_, switch_); });
    ps.add_flag("-a,--all", switch_, "Finished ones too");
    add_field(ps, "--project", "NAME", "Only this project's");
    add_field(ps, "--user", "USER", "Only this user's");

    add(app_, "show", "Show a job", [this](Session& session) { return show_job(session, name_); })
        .add_option("ID", name_, id_help)
        ->required();
    add(app_, "why", "Say why a job waits, or why it ended",
        [this](Session& session) { return explain_job(session, name_); })
        .add_option("ID", name_, id_help)
        ->required();
    auto& logs = add(app_, "logs", "Print what a job's command wrote",
                     [this](Session& session) { return print_log(session, name_, switch_); });
    logs.add_option("ID", name_, id_help)->required();
    logs.add_flag("-f,--follow", switch_, "Go on until the job ends");
    add(
        app_, "wait", "Wait for jobs, and exit as the first that failed did",
        [this](Session& session) { return wait_for_jobs(session, ids_); },
        launch::own_failure_status)
        .add_option("ID", ids_, id_help)
        ->required();
    auto& cancel = add(app_, "cancel", "End jobs, and wait until they are gone",
                       [this](Session& session) { return cancel_jobs(session, ids_, switch_); });
    cancel.add_option("ID", ids_, id_help)->required();
    cancel.add_flag("--now", switch_, "Kill them, with no grace period");
  }

  CLI::App& add_group(const char* name, const char* help) {
    auto& group = *app_.add_subcommand(name, help)->require_subcommand(1);
    add_common_flags(group);
    return group;
  }

  void add_project_commands() {
    auto& group = add_group("project", "Projects, their quotas and their members");
    const auto add_named = [&](const char* name, const char* help, Command command) -> CLI::App& {
      auto& app = add(group, name, help, std::move(command));
      app.add_option("NAME", name_, "The project")->required();
      return app;
    };
    const auto add_editor = [&](const char* name, const char* help, decltype(&set_project) edit) {
      auto& app = add_named(name, help, [this, edit](Session& session) {
        return edit(session, {name_, fields_, model_limits_});
      });
      add_field(app, "--quota", "GPUS", "What it is entitled to at once, such as 4 or 0.5");
      add_field(app, "--limit", "GPUS", "What it may never pass, or `default` for its quota");
      app.add_option("--model-limit", model_limits_,
                     "A limit for one model, or MODEL=default for none")
          ->type_name("MODEL=GPUS")
          ->allow_extra_args(false);
    };
    const auto add_membership = [&](const char* name, const char* help,
                                    decltype(&add_member) change) {
      add_named(name, help,
                [this, change](Session& session) { return change(session, name_, member_); })
          .add_option("MEMBER", member_, "USER or @GROUP")
          ->required();
    };
    add_editor("create", "Make a project", create_project);
    add_editor("set", "Change a project's quota or limits", set_project);
    add_named("show", "Show a project",
              [this](Session& session) { return show_project(session, name_); });
    add(group, "list", "List your projects", list_projects);
    add_named("delete", "Delete a project that has no unfinished job",
              [this](Session& session) { return delete_project(session, name_); });
    add_membership("add-member", "Let a user or group work in a project", add_member);
    add_membership("remove-member", "Take a member out; their jobs go on", remove_member);
  }

  void add_token_commands() {
    auto& group = add_group("token", "Tokens for using the API over the network");
    auto& create =
        add(group, "create", "Make a token, and print it once",
            [this](Session& session) { return create_token(session, fields_, switch_); });
    add_field(create, "--user", "USER", "Who it acts as (default: you)");
    create.add_flag("--admin", switch_, "Give it an administrator's rights");
    add(group, "list", "List your tokens", list_tokens);
    add(group, "revoke", "Revoke a token",
        [this](Session& session) { return revoke_token(session, name_); })
        .add_option("ID", name_, "From `tranche token list`")
        ->required();
  }

  void add_serve() {
    auto& serve = *app_.add_subcommand("serve", "Serve this machine's GPUs, in the foreground");
    const auto add_value = [&](const char* flag, auto& value, const char* type, const char* help) {
      return serve
          .add_option_function<std::string>(
              flag, [&](const auto& text) { value = text; }, help)
          ->type_name(type);
    };
    add_value("--state-dir", serve_.state_dir, "DIR",
              "For its store, logs and socket (default /var/lib/tranche)");
    add_value("--listen", serve_.listen, "HOST:PORT", "Or `none` (default 127.0.0.1:7447)");
    add_value("--config", serve_.config, "FILE",
              "Its settings (default /etc/tranche/tranche.toml)");
    auto* demo =
        serve
            .add_option("--demo", name_, "Serve simulated cards: those of FILE, or a built-in set")
            ->type_name("[FILE]")
            ->expected(0, 1);
    serve.add_flag_callback("--json", [this] { common_.json = true; }, "Print a failure as JSON");
    serve.callback([this, demo] {
      if (demo->count() > 0) serve_.demo = name_;
      action_ = [this] { return refuse(common_, server::serve(serve_).error(), failed); };
    });
  }

  CLI::App app_{"Tranche shares a server's GPUs among people and projects.", "tranche"};
  std::function<int()> action_;
  Common common_;
  Fields fields_;
  RunOptions run_;
  server::Options serve_;
  std::vector<std::string> after_dashes_;
  std::vector<std::string> model_limits_;
  Ids ids_;
  std::string name_;
  std::string member_;
  bool switch_ = false;
};

}  // namespace

int dispatch(std::vector<std::string> arguments) {
  return CommandLine().dispatch(std::move(arguments));
}

}  // namespace tranche::cli
