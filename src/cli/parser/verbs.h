#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "cli/parser/commands.h"
#include "core/json_fwd.h"
#include "launch/serve_options.h"

namespace tranche::cli {

// Commands as tables, so that only command_line.cpp need compile the parser.

struct Flag {
  /// `operand` is required, and `words` takes the rest, with all that follows `--`.
  enum class Kind : std::uint8_t { value, required_value, list, toggle, operand, words };

  /// "--gpu-memory", whose key is "gpu_memory", or "NAME".
  const char* name;
  const char* help;
  Kind kind = Kind::toggle;
  /// What its value is called in the help.
  const char* type = "";
};

constexpr Flag value(const char* name, const char* type, const char* help) {
  return {name, help, Flag::Kind::value, type};
}
constexpr Flag required_value(const char* name, const char* type, const char* help) {
  return {name, help, Flag::Kind::required_value, type};
}
/// May be given many times.
constexpr Flag list(const char* name, const char* type, const char* help) {
  return {name, help, Flag::Kind::list, type};
}
constexpr Flag operand(const char* name, const char* help) {
  return {name, help, Flag::Kind::operand};
}

/// What was typed, by key.
struct Arguments {
  std::vector<std::string> operands;
  Fields fields;
  std::map<std::string, std::vector<std::string>> lists;
  std::set<std::string> toggles;
  std::vector<std::string> words;

  /// The first operand.
  [[nodiscard]] const std::string& name() const { return operands.at(0); }
  [[nodiscard]] bool has(const std::string& toggle) const { return toggles.contains(toggle); }
  [[nodiscard]] std::optional<std::string> field(const std::string& key) const {
    return fields.contains(key) ? std::optional(fields.at(key)) : std::nullopt;
  }
  [[nodiscard]] std::vector<std::string> all(const std::string& key) const {
    return lists.contains(key) ? lists.at(key) : std::vector<std::string>();
  }
};

struct Verb {
  const char* name;
  const char* help;
  Result<int> (*run)(Session&, const Arguments&);
  std::vector<Flag> flags;
  /// Whether it exits with a command's status, and so with 125 for its own failure.
  bool runs_a_command = false;
};

struct Noun {
  const char* name;
  const char* help;
  std::vector<Verb> verbs;
};

/// The commands that are the server's own, which the program adds to the client's.
struct ServerCommands {
  Result<> (*serve)(const launch::ServeOptions&);
  Json (*describe_settings)();
  Verb doctor;
  std::vector<Verb> backup_verbs;
  Noun store;
};

Verb run_verb();
Result<int> run_job(Session& session, const Arguments& options);
/// What to say of it: with ours for it, if it is one that a hand used to Slurm would type.
std::string unknown_run_flag(const std::string& typed);
Noun instance_noun();
/// `suspend` and `resume`: for a job or an instance, and for an instance alone.
std::vector<Verb> pause_verbs();
std::vector<Verb> instance_pause_verbs();
/// `retry`, `requeue`, `hold` and `release`.
std::vector<Verb> steering_verbs();
/// `exec` and `attach`.
std::vector<Verb> joining_verbs();
Verb port_forward_verb();
/// `login`, `logout` and `whoami`.
std::vector<Verb> login_verbs();
/// `cp` and `discard`.
std::vector<Verb> file_verbs();
Noun gpu_noun();
Verb sizes_verb();
Verb estimate_verb();
Verb advise_verb();
Verb check_verb();
Noun image_noun();
Noun access_key_noun();

Verb top_verb();
Verb console_verb();
Verb import_verb();
/// `usage` and `audit`.
std::vector<Verb> report_verbs();
Noun credits_noun();
Noun price_noun();
Noun pool_noun();
Noun reservation_noun();
Noun user_noun();
/// `export` and `apply`.
std::vector<Verb> setup_verbs();

/// Projects, departments, users, reservations, pools, nodes and tokens.
std::vector<Noun> administration_nouns();

}  // namespace tranche::cli
