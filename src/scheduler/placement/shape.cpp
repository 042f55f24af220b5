#include "scheduler/placement/shape.h"

#include <algorithm>

#include "core/text.h"

namespace tranche {
namespace {

using Kinds = std::vector<std::size_t>;

MilliGpus part_of(Bytes card, Bytes share) {
  return std::max(MilliGpus{share.count * 1000 / card.count}, MilliGpus{1});
}

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
}

Result<Kinds> kinds_of_the_model(const Request& request, const NodeIndex& cluster) {
  const auto named = request.placement.gpu_model.value_or("");
  const auto models = split(named, ',');
  Kinds kinds;
  bool is_choosy = false;
  for (std::size_t kind = 0; kind < cluster.kinds().size(); ++kind) {
    const auto& model = cluster.kinds()[kind].model;
    if (request.resources.gpus > 0 && model.empty()) continue;
    if (!models.empty() && std::ranges::count(models, model) == 0) continue;
    if (cluster.kinds()[kind].unmet.contains(request.placement.constraints)) {
      is_choosy = true;
    } else {
      kinds.push_back(kind);
    }
  }
  if (!kinds.empty()) return kinds;
  if (cluster.whole().can(Capability::pools)) {
    return fail(Code::insufficient_capacity,
                "no pool has a node with a {} card{} now.\nSee them: tranche pool list",
                request.placement.gpu_model.value_or("GPU"),
                is_choosy ? " that meets its selectors and tolerations" : "");
  }
  std::vector<std::string> here;
  for (const auto& kind : cluster.kinds()) add_once(here, kind.model);
  return at_field("gpu_model",
                  fail(Code::insufficient_capacity,
                       "this server has no {} card.\nChoose from those that it has: {}.",
                       request.placement.gpu_model.value_or("GPU"), join(here, ", ")));
}

const MigProfile* profile_for(const Request& request, const MigGeometry& geometry) {
  if (request.resources.mig) return geometry.named(*request.resources.mig);
  if (request.placement.takes_any_device && geometry.profiles().size() == 1)
    return &geometry.profiles().front();
  if (!request.resources.gpu_memory) return geometry.whole();
  return geometry.smallest_with(*request.resources.gpu_memory,
                                request.resources.gpu_compute.value_or(0));
}

std::optional<Option> vgpu_on(std::size_t number, const CardKind& kind, const VgpuType* type,
                              int count) {
  if (type == nullptr) return std::nullopt;
  const auto counts = std::max(part_of(kind.memory, type->memory), gpus(1) / type->most_on_a_card);
  return Option{.kind = number,
                .count = count,
                .slice = SliceKind::vgpu,
                .memory = type->memory,
                .counts = std::min(counts, gpus(1)),
                .takes = kind.usable_memory,
                .vgpu = type};
}

std::optional<Option> option_on(std::size_t number, const CardKind& kind, const Request& request) {
  if (request.resources.gpus == 0) return Option{number};
  if (request.resources.vgpu)
    return vgpu_on(number, kind, vgpu_named(kind.vgpus, *request.resources.vgpu),
                   request.resources.gpus);
  if (kind.serves_only_vgpus) return std::nullopt;
  if (kind.mig) {
    const auto* profile = profile_for(request, *kind.mig);
    // Partitions have no path to each other, and older drivers show a process only one.
    if (profile == nullptr || request.resources.gpus > 1) return std::nullopt;
    const auto counts = kind.mig->part_of(*profile);
    return Option{number,          1,      SliceKind::mig,
                  profile->memory, counts, kind.usable_memory * counts.count / 1000,
                  profile};
  }
  if (request.resources.mig) return std::nullopt;
  if (!request.resources.gpu_memory) {
    return Option{number,  request.resources.gpus, SliceKind::whole, kind.memory,
                  gpus(1), kind.usable_memory};
  }
  const auto share = *request.resources.gpu_memory;
  if (share > kind.usable_memory || kind.unmet.contains(constraint_of_shares)) return std::nullopt;
  Option option{number, request.resources.gpus,      SliceKind::share,
                share,  part_of(kind.memory, share), share};
  option.compute = request.resources.gpu_compute;
  option.time = Slice{.counts = option.counts, .compute = option.compute}.time();
  option.counts = std::max(option.counts, MilliGpus{option.time});
  return option;
}

Failure why_no_vgpu(const Request& request, const Kinds& kinds, const NodeIndex& cluster) {
  std::vector<std::string> types;
  for (const auto kind : kinds) {
    for (const auto& type : cluster.kinds()[kind].vgpus) add_once(types, type.name);
  }
  const auto card = request.placement.gpu_model ? *request.placement.gpu_model + " card" : "card";
  if (!request.resources.vgpu) {
    return fail(
        Code::insufficient_capacity,
        "every {} here serves only vGPUs, which are for VMs.\nAllocate one with --vgpu: {}.", card,
        join(types, ", "));
  }
  if (types.empty()) {
    return fail(Code::invalid_argument,
                "no {} here offers vGPUs.\nUse a whole card, or ask an administrator for NVIDIA's "
                "vGPU manager.",
                card);
  }
  return fail(Code::invalid_argument, "no {} here offers a vGPU {}.\nChoose from: {}.", card,
              printable(*request.resources.vgpu), join(types, ", "));
}

bool asks_for_a_share_within(const Request& request, Bytes memory) {
  return request.resources.gpu_memory && request.resources.gpu_memory <= memory;
}

Failure why_no_option(const Request& request, const Kinds& kinds, const NodeIndex& cluster) {
  const auto is_for_vgpus = [&](std::size_t kind) {
    return cluster.kinds()[kind].serves_only_vgpus;
  };
  if (request.resources.vgpu || std::ranges::all_of(kinds, is_for_vgpus))
    return why_no_vgpu(request, kinds, cluster);
  std::vector<std::string> profiles;
  Bytes largest;
  bool all_mig = true;
  bool lacks_claims = false;
  for (const auto number : kinds) {
    const auto& kind = cluster.kinds()[number];
    if (!kind.mig) {
      all_mig = false;
      if (!kind.unmet.contains(constraint_of_shares)) {
        largest = std::max(largest, kind.usable_memory);
      } else if (asks_for_a_share_within(request, kind.usable_memory)) {
        lacks_claims = true;
      }
      continue;
    }
    for (const auto& profile : kind.mig->profiles()) {
      add_once(profiles, profile.name);
      if (request.resources.gpus == 1) largest = std::max(largest, profile.memory);
    }
  }
  const auto card = request.placement.gpu_model ? *request.placement.gpu_model + " card" : "card";
  if (request.resources.mig && profiles.empty() && cluster.whole().can(Capability::pools)) {
    return fail(Code::invalid_argument,
                "no pool has a {} that is cut into MIG partitions now.\nAsk for a share with "
                "--gpu-memory, or ask an administrator for a pool with a gpu-partition-size.",
                card);
  }
  if (request.resources.mig && profiles.empty()) {
    return fail(Code::invalid_argument,
                "no {} here is cut into MIG partitions.\nAsk for a share with --gpu-memory, or ask "
                "an administrator to set mig = \"auto\" for a card that has MIG.",
                card);
  }
  if (request.resources.mig) {
    return fail(Code::invalid_argument, "no {} here offers a {} partition.\nChoose from: {}.", card,
                printable(*request.resources.mig), join(profiles, ", "));
  }
  if (lacks_claims) {
    return at_field(
        "gpu_memory",
        fail(Code::insufficient_capacity,
             "a share takes Dynamic Resource Allocation and a runtime that reads CDI, and "
             "no node that could hold it has both.\nAsk for whole cards, with no "
             "--gpu-memory. An administrator can see what is missing: tranche doctor "
             "--kubeconfig FILE"));
  }
  if (all_mig && (request.resources.gpus > 1 || !request.resources.gpu_memory)) {
    return fail(Code::insufficient_capacity,
                "every {} here is cut into MIG partitions, and a job gets one partition.\nAsk for "
                "one with --mig: {}.",
                card, join(profiles, ", "));
  }
  return at_field(
      "gpu_memory",
      fail(Code::insufficient_capacity,
           "no {} can hold {}: the largest {} is {} ({}MiB).\nAsk for less, or for whole cards "
           "with no --gpu-memory.",
           request.placement.gpu_model.value_or("card"),
           to_text(request.resources.gpu_memory.value_or(Bytes{})), all_mig ? "partition" : "share",
           to_text(largest), in_mib(largest)));
}

Result<> keep_with_enough_cards(std::vector<Option>& options, const NodeIndex& cluster) {
  const int wanted = options.front().count;
  int most = 0;
  std::erase_if(options, [&](const Option& option) {
    most = std::max(most, cluster.kinds()[option.kind].most_in_a_node);
    return cluster.kinds()[option.kind].most_in_a_node < wanted;
  });
  if (!options.empty()) return {};
  return at_field(
      "gpus",
      fail(Code::insufficient_capacity,
           "this needs {0} cards of one model, and the server has at most {1} that suit.\nAsk "
           "for --gpus {1} or fewer.",
           wanted, most));
}

Result<> check_some_host_serves(const Shape& shape, const NodeIndex& cluster) {
  const auto cpus = shape.cpus.value_or(MilliCpus{});
  const auto memory = shape.memory.value_or(Bytes{});
  MilliCpus most_cpus;
  Bytes most_memory;
  for (const auto& option : shape.options) {
    for (const auto number : cluster.kinds()[option.kind].nodes) {
      const auto& node = cluster.nodes()[number];
      if (count_of(cluster.cards_of(number, option.kind)) < option.count) continue;
      if (cpus <= node.cpus && memory <= node.memory) return {};
      most_cpus = std::max(most_cpus, node.cpus);
      if (cpus <= node.cpus) most_memory = std::max(most_memory, node.memory);
    }
  }
  if (cpus > most_cpus) {
    return fail(
        Code::insufficient_capacity,
        "this needs {0} CPUs, and the server has {1} for jobs.\nAsk for --cpus {1} or fewer.",
        to_text(cpus), to_text(most_cpus));
  }
  return fail(Code::insufficient_capacity,
              "this needs {} of host memory, and the server has {} for jobs.\nAsk for less with "
              "--memory.",
              to_text(memory), to_text(most_memory));
}

/// As many cards as those CPUs or that memory go with. A default is never more than its slices'.
MilliGpus cards_worth_of_host(const Resources& asked, const CardKind& kind) {
  const auto cards_for = [](auto amount, auto of_a_card) {
    return amount ? gpus(1) * amount->count / std::max<std::int64_t>(of_a_card.count, 1)
                  : MilliGpus{};
  };
  // No size can have less, so that is rounding and not greed.
  const bool is_least = asked.size && asked.cpus == cpus(1);
  const auto by_cpus = is_least ? MilliGpus{} : cards_for(asked.cpus, kind.cpus_of_a_card);
  return std::min(kind.largest_node,
                  std::max(by_cpus, cards_for(asked.memory, kind.host_memory_of_a_card)));
}

bool fits_half_of_a_node(const Shape& shape, const NodeIndex& cluster) {
  return std::ranges::any_of(cluster.nodes(), [&](const Node& node) {
    const int parts = node.cards.empty() ? 1 : 2;
    return shape.cpus <= node.cpus / parts && shape.memory <= node.memory / parts;
  });
}

}  // namespace

