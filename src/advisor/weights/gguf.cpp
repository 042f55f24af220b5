// A GGUF file is a magic word, a version, two counts, that many pairs of a key and a value, that
// many descriptions of tensors, and then the data. Nothing says how long all that is.

#include <algorithm>
#include <array>
#include <cstring>

#include "advisor/weights/tensors.h"
#include "core/text.h"

namespace tranche::advisor {
namespace {

/// By ggml's number for each: the elements in a block, and its bytes. Zeros are types that have
/// gone.
constexpr std::array<std::pair<int, int>, 43> tensor_types{{
    {1, 4},    {1, 2},    {32, 18},  {32, 20},   {},         {},         {32, 22},   {32, 24},
    {32, 34},  {32, 36},  {256, 84}, {256, 110}, {256, 144}, {256, 176}, {256, 210}, {256, 292},
    {256, 66}, {256, 74}, {256, 98}, {256, 50},  {32, 18},   {256, 110}, {256, 82},  {256, 136},
    {1, 1},    {1, 2},    {1, 4},    {1, 8},     {1, 8},     {256, 56},  {1, 2},     {},
    {},        {},        {256, 54}, {256, 66},  {},         {},         {},         {32, 17},
    {64, 36},  {128, 18}, {64, 18},
}};

/// By the number of a value's type: its bytes. 0 is for a string and for an array.
constexpr std::array<std::uint64_t, 13> value_sizes{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
constexpr std::uint32_t float_value = 6;
constexpr std::uint32_t string_value = 8;
constexpr std::uint32_t array_value = 9;
constexpr std::uint32_t double_value = 12;

/// Reads through a file in ever larger parts, and never past `largest_header`.
class Cursor {
 public:
  Cursor(ModelFiles& files, std::string name) : files_(&files), name_(std::move(name)) {}

  /// They last until the next call.
  Result<std::string_view> bytes(std::uint64_t length) {
    TRY(check_room_for(length, 1));
    const auto end = at_ + length;
    if (end > read_.size()) {
      constexpr std::uint64_t least = std::uint64_t{1} << 20U;
      const auto until = std::min<std::uint64_t>(
          std::max<std::uint64_t>({end, least, 2 * read_.size()}), largest_header);
      read_ += TRY(files_->read(name_, read_.size(), until - read_.size()));
      if (end > read_.size()) return bad_header("it ends in the middle of its header");
    }
    return std::string_view(read_).substr(std::exchange(at_, end), length);
  }

  Result<std::uint64_t> number(std::uint64_t size) {
    std::uint64_t value = 0;
    std::memcpy(&value, TRY(bytes(size)).data(), size);
    return value;
  }

  Result<std::string_view> text() { return bytes(TRY(number(8))); }

  /// So that a count which cannot be true is refused before any of it is read.
  [[nodiscard]] Result<> check_room_for(std::uint64_t count, std::uint64_t least_size) const {
    if (count <= (largest_header - at_) / least_size) return {};
    return bad_header(
        fmt::format("its header says that it is over {} MiB long", largest_header >> 20U));
  }

 private:
  ModelFiles* files_;
  std::string name_;
  std::string read_;
  std::uint64_t at_ = 0;
};

bool is_whole_number(std::uint64_t type) {
  return value_sizes.at(type) > 0 && type != float_value && type != double_value;
}

/// A short list of whole numbers, as for layers that differ, or else the count of its items.
Result<Json> read_array(Cursor& cursor) {
  constexpr std::uint64_t longest_list = 1000;
  const auto type = TRY(cursor.number(4));
  const auto count = TRY(cursor.number(8));
  if (type >= value_sizes.size() || type == array_value)
    return bad_header("it has an array of no known type");
  TRY(cursor.check_room_for(count, type == string_value ? 8 : value_sizes.at(type)));
  if (is_whole_number(type) && count <= longest_list) {
    auto list = Json::array();
    while (list.size() < count) list.push_back(TRY(cursor.number(value_sizes.at(type))));
    return list;
  }
  TRY(cursor.bytes(count * value_sizes.at(type)));
  for (std::uint64_t each = 0; type == string_value && each < count; ++each) TRY(cursor.text());
  return Json(count);
}

/// Null for a fraction.
Result<Json> read_value(Cursor& cursor) {
  const auto type = TRY(cursor.number(4));
  if (type >= value_sizes.size()) return bad_header("it has a value of no known type");
  if (type == array_value) return read_array(cursor);
  if (type == string_value) return Json(printable(TRY(cursor.text()).substr(0, 100)));
  const auto value = TRY(cursor.number(value_sizes.at(type)));
  return is_whole_number(type) ? Json(value) : Json();
}

Result<> read_pair(Cursor& cursor, Json& header) {
  constexpr std::size_t most_figures = 1000;
  std::string key(TRY(cursor.text()).substr(0, 200));
  const auto value = TRY(read_value(cursor));
  if (key == "general.architecture" && value.is_string()) header["model_type"] = value;
  if (key == "tokenizer.ggml.tokens") header["vocab_size"] = value;
  const auto prefix = header.value("model_type", "") + '.';
  if (!key.starts_with(prefix) || header.size() >= most_figures) return {};
  std::ranges::replace(key, '.', '_');
  header.emplace(key.substr(prefix.size()), value);
  return {};
}

Result<> read_tensor(Cursor& cursor, Tensors& tensors) {
  constexpr std::uint64_t most_dimensions = 8;
  const std::string name(TRY(cursor.text()).substr(0, 200));
  const auto dimensions = TRY(cursor.number(4));
  if (dimensions > most_dimensions) return bad_header("it has a tensor of no known shape");
  std::vector<std::uint64_t> shape(dimensions);
  for (auto& length : shape) length = TRY(cursor.number(8));
  const auto type = TRY(cursor.number(4));
  TRY(cursor.number(8));
  const auto [block, bytes] = type < tensor_types.size() ? tensor_types.at(type) : std::pair(0, 0);
  if (block == 0) {
    return fail(
        Code::invalid_argument,
        "its tensor \"{}\" is of ggml's type {}, which is not known here.\nGo by the file's "
        "size, or estimate another quantisation of it.",
        printable(name), type);
  }
  return tensors.add(name, shape, {block, bytes});
}

}  // namespace

Result<> read_gguf(ModelFiles& files, const std::string& name, Tensors& tensors) {
  // The fewest bytes that each can take.
  constexpr std::uint64_t least_pair = 13;
  constexpr std::uint64_t least_tensor = 24;
  Cursor cursor(files, name);
  tensors.header.emplace("model_type", "");
  if (TRY(cursor.bytes(4)) != "GGUF") return bad_header("it is no GGUF file");
  if (const auto version = TRY(cursor.number(4)); version != 2 && version != 3) {
    return fail(Code::invalid_argument,
                "it is not GGUF of version 2 or 3, little-endian.\nConvert the model again with a "
                "recent llama.cpp.");
  }
  const auto tensor_count = TRY(cursor.number(8));
  const auto pair_count = TRY(cursor.number(8));
  TRY(cursor.check_room_for(tensor_count, least_tensor));
  TRY(cursor.check_room_for(pair_count, least_pair));
  for (std::uint64_t each = 0; each < pair_count; ++each) TRY(read_pair(cursor, tensors.header));
  for (std::uint64_t each = 0; each < tensor_count; ++each) TRY(read_tensor(cursor, tensors));
  return {};
}

}  // namespace tranche::advisor
