#include "scheduler/capacity/room.h"

#include <algorithm>
#include <ranges>

namespace tranche {
namespace {

/// A job with no GPU gets, by default, the CPUs and memory that go with this much of a card.
constexpr MilliGpus default_part_without_gpu{125};
constexpr int all_the_time = 1000;

Host halved_unless_asked(Host full, const Shape& shape, const Option& option) {
  return {shape.cpus || option.count > 0 ? full.cpus : std::max(full.cpus / 2, MilliCpus{1}),
          shape.memory ? full.memory : full.memory / 2};
}

}  // namespace

Spot spot_at(std::size_t node, const Option& option, CardSet cards, int start) {
  Spot spot{&option,
            {.node = node,
             .cards = cards,
             .of_each_card = option.takes,
             .time = option.time,
             .asked_for_time = option.compute.has_value(),
             .vgpu = option.vgpu},
            start};
  if (option.profile != nullptr) {
    spot.use.slots = option.profile->slots_at(start);
    spot.use.profile = option.profile->name;
  }
  return spot;
}

Bytes memory_for_defaults_of(const Node& node) {
  Bytes on_cards;
  for (const auto& card : node.cards) on_cards += card.memory;
  return node.memory - std::min(on_cards, node.memory / 3);
}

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
      if (pins.empty() ? option.profile->fits_beside(cards[card].slots)
                       : start_for(card, *option.profile).has_value())
        found |= only_card(card);
    });
  } else if (option.vgpu != nullptr) {
    for_each_card(among & (undisturbed | ~empty), [&](std::size_t card) {
      if (cards[card].has_room_for(*option.vgpu)) found |= only_card(card);
    });
  } else {
    // With no branch to mispredict, since this is placement's inner loop.
    for (const auto& card : cards | std::views::reverse) {
      found = found << 1U | static_cast<CardSet>(option.takes <= card.free);
    }
    for_each_card(option.compute ? found : found & timed, [&](std::size_t card) {
      if (cards[card].time + option.time > all_the_time) found &= ~only_card(card);
    });
  }
  return found & among & open;
}

CardSet NodeRoom::without_room(const Use& use) const {
  if (std::ranges::any_of(pins, [&](const Use& pin) { return pin.clashes_with(use); }))
    return use.cards;
  CardSet full = 0;
  for_each_card(use.cards, [&](std::size_t index) {
    const auto& card = cards[index];
    const bool has_time = (!use.asked_for_time && (timed & only_card(index)) == 0) ||
                          card.time + use.time <= all_the_time;
    const bool fits = use.slots != 0
                          ? (card.slots & use.slots) == 0
                          : card.tenants == 0 || (card.free >= use.of_each_card && has_time);
    if (use.vgpu != nullptr ? !card.has_room_for(*use.vgpu) : !fits) full |= only_card(index);
  });
  return full;
}

std::optional<int> NodeRoom::start_for(std::size_t card, const MigProfile& profile,
                                       const MigGeometry* geometry) const {
  auto taken = cards[card].slots;
  for (const auto& pin : pins) taken |= pin.cards == only_card(card) ? pin.slots : 0;
  if (geometry != nullptr && profile.fits_beside(taken))
    return geometry->best_start(profile, taken);
  for (const int start : profile.starts) {
    const Use use{
        .cards = only_card(card), .slots = profile.slots_at(start), .profile = profile.name};
    if (without_room(use) == 0) return start;
  }
  return std::nullopt;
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

MilliCpus NodeRoom::weight_of(const Option& option) const {
  auto part = (option.count == 0 ? default_part_without_gpu : option.gpus()).count;
  if (option.compute) part = std::int64_t{option.time} * option.count;
  return node->cpus * part / std::max(node->all_gpus(), gpus(1)).count;
}

Host NodeRoom::full_host(const Shape& shape, const Option& option) const {
  const auto part = (option.count == 0 ? default_part_without_gpu : option.gpus()).count;
  const auto all = std::max(node->all_gpus(), gpus(1)).count;
  const auto memory = option.count == 0 ? node->memory : memory_for_defaults;
  // What shares count as can add up to more than their card, and neither of their parts can.
  const auto of_memory = option.compute ? std::int64_t{option.thousandths} * option.count : part;
  const auto held = std::max(weight_of(option) / (option.count > 0 ? 2 : 1), MilliCpus{1});
  return {shape.cpus.value_or(held),
          shape.memory ? *shape.memory
                       : std::max(mib(in_mib(memory) * of_memory / all), least_job_memory)};
}

Host NodeRoom::least_host(const Shape& shape, const Option& option) const {
  return halved_unless_asked(full_host(shape, option), shape, option);
}

bool NodeRoom::is_crowded_without_gpu(Host more) const {
  return held_without_gpu.cpus > MilliCpus{} && !most_without_gpu.covers(held_without_gpu + more);
}

bool NodeRoom::is_crowded_without_gpu(const Shape& shape, const Option& option) const {
  return option.count == 0 && is_crowded_without_gpu(full_host(shape, option));
}

std::optional<Host> NodeRoom::host_for(const Shape& shape, const Option& option, Host kept) const {
  if (drained || (option.count == 0 && is_crowded_without_gpu(shape, option))) return std::nullopt;
  const auto full =
      shape.cpus && shape.memory ? Host{*shape.cpus, *shape.memory} : full_host(shape, option);
  const auto left = free - kept;
  if (!left.covers(halved_unless_asked(full, shape, option))) return std::nullopt;
  return Host{std::min(full.cpus, left.cpus), std::min(full.memory, left.memory)};
}

void NodeRoom::take(const Use& use) {
  free = free - use.host;
  if (use.is_paused) {
    if (use.slots != 0) pins.push_back(use);
    return;
  }
  for_each_card(use.cards, [&](std::size_t card) {
    if (use.vgpu == nullptr || cards[card].vgpus++ == 0) cards[card].free -= use.of_each_card;
    if (use.vgpu != nullptr) cards[card].of_each_vgpu = use.vgpu->memory;
    cards[card].time += use.time;
    cards[card].slots |= use.slots;
    ++cards[card].tenants;
  });
  empty &= ~use.cards;
  if (use.asked_for_time) timed |= use.cards;
  if (use.cards == 0) held_without_gpu = held_without_gpu + use.host;
}

void NodeRoom::release(const Use& use) {
  free = free + use.host - use.stays;
  if (use.is_paused) {
    const auto pin = std::ranges::find_if(
        pins, [&](const Use& each) { return each.cards == use.cards && each.slots == use.slots; });
    if (pin != pins.end()) pins.erase(pin);
    return;
  }
  for_each_card(use.cards, [&](std::size_t card) {
    if (use.vgpu == nullptr || --cards[card].vgpus == 0) cards[card].free += use.of_each_card;
    if (cards[card].vgpus == 0) cards[card].of_each_vgpu = {};
    cards[card].time -= use.time;
    cards[card].slots &= ~use.slots;
    if (--cards[card].tenants == 0) empty |= only_card(card);
  });
  if (use.cards == 0) held_without_gpu = held_without_gpu - use.host;
}

Room::Room(const NodeIndex& cluster, const Conditions& conditions, bool gpu_jobs_come_first)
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
    room.memory_for_defaults = memory_for_defaults_of(node);
    note_change(number);
  }
}

