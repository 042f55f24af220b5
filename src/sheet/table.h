#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/result.h"

namespace tranche::sheet {

/// A file's contents, and its name for messages.
struct Source {
  std::string name;
  std::string text;
};

/// A column's names, joined by `|`. Letter case, spaces and punctuation do not count.
using ColumnName = std::string_view;

/// One kind of table, known by the columns that it must have.
struct Layout {
  std::vector<ColumnName> columns;
};

/// Rows under a header, as a program writes them or a spreadsheet saves them: separated by commas,
/// semicolons, tabs or bars, and perhaps with a title above and empty rows between.
class Table {
 public:
  struct Row {
    std::size_t line;
    std::vector<std::string> cells;
  };
  /// Absent if the table has no such column, whose cells then read as empty.
  using Column = std::optional<std::size_t>;

  /// `advice` is the next step for a file that fits none of the layouts, or has no rows.
  static Result<Table> read(const Source& source, std::span<const Layout> layouts,
                            std::string_view advice);

  /// The place in `layouts` of the one that it has.
  [[nodiscard]] std::size_t layout() const { return layout_; }
  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }
  template <typename Unwanted>
  void drop_rows(Unwanted unwanted) {
    std::erase_if(rows_, unwanted);
  }
  /// The first of its names that the header has.
  [[nodiscard]] Column column(ColumnName names) const;

  /// The headings that are none of `names`.
  [[nodiscard]] std::vector<std::string> headings_but(ColumnName names) const;

  [[nodiscard]] static std::string_view text(const Row& row, Column column);
  /// It may not be empty.
  [[nodiscard]] Result<std::string> name(const Row& row, Column column) const;
  [[nodiscard]] Result<double> number(const Row& row, Column column, double least,
                                      double most) const;
  [[nodiscard]] Result<std::int64_t> whole_number(const Row& row, Column column, std::int64_t least,
                                                  std::int64_t most) const;

  /// Names the file, the line and the column, and quotes the cell before `complaint`.
  [[nodiscard]] Failure refuse(const Row& row, Column column, std::string_view complaint) const;

 private:
  Result<> add_row(std::size_t line, std::string_view text);

  std::string source_;
  char separator_ = ',';
  std::size_t layout_ = 0;
  std::vector<std::string> header_;
  std::vector<Row> rows_;
};

/// A cell for a file separated by commas. Text that a spreadsheet would run is kept as text.
std::string csv_cell(std::string_view text);

}  // namespace tranche::sheet
