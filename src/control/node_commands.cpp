#include "control/node_commands.h"

#include "control/access.h"
#include "core/text.h"

namespace tranche::control {
namespace {

constexpr std::size_t longest_reason = 200;

Result<std::string> subject_of(const NodePart& part, const Node& node) {
  if (lowercase(part.node) != lowercase(node.name)) {
    return fail(Code::not_found, "there is no node \"{}\".\nThis server is called {}.",
                printable(part.node), printable(node.name));
  }
  if (!part.card) return this_node;
  if (*part.card >= std::ssize(node.cards)) {
    return fail(Code::not_found, "{} has no card {}.\nChoose from 0 to {}: tranche status",
                printable(node.name), *part.card, node.cards.size() - 1);
  }
  return node.cards.at(static_cast<std::size_t>(*part.card)).uuid;
}

}  // namespace

Result<Upkeep> drain(const Caller& caller, const NodePart& part, const std::string& reason,
                     const State& state, const Node& node) {
  TRY(check_administrator(caller, "drain a node"));
  auto upkeep = state.upkeep_of(TRY(subject_of(part, node)));
  if (reason.size() > longest_reason) {
    return fail(Code::invalid_argument, "a reason has at most {} characters.\nShorten it.",
                longest_reason);
  }
  upkeep.drained =
      fmt::format("drained by {}{}{}", caller.name, reason.empty() ? "" : ": ", printable(reason));
  return upkeep;
}

Result<std::vector<Upkeep>> resume(const Caller& caller, const NodePart& part, const State& state,
                                   const Node& node) {
  TRY(check_administrator(caller, "resume a node"));
  std::vector resumed{Upkeep{TRY(subject_of(part, node))}};
  const bool node_is_drained = state.upkeep_of(this_node).drained.has_value();
  if (!part.card && !node_is_drained) {
    for (const auto& card : node.cards) resumed.push_back({card.uuid});
  } else if (part.card && node_is_drained) {
    return fail(Code::invalid_state,
                "the whole node is drained.\nResume it: tranche node resume {}",
                printable(node.name));
  }
  return resumed;
}

}  // namespace tranche::control
