#include "scheduler/room.h"

#include <algorithm>
#include <tuple>

namespace tranche {
namespace {

/// A job with no GPU gets, by default, the CPUs and memory that go with this much of a card.
constexpr MilliGpus default_part_without_gpu{125};

/// A default gives way to what other jobs asked for, down to half, rather than leave a GPU idle.
template <typename Amount>
Amount least_of(Amount granted, const std::optional<Amount>& asked) {
  return asked ? granted : std::max(granted / 2, Amount{1});
}

}  // namespace

Room::Room(const Node& node, std::span<const CardCondition> conditions, Bytes outside_tolerance,
           const State& state)
    : node_(&node),
      conditions_(conditions),
      outside_tolerance_(outside_tolerance),
      cards_(node.cards.size()),
      free_cpus_(node.cpus),
      free_memory_(node.memory) {
  for (const auto& [id, job] : state.jobs) {
    if (const auto* grant = job.held()) take(*grant);
  }
}

Bytes Room::free_on(std::size_t card) const {
  return left_of(node_->cards[card].usable_memory,
                 cards_[card].allocated + conditions_[card].outside);
}

bool Room::is_idle(std::size_t card) const {
  return cards_[card].allocated == Bytes{} && conditions_[card].outside <= outside_tolerance_;
}

bool Room::has_room(std::size_t card, const Request& request) const {
  return request.gpu_memory ? *request.gpu_memory <= free_on(card) : is_idle(card);
}

tl::expected<std::vector<Option>, WaitCause> Room::usable(const Job& job,
                                                          std::vector<Option> options) const {
  const auto& request = job.request;
  CardsUnusable unusable;
  for (auto& option : options) {
    std::erase_if(option.cards, [&](std::size_t card) {
      const auto& condition = conditions_[card];
      const auto bearable = request.gpu_memory
                                ? node_->cards[card].usable_memory - *request.gpu_memory
                                : outside_tolerance_;
      // A job that was already waiting keeps its cards, rather than lose them to a moment's use.
      const bool passing = condition.outside_since && *condition.outside_since > job.submitted_at;
      if (!condition.fault && (condition.outside <= bearable || passing)) return false;
      unusable.cards.emplace_back(card, condition);
      return true;
    });
  }
  std::erase_if(options,
                [&](const Option& option) { return std::ssize(option.cards) < request.gpus; });
  if (options.empty()) return tl::unexpected<WaitCause>(std::move(unusable));
  return options;
}

Room::Cards Room::best_linked(const Cards& candidates, std::size_t count) const {
  Cards best;
  int best_distance = 0;
  for (const auto seed : candidates) {
    auto near = candidates;
    std::ranges::sort(near, {}, [&](std::size_t card) {
      return std::pair(node_->cards[seed].links[card], card);
    });
    near.resize(count);
    int distance = 0;
    for (const auto from : near) {
      for (const auto to : near) distance += static_cast<int>(node_->cards[from].links[to]);
    }
    if (best.empty() || distance < best_distance) std::tie(best, best_distance) = {near, distance};
  }
  return best;
}

std::optional<Room::Cards> Room::choose_cards(const Request& request,
                                              std::span<const Option> options) const {
  const auto count = static_cast<std::size_t>(request.gpus);
  if (count == 0) return Cards{};
  // Shares go to cards that are already in use, then to the fullest, so that whole cards stay free.
  const auto emptiness = [&](std::size_t card) {
    return std::tuple(is_idle(card), free_on(card), card);
  };
  std::optional<Cards> best;
  for (const auto& option : options) {
    auto cards = option.cards;
    std::erase_if(cards,
                  [&](auto card) { return cards_[card].kept_for || !has_room(card, request); });
    if (cards.size() < count) continue;
    if (!request.gpu_memory) return best_linked(cards, count);
    std::ranges::sort(cards, {}, emptiness);
    cards.resize(count);
    if (!best || emptiness(cards.back()) < emptiness(best->back())) best = std::move(cards);
  }
  return best;
}

CardsBusy Room::describe_cards(const Request& request, std::span<const Option> options) const {
  CardsBusy busy;
  for (const auto& option : options) {
    int with_room = 0;
    std::optional<JobId> kept_for;
    for (const auto card : option.cards) {
      ++busy.suitable;
      busy.most_free = std::max(busy.most_free, free_on(card));
      if (!has_room(card, request)) continue;
      ++with_room;
      if (!kept_for) kept_for = cards_[card].kept_for;
    }
    busy.with_room = std::max(busy.with_room, with_room);
    if (with_room >= request.gpus) busy.kept_for = kept_for;
  }
  return busy;
}

Grant Room::full_grant(const Request& request, const Cards& cards) const {
  Grant grant;
  MilliGpus part = cards.empty() ? default_part_without_gpu : MilliGpus{};
  for (const auto card : cards) {
    part += grant.slices.emplace_back(slice_of(node_->cards[card], request)).counts;
  }
  // Rounded down, so that slices which fit the cards fit the node.
  const auto all = std::max(node_->all_gpus(), gpus(1)).count;
  grant.cpus = request.cpus.value_or(std::max(node_->cpus * part.count / all, MilliCpus{1}));
  grant.memory = request.memory.value_or(
      std::max(mib(in_mib(node_->memory) * part.count / all), least_job_memory));
  return grant;
}

/// Jobs with no GPU count against no quota, so together they get at most half of the node. One
/// alone may have more, or it could never run.
std::optional<WaitCause> Room::crowds_out_gpu_jobs(const Grant& grant) const {
  if (!grant.slices.empty() || without_gpu_.cpus == MilliCpus{}) return std::nullopt;
  const auto cpus_left = left_of(node_->cpus / 2, without_gpu_.cpus);
  const auto memory_left = left_of(node_->memory / 2, without_gpu_.memory);
  if (grant.cpus > cpus_left) return CpusBusy{grant.cpus, cpus_left};
  if (grant.memory > memory_left) return MemoryBusy{grant.memory, memory_left};
  return std::nullopt;
}

tl::expected<Grant, WaitCause> Room::place(const Request& request,
                                           std::span<const Option> options) const {
  using Waiting = tl::unexpected<WaitCause>;
  auto cards = choose_cards(request, options);
  if (!cards) return Waiting(describe_cards(request, options));
  std::ranges::sort(*cards);

  auto grant = full_grant(request, *cards);
  if (auto crowded = crowds_out_gpu_jobs(grant)) return Waiting(std::move(*crowded));
  if (const auto least = least_of(grant.cpus, request.cpus); least > free_cpus_) {
    return Waiting(CpusBusy{least, free_cpus_});
  }
  if (const auto least = least_of(grant.memory, request.memory); least > free_memory_) {
    return Waiting(MemoryBusy{least, free_memory_});
  }
  grant.cpus = std::min(grant.cpus, free_cpus_);
  grant.memory = std::min(grant.memory, free_memory_);
  return grant;
}

void Room::take(const Grant& grant) {
  for (const auto& slice : grant.slices) {
    if (const auto card = node_->index_of(slice.card)) cards_[*card].allocated += slice.memory;
  }
  if (grant.slices.empty()) {
    without_gpu_.cpus += grant.cpus;
    without_gpu_.memory += grant.memory;
  }
  free_cpus_ = left_of(free_cpus_, grant.cpus);
  free_memory_ = left_of(free_memory_, grant.memory);
}

void Room::keep_for(const Job& job, std::span<const Option> options) {
  const auto& request = job.request;
  if (const auto cards = choose_cards(request, options)) {
    // It only waits for CPUs or memory, so set aside exactly what it will get.
    const auto grant = full_grant(request, *cards);
    if (crowds_out_gpu_jobs(grant)) {
      // It waits for its own kind, and holds up no other.
      without_gpu_.cpus = node_->cpus;
    } else {
      take(grant);
    }
    return;
  }

  const auto shortfall = [&](std::size_t card) {
    const auto missing =
        request.gpu_memory ? left_of(*request.gpu_memory, free_on(card)) : cards_[card].allocated;
    return std::pair(missing, card);
  };
  Cards nearest;
  for (const auto& option : options) {
    auto cards = option.cards;
    std::erase_if(cards, [&](std::size_t card) { return cards_[card].kept_for.has_value(); });
    if (std::ssize(cards) < request.gpus) continue;
    std::ranges::sort(cards, {}, shortfall);
    cards.resize(static_cast<std::size_t>(request.gpus));
    if (nearest.empty() || shortfall(cards.back()) < shortfall(nearest.back())) nearest = cards;
  }
  // If earlier jobs have all the cards kept, this one's turn to keep some comes after them.
  if (nearest.empty()) return;
  for (const auto card : nearest) cards_[card].kept_for = job.id;
  // Default CPUs and memory come free with the cards. More than that has to be saved up.
  const auto by_default =
      full_grant({.gpus = request.gpus, .gpu_memory = request.gpu_memory}, nearest);
  const auto wanted = full_grant(request, nearest);
  take({{}, left_of(wanted.cpus, by_default.cpus), left_of(wanted.memory, by_default.memory)});
}

}  // namespace tranche
