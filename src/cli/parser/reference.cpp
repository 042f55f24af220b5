#include "cli/parser/reference.h"

#include <algorithm>
#include <sstream>

#include <fmt/format.h>

#include "core/json.h"
#include "core/text.h"
#include "core/version.h"
#include "embedded/examples_md.h"

namespace tranche::cli {
namespace {

bool takes_value(const Syntax& command, const std::string& word) {
  return std::ranges::any_of(command.options, [&](const Syntax::Option& option) {
    return !option.value.empty() && !word.empty() &&
           (option.name == word || option.short_name == word);
  });
}

std::string escaped(std::string_view text) {
  std::string roff = "\\&";
  for (const char c : text) {
    if (c == '-' || c == '\\') roff += '\\';
    roff += c == '\\' ? 'e' : c;
  }
  return roff;
}

std::string option_list(const std::vector<Syntax::Option>& options) {
  std::string roff;
  for (const auto& it : options) {
    const auto names = it.short_name.empty() ? it.name : it.short_name + ", " + it.name;
    roff += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", escaped(names), escaped(it.value),
                        escaped(it.help));
  }
  return roff;
}

/// Indented lines keep their breaks, and the rest is filled.
std::string roff_of(const std::string& examples) {
  std::string roff = ".PP\n";
  std::istringstream lines(examples);
  for (std::string line; std::getline(lines, line);) {
    if (line.empty()) {
      roff += ".PP\n";
    } else if (line.starts_with("    ")) {
      roff += fmt::format(".nf\n{}\n.fi\n", escaped(line));
    } else {
      roff += fmt::format("{}{}\n", line.starts_with("- ") ? ".br\n" : "", escaped(trim(line)));
    }
  }
  return roff;
}

// NOLINTNEXTLINE(misc-no-recursion): commands are nested two deep.
void describe_into(Json& commands, const Syntax& command, const std::string& path) {
  auto options = Json::array();
  for (const auto& it : command.options) {
    options.push_back({{"name", it.name},
                       {"short_name", it.short_name},
                       {"value", it.value},
                       {"help", it.help},
                       {"required", it.is_required},
                       {"repeats", it.repeats}});
  }
  commands.push_back({{"name", path},
                      {"aliases", command.aliases},
                      {"group", command.group},
                      {"help", command.help},
                      {"options", options},
                      {"examples", examples_of(path)}});
  for (const auto& each : command.commands)
    describe_into(commands, each, fmt::format("{} {}", path, each.name));
}

// NOLINTNEXTLINE(misc-no-recursion): commands are nested two deep.
std::string sections_of(const Syntax& command, const std::string& path, const Syntax& program) {
  std::string roff;
  for (const auto& each : command.commands) {
    const auto name = fmt::format("{} {}", path, each.name);
    auto own = each.options;
    std::erase_if(own, [&](const Syntax::Option& option) {
      return std::ranges::count(program.options, option.name, &Syntax::Option::name) > 0;
    });
    roff += fmt::format(".SS {}\n{}.\n{}{}{}", escaped(name), escaped(each.help), option_list(own),
                        roff_of(examples_of(name)), sections_of(each, name, program));
  }
  return roff;
}

}  // namespace

std::string examples_of(const std::string& command) {
  const auto heading = fmt::format("\n## {}\n\n", command);
  const auto at = embedded::examples_md.find(heading);
  if (at == std::string_view::npos) return {};
  const auto rest = embedded::examples_md.substr(at + heading.size());
  const auto section = rest.substr(0, rest.find("\n## "));
  return std::string(section.substr(0, section.find_last_not_of('\n') + 1));
}

Json describe_commands(const Syntax& program) {
  auto commands = Json::array();
  describe_into(commands, program, program.name);
  return commands;
}

std::vector<std::string> completions(const Syntax& program, std::span<const std::string> words) {
  const auto* command = &program;
  const auto typed = words.empty() ? "" : words.back();
  for (std::size_t at = 0; at + 1 < words.size(); ++at) {
    if (words[at] == "--") return {};
    if (takes_value(*command, words[at])) {
      if (++at + 1 == words.size()) return {};
      continue;
    }
    const auto inner = std::ranges::find(command->commands, words[at], &Syntax::name);
    if (inner != command->commands.end()) command = &*inner;
  }
  std::vector<std::string> found;
  found.reserve(command->commands.size() + command->options.size());
  for (const auto& each : command->commands) found.push_back(each.name);
  if (typed.starts_with('-')) {
    for (const auto& each : command->options) found.push_back(each.name);
  }
  std::erase_if(found, [&](const std::string& name) { return !name.starts_with(typed); });
  return found;
}

std::string manual_page(const Syntax& program) {
  return fmt::format(R"roff(.TH TRANCHE 1 "" "tranche {}" "User Commands"
.ad l
.nh
.SH NAME
tranche \- share GPUs among people and projects
.SH SYNOPSIS
.B tranche
.I COMMAND
[\fIFLAG\fR...]
.SH DESCRIPTION
Tranche queues commands, and runs each as its caller on a slice of a GPU, under a project's quota.
{}.SH OPTIONS
{}.SH COMMANDS
{}.SH FILES
.TP
.I /etc/tranche/tranche.toml
The server's settings.
.TP
.I /var/lib/tranche
Its state and its socket.
.TP
.I /usr/share/doc/tranche
The whole manual.
)roff",
                     version, roff_of(examples_of(program.name)), option_list(program.options),
                     sections_of(program, "tranche", program));
}

}  // namespace tranche::cli
