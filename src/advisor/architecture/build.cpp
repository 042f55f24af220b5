// Follows the statements of a family, and of the blocks that it names, over a config.

#include <algorithm>
#include <deque>

#include "advisor/architecture/definitions.h"
#include "advisor/architecture/primitives.h"
#include "core/json.h"

namespace tranche::advisor {
namespace {

constexpr int most_layers = 1000;

using Values = std::map<std::string_view, Value, std::less<>>;

/// A config, or one that is nested in it.
struct Scope {
  const Json* config = nullptr;
  /// Defaults, and fields that have been set.
  Values fields;
  bool is_nested = false;
  bool is_of_text = true;
  /// Where sequences do not have the pass's length.
  std::optional<double> length;
};

/// Some statements that are being followed.
struct Frame {
  std::size_t begin = 0;
  std::size_t end = 0;
  std::size_t next = 0;
  std::string module;
  std::shared_ptr<Values> variables;
  std::shared_ptr<Scope> scope;
  int layer = 0;
  /// Above 0 for the body of a `for`.
  int layers = 0;
};

std::string joined(std::string_view outer, std::string_view inner) {
  return fmt::format("{}{}{}", outer, outer.empty() || inner.empty() ? "" : ".", inner);
}

class Builder final : public Bindings {
 public:
  Builder(const Definitions& definitions, const Blueprint& blueprint, const Pass& pass)
      : definitions_(&definitions), blueprint_(&blueprint), pass_(pass) {}

  Result<Structure> run() {
    const auto& family = definitions_->blocks.at(blueprint_->family);
    frames_.push_back({family.begin,
                       family.end,
                       family.begin,
                       {},
                       std::make_shared<Values>(),
                       std::make_shared<Scope>(Scope{blueprint_->config.get()})});
    while (!frames_.empty()) {
      if (top().next == top().end) {
        TRY(finish_frame());
        continue;
      }
      const auto at = top().next;
      top().next = definitions_->statements[at].end;
      TRY(follow(at));
    }
    return std::move(structure_);
  }

  [[nodiscard]] Value variable(std::string_view name) const override {
    const auto& frame = frames_.back();
    if (const auto found = frame.variables->find(name); found != frame.variables->end())
      return found->second;
    if (name == "size") return {static_cast<double>(pass_.size)};
    if (name == "tokens") return {tokens()};
    if (name == "rank") return {static_cast<double>(pass_.rank)};
    if (name == "layer") return {static_cast<double>(frame.layer)};
    if (name == "stream") return {static_cast<double>(pass_.stream())};
    if (name == "trains") return {pass_.trains()};
    if (name == "tunes_all") return {pass_.tunes_all};
    if (name == "nested") return {frame.scope->is_nested};
    if (name != "head") return {Error{Code::internal, fmt::format("there is no {}", name)}};
    return blueprint_->head.empty() ? Value{} : Value{blueprint_->head, "architectures"};
  }

  [[nodiscard]] Value field(std::string_view name) const override {
    const auto& scope = *frames_.back().scope;
    if (name.empty()) return {scope.config};
    if (const auto found = scope.fields.find(name); found != scope.fields.end())
      return found->second;
    const auto found = scope.config->find(name);
    return found == scope.config->end() ? Value{{}, name} : Value::of(*found, name);
  }

 private:
  Frame& top() { return frames_.back(); }

  [[nodiscard]] double tokens() const {
    const auto& scope = *frames_.back().scope;
    return scope.is_of_text ? scope.length.value_or(static_cast<double>(pass_.tokens)) : 0;
  }

  [[nodiscard]] Value value_of(const std::optional<Expression>& expression) const {
    return expression ? expression->evaluate(*this) : Value{};
  }

  [[nodiscard]] std::string module_of(const Statement& statement) const {
    const auto& frame = frames_.back();
    const auto outer =
        frame.layers > 0 ? joined(frame.module, std::to_string(frame.layer)) : frame.module;
    const auto name = statement.module;
    if (!name.starts_with('{')) return joined(outer, name);
    return joined(outer, get<std::string>(variable(name.substr(1, name.size() - 2)).data));
  }

  Frame& enter(const Statement& statement, std::size_t begin, std::size_t end) {
    return frames_.emplace_back(
        Frame{begin, end, begin, module_of(statement), top().variables, top().scope, top().layer});
  }

  Result<> begin_layer() {
    const auto width = TRY(field("hidden_size").number(1));
    structure_.layers.push_back({.is_stacked = true, .input = width * tokens() * pass_.stream()});
    return {};
  }

  Result<> finish_frame() {
    auto& frame = top();
    if (frame.layers > 0 && ++frame.layer < frame.layers) {
      frame.next = frame.begin;
      return begin_layer();
    }
    if (frame.layers > 0) structure_.layers.emplace_back();
    frames_.pop_back();
    return {};
  }

