#include "advisor/weights/module_patterns.h"

#include <algorithm>
#include <map>

#include <re2/re2.h>

#include "core/text.h"

namespace tranche::advisor {
namespace {

/// Of RE2's program, so that matching a config's lists takes a bounded time.
constexpr int most_instructions = 30'000;

std::string expression_for_wildcards(const std::string& pattern) {
  auto quoted = RE2::QuoteMeta(pattern);
  RE2::GlobalReplace(&quoted, R"(\\\*)", ".*");
  return quoted;
}

/// Whether some run of whole parts of `name` is among `names`.
bool has_part_in(std::string_view name, const std::set<std::string, std::less<>>& names) {
  const auto parts = split(name, '.');
  for (auto first = parts.begin(); first != parts.end(); ++first) {
    for (auto last = first; last != parts.end(); ++last) {
      if (names.contains(std::string_view(first->begin(), last->end()))) return true;
    }
  }
  return false;
}

}  // namespace

Result<ModulePatterns> ModulePatterns::of(std::span<const std::string> patterns) {
  static const RE2 one_expert(R"(experts\\?\.[\d(\[])");
  static const RE2 only_in_expressions(R"(^\.\*|[\\\[(+|^$])");
  static const RE2 loose_ends(R"(^\.|\.(weight)?$)");
  ModulePatterns made;
  std::vector<std::string> expressions;
  std::vector<std::string> wildcards;
  for (const auto& pattern : patterns) {
    made.tells_experts_apart_ |= RE2::PartialMatch(pattern, one_expert);
    if (pattern.starts_with("re:")) {
      expressions.push_back(fmt::format("(?:{})", pattern.substr(3)));
    } else if (RE2::PartialMatch(pattern, only_in_expressions)) {
      expressions.push_back(fmt::format("(?:{})", pattern));
    } else if (pattern.find('*') != std::string::npos || pattern.starts_with('_')) {
      wildcards.push_back(
          expression_for_wildcards(pattern.starts_with('_') ? '*' + pattern : pattern));
    } else {
      auto name = pattern;
      RE2::GlobalReplace(&name, loose_ends, "");
      made.names_.insert(name);
    }
  }
  if (!wildcards.empty())
    expressions.push_back(fmt::format(R"((?:.*\.)?(?:{})(?:\.|$))", join(wildcards, "|")));
  if (expressions.empty()) return made;
  made.expression_ =
      std::make_shared<const RE2>(fmt::format("^(?:{})", join(expressions, "|")), RE2::Quiet);
  if (!made.expression_->ok()) {
    return fail(Code::invalid_argument, "a pattern that cannot be read here ({})",
                printable(made.expression_->error().substr(0, 100)));
  }
  if (made.expression_->ProgramSize() > most_instructions)
    return fail(Code::too_large, "more patterns than any model has");
  return made;
}

bool ModulePatterns::match(std::span<const std::string> spellings) const {
  return std::ranges::any_of(spellings, [&](const std::string& name) {
    return (!names_.empty() && has_part_in(name, names_)) ||
           (expression_ && RE2::PartialMatch(name, *expression_));
  });
}

std::vector<std::string> spellings_of(const std::string& name, bool is_of_text) {
  if (!is_of_text) return {name, "model." + name};
  if (name == "lm_head") return {name, "language_model." + name, "head"};
  std::vector<std::string> names{name};
  // Mixtral's kin were published with other names for their experts.
  constexpr std::string_view old_name = "block_sparse_moe.experts";
  if (const auto at = name.find(old_name); at != std::string::npos) {
    static const std::map<std::string, std::string> old_matrices{
        {"gate_proj", "w1"}, {"down_proj", "w2"}, {"up_proj", "w3"}};
    const auto last = name.rfind('.') + 1;
    names.push_back(name.substr(0, last) + old_matrices.at(name.substr(last)));
    names.push_back(std::string(name).replace(at, old_name.size(), "mlp.experts"));
  }
  std::vector<std::string> spellings;
  for (const auto* prefix :
       {"model.", "model.language_model.", "language_model.model.", "backbone.", "transformer."}) {
    for (const auto& each : names) spellings.push_back(prefix + each);
  }
  return spellings;
}

}  // namespace tranche::advisor
