#include "advisor/architecture/expression.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <re2/re2.h>

#include "core/json.h"
#include "core/text.h"

namespace tranche::advisor {
namespace {

constexpr int of_not = 5;
constexpr int of_prefix = 9;

/// 0 for what is no binary operator.
int precedence_of(std::string_view token) {
  static const std::map<std::string_view, int> all{
      {"else", 1}, {"if", 2}, {"or", 3}, {"and", 4}, {"==", 6}, {"!=", 6}, {"<", 6}, {"<=", 6},
      {">", 6},    {">=", 6}, {"in", 6}, {"+", 7},   {"-", 7},  {"*", 8},  {"/", 8}, {"%", 8}};
  const auto found = all.find(token);
  return found == all.end() ? 0 : found->second;
}

template <typename T>
Value value_or_error(Result<T> result, std::string_view field = {}) {
  return result ? Value{*result, field} : Value{result.error()};
}

double length_of(const Value& value) {
  if (const auto* text = get_if<std::string>(&value.data)) return static_cast<double>(text->size());
  const auto* json = get_if<const Json*>(&value.data);
  return json == nullptr ? 0 : static_cast<double>((*json)->size());
}

/// As Python's `or` and `and` take it.
bool is_set(const Value& value) {
  return value.truth().value_or(length_of(value) > 0);
}

bool are_equal(const Value& one, const Value& other) {
  const auto both = [&]<typename T>(const T* first) {
    const auto* second = get_if<T>(&other.data);
    return first != nullptr && second != nullptr && *first == *second;
  };
  return (one.is_none() && other.is_none()) || both(get_if<bool>(&one.data)) ||
         both(get_if<double>(&one.data)) || both(get_if<std::string>(&one.data));
}

bool is_among(const Value& item, const Value& all) {
  if (const auto* words = get_if<std::string>(&all.data)) {
    const auto* word = get_if<std::string>(&item.data);
    return word != nullptr && std::ranges::count(split(*words, ' '), *word) > 0;
  }
  const auto* list = get_if<const Json*>(&all.data);
  const auto* number = get_if<double>(&item.data);
  return list != nullptr && number != nullptr && std::ranges::count(**list, Json(*number)) > 0;
}

/// transformers writes a layer's number as a key with zeros before it.
Value member_of(const Json& object, const Value& key, std::string_view field) {
  constexpr int most_digits = 4;
  const auto* name = get_if<std::string>(&key.data);
  for (int digits = 1; digits <= most_digits; ++digits) {
    const auto found = object.find(
        name != nullptr ? *name : fmt::format("{:0{}.0f}", key.number().value_or(0), digits));
    if (found != object.end()) return Value::of(*found, key.field.empty() ? field : key.field);
  }
  return {{}, key.field.empty() ? field : key.field};
}

Value item_of(const Value& all, const Value& key) {
  const auto* json = get_if<const Json*>(&all.data);
  if (json != nullptr && (*json)->is_object()) return member_of(**json, key, all.field);
  if (all.is_none()) return all;
  const auto index = key.number();
  if (!index || *index >= length_of(all)) {
    return {fail(Code::invalid_argument,
                 "its {} is too short, or is no list.\nGet the model's own config.json again.",
                 all.field)
                .value()};
  }
  const auto at = static_cast<std::size_t>(*index);
  if (json != nullptr) return Value::of((**json)[at], all.field);
  return {get<std::string>(all.data).substr(at, 1), all.field};
}

Result<Value> compute(std::string_view name, const Value& left, const Value& right) {
  const auto any = std::numeric_limits<double>::lowest();
  const auto one = TRY(left.number(any));
  const auto other = TRY(right.number(name == "/" || name == "%" ? 1 : any));
  // A zero is what will be at fault, if anything is.
  const auto field = left.field.empty() || (other == 0 && one != 0) ? right.field : left.field;
  if (name == "+") return Value{one + other, field};
  if (name == "-") return Value{one - other, field};
  if (name == "*") return Value{one * other, field};
  if (name == "/") return Value{std::floor(one / other), field};
  if (name == "%") return Value{std::fmod(one, other), field};
  if (name == "min") return Value{std::min(one, other), field};
  if (name == "max") return Value{std::max(one, other), field};
  return Value{one == other ? name.ends_with('=') : (one < other) == name.starts_with('<')};
}

Value apply_binary(std::string_view name, const Value& left, const Value& right) {
  const auto is_error = [](const Value& value) { return holds_alternative<Error>(value.data); };
  if (name == "if") {
    const auto chosen = right.truth();
    if (!chosen) return {chosen.error()};
    return *chosen ? left : Value{Value::Unchosen{}};
  }
  if (name == "else") return holds_alternative<Value::Unchosen>(left.data) ? right : left;
  if (is_error(left)) return left;
  if (name == "or") return is_set(left) || (right.is_none() && !left.field.empty()) ? left : right;
  if (name == "and") return is_set(left) ? right : left;
  if (is_error(right)) return right;
  if (name == "[") return item_of(left, right);
  if (name == "in") return {is_among(left, right)};
  if (name == "==" || name == "!=") return {are_equal(left, right) == (name == "==")};
  auto result = compute(name, left, right);
  return result ? *result : Value{result.error()};
}

Value apply_unary(std::string_view name, const Value& value) {
  if (name == "not") return value_or_error(value.truth().map(std::logical_not()));
  if (name == "+") return value_or_error(value.number(1), value.field);
  return holds_alternative<Error>(value.data) ? value : Value{length_of(value), value.field};
}

}  // namespace

/// Dijkstra's shunting yard.
class Expression::Parser {
 public:
  /// False if the token cannot come here.
  bool take(std::string_view token) {
    return wants_operand_ ? take_operand(token) : take_operator(token);
  }

