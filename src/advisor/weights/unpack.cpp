// Each quantiser has its own names for a packed matrix and for what goes with it.

#include <algorithm>
#include <cmath>

#include <re2/re2.h>

#include "advisor/weights/tensors.h"

namespace tranche::advisor {
namespace {

/// Its name up to the last dot, and with that.
std::string module_of(const std::string& name) {
  return name.substr(0, name.rfind('.') + 1);
}

const Tensor* named(const Tensors& tensors, const std::string& name) {
  const auto found = tensors.by_name.find(name);
  return found == tensors.by_name.end() || found->second.elements == 0 ? nullptr : &found->second;
}

/// Not a mask, nor a list of positions.
bool holds_quantised_weights(const Tensors& tensors, const std::string& name,
                             const Tensor& tensor) {
  const auto bits = tensor.type.bits();
  return named(tensors, name + ".absmax") != nullptr ||
         (tensor.dimensions >= 2 && !name.ends_with("bias") &&
          (bits < 16 || (tensor.type.is_integer && bits < 64)));
}

bool is_scale_or_index(const Tensors& tensors, const std::string& name) {
  static const RE2 known(
      R"((^|\.)(scales|biases|qzeros|g_idx|SCB|(nested_)?(absmax|quant_map)|bitsandbytes__\w+|)"
      R"(weight_(shape|format|g_idx)|\w+_(scales|scale_inv|scale_2|zero_point)|)"
      R"((weight|input|output|activation|pre_quant|q|k|v|kv|\w+_proj)(_global)?_scale)$)");
  const auto* weight =
      name.ends_with(".scale") ? named(tensors, module_of(name) + "weight") : nullptr;
  return RE2::PartialMatch(name, known) || (weight != nullptr && weight->type.bits() < 16);
}

/// GPTQ and AWQ pack their zero points as they pack their weights, and do not pack their scales.
std::optional<double> packed_in_qweight(const Tensors& tensors, const std::string& module,
                                        const Tensor& weight) {
  const auto* zeros = named(tensors, module + "qzeros");
  const auto* scales = named(tensors, module + "scales");
  const auto* order = named(tensors, module + "g_idx");
  const auto ratio = [](double one, std::int64_t other) {
    return one / static_cast<double>(other);
  };
  if (order != nullptr)
    return ratio(static_cast<double>(order->elements), weight.elements / weight.columns);
  if (scales == nullptr) return std::nullopt;
  const auto outputs = static_cast<double>(scales->columns);
  if (scales->columns > weight.columns) return ratio(outputs, weight.columns);
  return zeros == nullptr ? std::nullopt : std::optional(ratio(outputs, zeros->columns));
}

/// The parameters in each of its elements. Absent if that is not known.
std::optional<double> packed_in(const Tensors& tensors, const std::string& name,
                                const Tensor& tensor, std::optional<int> bits) {
  const auto module = module_of(name);
  const auto width = static_cast<double>(tensor.type.bits());
  // bitsandbytes in 4 bits, in elements of any type.
  if (named(tensors, name + ".absmax") != nullptr) return width / 4;
  if (!tensor.type.is_integer) return 1;
  if (name.ends_with("qweight")) {
    if (const auto packed = packed_in_qweight(tensors, module, tensor)) return packed;
  }
  if (width > 8) return bits ? std::optional(width / *bits) : std::nullopt;
  // MXFP4 and NVFP4 have two in a byte, and a scale of one byte for every 32 or 16.
  const auto* scales = named(tensors, module + "weight_scale");
  if (scales == nullptr) scales = named(tensors, module + "scale");
  const bool is_fp4 =
      name.ends_with("blocks") || name.ends_with("weight_packed") ||
      named(tensors, module + "weight_scale_2") != nullptr ||
      (scales != nullptr && scales->type.bits() == 8 && tensor.columns <= 16 * scales->columns);
  if (is_fp4) return 2;
  // A weight of 8 bits has a sign, and a byte that holds several has none.
  return tensor.type.is_signed && !name.ends_with("qweight") ? std::optional(1) : std::nullopt;
}

}  // namespace

Unpacked unpack(const Tensors& tensors, std::optional<int> bits) {
  const auto is_quantised = [&](const auto& each) {
    return each.second.elements > 0 && holds_quantised_weights(tensors, each.first, each.second);
  };
  std::int64_t in_quantised = 0;
  for (const auto& each : tensors.by_name)
    in_quantised += is_quantised(each) ? each.second.elements : 0;
  // A plain model may have a small table of whole numbers.
  if (in_quantised * 100 <= tensors.elements) return {tensors.elements};
  Unpacked found{.is_quantised = true};
  double parameters = 0;
  for (const auto& each : tensors.by_name) {
    const auto& [name, tensor] = each;
    if (is_scale_or_index(tensors, name)) continue;
    const auto packed = is_quantised(each)
                            ? packed_in(tensors, name, tensor, bits ? bits : tensors.packed_bits)
                            : 1;
    if (!packed && found.unknown.empty()) found.unknown = name;
    parameters += std::round(static_cast<double>(tensor.elements) *
                             packed.value_or(tensor.type.bits() / 4.0));
  }
  found.parameters = static_cast<std::int64_t>(std::min<double>(parameters, most_parameters));
  return found;
}

}  // namespace tranche::advisor
