#include "simulate/pack.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "core/text.h"
#include "scheduler/placement/packer.h"
#include "simulate/baselines.h"

namespace tranche::simulate {
namespace {

/// std::shuffle differs between libraries, and a seed should mean the same everywhere.
template <typename Item>
void shuffle(std::vector<Item>& items, std::mt19937_64& random) {
  for (auto left = items.size(); left > 1; --left)
    std::swap(items[left - 1], items[random() % left]);
}

/// The server's placement, learning as the server does.
class Learner {
 public:
  explicit Learner(const Room& room)
      : room_(&room), packer_(room, workload_profile_, Packing::learned) {}

  std::optional<Spot> place(const Request& request, const Shape& shape) {
    if (workload_.observe(request)) {
      workload_profile_ = workload_.profile_for(room_->cluster());
      packer_ = Packer(*room_, workload_profile_, Packing::learned);
    }
    options_.clear();
    for (const auto& option : shape.options) options_.push_back(&option);
    return packer_.place(shape, options_);
  }

 private:
  const Room* room_;
  Workload workload_;
  WorkloadProfile workload_profile_;
  Packer packer_;
  std::vector<const Option*> options_;
};

}  // namespace

Result<std::vector<Pod>> inflated(std::vector<Pod> pods, MilliGpus capacity, int percent,
                                  std::uint64_t seed) {
  const auto target = capacity * percent / 100;
  MilliGpus demand;
  for (const auto& pod : pods) demand += pod.demand();
  const auto originals = pods.size();
  if (static_cast<double>(originals) * in_gpus(target) > most_pods * in_gpus(demand)) {
    return fail(Code::too_large,
                "the pods ask for {} GPUs, so {}% of the nodes would take more than {} of "
                "them.\nLower --inflate, or leave it out.",
                to_text(demand), percent, most_pods);
  }
  std::mt19937_64 random(seed);
  shuffle(pods, random);
  while (demand < target) {
    auto copy = pods[random() % originals];
    if (demand + copy.demand() > target) return pods;
    demand += copy.demand();
    copy.name += fmt::format("-{}", pods.size() + 1);
    pods.push_back(std::move(copy));
  }
  for (; demand > target; pods.pop_back()) demand -= pods.back().demand();
  return pods;
}

std::vector<std::optional<PodPlacement>> pack(const NodeIndex& cluster,
                                              const std::vector<Pod>& pods,
                                              const std::vector<Pod>& trace, PackPolicy policy,
                                              std::uint64_t seed, const Progress& progress) {
  // By the benchmark's rules a pod that fits must be placed, with a GPU or without.
  Room room(cluster, {.cards = std::vector<CardCondition>(cluster.card_count())}, false);
  Shapes shapes(cluster);
  Learner learner(room);
  std::vector<std::size_t> node_order(cluster.nodes().size());
  std::iota(node_order.begin(), node_order.end(), 0);
  std::mt19937_64 random(seed);
  shuffle(node_order, random);
  Baseline baseline(room, std::move(node_order));
  if (policy == PackPolicy::fgd) baseline.descend_on(trace);

  std::vector<std::optional<PodPlacement>> placements;
  placements.reserve(pods.size());
  for (const auto& pod : pods) {
    auto& placement = placements.emplace_back();
    if (placements.size() % 256 == 0) progress(placements.size(), pods.size());
    const auto& shape = shapes.of(pod.request);
    if (!shape) continue;
    const auto spot =
        policy == PackPolicy::tranche ? learner.place(pod.request, *shape) : baseline.place(*shape);
    if (!spot) continue;
    room.take(spot->use);
    placement = {spot->use.node, spot->use.cards};
  }
  return placements;
}

PackFigures figures_of(const NodeIndex& cluster, const std::vector<Pod>& pods,
                       const std::vector<std::optional<PodPlacement>>& placements) {
  const auto percent = [&](MilliGpus amount) {
    return 100 * in_gpus(amount) / in_gpus(cluster.capacity());
  };
  PackFigures figures;
  MilliGpus arrived;
  MilliGpus allocated;
  std::map<int, int> moments;
  for (std::size_t pod = 0; pod < pods.size(); ++pod) {
    const bool placed = placements[pod].has_value();
    if (pods[pod].request.resources.gpus > 1 && figures.arrived < 95) {
      ++figures.large;
      if (!placed) ++figures.large_refused;
    }
    ++(placed ? figures.placed : figures.refused);
    figures.arrived = percent(arrived += pods[pod].demand());
    if (placed) figures.allocation = percent(allocated += pods[pod].demand());
    const auto step = static_cast<int>(std::lround(std::min(figures.arrived, 1e6)));
    figures.allocation_at[step] += figures.allocation;
    ++moments[step];
  }
  for (auto& [step, sum] : figures.allocation_at) sum /= moments[step];
  return figures;
}

std::string placements_csv(const NodeIndex& cluster, const std::vector<Pod>& pods,
                           const std::vector<std::optional<PodPlacement>>& placements) {
  std::string text = "pod,node,gpus\n";
  for (std::size_t pod = 0; pod < pods.size(); ++pod) {
    std::string node;
    std::vector<std::string> cards;
    if (const auto& placement = placements[pod]) {
      node = cluster.nodes()[placement->node].name;
      for_each_card(placement->cards, [&](auto card) { cards.push_back(std::to_string(card)); });
    }
    text += fmt::format("{},{},{}\n", sheet::csv_cell(pods[pod].name), sheet::csv_cell(node),
                        join(cards, "|"));
  }
  return text;
}

}  // namespace tranche::simulate
