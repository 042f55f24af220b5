#include "programs/node/metrics.h"

#include "control/fleet/card_use.h"
#include "core/text.h"
#include "metrics/dcgm.h"

namespace tranche::node {
namespace {

using metrics::Exposition;

void add_share(Exposition& out, Exposition::Labels labels, const ClaimOrder& claim,
               const Slice& slice, const CardSample& card) {
  labels["UUID"] = slice.card;
  out.add({"tranche_share_memory_bytes", "Its size."}, labels, slice.memory.count);
  out.add({"tranche_share_used_memory_bytes", "What its processes hold."}, labels,
          control::memory_used_by(claim.pod_uid, card).count);
  if (const auto mean = card.mean_by_attempt.find(claim.pod_uid);
      mean != card.mean_by_attempt.end()) {
    out.add({"tranche_share_utilization_ratio", "Its processes' part of the card's time."}, labels,
            mean->second / 100.0);
  }
}

/// Before Hopper, no metric of NVIDIA's is of one partition.
void add_partitions(Exposition& out, const metrics::CardLook& look) {
  for (const auto& each : look.sample->partitions) {
    const auto holder = look.partition_holders.find(each.partition.start);
    const bool is_held = holder != look.partition_holders.end();
    auto labels = is_held ? holder->second : Exposition::Labels();
    labels.insert({{"UUID", look.node.cards[look.index].uuid},
                   {"GPU_I_PROFILE", each.partition.profile},
                   {"GPU_I_ID", std::to_string(each.instance)}});
    out.add({"tranche_partition_held", "1 if a pod has it."}, labels, is_held ? 1 : 0);
  }
}

}  // namespace

std::string metrics_of(const kube::NodeState& known, const Report& report) {
  Exposition out;
  for (std::size_t card = 0; card < known.node.cards.size(); ++card) {
    metrics::CardLook look{known.node, card, &known.sample[card], report.cards[card].xid};
    for (const auto& [place, holder] : known.holders_of(card)) {
      const auto start = parse_integer<int>(place);
      (start ? look.partition_holders[*start] : look.holder) = {
          {"namespace", holder.space}, {"pod", holder.pod}, {"container", holder.container}};
    }
    for (const auto& [attempt, claim] : known.prepared) {
      const Exposition::Labels labels{{"namespace", claim.space}, {"pod", claim.pod}};
      for (const auto& slice : claim.slices) {
        if (slice.card != known.node.cards[card].uuid) continue;
        if (slice.kind == SliceKind::share) {
          add_share(out, labels, claim, slice, known.sample[card]);
        } else {
          (slice.partition ? look.partition_holders[slice.partition->start] : look.holder) = labels;
        }
      }
    }
    add_dcgm(out, look);
    add_partitions(out, look);
  }
  return out.text();
}

}  // namespace tranche::node
