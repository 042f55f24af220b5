#include "cli/command_line.h"

#include <algorithm>

#include <CLI/CLI.hpp>

#include "cli/commands.h"
#include "cli/local_commands.h"
#include "cli/verbs.h"
#include "core/text.h"
#include "core/version.h"
#include "launch/paths.h"

namespace tranche::cli {
namespace {

constexpr int wrong_usage = 2;
constexpr const char* id_help = "A job's or an array's id, or the name of one of yours";

/// With ours for it, if it is one that a hand used to Slurm would type.
std::string unknown_run_flag(const std::string& typed) {
  static const std::map<std::string, std::string> ours{{"--gres", "--gpus"},
                                                       {"--gpu", "--gpus"},
                                                       {"-G", "--gpus"},
                                                       {"--gpu-mem", "--gpu-memory"},
                                                       {"--mem", "--memory"},
                                                       {"--cpus-per-task", "--cpus"},
                                                       {"-c", "--cpus"},
                                                       {"-t", "--time"},
                                                       {"--job-name", "--name"},
                                                       {"-J", "--name"},
                                                       {"--account", "--project"},
                                                       {"-A", "--project"},
                                                       {"--dependency", "--after"},
                                                       {"--nice", "--priority"},
                                                       {"-a", "--array"},
                                                       {"--error", "--output"}};
  const auto found = ours.find(typed.substr(0, typed.find('=')));
  return fmt::format("`tranche run` takes no \"{}\"{}", typed,
                     found == ours.end() ? "" : ". Use " + found->second);
}

/// `--gpu-memory` is the API's `gpu_memory`.
std::string key_of(const std::string& flag) {
  auto key = flag.substr(flag.find("--") + 2);
  std::ranges::replace(key, '-', '_');
  return key;
}

/// The grammar. Only one command is ever parsed, so they all share these variables.
class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", fmt::format("tranche {}", version));
    app_.require_subcommand(1);
    add_common_flags(app_);
    add_run();
    add_exec();
    add_job_commands();
    add_commands_on_many_jobs();
    for (const auto& verb : pause_verbs()) add_verb(app_, verb);
    add(app_, "status", "Show the cards, who is on them, and your projects", show_status);
    add(app_, "doctor", "Check this machine and its server, and say what to change", examine);
    for (const auto& verb :
         {top_verb(), console_verb(), sizes_verb(), estimate_verb(), advise_verb(), check_verb()})
      add_verb(app_, verb);
    for (const auto& noun : {instance_noun(), gpu_noun(), image_noun()}) add_noun(noun);
    for (const auto& noun : administration_nouns()) add_noun(noun);
    for (const auto& noun : {access_key_noun(), credits_noun(), price_noun()}) add_noun(noun);
    for (const auto& verb : report_verbs()) add_verb(app_, verb);
    local_.add_simulations(add_group("simulate", "Try the scheduler on a trace, with no server"));
    local_.add_serve(app_);
  }

