// A safetensors file is the length of its header in 8 bytes, that header in JSON, and then the
// data.

#include <algorithm>
#include <array>
#include <cstring>

#include "advisor/weights/tensors.h"
#include "core/json.h"
#include "core/text.h"

namespace tranche::advisor {
namespace {

/// Its name is a letter or two and a number of bits: BF16, F8_E4M3, U8.
std::optional<Tensor::Type> type_named(std::string_view name) {
  if (name == "BOOL") return Tensor::Type{};
  const auto first = std::min(name.find_first_of("0123456789"), name.size());
  const auto bits = parse_integer<int>(name.substr(first, name.find('_') - first)).value_or(0);
  if (bits < 1 || bits > 128) return std::nullopt;
  const auto letters = name.substr(0, first);
  const bool is_integer = letters == "I" || letters == "U";
  if (bits % 8 != 0) return Tensor::Type{8, bits, is_integer};
  return Tensor::Type{1, bits / 8, is_integer, letters != "U"};
}

Result<> add(const std::string& name, const Json& tensor, Tensors& tensors) {
  const auto is_count = [](const Json& each) { return each.is_number_unsigned(); };
  const bool is_whole = tensor.is_object() && tensor.contains("dtype") &&
                        tensor["dtype"].is_string() && tensor.contains("shape") &&
                        tensor["shape"].is_array() &&
                        std::ranges::all_of(tensor["shape"], is_count);
  const auto type = is_whole ? type_named(tensor["dtype"].get<std::string>()) : std::nullopt;
  if (!type)
    return bad_header(fmt::format("its tensor \"{}\" has no known type or shape",
                                  printable(name.substr(0, 100))));
  const auto shape = tensor["shape"].get<std::vector<std::uint64_t>>();
  return tensors.add(name, shape, *type);
}

/// compressed-tensors packs 4 bits or 8 alike, and says which only in a tensor of two numbers.
/// `data` is where the file's data begins.
std::optional<int> packed_bits_of(ModelFiles& files, const std::string& name, const Json& header,
                                  std::uint64_t data) {
  constexpr std::string_view ending = "weight_shape";
  for (const auto& [key, tensor] : header.items()) {
    if (!key.ends_with(ending)) continue;
    const auto packed =
        header.value(key.substr(0, key.size() - ending.size()) + "weight_packed", Json::object());
    const auto columns = packed.value("shape", Json::array());
    const auto offsets = tensor.value("data_offsets", Json());
    if (tensor["dtype"] != "I64" || columns.empty() || !offsets.is_array() || offsets.empty() ||
        !offsets[0].is_number_unsigned())
      break;
    std::array<std::uint64_t, 2> shape{};
    const auto bytes =
        files.read(name, data + offsets[0].get<std::uint64_t>(), sizeof shape).value_or("");
    std::memcpy(shape.data(), bytes.data(), std::min(bytes.size(), sizeof shape));
    const auto bits = shape[1] == 0 ? 0 : 32 * columns.back().get<std::uint64_t>() / shape[1];
    return bits >= 1 && bits <= 8 ? std::optional(static_cast<int>(bits)) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

Result<> read_safetensors(ModelFiles& files, const std::string& name, Tensors& tensors) {
  // Enough for most headers, so that a file far away costs one request.
  constexpr std::size_t first_read = std::size_t{256} << 10U;
  auto bytes = TRY(files.read(name, 0, first_read));
  std::uint64_t length = 0;
  if (bytes.size() <= sizeof length || bytes[sizeof length] != '{')
    return bad_header("it is no safetensors file");
  std::memcpy(&length, bytes.data(), sizeof length);
  if (length > largest_header)
    return bad_header(
        fmt::format("its header says that it is over {} MiB long", largest_header >> 20U));
  const auto end = sizeof length + length;
  if (bytes.size() == first_read && end > first_read)
    bytes += TRY(files.read(name, first_read, end - first_read));
  if (bytes.size() < end) return bad_header("it ends in the middle of its header");

  const auto header = parse_json(std::string_view(bytes).substr(sizeof length, length));
  if (!header.is_object()) return bad_header("its header is not JSON");
  for (const auto& [key, tensor] : header.items()) {
    if (key != "__metadata__") TRY(add(key, tensor, tensors));
  }
  if (!tensors.packed_bits) tensors.packed_bits = packed_bits_of(files, name, header, end);
  return {};
}

}  // namespace tranche::advisor
