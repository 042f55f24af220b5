#include "scheduler/room.h"

#include <algorithm>
#include <ranges>

namespace tranche {
namespace {

/// A job with no GPU gets, by default, the CPUs and memory that go with this much of a card.
constexpr MilliGpus default_part_without_gpu{125};

Host halved_unless_asked(Host full, const Shape& shape) {
  return {shape.cpus ? full.cpus : std::max(full.cpus / 2, MilliCpus{1}),
          shape.memory ? full.memory : full.memory / 2};
}

}  // namespace

Keep NodeRoom::kept_from(Time gone_by) const {
  Keep all;
  for (const auto& keep : keeps) {
    if (keep.until && gone_by <= *keep.until) continue;
    all.cards |= keep.cards;
    all.host = all.host + keep.host;
  }
  return all;
}

CardSet NodeRoom::with_room(const Option& option, CardSet among) const {
  if (option.slice == SliceKind::whole) return among & open & undisturbed & empty;
  CardSet found = 0;
  if (option.profile != nullptr) {
    for_each_card(among, [&](std::size_t card) {
      if (option.profile->fits_beside(cards[card].slots)) found |= only_card(card);
    });
  } else {
    // With no branch to mispredict, since this is placement's inner loop.
    for (const auto& card : cards | std::views::reverse) {
      found = found << 1U | static_cast<CardSet>(option.takes <= card.free);
    }
  }
  return found & among & open;
}

Bytes NodeRoom::shortfall(std::size_t card, const Option& option) const {
  // A partition may have the memory, and nowhere to begin.
  return std::max(option.takes - cards[card].free, Bytes{1});
}

CardSet NodeRoom::nearest_to_room(const Option& option, CardSet among) const {
  if (count_of(among) <= option.count) return among;
  const auto ready = with_room(option, among);
  auto spare = ready;
  for (int taken = 0; taken < option.count; ++taken) spare &= spare - 1;
  auto nearest = ready & ~spare;
  while (count_of(nearest) < option.count) {
    auto emptiest = first_of(among & ~nearest);
    for_each_card(among & ~nearest, [&](std::size_t card) {
      if (cards[card].free > cards[emptiest].free) emptiest = card;
    });
    nearest |= only_card(emptiest);
  }
  return nearest;
}

Host NodeRoom::full_host(const Shape& shape, const Option& option) const {
  const auto part = (option.count == 0 ? default_part_without_gpu : option.cost()).count;
  const auto all = std::max(node->all_gpus(), gpus(1)).count;
  return {shape.cpus ? *shape.cpus : std::max(node->cpus * part / all, MilliCpus{1}),
          shape.memory ? *shape.memory
                       : std::max(mib(in_mib(node->memory) * part / all), least_job_memory)};
}

Host NodeRoom::least_host(const Shape& shape, const Option& option) const {
  return halved_unless_asked(full_host(shape, option), shape);
}

bool NodeRoom::is_crowded_without_gpu(const Shape& shape, const Option& option) const {
  return option.count == 0 && held_without_gpu.cpus > MilliCpus{} &&
         !most_without_gpu.covers(held_without_gpu + full_host(shape, option));
}

std::optional<Host> NodeRoom::host_for(const Shape& shape, const Option& option, Host kept) const {
  if (drained || (option.count == 0 && is_crowded_without_gpu(shape, option))) return std::nullopt;
  const auto full =
      shape.cpus && shape.memory ? Host{*shape.cpus, *shape.memory} : full_host(shape, option);
  const auto left = free - kept;
  if (!left.covers(halved_unless_asked(full, shape))) return std::nullopt;
  return Host{std::min(full.cpus, left.cpus), std::min(full.memory, left.memory)};
}

void NodeRoom::take(const Use& use) {
  for_each_card(use.cards, [&](std::size_t card) {
    cards[card].free -= use.of_each_card;
    cards[card].slots |= use.slots;
    ++cards[card].tenants;
  });
  empty &= ~use.cards;
  free = free - use.host;
  if (use.cards == 0) held_without_gpu = held_without_gpu + use.host;
}

void NodeRoom::release(const Use& use) {
  for_each_card(use.cards, [&](std::size_t card) {
    cards[card].free += use.of_each_card;
    cards[card].slots &= ~use.slots;
    if (--cards[card].tenants == 0) empty |= only_card(card);
  });
  free = free + use.host;
  if (use.cards == 0) held_without_gpu = held_without_gpu - use.host;
}

Room::Room(const Cluster& cluster, const Conditions& conditions, bool gpu_jobs_come_first)
    : cluster_(&cluster),
      nodes_(cluster.nodes().size()),
      changes_(cluster.kinds().size()),
      latest_(nodes_.size()) {
  for (std::size_t number = 0; number < nodes_.size(); ++number) {
    const auto& node = cluster.nodes()[number];
    auto& room = nodes_[number];
    const int parts = gpu_jobs_come_first && !node.cards.empty() ? 2 : 1;
    room.node = &node;
    room.free = {node.cpus, node.memory};
    room.most_without_gpu = {node.cpus / parts, node.memory / parts};
    room.drained = conditions.drained_nodes.contains(number);
    room.cards.reserve(node.cards.size());
    for (std::size_t card = 0; card < node.cards.size(); ++card) {
      const auto& condition = conditions.cards[cluster.number_of({number, card})];
      room.cards.push_back(
          {node.cards[card].usable_memory - condition.outside, condition.outside_slots});
      room.empty |= only_card(card);
      if (condition.takes_work()) room.open |= only_card(card);
      if (condition.outside <= conditions.outside_tolerance) room.undisturbed |= only_card(card);
    }
    note_change(number);
  }
}

void Room::note_change(std::size_t node) {
  latest_[node] = ++last_change_;
  for (const auto kind : cluster_->kinds_in(node)) {
    const auto& nodes = cluster_->kinds()[kind].nodes;
    const auto place = std::ranges::lower_bound(nodes, node) - nodes.begin();
    changes_[kind].push_back(
        {static_cast<std::uint32_t>(node), last_change_, static_cast<std::uint32_t>(place)});
  }
}

void Room::take(const Use& use) {
  nodes_[use.node].take(use);
  note_change(use.node);
}

void Room::release(const Use& use) {
  nodes_[use.node].release(use);
  note_change(use.node);
}

void Room::keep(std::size_t node, const Keep& keep) {
  nodes_[node].keeps.push_back(keep);
  note_change(node);
}

void Room::close_to_jobs_without_gpu(std::size_t node) {
  nodes_[node].most_without_gpu = {};
  note_change(node);
}

Spot Room::spot_on(std::size_t node, const Option& option, CardSet cards, Host host) const {
  Spot spot{&option, {node, cards, option.takes, 0, host}};
  if (option.profile != nullptr) {
    const auto taken = nodes_[node].cards[first_of(cards)].slots;
    spot.start = cluster_->kinds()[option.kind].mig->best_start(*option.profile, taken).value_or(0);
    spot.use.slots = option.profile->slots_at(spot.start);
  }
  return spot;
}

Grant Room::grant_of(const Spot& spot) const {
  const auto& node = cluster_->nodes()[spot.use.node];
  const auto& option = *spot.option;
  Grant grant{{}, spot.use.host.cpus, spot.use.host.memory, node.name};
  for_each_card(spot.use.cards, [&](std::size_t index) {
    const auto& card = node.cards[index];
    auto& slice = grant.slices.emplace_back(
        Slice{card.uuid, card.model, option.slice, option.memory, option.counts});
    if (option.profile != nullptr) {
      slice.partition = {option.profile->name, spot.start, spot.use.slots};
    }
  });
  return grant;
}

Use Room::use_of(const Grant& grant) const {
  Use use{.node = cluster_->node_named(grant.node), .host = {grant.cpus, grant.memory}};
  const auto& node = cluster_->nodes()[use.node];
  const auto& cards = node.cards;
  if (grant.dedicated) use.host = {node.cpus, node.memory};
  for (const auto& slice : grant.slices) {
    const auto card = node.index_of(slice.card);
    if (!card) continue;
    use.cards |= only_card(*card);
    use.of_each_card = slice.kind == SliceKind::share
                           ? slice.memory
                           : cards[*card].usable_memory * slice.counts.count / 1000;
    if (slice.partition) use.slots = slice.partition->slots;
  }
  return use;
}

}  // namespace tranche
