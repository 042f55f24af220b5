#include "cli/parser/command_line.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include <CLI/CLI.hpp>

#include "cli/output/print.h"
#include "cli/parser/commands.h"
#include "cli/parser/local_commands.h"
#include "cli/parser/reference.h"
#include "cli/parser/verbs.h"
#include "core/json.h"
#include "core/text.h"
#include "core/version.h"
#include "launch/paths.h"

namespace tranche::cli {
namespace {

constexpr int wrong_usage = 2;
constexpr const char* id_help = "A job's or an array's id, or the name of one of yours";

/// `--gpu-memory` is the API's `gpu_memory`.
std::string key_of(const std::string& flag) {
  auto key = flag.substr(flag.find("--") + 2);
  std::ranges::replace(key, '-', '_');
  return key;
}

// NOLINTNEXTLINE(misc-no-recursion): commands are nested two deep.
Syntax syntax_of(const CLI::App& app) {
  Syntax syntax{app.get_name(), app.get_description()};
  for (const auto* option : app.get_options()) {
    const bool has_value = option->nonpositional() && option->get_items_expected_max() > 0;
    const auto& letters = option->get_snames();
    syntax.options.push_back({option->get_name(), has_value ? option->get_type_name() : "",
                              option->get_description(),
                              letters.empty() ? "" : '-' + letters.front(), option->get_required(),
                              option->get_expected_max() > 1});
  }
  syntax.group = app.get_group();
  syntax.aliases = app.get_aliases();
  for (const auto* command : app.get_subcommands({}))
    syntax.commands.push_back(syntax_of(*command));
  return syntax;
}

std::string path_of(const CLI::App& app) {
  auto path = app.get_name();
  for (const auto* outer = app.get_parent(); outer != nullptr; outer = outer->get_parent())
    path.insert(0, outer->get_name() + ' ');
  return path;
}

/// CLI11's help, with examples, and without its notes on types and on flags that exclude others.
class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() {
    label("SUBCOMMAND", "COMMAND");
    label("Positionals", "Arguments");
  }

  [[nodiscard]] std::string make_option_opts(const CLI::Option* option) const override {
    if (option->get_positional() || option->get_items_expected_max() == 0) return {};
    return fmt::format(" {}{}{}", option->get_type_name(),
                       option->get_expected_max() > 1 ? " ..." : "",
                       option->get_required() ? " (required)" : "");
  }

  [[nodiscard]] std::string make_footer(const CLI::App* app) const override {
    return fmt::format("Examples:\n{}\n", examples_of(path_of(*app)));
  }
};

/// The grammar. Only one command is ever parsed, so they all share these variables.
class CommandLine {
 public:
  explicit CommandLine(const ServerCommands* server) : server_(server) {
    app_.formatter(std::make_shared<HelpFormatter>());
    app_.set_version_flag("--version", fmt::format("tranche {}", version));
    app_.require_subcommand(1);
    add_common_flags(app_);
    add_run();
    for (const auto& verb : joining_verbs()) add_verb(app_, verb);
    add_job_commands();
    add_commands_on_many_jobs();
    for (const auto& verb : steering_verbs()) add_verb(app_, verb);
    for (const auto& verb : pause_verbs()) add_verb(app_, verb);
    for (const auto& verb : file_verbs()) add_verb(app_, verb);
    add_verb(app_, port_forward_verb());
    list_under("Jobs");
    for (const auto& noun : {instance_noun(), gpu_noun(), image_noun()}) add_noun(noun);
    add_verb(app_, sizes_verb());
    list_under("Instances");
    add(app_, "status", "Show the cards, who is on them, and your projects", show_status);
    for (const auto& verb :
         {top_verb(), console_verb(), estimate_verb(), advise_verb(), check_verb()})
      add_verb(app_, verb);
    list_under("Watching and advice");
    for (const auto& verb : login_verbs()) add_verb(app_, verb);
    list_under("From another machine");
    for (const auto& noun : administration_nouns()) add_noun(noun);
    for (const auto& noun : {access_key_noun(), credits_noun(), price_noun()}) add_noun(noun);
    for (const auto& verb : report_verbs()) add_verb(app_, verb);
    for (const auto& verb : setup_verbs()) add_verb(app_, verb);
    local_.add_simulations(add_group("simulate", "Try the scheduler on a trace, with no server"));
    list_under("Administration");
    if (server == nullptr) return;
    local_.add_serve(app_, server->serve);
    add_verb(app_, server->doctor);
    for (const auto& verb : server->backup_verbs) add_verb(app_, verb);
    add_noun(server->store);
    list_under("The server");
  }

