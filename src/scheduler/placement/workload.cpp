#include "scheduler/placement/workload.h"

#include <algorithm>
#include <cmath>

namespace tranche {
namespace {

/// After each run of this many requests, all before it count half.
constexpr std::uint64_t generation = 8192;
constexpr double forgotten_below = 0.2;
constexpr std::size_t most_cpus_told_apart = 64;
constexpr std::size_t most_sizes = 32;
constexpr std::size_t most_large = 16;
/// How likely it is, beside the sizes' parts of all arrivals, that no more will come.
constexpr double weight_of_the_end = 0.0036;
/// A node's last GPUs go to the requests that ask for less of the host than the mean does.
constexpr double lean_on_cpus = 1.2;
constexpr double lean_on_memory = 0.57;
// The powers to which these count, in the worth of room for a large request and of an idle node.
constexpr double power_of_frequency = 0.89;
constexpr double power_of_cards = 1.6;
constexpr double power_of_rarity = 0.35;
constexpr double power_of_idle_cards = 0.52;
constexpr double power_of_idle_rarity = 0.98;

struct Seen {
  const Shape* shape;
  /// Its part of all arrivals.
  double part;
};

/// Thousandths of a card, and their part of all arrivals.
using Sizes = std::vector<std::pair<std::size_t, double>>;

Sizes sizes_of_shares(const std::vector<Seen>& seen, const CardKind& kind) {
  std::map<std::size_t, double> parts;
  for (const auto& [shape, part] : seen) {
    const auto share = std::ranges::find(shape->options, SliceKind::share, &Option::slice);
    if (share == shape->options.end() || share->takes >= kind.usable_memory) continue;
    const auto size =
        std::max<std::int64_t>(share->takes.count * 1000 / kind.usable_memory.count, 1);
    parts[static_cast<std::size_t>(size)] += part;
  }
  Sizes sizes(parts.begin(), parts.end());
  std::ranges::sort(sizes, {},
                    [](const auto& size) { return std::pair(-size.second, size.first); });
  sizes.resize(std::min(sizes.size(), most_sizes));
  return sizes;
}

/// A gap takes the next share that comes, of those sizes that are worth taking, or stays as it is.
/// A size is worth taking if the gap that it leaves wastes less than the mean of those choices.
WorkloadProfile::Waste waste_with(const Sizes& sizes) {
  WorkloadProfile::Waste waste{};
  for (std::size_t gap = 1; gap < 1000; ++gap) {
    auto mean = static_cast<double>(gap);
    for (double before = mean + 1; mean < before - 0.01;) {
      before = mean;
      double weights = weight_of_the_end;
      double sum = weight_of_the_end * static_cast<double>(gap);
      for (const auto& [size, part] : sizes) {
        if (size > gap || waste.at(gap - size) >= before) continue;
        weights += part;
        sum += part * waste.at(gap - size);
      }
      mean = sum / weights;
    }
    waste.at(gap) = static_cast<float>(mean);
  }
  return waste;
}

std::vector<WorkloadProfile::Waste> waste_by_kind(const std::vector<Seen>& seen,
                                                  const NodeIndex& cluster) {
  std::vector<WorkloadProfile::Waste> waste;
  std::map<Bytes, WorkloadProfile::Waste> by_size;
  for (const auto& kind : cluster.kinds()) {
    const bool takes_shares = !kind.mig && !kind.model.empty();
    if (takes_shares && !by_size.contains(kind.usable_memory)) {
      by_size[kind.usable_memory] = waste_with(sizes_of_shares(seen, kind));
    }
    waste.push_back(takes_shares ? by_size.at(kind.usable_memory) : WorkloadProfile::Waste{});
  }
  return waste;
}

double demand_of(const Seen& seen) {
  return seen.part * static_cast<double>(seen.shape->least_gpus.count);
}

/// Over the requests that name an amount. One that does not takes what goes with its cards.
template <typename Amount>
double gpus_per_unit(const std::vector<Seen>& seen, std::optional<Amount> Shape::* amount) {
  double gpus = 0;
  double units = 0;
  for (const auto& each : seen) {
    const auto& asked = each.shape->*amount;
    if (!asked) continue;
    gpus += demand_of(each);
    units += each.part * static_cast<double>(asked->count);
  }
  return units > 0 ? gpus / units : 0;
}

std::vector<float> short_of_cpus(const std::vector<Seen>& seen) {
  std::vector<float> parts(most_cpus_told_apart);
  double all = 0;
  for (const auto& each : seen) all += each.shape->least_gpus > MilliGpus{} ? each.part : 0;
  for (const auto& each : seen) {
    if (each.shape->least_gpus == MilliGpus{}) continue;
    const auto asked = each.shape->cpus.value_or(MilliCpus{});
    for (std::size_t free = 0; free < parts.size() && cpus(static_cast<std::int64_t>(free)) < asked;
         ++free) {
      parts[free] += static_cast<float>(each.part / all);
    }
  }
  return parts;
}

/// All the cards, over those in nodes that could hold the request.
double rarity_of_room(const WorkloadProfile::Large& large, const NodeIndex& cluster) {
  int suitable = 0;
  for (std::size_t kind = 0; kind < large.kinds.size(); ++kind) {
    if (!large.kinds[kind]) continue;
    for (const auto number : cluster.kinds()[kind].nodes) {
      const auto& node = cluster.nodes()[number];
      const int cards = count_of(cluster.cards_of(number, kind));
      if (cards >= large.count && Host{node.cpus, node.memory}.covers(large.host))
        suitable += cards;
    }
  }
  return in_gpus(cluster.capacity()) / suitable;
}

std::vector<WorkloadProfile::Large> large_requests(const std::vector<Seen>& seen,
                                                   const NodeIndex& cluster) {
  std::vector<WorkloadProfile::Large> large;
  for (const auto& each : seen) {
    const auto& shape = *each.shape;
    if (shape.options.front().count < 2) continue;
    large.push_back({shape.options.front().count,
                     {shape.cpus.value_or(MilliCpus{}), shape.memory.value_or(Bytes{})},
                     std::vector<bool>(cluster.kinds().size()),
                     std::pow(each.part, power_of_frequency) *
                         std::pow(shape.options.front().count, power_of_cards)});
    for (const auto& option : shape.options) large.back().kinds[option.kind] = true;
  }
  std::ranges::stable_sort(large, std::greater(), &WorkloadProfile::Large::weight);
  large.resize(std::min(large.size(), most_large));
  double all = 0;
  for (const auto& each : large) all += each.weight;
  for (auto& each : large)
    each.weight *=
        each.count * 1000 / all * std::pow(rarity_of_room(each, cluster), power_of_rarity);
  return large;
}

std::vector<WorkloadProfile::KindSet> kind_sets(const std::vector<Seen>& seen,
                                                const NodeIndex& cluster) {
  const auto with_cards = static_cast<std::size_t>(
      std::ranges::count_if(cluster.kinds(), [](const auto& kind) { return !kind.model.empty(); }));
  double all = 0;
  for (const auto& each : seen) all += demand_of(each);
  std::map<std::vector<std::size_t>, double> demand;
  for (const auto& each : seen) {
    if (demand_of(each) == 0 || each.shape->options.size() == with_cards) continue;
    std::vector<std::size_t> kinds;
    kinds.reserve(each.shape->options.size());
    for (const auto& option : each.shape->options) kinds.push_back(option.kind);
    demand[kinds] += demand_of(each) / all;
  }
  std::vector<WorkloadProfile::KindSet> sets;
  sets.reserve(demand.size());
  for (const auto& [kinds, part] : demand) sets.push_back({kinds, part});
  return sets;
}

std::vector<double> worth_when_idle(const NodeIndex& cluster) {
  const auto& nodes = cluster.nodes();
  std::map<std::size_t, MilliGpus> by_build;
  for (std::size_t node = 0; node < nodes.size(); ++node)
    by_build[cluster.first_alike(node)] += nodes[node].all_gpus();
  std::vector<double> worth(nodes.size());
  for (std::size_t number = 0; number < nodes.size(); ++number) {
    const auto& node = nodes[number];
    worth[number] = worth[cluster.first_alike(number)];
    if (cluster.first_alike(number) != number || node.cards.empty()) continue;
    MilliGpus as_large;
    for (const auto& [first, cards] : by_build) {
      const auto& other = nodes[first];
      if (other.cards.size() >= node.cards.size() &&
          Host{other.cpus, other.memory}.covers({node.cpus, node.memory}))
        as_large += cards;
    }
    worth[number] = std::pow(in_gpus(node.all_gpus()) / 8, power_of_idle_cards) *
                    std::pow(in_gpus(cluster.capacity()) / in_gpus(as_large), power_of_idle_rarity);
  }
  return worth;
}

}  // namespace

bool Workload::observe(const Request& request) {
  // A vGPU is placed by its reservation, and would read here as a whole card.
  if (request.resources.vgpu) return false;
  ++weights_[request];
  if (++arrivals_ % generation != 0) return std::has_single_bit(arrivals_);
  for (auto& [each, weight] : weights_) weight /= 2;
  std::erase_if(weights_, [](const auto& entry) { return entry.second < forgotten_below; });
  return true;
}

WorkloadProfile Workload::profile_for(const NodeIndex& cluster) const {
  Shapes shapes(cluster);
  double all = 0;
  for (const auto& [request, weight] : weights_) all += weight;
  std::vector<Seen> seen;
  for (const auto& [request, weight] : weights_) {
    if (const auto& shape = shapes.of(request)) seen.push_back({&*shape, weight / all});
  }
  if (seen.empty()) return {};
  return {waste_by_kind(seen, cluster),
          gpus_per_unit(seen, &Shape::cpus) * lean_on_cpus,
          gpus_per_unit(seen, &Shape::memory) * lean_on_memory,
          short_of_cpus(seen),
          large_requests(seen, cluster),
          kind_sets(seen, cluster),
          worth_when_idle(cluster)};
}

}  // namespace tranche