MilliGpus Room::in_service() const {
  int count = 0;
  for (const auto& node : nodes_) count += count_of(node.open);
  return gpus(count);
}

void Room::note_change(std::size_t node) {
  latest_[node] = ++last_change_;
  for (const auto kind : cluster_->kinds_in(node)) {
    changes_[kind].push_back(
        {static_cast<std::uint32_t>(node), last_change_, cluster_->place_in_kind(node, kind)});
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

void Room::bar(std::size_t node, const Keep& keep) {
  auto& keeps = nodes_[node].keeps;
  std::erase_if(keeps, [](const Keep& each) { return each.job == JobId{}; });
  if (keep.cards != 0 || keep.host.cpus > MilliCpus{}) keeps.push_back(keep);
  note_change(node);
}

void Room::close_to_jobs_without_gpu(std::size_t node) {
  nodes_[node].most_without_gpu = {};
  note_change(node);
}

Spot Room::spot_on(std::size_t node, const Option& option, CardSet cards, Host host) const {
  const auto* geometry = cluster_->kinds()[option.kind].mig.get();
  const auto start = option.profile != nullptr
                         ? nodes_[node].start_for(first_of(cards), *option.profile, geometry)
                         : std::nullopt;
  auto spot = spot_at(node, option, cards, start.value_or(0));
  spot.use.host = host;
  return spot;
}

Grant Room::grant_of(const Spot& spot) const {
  const auto& node = cluster_->nodes()[spot.use.node];
  const auto& option = *spot.option;
  Grant grant{{}, spot.use.host.cpus, spot.use.host.memory, node.name};
  grant.beyond_slices = option.beyond_slices;
  for_each_card(spot.use.cards, [&](std::size_t index) {
    const auto& card = node.cards[index];
    auto& slice = grant.slices.emplace_back(
        Slice{card.uuid, card.model, option.slice, option.memory, option.counts});
    slice.compute = option.compute;
    if (option.vgpu != nullptr) slice.vgpu = option.vgpu->name;
    if (option.profile != nullptr) {
      slice.partition = {option.profile->name, spot.start, spot.use.slots};
    }
  });
  return grant;
}

Use Room::use_of(const Grant& grant) const {
  Use use{.node = cluster_->node_named(grant.node), .host = {grant.held_cpus(), grant.memory}};
  const auto& node = cluster_->nodes()[use.node];
  const auto& cards = node.cards;
  if (grant.dedicated) use.host = {node.cpus, node.memory};
  for (std::size_t next = 0; const auto& slice : grant.slices) {
    // A job's cards mostly follow one another.
    const auto card = next < cards.size() && cards[next].uuid == slice.card
                          ? std::optional(next)
                          : node.index_of(slice.card);
    if (!card) continue;
    next = *card + 1;
    use.cards |= only_card(*card);
    use.of_each_card = slice.kind == SliceKind::share
                           ? slice.memory
                           : cards[*card].usable_memory * slice.counts.count / 1000;
    if (slice.kind == SliceKind::share) use.time = slice.time();
    use.asked_for_time = slice.compute.has_value();
    if (slice.vgpu) {
      // One whose type is no longer offered has the card to itself.
      use.vgpu = vgpu_named(cards[*card].passthrough.vgpus, *slice.vgpu);
      use.of_each_card = cards[*card].usable_memory;
    }
    if (slice.partition) {
      use.slots = slice.partition->slots;
      use.profile = slice.partition->profile;
    }
  }
  return use;
}

Use taken_by(const Attempt& attempt, Use use) {
  if (!attempt.pause || attempt.grant.dedicated) return use;
  use.host.memory = attempt.host_memory();
  const auto kept = attempt.pause->footprint.keeps_host ? use.host : Host{{}, attempt.pause->size};
  if (attempt.pause->step == Pause::Step::pausing) use.stays = kept;
  if (attempt.pause->step != Pause::Step::paused) return use;
  return {.node = use.node,
          .cards = use.slots != 0 ? use.cards : 0,
          .slots = use.slots,
          .host = kept,
          .profile = use.profile,
          .is_paused = true};
}

}  // namespace tranche
