#include "cli/jobs/variables.h"

#include <algorithm>
#include <cstdlib>

#include "core/text.h"
#include "os/files.h"

namespace tranche::cli {
namespace {

bool is_a_variables_name(std::string_view name) {
  const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; };
  return !name.empty() && std::ranges::all_of(name, fits);
}

/// A name alone takes the caller's value.
Result<std::string> with_value(const std::string& variable) {
  if (variable.starts_with('='))
    return fail(Code::invalid_argument, "--env has a value with no name.\nWrite --env NAME=VALUE.");
  if (variable.find('=') != std::string::npos) return variable;
  if (const char* value = std::getenv(variable.c_str()))
    return fmt::format("{}={}", variable, value);
  return fail(Code::invalid_argument,
              "--env names {0}, which is not set here.\nExport it, or write --env {0}=VALUE.",
              printable(variable));
}

/// Takes a value off the front of `rest`, up to the end of its line. Quotes may hold several lines.
std::optional<std::string> take_value(std::string_view& rest) {
  rest.remove_prefix(std::min(rest.find_first_not_of(" \t"), rest.size()));
  const char quote = rest.starts_with('"') || rest.starts_with('\'') ? rest.front() : '\0';
  std::string value;
  if (quote != '\0') {
    std::size_t at = 1;
    for (; at < rest.size() && rest[at] != quote; ++at) {
      const auto pair = rest.substr(at, 2);
      if (pair == "\r\n" || (quote == '"' && (pair == "\\\"" || pair == "\\\\" || pair == "\\$")))
        ++at;
      value += rest[at];
    }
    if (at == rest.size()) return std::nullopt;
    rest.remove_prefix(at + 1);
  }
  auto line = rest.substr(0, rest.find_first_of("\r\n"));
  rest.remove_prefix(line.size());
  line = trim(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
  if (quote == '\0') return std::string(line);
  return line.empty() ? std::optional(value) : std::nullopt;
}

}  // namespace

Result<std::vector<std::string>> variables_of_file(std::string_view text, const std::string& name) {
  if (text.find('\0') != std::string_view::npos)
    return fail(Code::invalid_argument, "{} is not plain text.\nSave it as UTF-8.",
                printable(name));
  std::vector<std::string> variables;
  for (auto rest = text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0); !rest.empty();) {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n"), rest.size()));
    const auto before = text.substr(0, text.size() - rest.size());
    const auto length =
        std::min(rest.find_first_of(rest.starts_with('#') ? "\r\n" : "=\r\n"), rest.size());
    auto key = trim(rest.substr(0, length));
    const bool has_value = rest.substr(length).starts_with('=');
    rest.remove_prefix(std::min(length + 1, rest.size()));
    if (key.starts_with('#') || (key.empty() && !has_value)) continue;
    if (key.starts_with("export ")) key = trim(key.substr(key.find(' ')));
    const auto value = has_value ? take_value(rest) : "";
    // It shows none of the line, which may be a secret.
    if (!is_a_variables_name(key) || !value ||
        (!has_value && std::getenv(std::string(key).c_str()) == nullptr)) {
      return fail(Code::invalid_argument, "line {} of {} {}.\nWrite NAME=VALUE, or NAME=\"VALUE\".",
                  std::ranges::count(before, '\n') + 1, printable(name),
                  value ? "is neither NAME=VALUE nor the name of a variable that is set here"
                        : "has a quote that does not end its value");
    }
    variables.push_back(has_value ? fmt::format("{}={}", key, *value)
                                  : TRY(with_value(std::string(key))));
  }
  return variables;
}

Result<std::vector<std::string>> variables_in(const Arguments& typed) {
  std::vector<std::string> variables;
  for (const auto& file : typed.all("env_file"))
    std::ranges::move(TRY(variables_of_file(TRY(os::read_named_file(file)), file)),
                      std::back_inserter(variables));
  for (const auto& each : typed.all("env")) variables.push_back(TRY(with_value(each)));
  return variables;
}

}  // namespace tranche::cli