std::size_t SameNeed::operator()(const Request& request) const {
  // The parts that can take very many values.
  auto hash = std::hash<std::string>()(request.placement.constraints);
  for (const std::int64_t part : {request.resources.gpu_memory.value_or(Bytes{}).count,
                                  request.resources.memory.value_or(Bytes{}).count,
                                  request.resources.cpus.value_or(MilliCpus{}).count,
                                  std::int64_t{request.resources.gpu_compute.value_or(0)}})
    hash = hash * 1'000'003 + static_cast<std::size_t>(part);
  return hash;
}

bool Shapes::is_for(const NodeIndex& cluster, const std::optional<Error>& refused) const {
  return cluster_ == &cluster && shares_refused_ == refused;
}

const Result<Shape>& Shapes::of(const Request& request) {
  const auto found = known_.find(request);
  if (found != known_.end()) return found->second;
  return known_.emplace(request, work_out(request)).first->second;
}

Result<Shape> Shapes::work_out(const Request& request) {
  const auto kinds = TRY(kinds_of_the_model(request, *cluster_));
  Shape shape{
      .id = known_.size(), .cpus = request.resources.cpus, .memory = request.resources.memory};
  auto& options = shape.options;
  for (const auto kind : kinds) {
    const auto& cards = cluster_->kinds()[kind];
    auto option = option_on(kind, cards, request);
    if (!option) continue;
    if (option->count > 0)
      option->thousandths =
          static_cast<int>(option->takes.count * 1000 / cards.usable_memory.count);
    options.push_back(*option);
  }
  if (options.empty()) return why_no_option(request, kinds, *cluster_);
  TRY(keep_with_enough_cards(options, *cluster_));
  if (shares_refused_) {
    std::erase_if(options, [](const Option& option) { return option.slice == SliceKind::share; });
    if (options.empty()) return Failure(*shares_refused_);
  }
  TRY(check_some_host_serves(shape, *cluster_));
  std::ranges::sort(options, {}, [&](const Option& option) {
    return std::pair(cluster_->kinds()[option.kind].memory, option.kind);
  });
  for (auto& option : options) {
    if (option.count == 0) continue;
    option.beyond_slices = left_of(
        cards_worth_of_host(request.resources, cluster_->kinds()[option.kind]), option.gpus());
  }
  shape.least_cost = std::ranges::min(options, {}, &Option::cost).cost();
  shape.least_gpus = std::ranges::min(options, {}, &Option::gpus).gpus();

  shape.borrows_host = request.resources.gpus == 0 && !fits_half_of_a_node(shape, *cluster_);

  auto any_model = request;
  any_model.placement.gpu_model.reset();
  auto& ids = option_ids_by_kind_[any_model];
  for (auto& option : options) {
    const auto [numbered, is_new] = ids.try_emplace(option.kind, options_numbered_);
    if (is_new) ++options_numbered_;
    option.id = numbered->second;
  }

  auto cards_alone = request;
  cards_alone.resources.cpus.reset();
  cards_alone.resources.memory.reset();
  shape.cards_id = cards_ids_.emplace(std::move(cards_alone), cards_ids_.size()).first->second;
  return shape;
}

Slice slice_of(const Card& card, std::optional<Bytes> share) {
  if (!share) return {card.uuid, card.model, SliceKind::whole, card.memory, gpus(1)};
  return {card.uuid, card.model, SliceKind::share, *share, part_of(card.memory, *share)};
}

}  // namespace tranche
