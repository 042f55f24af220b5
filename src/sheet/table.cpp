#include "sheet/table.h"

#include <algorithm>
#include <cmath>

#define CSV_IO_NO_THREAD
#include <csv.h>

#include "core/text.h"

namespace tranche::sheet {
namespace {

using Cells = std::vector<std::string>;

constexpr std::size_t most_lines_above_header = 100;
constexpr std::size_t longest_line = 1 << 20;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// Nothing if a quotation mark is left open.
std::optional<Cells> cells_with(std::string_view line, char separator, char quote) {
  const auto add = [](void* text, std::size_t size, void* cells) {
    static_cast<Cells*>(cells)->emplace_back(trim({static_cast<const char*>(text), size}));
  };
  Cells cells;
  csv_parser parser{};
  csv_init(&parser, 0);
  csv_set_delim(&parser, static_cast<unsigned char>(separator));
  csv_set_quote(&parser, static_cast<unsigned char>(quote));
  csv_set_space_func(&parser, [](unsigned char c) { return c == ' ' ? 1 : 0; });
  csv_parse(&parser, line.data(), line.size(), add, nullptr, &cells);
  csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
  const bool is_closed = csv_fini(&parser, add, nullptr, &cells) == 0;
  csv_free(&parser);
  if (!is_closed) return std::nullopt;
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

std::optional<Cells> cells_of(std::string_view line, char separator) {
  const auto cells = cells_with(line, separator, '"');
  // sacct quotes nothing, so there the mark is part of a job's name.
  return cells || separator != '|' ? cells : cells_with(line, '|', '\0');
}

std::string bare(std::string_view name) {
  auto letters = lowercase(name);
  std::erase_if(letters, [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0; });
  return letters;
}

Table::Column column_in(const Cells& header, ColumnName names) {
  for (const auto name : split(names, '|')) {
    const auto found = std::ranges::find(header, bare(name), bare);
    if (found != header.end()) return static_cast<std::size_t>(found - header.begin());
  }
  return std::nullopt;
}

std::vector<std::string> missing_from(const Cells& header, const Layout& layout) {
  std::vector<std::string> missing;
  for (const auto names : layout.columns) {
    if (!column_in(header, names)) missing.emplace_back(names.substr(0, names.find('|')));
  }
  return missing;
}

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const auto length = lines.emplace_back(text.substr(0, text.find_first_of("\r\n"))).size();
    text.remove_prefix(std::min(length + (text.substr(length, 2) == "\r\n" ? 2 : 1), text.size()));
  }
  return lines;
}

struct Header {
  std::size_t line = 0;
  char separator = ',';
  std::size_t layout = 0;
  Cells names;
  std::size_t found = 0;
  std::vector<std::string> missing;
};

/// The first line that has all of a layout's columns, or else the one that has most.
Header likeliest_header(std::span<const std::string_view> lines, std::span<const Layout> layouts) {
  Header best{.missing = missing_from({}, layouts.front())};
  for (std::size_t line = 0; line < std::min(lines.size(), most_lines_above_header); ++line) {
    for (const char separator : {',', ';', '\t', '|'}) {
      const auto names = cells_of(lines[line], separator).value_or(Cells{});
      for (std::size_t layout = 0; layout < layouts.size(); ++layout) {
        auto missing = missing_from(names, layouts[layout]);
        const auto found = layouts[layout].columns.size() - missing.size();
        if (found <= best.found && !missing.empty()) continue;
        best = {line, separator, layout, names, found, std::move(missing)};
        if (best.missing.empty()) return best;
      }
    }
  }
  return best;
}

/// Whether the marks cut the digits into thousands, as in 1,234,567.
bool groups_thousands(std::string_view digits, char mark) {
  const auto groups = split(digits, mark);
  return groups.size() > 1 && std::ssize(groups) == std::ranges::count(digits, mark) + 1 &&
         groups.front().size() <= 3 && !groups.front().starts_with('0') &&
         std::all_of(groups.begin() + 1, groups.end(), [](auto each) { return each.size() == 3; });
}

/// With a point for its decimal mark and no others. Nothing if that could be done in two ways.
std::optional<std::string> in_plain_digits(std::string text, char separator) {
  for (const std::string_view space : {" ", "'", "\u00A0", "\u202F", "\u2019"}) {
    for (auto at = text.find(space); at != std::string::npos; at = text.find(space)) {
      text.replace(at, space.size(), "_");
    }
  }
  const auto last = text.find_last_of(",.");
  const char mark = last == std::string::npos ? '.' : text[last];
  const bool could_group = groups_thousands(text, mark);
  const bool is_only_mark = std::ranges::count(text, mark) == 1;
  // Commas separate cells where a point is the decimal mark. Semicolons say nothing for sure.
  if (could_group && is_only_mark && separator != ',' && (mark == ',' || separator == ';')) {
    return std::nullopt;
  }
  const bool has_decimals = !could_group || (is_only_mark && mark == '.');
  auto whole = text.substr(0, has_decimals ? last : std::string::npos);
  for (const char grouping : {',', '.', '_'}) {
    if (groups_thousands(whole, grouping)) std::erase(whole, grouping);
  }
  return has_decimals && last != std::string::npos ? whole + '.' + text.substr(last + 1) : whole;
}

}  // namespace

