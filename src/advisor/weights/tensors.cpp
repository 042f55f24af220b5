#include "advisor/weights/tensors.h"

#include <algorithm>

namespace tranche::advisor {

Failure bad_header(std::string_view what) {
  return fail(Code::invalid_argument,
              "{}.\nDownload it again. In a clone of a repository, run: git lfs pull", what);
}

Result<> Tensors::add(const std::string& name, std::span<const std::uint64_t> shape,
                      Tensor::Type type) {
  constexpr std::size_t most_tensors = 1'500'000;
  double product = 1;
  for (const auto length : shape) product *= static_cast<double>(length);
  const bool is_sound =
      std::ranges::all_of(shape, [](auto length) { return length <= most_parameters; }) &&
      product + static_cast<double>(elements) <= most_parameters && by_name.size() < most_tensors;
  if (!is_sound) return bad_header("its tensors come to more than any model has");
  const auto more = static_cast<std::int64_t>(product);
  elements += more;
  size += Bytes{(more + type.block - 1) / type.block * type.bytes};
  const Tensor tensor{type, shape.size(), more,
                      shape.empty() ? 1 : static_cast<std::int64_t>(shape.back())};
  // The shards of tensor parallelism repeat their names.
  const auto key = name.substr(0, 300);
  if (!by_name.emplace(key, tensor).second)
    by_name.emplace(fmt::format("{}.{}", by_name.size(), key), tensor);
  return {};
}

}  // namespace tranche::advisor