  Result<> follow(std::size_t at) {
    const auto& statement = definitions_->statements[at];
    auto value = value_of(statement.expression);
    switch (statement.kind) {
      case Statement::variable:
        (*top().variables)[statement.name] = std::move(value);
        break;
      case Statement::field:
        if (value.field.empty()) value.field = statement.name;
        top().scope->fields[statement.name] = std::move(value);
        break;
      case Statement::otherwise:
        break;
      case Statement::branch:
        return choose(at, value);
      case Statement::loop:
        return repeat(at, value);
      case Statement::within:
      case Statement::beside:
        return nest(at, value);
      case Statement::call:
        if (!statement.expression || TRY(value.truth())) return call(statement);
    }
    return {};
  }

  Result<> choose(std::size_t at, const Value& condition) {
    const auto& all = definitions_->statements;
    const auto chosen = TRY(condition.truth()) ? at : all[at].end;
    if (chosen == at || (chosen < top().end && all[chosen].kind == Statement::otherwise))
      enter(all[chosen], chosen + 1, all[chosen].end);
    return {};
  }

  Result<> repeat(std::size_t at, const Value& count) {
    const auto& statement = definitions_->statements[at];
    const auto layers = TRY(count.number(1));
    if (layers > most_layers) {
      return fail(Code::too_large, "its {} makes over {} layers.\nCheck its sizes.", count.field,
                  most_layers);
    }
    auto& body = enter(statement, at + 1, statement.end);
    body.layer = 0;
    body.layers = static_cast<int>(layers);
    return begin_layer();
  }

  Result<> nest(std::size_t at, const Value& config) {
    static const auto absent = Json::object();
    const auto& statement = definitions_->statements[at];
    auto scope = *top().scope;
    const auto* json = get_if<const Json*>(&config.data);
    const bool is_object = json != nullptr && (*json)->is_object();
    // A tower that a config leaves out has transformers' usual sizes. The text model is too much
    // of the whole to be guessed.
    if (!is_object && (!config.is_none() || statement.kind == Statement::within))
      return config.refusal();
    if (!is_object || *json != scope.config) scope.fields.clear();
    scope.config = is_object ? *json : &absent;
    scope.is_nested = true;
    if (statement.kind == Statement::beside) {
      scope.is_of_text = false;
      structure_.notes.emplace("the activations of images and sound: this is for text alone");
    }
    enter(statement, at + 1, statement.end).scope = std::make_shared<Scope>(std::move(scope));
    return {};
  }

  void set_defaults(const Statement& statement) {
    auto& scope = *top().scope;
    for (const auto& [name, formula] : statement.arguments) {
      if (scope.config->contains(name)) continue;
      auto value = value_of(formula);
      value.field = name;
      scope.fields.emplace(name, std::move(value));
    }
  }

  /// Enters the block, and gives its arguments in order.
  Result<std::vector<Value>> bind(const Statement& statement, const Block& block) {
    auto variables = std::make_shared<Values>();
    for (std::size_t at = 0; const auto& [name, formula] : statement.arguments) {
      const auto known = name.empty() ? block.parameters.begin() + static_cast<std::ptrdiff_t>(at++)
                                      : std::ranges::find(block.parameters, name, &Argument::name);
      if (known >= block.parameters.end())
        return fail(Code::internal, "{} has no such parameter", statement.name);
      variables->emplace(known->name, value_of(formula));
    }
    enter(statement, block.begin, block.end).variables = variables;
    std::vector<Value> arguments;
    for (const auto& [name, usual] : block.parameters) {
      if (!variables->contains(name)) variables->emplace(name, value_of(usual));
      arguments.push_back(variables->at(name));
    }
    return arguments;
  }

  Result<> call(const Statement& statement) {
    const auto name = statement.name;
    if (name == "default") {
      set_defaults(statement);
      return {};
    }
    const auto block = definitions_->blocks.find(name);
    if (block == definitions_->blocks.end()) return fail(Code::internal, "there is no {}", name);
    const auto arguments = TRY(bind(statement, block->second));
    return block->second.begin == block->second.end ? call_primitive(name, arguments) : Result<>{};
  }

  Result<> call_primitive(std::string_view name, std::span<const Value> arguments) {
    const auto& first = arguments.front();
    auto& scope = *top().scope;
    if (name == "refuse") {
      return first.field == "architectures" ? Value{blueprint_->class_name, first.field}.refusal()
                                            : first.refusal();
    }
    if (name == "family") {
      const auto& family = definitions_->blocks.at(get<std::string>(first.data));
      enter({}, family.begin, family.end);
      return {};
    }
    if (name == "length") {
      scope.length = TRY(first.number(1));
      return {};
    }
    const auto at_once =
        scope.length || !scope.is_of_text ? tokens() : static_cast<double>(pass_.chunk);
    return add_primitive(structure_, name, arguments,
                         {top().module, scope.is_of_text, tokens(), at_once});
  }

  const Definitions* definitions_;
  const Blueprint* blueprint_;
  Pass pass_;
  std::deque<Frame> frames_;
  Structure structure_{.layers = {Layer{}}};
};

}  // namespace

Result<Structure> build(const Blueprint& blueprint, const Pass& pass) {
  auto structure = TRY(Builder(*TRY(built_in_definitions()), blueprint, pass).run());
  if (structure.total(&Layer::parameters) <= most_parameters) return structure;
  return fail(Code::too_large, "it comes to more parameters than any model has.\nCheck its sizes.");
}

}  // namespace tranche::advisor