Result<Table> Table::read(const Source& source, std::span<const Layout> layouts,
                          std::string_view advice) {
  std::string_view text = source.text;
  if (text.find('\0') != std::string_view::npos) {
    return fail(Code::invalid_argument,
                "{} is not UTF-8 text. It may be a workbook, or UTF-16.\nSave it as CSV UTF-8.",
                source.name);
  }
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  if (trim(text).empty())
    return fail(Code::invalid_argument, "{} is empty.\n{}", source.name, advice);
  const auto lines = lines_of(text);
  if (std::ranges::any_of(lines, [](auto line) { return line.size() > longest_line; })) {
    return fail(Code::too_large, "{} has a line of over 1 MiB.\n{}", source.name, advice);
  }
  auto header = likeliest_header(lines, layouts);
  if (!header.missing.empty()) {
    return fail(Code::invalid_argument, "{}:{}: the header has no column {}.\n{}", source.name,
                header.line + 1, join(header.missing, ", "), advice);
  }
  Table table;
  table.source_ = source.name;
  table.separator_ = header.separator;
  table.layout_ = header.layout;
  table.header_ = std::move(header.names);
  for (auto line = header.line + 1; line < lines.size(); ++line) {
    TRY(table.add_row(line + 1, lines[line]));
  }
  if (table.rows_.empty()) {
    return fail(Code::invalid_argument, "{} has no rows under its header.\n{}", source.name,
                advice);
  }
  return table;
}

Result<> Table::add_row(std::size_t line, std::string_view text) {
  auto cells = cells_of(text, separator_);
  if (!cells) {
    const auto before = cells_of(text.substr(0, text.rfind('"')), separator_).value_or(Cells{});
    return fail(Code::invalid_argument,
                "{}:{}: near column {}: a quotation mark is not closed on its line.\nClose it, and "
                "take any line break out of the cell.",
                source_, line, before.size() + 1);
  }
  // Files that were joined repeat their header.
  if (cells->empty() || *cells == header_) return {};
  if (cells->size() > header_.size()) {
    return fail(
        Code::invalid_argument,
        "{}:{}: column {}: the header has only {} columns.\nTake the extra cells out, or put "
        "quotation marks round one that holds a \"{}\".",
        source_, line, cells->size(), header_.size(), printable({&separator_, 1}));
  }
  rows_.push_back({line, std::move(*cells)});
  return {};
}

Table::Column Table::column(ColumnName names) const {
  return column_in(header_, names);
}

std::vector<std::string> Table::headings_but(ColumnName names) const {
  auto others = header_;
  std::erase_if(others, [&](const std::string& heading) {
    return heading.empty() || column_in({heading}, names);
  });
  return others;
}

std::string_view Table::text(const Row& row, Column column) {
  return column && *column < row.cells.size() ? row.cells[*column] : std::string_view();
}

Failure Table::refuse(const Row& row, Column column, std::string_view complaint) const {
  const auto cell = text(row, column);
  return fail(Code::invalid_argument, "{}:{}: column {} ({}): {} {}", source_, row.line,
              column.value_or(0) + 1, printable(header_.at(column.value_or(0))),
              cell.empty() ? "an empty cell" : '"' + printable(cell.substr(0, 60)) + '"',
              complaint);
}

Result<std::string> Table::name(const Row& row, Column column) const {
  if (const auto cell = text(row, column); !cell.empty()) return std::string(cell);
  return refuse(row, column, "is no name.\nFill it in, or delete the row.");
}

Result<double> Table::number(const Row& row, Column column, double least, double most) const {
  const auto plain = in_plain_digits(std::string(text(row, column)), separator_);
  if (!plain) {
    return refuse(row, column,
                  "could have a decimal mark or a thousands mark.\nSave the numbers with no "
                  "thousands marks, and not with exactly three decimals.");
  }
  double value = 0;
  const std::string_view digits = *plain;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error == std::errc() && end == digits.end() && value >= least && value <= most) return value;
  return refuse(
      row, column,
      fmt::format("is not a number from {:.0f} to {:.0f}.\nCorrect it, or delete the row.", least,
                  most));
}

Result<std::int64_t> Table::whole_number(const Row& row, Column column, std::int64_t least,
                                         std::int64_t most) const {
  const double value =
      TRY(number(row, column, static_cast<double>(least), static_cast<double>(most)));
  if (value == std::floor(value)) return static_cast<std::int64_t>(value);
  return refuse(row, column, "is not a whole number.\nCorrect it, or delete the row.");
}

std::string csv_cell(std::string_view text) {
  std::string cell = text.find_first_of("=+-@\t") == 0 ? "'" : "";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return text.find_first_of(",\"") == std::string_view::npos ? cell : '"' + cell + '"';
}

}  // namespace tranche::sheet
