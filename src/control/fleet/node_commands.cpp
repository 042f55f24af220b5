#include "control/fleet/node_commands.h"

#include "control/auth/access.h"
#include "core/text.h"

namespace tranche::control {
namespace {

constexpr std::size_t longest_reason = 200;

std::string subject_of(const NodePart& part) {
  return part.card ? part.node->cards.at(static_cast<std::size_t>(*part.card)).uuid : part.subject;
}

Result<NodePart> find_node(const Snapshot& snapshot, const std::string& name) {
  const auto& own = snapshot.node();
  if (!own.can(Capability::multi_node)) {
    if (lowercase(name) == lowercase(own.name)) return NodePart{&own, this_node};
    return fail(Code::not_found, "there is no node \"{}\".\nThis server is called {}.",
                printable(name), printable(own.name));
  }
  // A pool may have only some of its cards, and those are the ones that are listed.
  if (const auto number = snapshot.cluster().node_named(lowercase(name)); number != 0)
    return NodePart{&snapshot.nodes()[number], subject_of_node(lowercase(name))};
  for (const auto& site : snapshot.sites()) {
    if (site.node.name == lowercase(name))
      return NodePart{&site.node, subject_of_node(site.node.name)};
  }
  return fail(Code::not_found, "there is no node \"{}\".\nSee them: tranche node list",
              printable(name));
}

}  // namespace

Result<NodePart> find_part(const Snapshot& snapshot, const std::string& node,
                           std::optional<std::int64_t> card) {
  auto part = TRY(find_node(snapshot, node));
  part.card = card;
  if (!card || *card < std::ssize(part.node->cards)) return part;
  return fail(Code::not_found, "{} has no card {}.\nChoose from 0 to {}: tranche status",
              printable(part.node->name), *card, std::ssize(part.node->cards) - 1);
}

Result<Maintenance> drain(const Caller& caller, const NodePart& part, const std::string& reason,
                          const State& state) {
  TRY(check_administrator(caller, "drain a node"));
  auto maintenance = state.maintenance_of(subject_of(part));
  if (characters_in(reason) > longest_reason) {
    return fail_at("reason", "a reason has at most {} characters.\nShorten it.", longest_reason);
  }
  maintenance.drained =
      fmt::format("drained by {}{}{}", caller.name, reason.empty() ? "" : ": ", printable(reason));
  return maintenance;
}

Result<Maintenance> resume(const Caller& caller, const NodePart& part, const State& state,
                           Time now) {
  TRY(check_administrator(caller, "resume a node"));
  if (part.card && state.maintenance_of(part.subject).drained) {
    return fail(Code::invalid_state,
                "the whole node is drained.\nResume it: tranche node resume {}",
                printable(part.node->name));
  }
  return Maintenance{.subject = subject_of(part), .heard_until = now};
}

}  // namespace tranche::control
