#include "advisor/tensors.h"

#include <algorithm>

namespace tranche::advisor {

Failure bad_header(std::string_view what) {
  return fail(Code::invalid_argument,
              "{}.\nDownload it again. In a clone of a repository, run: git lfs pull", what);
}

Result<> Tensors::add(std::string_view name, std::span<const std::uint64_t> shape, Type type) {
  double product = 1;
  for (const auto length : shape) product *= static_cast<double>(length);
  const bool is_sound =
      std::ranges::all_of(shape, [](auto length) { return length <= most_parameters; }) &&
      product + static_cast<double>(elements) <= most_parameters;
  if (!is_sound) return bad_header("its tensors come to more than any model has");
  const auto more = static_cast<std::int64_t>(product);
  const Bytes bytes{(more + type.block - 1) / type.block * type.bytes};
  ++count;
  elements += more;
  size += bytes;
  if (type.is_quantised) quantised += bytes;
  const auto has = [&](const char* part) { return name.find(part) != std::string_view::npos; };
  const bool is_embedding =
      has("emb") || has("lm_head") || has("wte") || has("wpe") || name == "output.weight";
  if (shape.size() == 2 && more > 0 && !is_embedding)
    linear_edges += static_cast<std::int64_t>(shape[0] + shape[1]);
  return {};
}

}  // namespace tranche::advisor
