#include "scheduler/placement/packer.h"

#include <algorithm>
#include <numeric>

#include "scheduler/placement/topology.h"

namespace tranche {
namespace {

// The weights of the cost's terms.
constexpr double gpu_beyond_cpus = 0.72;
constexpr double gpu_near_cpus = 0.081;
constexpr double gpu_short_of_cpus = 0.18;
constexpr double gpu_beyond_memory = 0.11;
constexpr double room_for_one_large = 0.0022;
constexpr double room_for_two_large = 0.043;
constexpr double idle_node = 3.6;
constexpr double idle_node_cpus = 12;
constexpr double scarce_kind = 1.2;
constexpr double most_scarcity = 0.24;
constexpr double cpus_on_scarce_kind = 0.058;
constexpr double part_used_card = 0.08;
constexpr double idle_together = 0.00035;
// These only break ties: for the tighter card, and for the smaller model.
constexpr double gap_left = 1e-4;
constexpr double card_gibibyte = 1e-2;
/// More than any of those, so that a node which could be given back is used last.
constexpr double wakes_a_node = 2e4;
/// More than any other difference, so that a faster link always wins.
constexpr double slower_link = 1e5;

constexpr int whole_card = 1000;

template <typename Unit>
double amount(Quantity<Unit> quantity) {
  return static_cast<double>(quantity.count);
}

int gap_of(Bytes free, Bytes usable) {
  return free > Bytes{} ? static_cast<int>(amount(free) * whole_card / amount(usable)) : 0;
}

}  // namespace

Packer::Packer(const Room& room, const WorkloadProfile& workload_profile, Packing packing)
    : room_(&room),
      workload_profile_(&workload_profile),
      packing_(packing),
      summaries_(room.cluster().nodes().size()),
      vacancies_(summaries_.size()),
      idle_scores_(summaries_.size()),
      gaps_(room.cluster().card_count()),
      changes_seen_(room.cluster().kinds().size()),
      idle_(changes_seen_.size()),
      prices_(changes_seen_.size()) {}

void Packer::catch_up() {
  if (std::exchange(last_change_seen_, room_->last_change()) == room_->last_change()) return;
  for (std::size_t kind = 0; kind < changes_seen_.size(); ++kind) {
    const auto changes = room_->changes(kind);
    for (auto& seen = changes_seen_[kind]; seen < changes.size(); ++seen) {
      if (room_->is_latest(changes[seen])) summarise(changes[seen].node);
    }
  }
  if (packing_ == Packing::learned) price_kinds();
}

void Packer::summarise(std::size_t node) {
  const auto& room = (*room_)[node];
  const auto& cluster = room_->cluster();
  Summary summary{.whole = room.open & room.undisturbed & room.empty, .free = room.free};
  int largest_gap = 0;
  for_each_card(room.open, [&](std::size_t card) {
    const auto kind = cluster.kind_of({node, card});
    const int gap = (summary.whole & only_card(card)) != 0
                        ? whole_card
                        : gap_of(room.cards[card].free, room.node->cards[card].usable_memory);
    idle_[kind] += gap - std::exchange(gaps_[cluster.number_of({node, card})], gap);
    summary.idle += gap;
    summary.waste += waste_in(kind, gap);
    if (gap > 0 && (summary.whole & only_card(card)) == 0) ++summary.part_used;
    largest_gap = std::max(largest_gap, gap);
  });
  vacancies_[node] = {room.free, count_of(summary.whole), largest_gap};
  summary.cost = cost_of(node, summary);
  const bool all_whole = count_of(summary.whole) == std::ssize(room.cards);
  if (all_whole && room.free.cpus == room.node->cpus && room.free.memory == room.node->memory &&
      room.keeps.empty() && !room.drained) {
    vacancies_[node].idle_like = cluster.first_alike(node);
  }
  summaries_[node] = summary;
}

double Packer::waste_in(std::size_t kind, int gap) const {
  return workload_profile_->waste.empty()
             ? 0
             : workload_profile_->waste[kind][static_cast<std::size_t>(gap)];
}

double Packer::cost_of(std::size_t node, const Summary& summary) const {
  double cost = summary.waste + part_used_card * summary.part_used -
                idle_together * summary.idle * summary.idle / (8 * whole_card);
  const double useful = summary.idle - summary.waste;
  if (useful <= 0) return cost;
  if (workload_profile_->gpus_per_cpu > 0) {
    const double served =
        std::max(amount(summary.free.cpus), 0.0) * workload_profile_->gpus_per_cpu;
    cost += gpu_beyond_cpus * std::max(useful - served, 0.0) +
            gpu_near_cpus * useful * useful / (useful + served);
  }
  if (const auto free =
          static_cast<std::size_t>(std::max(summary.free.cpus, MilliCpus{}).count / 1000);
      free < workload_profile_->short_of_cpus.size()) {
    cost += gpu_short_of_cpus * useful * workload_profile_->short_of_cpus[free];
  }
  if (workload_profile_->gpus_per_byte > 0) {
    const double served = amount(summary.free.memory) * workload_profile_->gpus_per_byte;
    cost += gpu_beyond_memory * std::max(useful - served, 0.0);
  }
  return count_of(summary.whole) > 1 ? cost - worth_to_large_jobs(node, summary) : cost;
}

double Packer::worth_to_large_jobs(std::size_t node, const Summary& summary) const {
  const auto& cluster = room_->cluster();
  const auto& all = cluster.nodes()[node];
  double worth = 0;
  if (count_of(summary.whole) == std::ssize(all.cards) &&
      !workload_profile_->worth_when_idle.empty()) {
    worth =
        workload_profile_->worth_when_idle[node] *
        (idle_node + idle_node_cpus * amount(summary.free.cpus) / std::max(amount(all.cpus), 1.0));
  }
  for (const auto kind : cluster.kinds_in(node)) {
    const int whole = count_of(summary.whole & cluster.cards_of(node, kind));
    for (const auto& large : workload_profile_->large) {
      if (large.count > whole || !summary.free.covers(large.host) || !large.kinds[kind]) continue;
      const bool holds_two =
          whole >= 2 * large.count && summary.free.covers(large.host + large.host);
      worth += (holds_two ? room_for_two_large : room_for_one_large) * large.weight;
    }
  }
  return worth;
}

CardSet Packer::cards_for_slices(std::size_t node, const Option& option, CardSet with_room) const {
  CardSet chosen = 0;
  for (int taken = 0; taken < option.count; ++taken) {
    // However gaps are valued, a whole card is broken only if no other in the node has room.
    const auto left = with_room & ~chosen;
    const auto in_use = left & ~summaries_[node].whole;
    std::pair best(0.0, first_of(in_use != 0 ? in_use : left));
    if (!std::has_single_bit(in_use)) {
      best.first = whole_card * 2;
      const auto gaps = std::span(gaps_).subspan(room_->cluster().number_of({node, 0}));
      for_each_card(in_use, [&](std::size_t card) {
        const int before = gaps[card];
        const int after = std::max(before - option.thousandths, 0);
        const double waste = packing_ == Packing::learned
                                 ? waste_in(option.kind, after) - waste_in(option.kind, before)
                                 : 0;
        if (const double cost = waste + gap_left * after; cost < best.first) best = {cost, card};
      });
    }
    chosen |= only_card(best.second);
  }
  return chosen;
}

std::optional<Packer::Choice> Packer::choose(std::size_t node, const Shape& shape,
                                             const Option& option, Time gone_by) const {
  const auto& room = (*room_)[node];
  const auto kept = room.keeps.empty() ? Keep{} : room.kept_from(gone_by);
  const auto with_room = room_->cards_for(node, option, kept.cards);
  if (count_of(with_room) < option.count) return std::nullopt;
  const auto host = room.host_for(shape, option, kept.host);
  if (!host) return std::nullopt;

  auto after = summaries_[node];
  Choice choice{.host = *host};
  if (option.slice == SliceKind::whole) {
    const auto linked = best_linked(room_->cluster(), node, with_room, option.count);
    choice.cards = linked.cards;
    choice.rise = slower_link * static_cast<int>(linked.slowest);
    after.idle -= option.count * whole_card;
  } else {
    choice.cards = cards_for_slices(node, option, with_room);
    choice.breaks_a_card = (choice.cards & after.whole) != 0;
    for_each_card(choice.cards, [&](std::size_t card) {
      const int was = gaps_[room_->cluster().number_of({node, card})];
      const int gap = std::max(was - option.thousandths, 0);
      after.idle += gap - was;
      after.waste += waste_in(option.kind, gap) - waste_in(option.kind, was);
      after.part_used += (gap > 0 ? 1 : 0) - (was < whole_card ? 1 : 0);
    });
  }
  if (room.node->is_elastic && vacancies_[node].idle_like) choice.rise += wakes_a_node;
  after.whole &= ~choice.cards;
  after.free = after.free - *host;
  choice.rise += packing_ == Packing::learned
                     ? cost_of(node, after) - summaries_[node].cost
                     : amount(after.free.cpus) / 128'000 + after.idle / (8 * whole_card);
  return choice;
}

[[gnu::flatten]] double Packer::rise_on(std::size_t node, const Shape& shape,
                                        const Option& option) const {
  const auto choice = choose(node, shape, option, never);
  return choice ? choice->rise : cannot_serve;
}

/// A kind is dear if the requests that are held to it ask for more than its part of what is idle.
void Packer::price_kinds() {
  if (workload_profile_->kind_sets.empty()) return;
  const double all_idle = std::reduce(idle_.begin(), idle_.end());
  std::ranges::fill(prices_, 0);
  for (const auto& set : workload_profile_->kind_sets) {
    double idle = 1;
    for (const auto kind : set.kinds) idle += idle_[kind];
    for (const auto kind : set.kinds) prices_[kind] += set.demand * all_idle / idle;
  }
  for (auto& price : prices_) price = scarce_kind * std::min(price, most_scarcity);
}

double Packer::surcharge(const Shape& shape, const Option& option) const {
  const double cpus = amount(shape.cpus.value_or(MilliCpus{})) * workload_profile_->gpus_per_cpu;
  const auto& kind = room_->cluster().kinds()[option.kind];
  // Of two partitions the smaller is better, and a whole card is better uncut.
  const double cut =
      option.slice != SliceKind::mig
          ? 0
          : amount(option.gpus() == gpus(1) ? gpus(1) : option.gpus() - shape.least_gpus);
  return prices_[option.kind] * (amount(option.gpus()) + cpus_on_scarce_kind * cpus) +
         card_gibibyte * amount(kind.memory) / amount(gib(1)) + cut;
}

void Packer::consider(std::optional<Candidate>& best, std::size_t node, const Shape& shape,
                      const Option& option, Time gone_by) const {
  auto choice = choose(node, shape, option, gone_by);
  if (!choice) return;
  choice->rise += surcharge(shape, option);
  const bool decided_by_cards =
      best && best->node == node && best->choice.breaks_a_card != choice->breaks_a_card;
  if (decided_by_cards ? !choice->breaks_a_card : !best || choice->rise < best->choice.rise) {
    best = {node, &option, *choice};
  }
}

std::optional<Spot> Packer::spot_of(const std::optional<Candidate>& candidate) const {
  if (!candidate) return std::nullopt;
  return room_->spot_on(candidate->node, *candidate->option, candidate->choice.cards,
                        candidate->choice.host);
}

std::optional<Spot> Packer::place(const Shape& shape, Options options) {
  std::optional<Candidate> best;
  for (const auto* option : options) {
    auto& ranking = rankings_.of(*option);
    if (ranking.found_none() && !room_comes_back_) continue;
    catch_up();
    const bool is_whole = option->slice == SliceKind::whole;
    const Vacancy needed{{shape.cpus.value_or(MilliCpus{}), shape.memory.value_or(Bytes{})},
                         is_whole ? option->count : 0,
                         option->slice == SliceKind::share ? option->thousandths : 0};
    const auto rise = [&](std::size_t node) {
      const auto& vacancy = vacancies_[node];
      if (!vacancy.covers(needed)) return cannot_serve;
      if (!vacancy.idle_like) return rise_on(node, shape, *option);
      auto& known = idle_scores_[*vacancy.idle_like];
      if (known.option != option) known = {option, rise_on(node, shape, *option)};
      return known.rise;
    };
    const auto top = ranking.best(*room_, option->kind, rise);
    if (top && (!best || best->node == top->node ||
                top->score + surcharge(shape, *option) < best->choice.rise)) {
      consider(best, top->node, shape, *option, never);
    }
  }
  return spot_of(best);
}

std::optional<Spot> Packer::place_on(std::size_t node, const Shape& shape, Options options,
                                     Time gone_by) {
  catch_up();
  std::optional<Candidate> best;
  for (const auto* option : options) consider(best, node, shape, *option, gone_by);
  return spot_of(best);
}

}  // namespace tranche
