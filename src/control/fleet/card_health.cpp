#include "control/fleet/card_health.h"

#include "control/fleet/hardware_faults.h"
#include "control/round/snapshot.h"

namespace tranche::control {

constexpr const char* silent_driver = "the driver does not answer";

CardHealth::CardHealth(Node fleet)
    : nodes_({std::move(fleet)}),
      latest_{.sample = Sample(nodes_.card_count()),
              .conditions = std::vector(nodes_.card_count(), CardCondition{silent_driver})} {}

void CardHealth::observe(platform::FleetSnapshot snapshot, Time now) {
  if (auto nodes = std::exchange(snapshot.nodes, std::nullopt)) nodes_ = std::move(*nodes);
  latest_ = std::move(snapshot);
  sampled_at_ = now;
  for (std::size_t card = 0; card < latest_.sample.size(); ++card) {
    for (const auto& xid : latest_.sample[card].xids) xids_.emplace_back(card, xid);
  }
}

void CardHealth::judge(const State& state, Conditions& conditions) const {
  conditions.prospects = latest_.prospects;
  conditions.drained_nodes.clear();
  conditions.cards = latest_.conditions;
  auto card = conditions.cards.begin();
  for (std::size_t number = 0; const auto& each : nodes_.nodes()) {
    auto drained = state.maintenance_of(subject_of_node(each)).drained;
    if (latest_.closed.contains(each.name)) drained = latest_.closed.at(each.name);
    if (drained) conditions.drained_nodes[number] = *drained;
    for (const auto& its : each.cards) {
      const auto maintenance = state.maintenance_of(its.uuid);
      if (maintenance.hardware_fault) card->break_with(in_words(*maintenance.hardware_fault));
      (card++)->drained = maintenance.drained ? maintenance.drained : drained;
    }
    ++number;
  }
}

void CardHealth::heed_errors(const Round& round) const {
  const auto& cards = nodes_.whole().cards;
  const auto& sample = latest_.sample;
  const auto alert = [&](std::size_t card, const Xid& xid, const std::string& message) {
    for (const auto& [id, job] : round.state.jobs) {
      if (!concerns(xid, job, cards[card], sample[card])) continue;
      if (auto told = alerted(job, message, round.now)) round.record(std::move(*told));
    }
  };
  for (const auto& [card, xid] : xids_) {
    const auto before = round.state.maintenance_of(cards[card].uuid);
    if (auto after = after_xid(before, xid.code, round.view.settings().retest_after, round.now))
      round.record(std::move(*after));
    alert(card, condemns(xid.code) ? Xid{} : xid, alert_for(card, xid.code));
  }
  for (std::size_t card = 0; card < sample.size(); ++card) {
    if (const auto& fault = sample[card].fault; fault && sample[card].is_broken) {
      alert(card, {}, alert_for(card, *fault));
    }
  }
}

bool CardHealth::note_silence(Time now) {
  if (now - sampled_at_ <= longest_silence) return false;
  const std::string cause = silent_driver;
  for (auto& card : latest_.conditions) card.break_with(cause);
  // Memory stays taken until the driver says otherwise. How busy a card is, nobody knows.
  for (auto& card : latest_.sample) card.forget_utilization();
  return true;
}

}  // namespace tranche::control
