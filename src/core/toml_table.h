#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/quantity.h"
#include "core/result.h"

namespace tranche {

/// A table of a TOML document in which every key has to be known.
///
/// Getters return nothing for a key that is absent or wrong. Ask for every key that you know, then
/// call `finish`, which reports the first mistake in the document with its file and line.
class TomlTable {
 public:
  /// `source` names the document in messages.
  static Result<TomlTable> parse(std::string_view text, const std::string& source);

  std::optional<std::string> text(std::string_view key);
  std::optional<std::vector<std::string>> texts(std::string_view key);
  std::optional<bool> flag(std::string_view key);
  std::optional<int> integer(std::string_view key, int least, int most);
  /// From 0 up, whole or not.
  std::optional<double> number(std::string_view key);
  std::optional<Bytes> size(std::string_view key);
  std::optional<Duration> duration(std::string_view key);
  /// An absent table reads as an empty one.
  TomlTable table(std::string_view key);
  std::vector<TomlTable> tables(std::string_view key);

  /// Records a mistake that only the caller can see, at `key`, or at the table if it is absent.
  void reject(std::string_view key, std::string_view message);

  [[nodiscard]] Result<> finish() const;

 private:
  struct Document;
  struct Section;

  TomlTable(std::shared_ptr<Document> document, Section* section)
      : document_(std::move(document)), section_(section) {}

  std::shared_ptr<Document> document_;
  Section* section_;  // Owned by the document.
};

}  // namespace tranche
