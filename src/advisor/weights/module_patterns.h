#pragma once

#include <memory>
#include <set>
#include <span>
#include <string>

#include "core/result.h"

namespace re2 {
class RE2;
}

namespace tranche::advisor {

/// The modules that a quantiser's config lists. Each entry is some whole parts of a name, as
/// "mlp.gate" is, or an ending, as "_proj" is, or has a shell's wildcards, or is a regular
/// expression, which some quantisers mark with "re:".
class ModulePatterns {
 public:
  static Result<ModulePatterns> of(std::span<const std::string> patterns);

  /// `spellings` are one module's full names.
  [[nodiscard]] bool match(std::span<const std::string> spellings) const;
  /// Whether some experts of a layer may match and others not.
  [[nodiscard]] bool tells_experts_apart() const { return tells_experts_apart_; }

 private:
  std::set<std::string, std::less<>> names_;
  std::shared_ptr<const re2::RE2> expression_;
  bool tells_experts_apart_ = false;
};

/// The names that a module has in checkpoints, and in the releases of transformers.
std::vector<std::string> spellings_of(const std::string& name, bool is_of_text);

}  // namespace tranche::advisor
