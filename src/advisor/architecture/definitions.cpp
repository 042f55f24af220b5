#include "advisor/architecture/definitions.h"

#include <algorithm>
#include <array>

#include <re2/re2.h>

#include "core/text.h"
#include "embedded/blocks_txt.h"
#include "embedded/families_txt.h"
#include "embedded/gguf_txt.h"
#include "embedded/towers_txt.h"

namespace tranche::advisor {
namespace {

constexpr std::string_view primitives = R"(
block matrix(inputs, outputs, copies = 1)
block table(rows, width)
block output(inputs, outputs, counted = true, tied = false)
block weight(count)
block keeps(bytes)
block works(bytes)
block caches(width, count = tokens, window = none)
block state(bytes)
block length(count)
block longest(count)
block family(name)
block refuse(value)
block note(text)
)";

using Groups = std::array<std::string_view, 2>;

/// `pattern` has two groups.
std::optional<Groups> groups_in(std::string_view text, const RE2& pattern) {
  std::array<re2::StringPiece, 2> found;
  if (!RE2::FullMatch(text, pattern, found.data(), &found[1])) return std::nullopt;
  return Groups{{{found[0].data(), found[0].size()}, {found[1].data(), found[1].size()}}};
}

/// Parses up to the bracket that closes the list, and leaves what follows that in `text`.
Result<std::vector<Argument>> arguments_in(std::string_view& text, bool are_parameters) {
  static const RE2 named(R"((\w+) = (.*))");
  std::vector<Argument> arguments;
  int depth = 0;
  bool is_quoted = false;
  for (std::size_t start = 0, at = 0; at < text.size(); ++at) {
    is_quoted = is_quoted != (text[at] == '"');
    if (is_quoted) continue;
    depth += static_cast<int>(text[at] == '(') - static_cast<int>(text[at] == ')');
    if (depth > 0 || (depth == 0 && text[at] != ',')) continue;
    const auto one = trim(text.substr(start, at - start));
    const auto [name, formula] =
        groups_in(one, named).value_or(are_parameters ? Groups{one, {}} : Groups{{{}, one}});
    if (!one.empty()) arguments.push_back({name});
    if (!formula.empty()) arguments.back().value = TRY(Expression::parse(formula));
    start = at + 1;
    if (depth == 0) continue;
    text.remove_prefix(start);
    return arguments;
  }
  return fail(Code::internal, "a bracket is not closed");
}

Result<Statement> statement_in(std::string_view line) {
  static const RE2 in_module(R"(([\w.*{}]+): (.*))");
  static const RE2 assignment(R"((\.?\w+) = (.*))");
  static const RE2 keyword(R"((if|for|in|beside) (.*))");
  static const RE2 call(R"((\w+)\((.*))");
  const auto [module, rest] = groups_in(line, in_module).value_or(Groups{{{}, line}});
  if (rest == "else") return Statement{Statement::otherwise};
  if (const auto groups = groups_in(rest, assignment)) {
    const auto [name, formula] = *groups;
    const bool is_field = name.starts_with('.');
    return Statement{.kind = is_field ? Statement::field : Statement::variable,
                     .name = name.substr(is_field ? 1 : 0),
                     .expression = TRY(Expression::parse(formula))};
  }
  if (const auto groups = groups_in(rest, keyword)) {
    static const std::map<std::string_view, Statement::Kind> kinds{{"if", Statement::branch},
                                                                   {"for", Statement::loop},
                                                                   {"in", Statement::within},
                                                                   {"beside", Statement::beside}};
    const auto [word, formula] = *groups;
    return Statement{kinds.at(word), module, {}, {}, TRY(Expression::parse(formula))};
  }
  auto [name, after] = groups_in(rest, call).value_or(Groups{});
  Statement statement{Statement::call, module, name, TRY(arguments_in(after, false))};
  if (after.starts_with(" if ")) statement.expression = TRY(Expression::parse(after.substr(4)));
  if (after.empty() || statement.expression) return statement;
  return fail(Code::internal, "only a condition may follow a call");
}

/// The block that a line at the margin begins, and its names.
Result<std::pair<Block, std::string_view>> heading_in(std::string_view line) {
  static const RE2 block(R"(block (\w+)\((.*))");
  static const RE2 family(R"(family (.+): (.+))");
  if (const auto groups = groups_in(line, family))
    return std::pair(Block{.class_stems = split((*groups)[1], ' ')}, (*groups)[0]);
  auto [name, parameters] = groups_in(line, block).value_or(Groups{});
  return std::pair(Block{TRY(arguments_in(parameters, true))}, name);
}

}  // namespace

Result<> Definitions::add(std::string_view text) {
  std::vector<Block*> open_blocks;
  // The statements that a line further in would belong to, each with its indentation.
  std::vector<std::pair<std::size_t, std::size_t>> open;
  for (const auto line : split(text, '\n')) {
    if (trim(line).starts_with('#')) continue;
    const auto indentation = line.find_first_not_of(' ');
    std::erase_if(open, [&](const auto& each) { return each.second >= indentation; });
    if (indentation == 0) {
      auto [block, names] = TRY(about(line, heading_in(line)));
      block.begin = block.end = statements.size();
      open_blocks.clear();
      for (const auto name : split(names, ' ')) {
        const auto [added, is_new] = blocks.emplace(name, block);
        if (!is_new) return fail(Code::internal, "{} is defined twice", name);
        open_blocks.push_back(&added->second);
      }
      continue;
    }
    open.emplace_back(statements.size(), indentation);
    statements.push_back(TRY(about(trim(line), statement_in(trim(line)))));
    for (const auto& each : open) statements[each.first].end = statements.size();
    for (auto* block : open_blocks) block->end = statements.size();
  }
  return {};
}

const Block* Definitions::family(std::string_view model_type) const {
  const auto found = blocks.find(model_type);
  return found == blocks.end() || found->second.class_stems.empty() ? nullptr : &found->second;
}

Result<const Definitions*> built_in_definitions() {
  static const auto parsed = []() -> Result<Definitions> {
    Definitions all;
    for (const auto text : {primitives, embedded::blocks_txt, embedded::towers_txt,
                            embedded::families_txt, embedded::gguf_txt})
      TRY(about("catalog/architectures", all.add(text)));
    return all;
  }();
  return parsed.map([](const Definitions& all) { return &all; });
}

}  // namespace tranche::advisor
