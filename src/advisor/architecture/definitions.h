#pragma once

// The files of catalog/architectures, parsed.

#include <map>
#include <optional>

#include "advisor/architecture/expression.h"

namespace tranche::advisor {

/// Of a call, or a block's parameter with its default.
struct Argument {
  std::string_view name;
  std::optional<Expression> value;
};

struct Statement {
  enum Kind : std::uint8_t { call, variable, field, branch, otherwise, loop, within, beside };

  Kind kind = call;
  /// The module's name, which may be empty.
  std::string_view module;
  /// What is called or set.
  std::string_view name;
  std::vector<Argument> arguments;
  /// The condition, the value, the count or the nested config.
  std::optional<Expression> expression;
  /// The statement after all those that belong to this one.
  std::size_t end = 0;
};

/// A block, a family, or with no statements a primitive.
struct Block {
  std::vector<Argument> parameters;
  std::size_t begin = 0;
  std::size_t end = 0;
  /// How the names of a family's classes begin.
  std::vector<std::string_view> class_stems;
};

struct Definitions {
  std::vector<Statement> statements;
  std::map<std::string_view, Block, std::less<>> blocks;

  /// Adds those in `text`, which must outlive this.
  Result<> add(std::string_view text);

  /// Null if there is no family of that `model_type`.
  [[nodiscard]] const Block* family(std::string_view model_type) const;
};

Result<const Definitions*> built_in_definitions();

}  // namespace tranche::advisor
