#include "cli/parser/reference.h"

#include <algorithm>

#include <fmt/format.h>

#include "core/version.h"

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
  for (const auto& [name, value, help, short_name] : options)
    roff +=
        fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n",
                    escaped(short_name.empty() ? name : fmt::format("{}, {}", short_name, name)),
                    escaped(value), escaped(help));
  return roff;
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
    roff += fmt::format(".SS {}\n{}.\n{}{}", escaped(name), escaped(each.help), option_list(own),
                        sections_of(each, name, program));
  }
  return roff;
}

}  // namespace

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
Tranche queues commands, and runs each as its caller on a slice of a GPU, under a project's quota:
.PP
.EX
tranche run \-\-gpu\-memory 10GiB \-\- python train.py
.EE
.PP
Sizes are written like 10GiB or 10G, and durations like 90s, 1h30m or 01:30:00.
.SH OPTIONS
{}.SH COMMANDS
{}.SH ENVIRONMENT
.TP
.B TRANCHE_SERVER
unix:PATH or a URL. By default, this machine's server.
.TP
.B TRANCHE_TOKEN
Who is calling, for a URL.
.SH EXIT STATUS
0 if it was done, 1 if it was refused or failed, and 2 for wrong usage.
\fBrun\fR, \fBwait\fR and \fBexec\fR exit as the command did, and with 125 where Tranche itself failed.
.SH FILES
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
                     version, option_list(program.options),
                     sections_of(program, "tranche", program));
}

}  // namespace tranche::cli
