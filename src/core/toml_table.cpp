#include "core/toml_table.h"

#include <algorithm>
#include <deque>
#include <sstream>

#include <toml++/toml.h>

#include "core/text.h"

namespace tranche {

struct TomlTable::Section {
  const toml::table* table;
  std::string prefix;
  std::vector<std::string> known_keys;

  const toml::node* find(std::string_view key) {
    if (std::ranges::count(known_keys, key) == 0) known_keys.emplace_back(key);
    return table->get(key);
  }
};

struct TomlTable::Document {
  std::string source;
  toml::table root;
  toml::table empty;
  std::deque<Section> sections;
  std::vector<Key> keys;
  std::optional<Error> mistake;

  Section* add(const toml::table* table, std::string prefix) {
    return &sections.emplace_back(Section{table, std::move(prefix), {}});
  }
};

Result<TomlTable> TomlTable::parse(std::string_view text, const std::string& source) {
  auto document = std::make_shared<Document>();
  document->source = source;
  try {
    document->root = toml::parse(text);
  } catch (const toml::parse_error& error) {
    return fail(Code::invalid_argument,
                "{}:{}: this is not valid TOML ({}).\nSave it as UTF-8, and put text and sizes in "
                "quotes: memory = \"10GiB\".",
                source, error.source().begin.line, printable(error.description()));
  }
  auto* section = document->add(&document->root, "");
  return TomlTable(std::move(document), section);
}

std::optional<std::string> TomlTable::text(std::string_view key) {
  note_key(key, "text");
  const auto* node = section_->find(key);
  if (node == nullptr) return std::nullopt;
  if (!node->is_string()) reject(key, "this must be text.\nPut it in quotes.");
  return node->value_exact<std::string>();
}

std::optional<std::vector<std::string>> TomlTable::texts(std::string_view key) {
  note_key(key, "list of texts");
  const auto* node = section_->find(key);
  if (node == nullptr) return std::nullopt;
  const auto* array = node->as_array();
  if (array == nullptr || !(array->empty() || array->is_homogeneous<std::string>())) {
    reject(key, "this must be a list of texts.\nWrite it like [\"one\", \"two\"].");
    return std::nullopt;
  }
  std::vector<std::string> values;
  for (const auto& element : *array) values.push_back(element.as_string()->get());
  return values;
}

std::optional<bool> TomlTable::flag(std::string_view key) {
  note_key(key, "true or false");
  const auto* node = section_->find(key);
  if (node == nullptr) return std::nullopt;
  if (!node->is_boolean()) reject(key, "this is a switch.\nWrite true or false, without quotes.");
  return node->value_exact<bool>();
}

std::optional<int> TomlTable::integer(std::string_view key, int least, int most) {
  note_key(key, fmt::format("whole number from {} to {}", least, most));
  const auto* node = section_->find(key);
  if (node == nullptr) return std::nullopt;
  const auto value = node->value_exact<std::int64_t>();
  if (value && *value >= least && *value <= most) return static_cast<int>(*value);
  reject(key, fmt::format("this must be a whole number.\nWrite one from {} to {}, without quotes.",
                          least, most));
  return std::nullopt;
}

std::optional<double> TomlTable::number(std::string_view key) {
  note_key(key, "number");
  constexpr double most = 1e9;
  const auto* node = section_->find(key);
  if (node == nullptr) return std::nullopt;
  const auto value = node->value<double>();
  if (value && *value >= 0 && *value <= most) return value;
  reject(key, "this must be a number from 0 up.\nWrite it like 1.6, without quotes.");
  return std::nullopt;
}

std::optional<Bytes> TomlTable::size(std::string_view key) {
  note_key(key, "size");
  const auto* node = section_->find(key);
  if (node == nullptr) return std::nullopt;
  if (!node->is_string()) {
    reject(key, "a size needs a unit.\nWrite it in quotes, like \"10GiB\".");
    return std::nullopt;
  }
  const auto size = parse_size(node->as_string()->get());
  if (size) return *size;
  reject(key, size.error().message);
  return std::nullopt;
}

std::optional<Duration> TomlTable::duration(std::string_view key) {
  note_key(key, "duration");
  const auto* node = section_->find(key);
  if (node == nullptr) return std::nullopt;
  if (!node->is_string()) {
    reject(key, "a duration needs a unit.\nWrite it in quotes, like \"10m\".");
    return std::nullopt;
  }
  const auto duration = parse_duration(node->as_string()->get());
  if (duration) return *duration;
  reject(key, duration.error().message);
  return std::nullopt;
}

std::optional<std::string> TomlTable::scalar(std::string_view key) {
  const auto* node = section_->find(key);
  if (node == nullptr) return std::nullopt;
  if (node->is_string()) return node->value_exact<std::string>();
  if (const auto* whole = node->as_integer()) return std::to_string(whole->get());
  if (const auto* real = node->as_floating_point()) {
    const auto text = fmt::format("{}", real->get());
    return text.find("e-") == std::string::npos ? text : fmt::format("{:.12f}", real->get());
  }
  std::ostringstream text;
  if (const auto* date = node->as_date()) text << date->get();
  if (const auto* time = node->as_date_time()) text << time->get();
  if (!text.view().empty()) return text.str();
  reject(key, "this must be text, a number or a date.\nPut it in quotes.");
  return std::nullopt;
}

std::vector<std::string> TomlTable::names() const {
  std::vector<std::string> names;
  for (const auto& [key, node] : *section_->table) names.emplace_back(key.str());
  return names;
}

std::string TomlTable::place() const {
  return fmt::format("{}:{}", document_->source,
                     std::max(section_->table->source().begin.line, 1U));
}

void TomlTable::read(std::string_view key, std::string& value) {
  const auto given = text(key);
  if (!value.empty()) note_default(fmt::format("{:?}", value));
  value = given.value_or(value);
}

void TomlTable::read(std::string_view key, std::vector<std::string>& value) {
  const auto given = texts(key);
  note_default(value.empty() ? "[]" : fmt::format("[\"{}\"]", join(value, "\", \"")));
  value = given.value_or(value);
}

void TomlTable::read(std::string_view key, bool& value) {
  const auto given = flag(key);
  note_default(value ? "true" : "false");
  value = given.value_or(value);
}

void TomlTable::read(std::string_view key, int& value, int least, int most) {
  const auto given = integer(key, least, most);
  note_default(std::to_string(value));
  value = given.value_or(value);
}

void TomlTable::read(std::string_view key, Bytes& value) {
  const auto given = size(key);
  note_default(fmt::format("{:?}", to_text(value)));
  value = given.value_or(value);
}

void TomlTable::read(std::string_view key, Duration& value) {
  const auto given = duration(key);
  note_default(fmt::format("{:?}", to_text(value)));
  value = given.value_or(value);
}

TomlTable TomlTable::table(std::string_view key) {
  const auto* node = section_->find(key);
  const auto* table = node != nullptr ? node->as_table() : &document_->empty;
  if (table == nullptr) {
    reject(key, fmt::format("this must be a table.\nStart it with a line [{}{}].", section_->prefix,
                            key));
    table = &document_->empty;
  }
  return {document_, document_->add(table, fmt::format("{}{}.", section_->prefix, key))};
}

std::vector<TomlTable> TomlTable::tables(std::string_view key) {
  const auto* node = section_->find(key);
  if (node == nullptr) return {};
  if (!node->is_array_of_tables()) {
    reject(key, fmt::format("this must be a list of tables.\nStart each with a line [[{}{}]].",
                            section_->prefix, key));
    return {};
  }
  std::vector<TomlTable> tables;
  for (const auto& element : *node->as_array()) {
    auto* section = document_->add(element.as_table(), fmt::format("{}{}.", section_->prefix, key));
    tables.push_back({document_, section});
  }
  return tables;
}

void TomlTable::reject(std::string_view key, std::string_view message) {
  if (document_->mistake) return;
  const auto* node = section_->table->get(key);
  const auto line = (node != nullptr ? node->source() : section_->table->source()).begin.line;
  document_->mistake = fail(Code::invalid_argument, "{}:{}: {}{}: {}", document_->source,
                            std::max(line, 1U), section_->prefix, key, message)
                           .value();
}

Result<> TomlTable::finish() const {
  // A misspelt key comes first: it is usually the cause of a key that seems to be missing.
  for (const auto& section : document_->sections) {
    for (const auto& [key, node] : *section.table) {
      if (std::ranges::count(section.known_keys, key.str()) > 0) continue;
      return fail(Code::invalid_argument,
                  "{}:{}: unknown key \"{}{}\".\nCorrect or remove it. The keys here are: {}.",
                  document_->source, node.source().begin.line, section.prefix, printable(key.str()),
                  join(section.known_keys, ", "));
    }
  }
  if (const auto& mistake = document_->mistake) return Failure(*mistake);
  return {};
}

const std::vector<TomlTable::Key>& TomlTable::keys() const {
  return document_->keys;
}

void TomlTable::note_key(std::string_view key, std::string type) {
  document_->keys.push_back({fmt::format("{}{}", section_->prefix, key), std::move(type)});
}

void TomlTable::note_default(std::string value) {
  document_->keys.back().default_value = std::move(value);
}

}  // namespace tranche
