#include "cli/command_line.h"

#include <algorithm>

#include <CLI/CLI.hpp>

#include "cli/commands.h"
#include "cli/simulate.h"
#include "core/text.h"
#include "core/version.h"
#include "launch/paths.h"
#include "scheduler/cluster.h"
#include "server/serve.h"

namespace tranche::cli {
namespace {

constexpr int failed = 1;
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
    add(app_, "status", "Show the cards, who is on them, and your projects", show_status);
    add(app_, "doctor", "Check this machine and its server, and say what to change", examine);
    add_project_commands();
    add_department_commands();
    add_node_commands();
    add_token_commands();
    add_simulate();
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
    if (std::any_of(arguments.begin(), dashes,
                    [](const auto& word) { return word == "run" || word == "exec"; })) {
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
  CLI::Option* add_field(CLI::App& app, const std::string& flag, const char* type,
                         const char* help) {
    auto key = flag.substr(flag.find("--") + 2);
    std::ranges::replace(key, '-', '_');
    return app
        .add_option_function<std::string>(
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
    add_field(run, "--gpu-model", "MODEL",
              "Only this model, or any of a list; see `tranche status`");
    add_field(run, "--mig", "PROFILE", "One MIG partition, such as 1g.10gb");
    add_field(run, "--cpus", "N",
              "At most this many CPUs (default: a weight that follows the slice)");
    add_field(run, "--memory", "SIZE", "Host memory (default: follows the slice)");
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
    run.add_flag("--no-requeue", run_.no_requeue,
                 "If its GPUs are taken back, fail rather than start again");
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
        [this](Session& session) {
          auto command = ids_;
          if (!after_dashes_.empty())
            command.insert(command.end(), after_dashes_.begin() + (ids_.empty() ? 1 : 0),
                           after_dashes_.end());
          return exec_in_job(session, name_, command);
        },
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
        ->check(CLI::IsMember({"queued", "running"}));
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

  void add_quota_fields(CLI::App& app) {
    add_field(app, "--quota", "GPUS", "What it is entitled to at once, such as 4 or 0.5");
    add_field(app, "--limit", "GPUS",
              "What it may never pass, or `default` for its quota. Over the quota, it borrows");
    add_field(app, "--weight", "W",
              "Its part of the idle GPUs, against other borrowers (default 1)");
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
        return edit(session, {name_, fields_, model_limits_, closed_});
      });
      add_quota_fields(app);
      add_field(app, "--priority", "N",
                "A higher one borrows all that it wants before weights count");
      add_field(app, "--department", "NAME", "The department that it is in, or `none`");
      add_field(app, "--default-time", "DURATION", "For a job with no --time, or `none`");
      add_field(app, "--max-time", "DURATION", "The longest --time of a job, or `none`");
      app.add_flag_callback(
          "--close", [this] { closed_ = true; }, "Keep `default` for its members");
      app.add_flag_callback(
          "--open", [this] { closed_ = false; }, "Open `default` to every local user");
      app.add_option("--model-limit", model_limits_,
                     "A limit for one model, or MODEL=default for none")
          ->type_name("MODEL=GPUS")
          ->allow_extra_args(false);
    };
    const auto add_membership = [&](const char* name, const char* help,
                                    Command command) -> CLI::App& {
      auto& app = add_named(name, help, std::move(command));
      app.add_option("MEMBER", member_, "USER or @GROUP")->required();
      return app;
    };
    add_editor("create", "Make a project", create_project);
    add_editor("set", "Change a project's quota or limits", set_project);
    add_named("show", "Show a project",
              [this](Session& session) { return show_project(session, name_); });
    add(group, "list", "List your projects", list_projects);
    add_named("delete", "Delete a project that has no unfinished job",
              [this](Session& session) { return delete_project(session, name_); });
    auto& adding = add_membership(
        "add-member", "Let a user or group work in a project",
        [this](Session& session) { return add_member(session, name_, member_, fields_); });
    add_field(adding, "--limit", "GPUS", "What each of them may hold in it, or `none`");
    add_membership("remove-member", "Take a member out; their jobs go on",
                   [this](Session& session) { return remove_member(session, name_, member_); });
  }

  void add_department_commands() {
    auto& group = add_group("department", "Groups of projects with a quota and a limit together");
    const auto add_named = [&](const char* name, const char* help, Command command) -> CLI::App& {
      auto& app = add(group, name, help, std::move(command));
      app.add_option("NAME", name_, "The department")->required();
      return app;
    };
    add_quota_fields(add_named("create", "Make a department", [this](Session& session) {
      return create_department(session, {name_, fields_});
    }));
    add_quota_fields(
        add_named("set", "Change a department's quota, limit or weight",
                  [this](Session& session) { return set_department(session, {name_, fields_}); }));
    add_named("show", "Show a department",
              [this](Session& session) { return show_department(session, name_); });
    add(group, "list", "List the departments", list_departments);
    add_named("delete", "Delete a department that has no project",
              [this](Session& session) { return delete_department(session, name_); });
  }