  int dispatch(std::vector<std::string> arguments) {
    // These four are for deploy/completion, the build and the manual's tests, and not for people.
    if (!arguments.empty() && arguments.front() == "--complete") {
      for (const auto& word : completions(syntax_of(app_), std::span(arguments).subspan(1)))
        print(word + '\n');
      return 0;
    }
    if (arguments == Ids{"--manual-page"}) {
      print(manual_page(syntax_of(app_)));
      return 0;
    }
    if (arguments == Ids{"--describe"} && server_ != nullptr) {
      print_json({{"commands", describe_commands(syntax_of(app_))},
                  {"settings", server_->describe_settings()}});
      return 0;
    }
    const bool only_parses = !arguments.empty() && arguments.front() == "--parse-only";
    if (only_parses) arguments.erase(arguments.begin());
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
    if (has("run") || has("exec") ||
        (has("instance") && (has("create") || has("set") || has("ssh")))) {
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
    return only_parses ? 0 : action_();
  }

 private:
  using Command = std::function<Result<int>(Session&)>;

  [[nodiscard]] Error usage_error(const CLI::ParseError& error) const {
    const auto* deepest = &app_;
    while (!deepest->get_subcommands().empty()) deepest = deepest->get_subcommands().front();
    const auto path = path_of(*deepest);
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

  /// Gives a heading to the commands that have none yet.
  void list_under(const char* heading) {
    const auto has_none = [&](const CLI::App* each) {
      return each->get_group() == app_.get_group();
    };
    for (auto* command : app_.get_subcommands(has_none)) command->group(heading);
  }

  void add_common_flags(CLI::App& app) {
    app.add_option("--server", common_.server,
                   "A login's name, a URL or unix:PATH (default: TRANCHE_SERVER, the latest login, "
                   "or this machine's)")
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
    auto& run = add_verb(app_, run_verb());
    run.prefix_command();
    run.get_option("--gpus")->check([](const std::string& text) {
      return parse_integer<int>(text).value_or(-1) >= 0
                 ? ""
                 : "write a whole number. For a part of a card, use --gpu-memory";
    });
    run.get_option("--pause")->excludes("--no-pause");
    run.parse_complete_callback([this, &run] {
      ids_ = run.remaining();
      if (!ids_.empty() && ids_.front().starts_with('-'))
        throw CLI::ValidationError(unknown_run_flag(ids_.front()));
      if (words().empty() && run.count("--image") == 0)
        throw CLI::ValidationError("there is no command to run");
    });
  }

  void add_job_commands() {
    auto& ps = add(app_, "ps", "List unfinished jobs", [this](Session& session) {
      return list_jobs(session, fields_, switch_, second_switch_);
    });
    ps.add_flag("-a,--all", switch_, "Finished jobs too");
    add_field(ps, "--project", "NAME", "Only this project's");
    add_field(ps, "--user", "USER", "Only this user's");
    add_field(ps, "--state", "STATES",
              "Only those that are queued, running, suspended, succeeded, failed or cancelled");
    add_field(ps, "--name", "NAME", "Only those of this name");
    add_field(ps, "--array", "ID", "Each task of this array, finished or not");
    add_field(ps, "--since", "TIME",
              "Those that finished since then too: yesterday, 2h, 2027-01-15");
    ps.add_flag("--tasks", second_switch_, "A row for each task, in place of one for each array");

    add(app_, "show", "Show a job", [this](Session& session) { return show_job(session, name_); })
        .add_option("ID", name_, id_help)
        ->required();
    add(app_, "why", "Say why a job waits or ended, and tell its story",
        [this](Session& session) { return explain_job(session, name_); })
        .add_option("ID", name_, id_help)
        ->required();
    auto& logs = add(app_, "logs", "Print what a job's command wrote", [this](Session& session) {
      return print_log(session, name_, fields_, switch_, second_switch_);
    });
    logs.add_option("ID", name_, id_help)->required();
    logs.add_flag("-f,--follow", switch_, "Keep printing until the job ends");
    logs.add_flag("--raw", second_switch_, "Do not begin each line of an array's with its task");
    add_field(logs, "--attempt", "N", "Only that attempt's (default: all, in order)");
    add_field(logs, "--node", "RANK", "Of a job on several nodes: only that part's");

    auto& update = add(app_, "update", "Change a job's time limit, priority or time to begin",
                       [this](Session& session) { return update_job(session, name_, fields_); });
    update.alias("extend")->add_option("ID", name_, id_help)->required();
    add_field(update, "--time", "DURATION", "A new time limit, or with + that much more: 4h, +30m");
    add_field(update, "--priority", "N", "Among your own waiting jobs, the higher goes first");
    add_field(update, "--begin", "TIME", "A new time to start from, or `now`");
    update.parse_complete_callback([this] {
      if (fields_.empty())
        throw CLI::ValidationError("say what to change, with --time, --priority or --begin");
    });
  }

  void add_selection(CLI::App& app, const char* of_project) {
    auto* ids = app.add_option("ID", ids_, id_help);
    auto* all = app.add_flag("-a,--all")->description("All your unfinished jobs")->excludes(ids);
    add_field(app, "--project", "NAME", of_project)->excludes(ids);
    add_field(app, "--user", "USER", "This user's jobs, in place of yours")->excludes(ids);
    add_field(app, "--state", "STATE", "Your jobs that are queued, running or suspended")
        ->excludes(ids)
        ->check(CLI::IsMember({"queued", "running", "suspended"}).description(""));
    app.parse_complete_callback([this, all] {
      if (ids_.empty() && fields_.empty() && all->count() == 0)
        throw CLI::ValidationError("name the jobs by ID, or with --all");
    });
  }

  void add_commands_on_many_jobs() {
    add_selection(
        add(
            app_, "wait", "Wait for jobs, and exit with the status of the first that failed",
            [this](Session& session) { return wait_for_jobs(session, {ids_, fields_}); },
            launch::own_failure_status),
        "Your unfinished jobs in this project");
    auto& cancel =
        add(app_, "cancel", "End jobs, and wait until they are gone", [this](Session& session) {
          return cancel_jobs(session, {ids_, fields_}, switch_, second_switch_);
        });
    add_selection(cancel,
                  "Your jobs in this project; for an administrator everybody's, after a question");
    cancel.add_flag("-y,--yes", second_switch_, "Ask no question");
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

  CLI::App& add_verb(CLI::App& parent, const Verb& verb) {
    auto& app = add(
        parent, verb.name, verb.help,
        [this, run = verb.run](Session& session) {
          typed_.fields = fields_;
          typed_.words = words();
          return run(session, typed_);
        },
        verb.runs_a_command ? launch::own_failure_status : failed);
    for (const auto& flag : verb.flags) add_flag(app, flag);
    return app;
  }

  void add_noun(const Noun& noun) {
    auto& group = add_group(noun.name, noun.help);
    for (const auto& verb : noun.verbs) add_verb(group, verb);
  }

  const ServerCommands* server_;
  CLI::App app_{"Share the GPUs of a server or a cluster among people and projects", "tranche"};
  std::function<int()> action_;
  Common common_;
  LocalCommands local_{common_, action_};
  Fields fields_;
  std::vector<std::string> after_dashes_;
  Arguments typed_;
  Ids ids_;
  std::string name_;
  bool switch_ = false;
  bool second_switch_ = false;
};

}  // namespace

int dispatch(std::vector<std::string> arguments, const ServerCommands* server) {
  // A closed standard stream would be filled by the first socket or file that is opened.
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd) return 1;
  }
  return CommandLine(server).dispatch(std::move(arguments));
}

}  // namespace tranche::cli