  int dispatch(std::vector<std::string> arguments) {
    if (!arguments.empty() && arguments.front() == "help") {
      arguments.erase(arguments.begin());
      arguments.emplace_back("--help");
    }
    // CLI11 would read meaning into a command's own arguments, such as [a,b], so it never sees
    // them.
    const auto dashes = std::ranges::find(arguments, "--");
    const auto has = [&](const char* word) {
      return std::find(arguments.begin(), dashes, word) != dashes;
    };
    if (has("run") || has("exec") || (has("instance") && (has("create") || has("ssh")))) {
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
      if (path.ends_with(" exec") || path.ends_with(" ssh"))
        what += ". Put -- before a command that has flags";
      if (path == "tranche instance create" && unknown.front().starts_with("--gpu"))
        what += ". Its GPUs come with --size";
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

  /// A flag whose value the server reads.
  CLI::Option* add_field(CLI::App& app, const std::string& flag, const char* type,
                         const char* help) {
    return app
        .add_option_function<std::string>(
            flag, [this, key = key_of(flag)](const auto& text) { fields_[key] = text; }, help)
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
    add_field(run, "--gpu-compute", "PERCENT",
              "A share's part of a busy card's time (default: its part of the memory)");
    run.add_flag("--strict-compute", run_.strict_compute,
                 "No more than that, even of an idle card");
    add_field(run, "--gpu-model", "MODEL",
              "Only this model, or any of a list; see `tranche status`");
    add_field(run, "--mig", "PROFILE", "One MIG partition, such as 1g.10gb");
    add_field(run, "--cpus", "N",
              "At most this many CPUs (default: a weight that follows the slice)");
    add_field(run, "--memory", "SIZE", "Host memory (default: follows the slice)");
    add_field(run, "--size", "TYPE", "The GPUs, CPUs and memory of one of `tranche sizes`");
    add_field(run, "--image", "REF", "Run it in a container of this OCI image");
    add_field(run, "--disk", "SIZE", "What that container may write (default 50GiB)");
    run.add_option("--volume", run_.volumes, "Let that container see this folder of yours")
        ->type_name("DIR[:TARGET][:ro]")
        ->allow_extra_args(false);
    add_field(run, "--time", "DURATION", "End it after this long: 90s, 1h30m, 01:30:00");
    add_field(run, "--grace", "DURATION", "From SIGTERM to SIGKILL when it is ended (default 10s)");
    add_field(run, "--name", "NAME", "A name to use in place of its id");
    add_field(run, "--project", "NAME", "The project that it counts against (default: your first)");
    add_field(run, "--priority", "N",
              "Among your own waiting jobs, the higher goes first (default 0)");
    add_field(run, "--array", "TASKS",
              "One job for each, with TRANCHE_ARRAY_TASK_ID set: 0-99, or 0-99%8 for 8 at a time");
    add_field(run, "-o,--output", "FILE",
              "Write its output here; %j is its number, %A and %a its array and task");
    run.add_option("--after", run_.after, "Start once that job or array has succeeded")
        ->type_name("ID")
        ->allow_extra_args(false);
    run.add_option("--after-any", run_.after_any, "Start once it has ended, in any way")
        ->type_name("ID")
        ->allow_extra_args(false);
    run.add_flag("--no-preempt", run_.no_preempt,
                 "Never take its GPUs back; it must fit the quota");
    run.add_flag_callback(
        "--no-pause", [this] { run_.pause = false; },
        "If its GPUs are taken back, start again rather than pause");
    run.add_flag("--no-requeue", run_.no_requeue,
                 "If they are, fail rather than pause or start again");
    run.add_flag_callback(
           "--pause", [this] { run_.pause = true; },
           "With --no-requeue: fail only if it cannot be paused")
        ->excludes("--no-pause");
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

  void add_exec() {
    auto& exec = add(
        app_, "exec", "Run a command, or your shell, inside a running job of yours",
        [this](Session& session) { return exec_in(session, "jobs", name_, words()); },
        launch::own_failure_status);
    exec.add_option("ID", name_, id_help)->required();
    exec.add_option("COMMAND", ids_, "After --, if it has flags");
  }

  void add_job_commands() {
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
    auto& logs = add(app_, "logs", "Print what a job's command wrote", [this](Session& session) {
      return print_log(session, name_, fields_, switch_);
    });
    logs.add_option("ID", name_, id_help)->required();
    logs.add_flag("-f,--follow", switch_, "Go on until the job ends");
    add_field(logs, "--attempt", "N", "Only that attempt's (default: all, in order)");

    auto& update = add(app_, "update", "Change a job's time limit or priority",
                       [this](Session& session) { return update_job(session, name_, fields_); });
    update.alias("extend")->add_option("ID", name_, id_help)->required();
    add_field(update, "--time", "DURATION", "A new time limit, or with + that much more: 4h, +30m");
    add_field(update, "--priority", "N", "Among your own waiting jobs, the higher goes first");
    update.parse_complete_callback([this] {
      if (fields_.empty())
        throw CLI::ValidationError("say what to change, with --time or --priority");
    });
  }

  void add_selection(CLI::App& app) {
    auto* ids = app.add_option("ID", ids_, id_help);
    auto* all = app.add_flag("-a,--all")->description("All your unfinished jobs")->excludes(ids);
    add_field(app, "--project", "NAME", "Yours in this project")->excludes(ids);
    add_field(app, "--user", "USER", "This user's, in place of yours")->excludes(ids);
    add_field(app, "--state", "STATE", "Yours in this state")
        ->excludes(ids)
        ->check(CLI::IsMember({"queued", "running", "suspended"}));
    app.parse_complete_callback([this, all] {
      if (ids_.empty() && fields_.empty() && all->count() == 0)
        throw CLI::ValidationError("name the jobs by ID, or with --all");
    });
  }

  void add_commands_on_many_jobs() {
    add_selection(add(
        app_, "wait", "Wait for jobs, and exit as the first that failed did",
        [this](Session& session) { return wait_for_jobs(session, {ids_, fields_}); },
        launch::own_failure_status));
    auto& cancel =
        add(app_, "cancel", "End jobs, and wait until they are gone",
            [this](Session& session) { return cancel_jobs(session, {ids_, fields_}, switch_); });
    add_selection(cancel);
    cancel.add_flag("--now", switch_, "Kill them, with no grace period");
  }

  CLI::App& add_group(const char* name, const char* help) {
    auto& group = *app_.add_subcommand(name, help)->require_subcommand(1);
    add_common_flags(group);
    return group;
  }

  void add_flag(CLI::App& app, const Flag& flag) {
    const std::string name = flag.name;
    switch (flag.kind) {
      case Flag::Kind::value:
      case Flag::Kind::required_value:
        add_field(app, name, flag.type, flag.help)
            ->required(flag.kind == Flag::Kind::required_value);
        break;
      case Flag::Kind::list:
        app.add_option_function<Ids>(
               name, [this, name](const Ids& values) { typed_.lists[key_of(name)] = values; },
               flag.help)
            ->type_name(flag.type)
            ->allow_extra_args(false);
        break;
      case Flag::Kind::toggle:
        app.add_flag_callback(
            name, [this, name] { typed_.toggles.insert(key_of(name)); }, flag.help);
        break;
      case Flag::Kind::operand:
        app.add_option_function<std::string>(
               name, [this](const std::string& text) { typed_.operands.push_back(text); },
               flag.help)
            ->required();
        break;
      case Flag::Kind::words:
        app.add_option(name, ids_, flag.help);
        break;
    }
  }

  /// Those that were no flags, and those after `--`.
  [[nodiscard]] Ids words() const {
    auto words = ids_;
    if (!after_dashes_.empty())
      words.insert(words.end(), after_dashes_.begin() + (ids_.empty() ? 1 : 0),
                   after_dashes_.end());
    return words;
  }

  void add_verb(CLI::App& parent, const Verb& verb) {
    auto& app = add(
        parent, verb.name, verb.help,
        [this, run = verb.run](Session& session) {
          typed_.fields = fields_;
          typed_.words = words();
          return run(session, typed_);
        },
        verb.runs_a_command ? launch::own_failure_status : failed);
    for (const auto& flag : verb.flags) add_flag(app, flag);
  }

  void add_noun(const Noun& noun) {
    auto& group = add_group(noun.name, noun.help);
    for (const auto& verb : noun.verbs) add_verb(group, verb);
  }

  CLI::App app_{"Tranche shares a server's GPUs among people and projects.", "tranche"};
  std::function<int()> action_;
  Common common_;
  LocalCommands local_{common_, action_};
  Fields fields_;
  RunOptions run_;
  std::vector<std::string> after_dashes_;
  Arguments typed_;
  Ids ids_;
  std::string name_;
  bool switch_ = false;
};

}  // namespace

int dispatch(std::vector<std::string> arguments) {
  return CommandLine().dispatch(std::move(arguments));
}

}  // namespace tranche::cli