  void add_node_commands() {
    auto& group = add_group("node", "Take a server or a card out of service, and put it back");
    const auto add_change = [&](const char* change, const char* help) -> CLI::App& {
      auto& app = add(group, change, help, [this, change](Session& session) {
        return change_node(session, change, name_, fields_);
      });
      app.add_option("NAME", name_, "From `tranche node list`")->required();
      add_field(app, "--card", "INDEX", "Only this card");
      return app;
    };
    add(group, "list", "List the nodes", list_nodes);
    add_field(add_change("drain", "Give it no new work; its jobs go on"), "--reason", "TEXT",
              "Shown to whoever waits for it");
    add_change("resume", "Put it back in service, also after a hardware error");
  }

  CLI::App& add_simulation(CLI::App& group, const char* name, const char* help,
                           decltype(&simulate_pack) simulation,
                           const std::vector<std::string>& policies) {
    auto& app = *group.add_subcommand(name, help);
    app.add_flag_callback("--json", [this] { common_.json = true; }, "Print one JSON value");
    app.add_option("--policy", simulate_.policy, "How to choose a node (default tranche)")
        ->type_name("NAME")
        ->transform(CLI::IsMember(policies, CLI::ignore_case));
    app.add_option("--report", simulate_.report, "Write a page with charts")->type_name("OUT.html");
    app.callback([this, simulation] {
      action_ = [this, simulation] {
        const auto done = simulation(simulate_, common_.json);
        return done ? 0 : refuse(common_, done.error(), failed);
      };
    });
    return app;
  }

  void add_simulate() {
    auto& group = add_group("simulate", "Try the scheduler on a trace, with no server");
    auto& it = simulate_;
    auto& pack =
        add_simulation(group, "pack", "Place pods one by one, and say how much gets allocated",
                       simulate_pack, {"tranche", "fgd", "best-fit"});
    pack.add_option("--nodes", it.nodes, "sn, cpu_milli, memory_mib, gpu, model")
        ->type_name("NODES.csv")
        ->required();
    pack.add_option("--pods", it.pods, "name, cpu_milli, memory_mib, num_gpu, gpu_milli, gpu_spec")
        ->type_name("PODS.csv")
        ->required();
    pack.add_option("--placements", it.placements, "Write where each pod went")
        ->type_name("OUT.csv");
    pack.add_option("--inflate", it.inflate,
                    "Shuffle, and add or drop pods until they ask for this much of the GPUs")
        ->type_name("PERCENT")
        ->check(CLI::Range(1, 1000));
    pack.add_option("--seed", it.seed, "For that, and for the baselines' ties (default 0)")
        ->type_name("N");

    auto& replay =
        add_simulation(group, "replay", "Run a job trace under a quota plan, and say who waits",
                       simulate_replay, {"tranche", "best-fit"});
    replay.add_option("--jobs", it.jobs, "Philly's CSV, or the output of sacct --parsable2")
        ->type_name("JOBS.csv")
        ->required();
    replay.add_option("--gpus", it.gpus, "In the cluster")
        ->type_name("N")
        ->required()
        ->check(CLI::Range(1, 100'000));
    replay.add_option("--node-gpus", it.node_gpus, "In each node (default 8)")
        ->type_name("N")
        ->check(CLI::Range(1, most_cards_in_a_node));
    replay
        .add_option("--projects", it.projects,
                    "A table of project, quota, limit, weight, priority and department (default: "
                    "quotas in proportion to use, and no limits)")
        ->type_name("FILE");
    replay.add_flag_callback(
        "--lend", [this] { simulate_.lending = true; }, "Take every limit away");
    replay.add_flag_callback(
        "--no-lend", [this] { simulate_.lending = false; }, "Make every limit its quota");
    replay.add_option("--min-run-time", it.min_run_time, "As on a server (default 10m)")
        ->type_name("DURATION");
    replay.add_option("--half-life", it.half_life, "Of recent use, as on a server (default 7d)")
        ->type_name("DURATION");
    replay
        .add_option("--queue-depth", it.queue_depth,
                    "How many of each user's waiting jobs the scheduler sees; 0 for all, which is "
                    "exact and slower (default 100)")
        ->type_name("N");
    replay.add_option("--date-order", it.date_order, "For dates such as 01/02/2024")
        ->type_name("ORDER")
        ->transform(CLI::IsMember({"dmy", "mdy"}, CLI::ignore_case));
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
  SimulateOptions simulate_;
  std::optional<bool> closed_;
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
