#include "control/fleet/sample_reader.h"

#include <algorithm>

#include "control/fleet/card_use.h"

namespace tranche::control {

platform::FleetSnapshot SampleReader::read(Sample sample, Time now) {
  constexpr Duration longest_passing_use = std::chrono::minutes(1);
  platform::FleetSnapshot snapshot{.conditions = conditions_from(sample, last_)};
  for (std::size_t card = 0; card < sample.size(); ++card) {
    if (snapshot.conditions[card].outside <= outside_tolerance_) {
      outside_since_.erase(card);
    } else if (const auto since = outside_since_.try_emplace(card, now).first->second;
               now - since < longest_passing_use) {
      snapshot.conditions[card].outside_since = since;
    }
  }
  // The driver describes a card's profiles only once its MIG mode is on.
  if (!std::ranges::equal(node_.cards, sample, {}, &Card::mig, &CardSample::mig)) {
    for (std::size_t card = 0; card < sample.size(); ++card)
      node_.cards[card].mig = sample[card].mig;
    snapshot.nodes.emplace(std::vector{node_});
  }
  loads_.average(sample, now);
  last_ = sample;
  snapshot.sample = std::move(sample);
  return snapshot;
}

}  // namespace tranche::control
