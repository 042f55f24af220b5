#pragma once

// What is made of the grammar besides parsing: completions, and the manual page.

#include <span>
#include <string>
#include <vector>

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
  };

  std::string name;
  std::string help;
  std::vector<Option> options;
  std::vector<Syntax> commands;
};

/// The commands or flags that the last of `words`, which may be empty, could become. None where a
/// value, an operand or the user's own command belongs.
std::vector<std::string> completions(const Syntax& program, std::span<const std::string> words);

/// In roff.
std::string manual_page(const Syntax& program);

}  // namespace tranche::cli
