#pragma once

// What is made of the grammar besides parsing: examples, completions and the reference.

#include <span>
#include <string>
#include <vector>

#include "core/json_fwd.h"

namespace tranche::cli {

struct Syntax {
  struct Option {
    /// "--gpu-memory", or an operand's "NAME".
    std::string name;
    /// Empty unless it is a flag that takes a value.
    std::string value;
    std::string help;
    /// "-d", if it has one.
    std::string short_name;
    bool is_required = false;
    bool repeats = false;
  };

  std::string name;
  std::string help;
  std::vector<Option> options;
  std::vector<Syntax> commands;
  /// The heading that it is listed under.
  std::string group;
  std::vector<std::string> aliases;
};

/// The section of examples.md for a command such as "tranche instance create": indented examples,
/// and then any notes. Empty if there is none.
std::string examples_of(const std::string& command);

/// The commands or flags that the last of `words`, which may be empty, could become. None where a
/// value, an operand or the user's own command belongs.
std::vector<std::string> completions(const Syntax& program, std::span<const std::string> words);

/// In roff.
std::string manual_page(const Syntax& program);

/// Every command with its examples, for scripts/reference.py.
Json describe_commands(const Syntax& program);

}  // namespace tranche::cli
