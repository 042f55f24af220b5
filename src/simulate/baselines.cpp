#include "simulate/baselines.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tranche::simulate {

void Baseline::descend_on(std::span<const Pod> pods) {
  std::map<Request, std::size_t, ByNeed> counts;
  for (const auto& pod : pods) {
    auto shape = pod.request;
    shape.resources.memory.reset();
    ++counts[shape];
  }
  std::vector<std::pair<Request, std::size_t>> commonest(counts.begin(), counts.end());
  std::ranges::stable_sort(commonest, std::greater(), [](const auto& each) { return each.second; });
  Shapes shapes(room_->cluster());
  std::size_t covered = 0;
  for (const auto& [request, count] : commonest) {
    if (covered * 100 >= pods.size() * 95) break;
    covered += count;
    auto& typical = typical_.emplace_back(
        request.resources.cpus.value_or(MilliCpus{}), request.resources.gpus,
        static_cast<int>(in_mib(request.resources.gpu_memory.value_or(card_memory))),
        std::vector<bool>(room_->cluster().kinds().size()), static_cast<double>(count));
    if (const auto& shape = shapes.of(request)) {
      for (const auto& option : shape->options) typical.kinds[option.kind] = true;
    }
  }
  for (auto& typical : typical_) typical.frequency /= static_cast<double>(covered);
}

/// The idle GPU that a random typical pod could not use.
double Baseline::fragments(std::size_t kind, MilliCpus cpus, std::span<const int> gaps) const {
  const int idle = std::reduce(gaps.begin(), gaps.end());
  double expected = 0;
  for (const auto& pod : typical_) {
    int with_room = 0;
    int too_small = 0;
    for (const int gap : gaps) gap >= pod.part ? ++with_room : too_small += gap;
    const bool fits =
        pod.count > 0 && pod.kinds[kind] && pod.cpus <= cpus && with_room >= pod.count;
    expected += pod.frequency * (fits ? too_small : idle);
  }
  return expected;
}

std::optional<Baseline::Choice> Baseline::choose(std::size_t node, const Shape& shape,
                                                 const Option& option) const {
  const auto& room = (*room_)[node];
  const auto host = room.host_for(shape, option, {});
  const auto with_room = room_->cards_for(node, option, 0);
  if (!host || count_of(with_room) < option.count) return std::nullopt;

  std::vector<int> gaps;
  gaps.reserve(room.cards.size());
  for (const auto& card : room.cards) gaps.push_back(static_cast<int>(in_mib(card.free)));
  const auto cpus_left = room.free.cpus - host->cpus;
  const double before = fragments(option.kind, room.free.cpus, gaps);
  const auto points_for = [&](CardSet cards) {
    auto left = gaps;
    for_each_card(cards, [&](auto card) { left[card] -= static_cast<int>(in_mib(option.takes)); });
    if (typical_.empty()) {
      const double unused = static_cast<double>(cpus_left.count) / 128'000 / 2 +
                            std::reduce(left.begin(), left.end()) / 8000.0 / 2;
      return static_cast<int>((1 - unused) * 100);
    }
    return static_cast<int>(
        100 / (1 + std::exp((fragments(option.kind, cpus_left, left) - before) / 1000)));
  };

  if (option.count == 1 && option.slice == SliceKind::share && !typical_.empty()) {
    Choice best{-1};
    for_each_card(with_room, [&](std::size_t card) {
      const int points = points_for(only_card(card));
      if (points > best.points) best = {points, only_card(card)};
    });
    return best;
  }
  CardSet tightest = 0;
  while (count_of(tightest) < option.count) {
    std::pair best(1001, std::size_t{0});
    for_each_card(with_room & ~tightest,
                  [&](std::size_t card) { best = std::min(best, std::pair(gaps[card], card)); });
    tightest |= only_card(best.second);
  }
  return Choice{points_for(tightest), tightest};
}

std::optional<Spot> Baseline::place(const Shape& shape) {
  std::optional<std::pair<Ranking::Entry, const Option*>> best;
  for (const auto& option : shape.options) {
    const auto score = [&](std::size_t node) {
      const auto choice = choose(node, shape, option);
      if (!choice) return cannot_serve;
      return static_cast<double>(node_order_[node]) / static_cast<double>(node_order_.size()) -
             choice->points;
    };
    const auto top = rankings_.of(option).best(*room_, option.kind, score);
    if (top && (!best || top->score < best->first.score)) best = {*top, &option};
  }
  if (!best) return std::nullopt;
  const std::size_t node = best->first.node;
  const auto& option = *best->second;
  return room_->spot_on(node, option, choose(node, shape, option).value_or(Choice{}).cards,
                        (*room_)[node].full_host(shape, option));
}

}  // namespace tranche::simulate
