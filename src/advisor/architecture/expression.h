#pragma once

// The formulas in catalog/architectures, whose README gives their meaning.

#include <string>
#include <variant>
#include <vector>

#include "core/json_fwd.h"
#include "core/result.h"

namespace tranche::advisor {

/// What a formula comes to. Numbers are floating-point so that a config of nonsense cannot overflow
/// them; that is exact for every count up to `most_parameters`.
struct Value {
  /// Of `a if false`, until its `else`.
  struct Unchosen {};

  /// A list or an object stays in its config. An error is a value, so that a field which is wrong
  /// matters only if the branch that is chosen reads it.
  std::variant<std::monostate, Unchosen, bool, double, std::string, const Json*, Error> data;
  /// The config's field that it came from, for messages.
  std::string_view field;
  /// False for a number that is still as the config gave it.
  bool is_checked = true;

  static Value of(const Json& json, std::string_view field);

  [[nodiscard]] bool is_none() const { return data.index() <= 1; }
  /// A whole number, of at least `least`.
  [[nodiscard]] Result<double> number(double least = 0) const;
  /// Text is refused, since "false" would count as true.
  [[nodiscard]] Result<bool> truth() const;
  /// Why a config that has this value is not known.
  [[nodiscard]] Failure refusal() const;
};

/// The names that a formula can use. They must outlive its value.
class Bindings {
 public:
  virtual ~Bindings() = default;
  [[nodiscard]] virtual Value variable(std::string_view name) const = 0;
  /// With no name, the config itself.
  [[nodiscard]] virtual Value field(std::string_view name) const = 0;
};

class Expression {
 public:
  /// `text` must outlive it.
  static Result<Expression> parse(std::string_view text);

  [[nodiscard]] Value evaluate(const Bindings& names) const;

 private:
  class Parser;

  struct Step {
    enum Kind : std::uint8_t { constant, variable, field, unary, binary } kind;
    std::string_view name;
    Value value;
  };

  /// In reverse Polish order.
  std::vector<Step> steps_;
};

}  // namespace tranche::advisor
