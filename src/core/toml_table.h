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
  /// One that has been asked for.
  struct Key {
    /// With its tables: "scheduler.half_life".
    std::string name;
    /// Such as "duration".
    std::string type;
    /// What `read` found in its variable, written as TOML.
    std::optional<std::string> default_value;
  };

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
  /// Text, a number or a date, as it would be typed after a flag.
  std::optional<std::string> scalar(std::string_view key);
  /// The keys that it has, for a table whose keys the user chooses.
  [[nodiscard]] std::vector<std::string> names() const;
  /// "FILE:LINE" of the table's start.
  [[nodiscard]] std::string place() const;

  // These leave `value` as it is for a key that is absent, which makes that the key's default.
  void read(std::string_view key, std::string& value);
  void read(std::string_view key, std::vector<std::string>& value);
  void read(std::string_view key, bool& value);
  void read(std::string_view key, int& value, int least, int most);
  void read(std::string_view key, Bytes& value);
  void read(std::string_view key, Duration& value);

  /// An absent table reads as an empty one.
  TomlTable table(std::string_view key);
  std::vector<TomlTable> tables(std::string_view key);

  /// Records a mistake that only the caller can see, at `key`, or at the table if it is absent.
  void reject(std::string_view key, std::string_view message);

  [[nodiscard]] Result<> finish() const;

  /// Those of the whole document, whether it has them or not.
  [[nodiscard]] const std::vector<Key>& keys() const;

 private:
  struct Document;
  struct Section;

  TomlTable(std::shared_ptr<Document> document, Section* section)
      : document_(std::move(document)), section_(section) {}

  void note_key(std::string_view key, std::string type);
  /// Of the key that was noted last.
  void note_default(std::string value);

  std::shared_ptr<Document> document_;
  Section* section_;  // Owned by the document.
};

}  // namespace tranche
