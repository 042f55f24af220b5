#include "cli/output/print.h"

#include <algorithm>

#include "core/json.h"
#include "core/quantity.h"
#include "core/text.h"
#include "os/fd.h"

namespace tranche::cli {
namespace {

std::string quoted_for_shell(const std::string& word) {
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyz0123456789-_./=:,+@%";
  if (!word.empty() && lowercase(word).find_first_not_of(plain) == std::string::npos) return word;
  std::string text = "'";
  for (const char c : word) text += c == '\'' ? "'\\''" : std::string(1, c);
  return text + "'";
}

}  // namespace

void print(std::string_view text) {
  os::write_all(STDOUT_FILENO, text);
}

void print_json(const Json& value) {
  const auto text = to_text(value, 2);
  // What is left to spell out `printable` spells as JSON does, but for DEL.
  std::string safe;
  for (const auto line : split(text, '\n')) {
    for (std::size_t at = 0, end = 0; at <= line.size(); at = end + 1) {
      end = std::min(line.find('\x7F', at), line.size());
      safe += printable(line.substr(at, end - at)) + (end < line.size() ? "\\u007f" : "\n");
    }
  }
  print(safe);
}

void tell(std::string_view message) {
  os::write_all(STDERR_FILENO, "tranche: " + shown_lines(message) + '\n');
}

bool is_confirmed(std::string_view question) {
  os::write_all(STDERR_FILENO, fmt::format("tranche: {} [y/N] ", question));
  std::string answer;
  char letter = 0;
  while (answer.size() < 100 && read(STDIN_FILENO, &letter, 1) == 1 && letter != '\n')
    answer += letter;
  if (letter != '\n' || isatty(STDIN_FILENO) == 0) os::write_all(STDERR_FILENO, "\n");
  answer = lowercase(trim(answer));
  return answer == "y" || answer == "yes";
}

void print_error(const Error& error, bool json) {
  if (json) {
    print_json(error_document(error));
  } else {
    tell(error.message);
  }
}

std::string shown(const Json& value) {
  if (value.is_null()) return "-";
  return printable(value.is_string() ? value.get<std::string>() : to_text(value));
}

std::string shown_size(const Json& mebibytes) {
  return mebibytes.is_null() ? "-" : to_text(mib(mebibytes.get<std::int64_t>()));
}

std::string shown_seconds(const Json& seconds) {
  return seconds.is_null() ? "-"
                           : to_text(Duration(std::chrono::seconds(seconds.get<std::int64_t>())));
}

std::string shown_rate(const Json& credits_per_hour) {
  if (credits_per_hour.is_null() || credits_per_hour == "0") return "";
  return fmt::format("{} credit{} an hour", shown(credits_per_hour),
                     credits_per_hour == "1" ? "" : "s");
}

std::string shown_lines(std::string_view message, std::size_t indent) {
  std::vector<std::string> lines;
  for (const auto line : split(message, '\n')) lines.push_back(printable(line));
  return join(lines, '\n' + std::string(indent, ' '));
}

std::string shown_command(const Json& arguments) {
  std::vector<std::string> words;
  for (const auto& argument : arguments) words.push_back(quoted_for_shell(shown(argument)));
  return join(words, " ");
}

std::string table(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], characters_in(row[column]));
    }
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      line += row[column];
      if (column + 1 < row.size())
        line.append(widths[column] - characters_in(row[column]) + 2, ' ');
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

}  // namespace tranche::cli