  std::optional<std::vector<Step>> finish() {
    release(1);
    return wants_operand_ || !waiting_.empty() ? std::nullopt : std::optional(std::move(steps_));
  }

 private:
  struct Waiting {
    Step step;
    /// 0 for a bracket.
    int precedence = 0;
  };

  bool take_operand(std::string_view token) {
    if (token == "(") {
      waiting_.push_back({{Step::unary, token}});
    } else if (token == "not" || token == "+" || token == "len") {
      waiting_.push_back({{Step::unary, token}, token == "not" ? of_not : of_prefix});
    } else if (token == "min" || token == "max") {
      waiting_.push_back({{Step::binary, token}, of_prefix});
    } else {
      steps_.push_back(operand(token));
      wants_operand_ = false;
      return token.size() > 1 || token == "." ||
             std::isalnum(static_cast<unsigned char>(token[0])) != 0;
    }
    return true;
  }

  static Step operand(std::string_view token) {
    if (token == "none") return {Step::constant};
    if (token == "true" || token == "false") return {Step::constant, {}, {token == "true"}};
    if (token.starts_with('.')) return {Step::field, token.substr(1)};
    if (token.starts_with('"'))
      return {Step::constant, {}, {std::string(token.substr(1, token.size() - 2))}};
    const auto number = parse_integer<int>(token);
    return number ? Step{Step::constant, {}, {static_cast<double>(*number)}}
                  : Step{Step::variable, token};
  }

  bool take_operator(std::string_view token) {
    if (token.starts_with('.')) {
      steps_.push_back({Step::constant, {}, {std::string(token.substr(1)), token.substr(1)}});
      steps_.push_back({Step::binary, "["});
      return true;
    }
    if (token == ")" || token == "]") return close(token == ")" ? "(" : "[");
    wants_operand_ = true;
    const auto precedence = precedence_of(token);
    if (token != "[") release(std::max(precedence, 1));
    if (token != ",") waiting_.push_back({{Step::binary, token}, precedence});
    return precedence > 0 || token == "[" || token == ",";
  }

  bool close(std::string_view opening) {
    release(1);
    if (waiting_.empty() || waiting_.back().step.name != opening) return false;
    if (opening == "[") steps_.push_back(waiting_.back().step);
    waiting_.pop_back();
    return true;
  }

  void release(int least_precedence) {
    for (; !waiting_.empty() && waiting_.back().precedence >= least_precedence; waiting_.pop_back())
      steps_.push_back(waiting_.back().step);
  }

  std::vector<Step> steps_;
  std::vector<Waiting> waiting_;
  bool wants_operand_ = true;
};

Result<Expression> Expression::parse(std::string_view text) {
  static const RE2 any_token(R"(\s*("[^"]*"|\.?\w+|[=!<>]=|\S))");
  Parser parser;
  bool is_sound = true;
  re2::StringPiece rest(text);
  for (re2::StringPiece token; is_sound && RE2::Consume(&rest, any_token, &token);)
    is_sound = parser.take({token.data(), token.size()});
  Expression expression;
  expression.steps_ = parser.finish().value_or(std::vector<Step>{});
  // Each binary step takes one value off the stack, and one must be left.
  const auto pushed = std::ranges::count_if(
      expression.steps_, [](const Step& step) { return step.kind < Step::unary; });
  if (is_sound && pushed == std::ranges::count(expression.steps_, Step::binary, &Step::kind) + 1)
    return expression;
  return fail(Code::internal, "\"{}\" is no formula", text);
}

Value Expression::evaluate(const Bindings& names) const {
  std::vector<Value> stack;
  for (const auto& step : steps_) {
    switch (step.kind) {
      case Step::constant:
        stack.push_back(step.value);
        break;
      case Step::variable:
        stack.push_back(names.variable(step.name));
        break;
      case Step::field:
        stack.push_back(names.field(step.name));
        break;
      case Step::unary:
        stack.back() = apply_unary(step.name, stack.back());
        break;
      case Step::binary: {
        const auto right = std::move(stack.back());
        stack.pop_back();
        stack.back() = apply_binary(step.name, stack.back(), right);
      }
    }
  }
  return stack.back();
}

}  // namespace tranche::advisor
