#include <cmath>

#include "advisor/architecture/expression.h"
#include "core/json.h"
#include "core/text.h"

namespace tranche::advisor {
namespace {

constexpr double largest_field = 1e9;

Failure bad_field(std::string_view what) {
  return fail(Code::invalid_argument, "{}.\nGet the model's own config.json again.", what);
}

}  // namespace

Value Value::of(const Json& json, std::string_view field) {
  if (json.is_null()) return {{}, field};
  if (json.is_boolean()) return {json.get<bool>(), field};
  if (json.is_number()) return {json.get<double>(), field, false};
  if (json.is_string()) return {json.get<std::string>(), field};
  return {&json, field};
}

Result<double> Value::number(double least) const {
  if (const auto* error = get_if<Error>(&data)) return Failure(*error);
  if (is_none()) return bad_field(fmt::format("it has no {}", field));
  const auto* value = get_if<double>(&data);
  if (value != nullptr && is_checked) {
    if (*value >= least) return *value;
    return bad_field(fmt::format("its {} makes a layer of no size", field));
  }
  least = std::max(least, 0.0);
  if (value != nullptr && *value >= least && *value <= largest_field &&
      std::trunc(*value) == *value)
    return *value;
  return bad_field(
      fmt::format("its {} is no whole number from {} to {:.0f}", field, least, largest_field));
}

Result<bool> Value::truth() const {
  if (const auto* error = get_if<Error>(&data)) return Failure(*error);
  if (is_none()) return false;
  if (const auto* flag = get_if<bool>(&data)) return *flag;
  if (const auto* value = get_if<double>(&data)) return *value != 0;
  return bad_field(fmt::format("its {} is neither true nor false, nor a number", field));
}

Failure Value::refusal() const {
  if (const auto* error = get_if<Error>(&data)) return Failure(*error);
  if (is_none()) return bad_field(fmt::format("it has no {}", field));
  const auto* text = get_if<std::string>(&data);
  return fail(Code::invalid_argument,
              "its {} {} not known here.\nName its folder or its id, so that its weights can be "
              "counted from their .safetensors or .gguf files.",
              field,
              text == nullptr
                  ? "describes layers that are"
                  : fmt::format("has \"{}\", which is", printable(text->substr(0, 100))));
}

}  // namespace tranche::advisor
