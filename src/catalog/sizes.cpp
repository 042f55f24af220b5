#include "catalog/sizes.h"

#include <algorithm>

#include "catalog/size_file.h"
#include "core/text.h"
#include "embedded/sizes_toml.h"

namespace tranche {
namespace {

/// tinavW.cXrY, perhaps with pZ.
std::optional<Size> parse_tina(std::string_view name) {
  auto next = [rest = name](std::string_view mark) mutable -> std::optional<int> {
    if (!rest.starts_with(mark)) return std::nullopt;
    rest.remove_prefix(mark.size());
    const auto digits = rest.substr(0, rest.find_first_not_of("0123456789"));
    rest.remove_prefix(digits.size());
    return parse_integer<int>(digits);
  };
  const int generation = next("tinav").value_or(0);
  const int vcpus = next(".c").value_or(0);
  const int memory = next("r").value_or(0);
  const auto performance = next("p");
  const auto canonical = fmt::format("tinav{}.c{}r{}{}", generation, vcpus, memory,
                                     performance ? fmt::format("p{}", *performance) : "");
  if (canonical != name || generation < 1 || vcpus < 1 || vcpus > 4096 || memory < 1 ||
      memory > 65'536 || performance.value_or(1) < 1 || performance.value_or(1) > 3) {
    return std::nullopt;
  }
  return Size{canonical, SizeStyle::tina, vcpus, gib(memory), fmt::format("v{}", generation)};
}

/// It has three quarters of the CPUs and memory that go with its part of the cards. So instances on
/// every card leave room for some with no GPU.
ListedSize made_for(const Node& node, std::string name, GpuSpec gpu, int count, MilliGpus counts) {
  const auto part = [&](std::int64_t all) {
    return all * 3 / 4 * counts.count / node.all_gpus().count;
  };
  const auto mebibytes = std::max<std::int64_t>(part(in_mib(node.memory)), 64);
  return {{.name = std::move(name),
           .style = SizeStyle::automatic,
           .vcpus = static_cast<int>(std::max<std::int64_t>(part(node.cpus.count) / 1000, 1)),
           .memory = mebibytes < 1024 ? mib(mebibytes) : gib(mebibytes / 1024),
           .generation = node.generation,
           .gpus = count,
           .gpu = std::move(gpu)}};
}

void add_sizes_of(const Card& card, const Node& node, std::vector<ListedSize>& sizes) {
  const auto stem = card.model.substr(card.model.starts_with("nvidia-") ? 7 : 0);
  const auto add = [&](const std::string& part, GpuSpec gpu, int count, MilliGpus counts,
                       Bytes memory) {
    auto name = fmt::format("{}.{}", stem, part);
    if (std::ranges::any_of(sizes, [&](const ListedSize& each) { return each.size.name == name; }))
      return;
    sizes.push_back(made_for(node, std::move(name), std::move(gpu), count, counts));
    sizes.back().facts.memory_per_gpu = memory;
  };
  if (card.mig) {
    for (const auto& profile : card.mig->profiles()) {
      if (!profile.is_plain()) continue;
      add(profile.name, {.model = card.model, .mig = profile.name}, 1, card.mig->part_of(profile),
          profile.memory);
    }
    return;
  }
  for (const int parts : {8, 4, 2}) {
    const auto share = mib(in_mib(card.usable_memory) / parts);
    add(fmt::format("1of{}", parts), {card.model, share}, 1, gpus(1) / parts, share);
  }
  const auto alike = static_cast<int>(std::ranges::count_if(
      node.cards, [&](const Card& each) { return each.model == card.model && !each.mig; }));
  for (int count = 1; count < alike * 2; count *= 2) {
    const int cards = std::min(count, alike);
    add(fmt::format("x{}", cards), {card.model}, cards, gpus(cards), card.memory);
  }
}

/// A cluster's first node only stands for it, and has no room. Before any pool there is no other.
ListedSize default_for(std::span<const Node> nodes) {
  const auto& largest = *std::ranges::max_element(nodes, {}, &Node::memory);
  const auto part = mib(in_mib(largest.memory) / 16);
  return {{.name = default_size,
           .style = SizeStyle::automatic,
           .vcpus = largest.cpus >= cpus(32) ? 2 : 1,
           .memory = part == Bytes{} ? gib(1) : std::min(gib(8), part),
           .generation = nodes.front().generation}};
}

std::vector<ListedSize> sizes_made_for(std::span<const Node> nodes) {
  std::vector sizes{default_for(nodes)};
  for (const auto& node : nodes) {
    for (const auto& card : node.cards) {
      if (!card.passthrough.serves_only_vgpus) add_sizes_of(card, node, sizes);
    }
  }
  return sizes;
}

bool mentions(const std::vector<std::string>& texts, const std::string& wanted) {
  return std::ranges::any_of(texts, [&](const std::string& each) {
    return letters_of(each).find(letters_of(wanted)) != std::string::npos;
  });
}

}  // namespace

std::string_view without_prefix(std::string_view size) {
  return size.substr(size.find(':') + 1);
}

bool SizeSearch::finds(const ListedSize& listed) const {
  const auto& facts = listed.facts;
  return (!purpose || mentions(facts.purposes, *purpose) || mentions(facts.software, *purpose)) &&
         (!graphics_api || mentions(facts.graphics_apis, *graphics_api)) &&
         facts.memory_per_gpu >= least_gpu_memory && facts.fp32_tflops >= least_tflops;
}

Result<SizeCatalog> SizeCatalog::load(const Catalog& models, std::string_view own,
                                      const std::string& source) {
  SizeFiles files;
  TRY(files.read(embedded::sizes_toml, "sizes.toml", models));
  TRY(files.read(own, source, models));
  SizeCatalog catalog;
  catalog.models_ = &models;
  catalog.listed_ = std::move(files.sizes);
  catalog.hidden_ = std::move(files.hidden);
  return catalog;
}

std::vector<ListedSize> SizeCatalog::all(std::span<const Node> nodes) const {
  auto sizes = sizes_made_for(nodes);
  const auto named = [](const std::vector<ListedSize>& among, const std::string& name) {
    return std::ranges::count(among, name, [](const ListedSize& each) { return each.size.name; });
  };
  std::erase_if(sizes, [&](const ListedSize& each) {
    return named(listed_, each.size.name) + std::ranges::count(hidden_, each.size.name) > 0;
  });
  for (const auto* example : {"c2r4p2", "c4r8p1", "c8r32p1"}) {
    const auto tina = parse_tina(fmt::format("tina{}.{}", nodes.front().generation, example));
    if (tina) sizes.push_back({*tina});
  }
  sizes.insert(sizes.end(), listed_.begin(), listed_.end());
  for (auto& [size, facts] : sizes) {
    if (named(listed_, size.name) > 1)
      size.name = fmt::format("{}:{}", name_in(size_style_names, size.style), size.name);
    if (size.generation.empty()) size.generation = nodes.front().generation;
    if (size.gpus == 0) continue;
    size.gpu.limits = models_->limits_of(size.gpu.model, nodes);
    const auto* model = models_->find(size.gpu.model);
    if (facts.memory_per_gpu > Bytes{}) continue;
    facts.memory_per_gpu =
        size.gpu.memory.value_or(model != nullptr && !size.gpu.mig ? model->memory : Bytes{});
  }
  return sizes;
}

Result<Size> SizeCatalog::find(std::string_view typed, std::span<const Node> nodes) const {
  const auto name = lowercase(trim(typed));
  if (auto tina = parse_tina(name)) return *tina;
  auto sizes = all(nodes);
  std::erase_if(sizes, [&](const ListedSize& each) { return !answers_to(each.size, name); });
  if (sizes.size() == 1) return sizes.front().size;
  if (!sizes.empty()) {
    return fail(Code::ambiguous_name, "two sizes are called {}.\nWrite {} or {}.", name,
                sizes[0].size.name, sizes[1].size.name);
  }
  return fail(Code::invalid_argument, "there is no size \"{}\".\n{}", printable(typed),
              name.starts_with("tina") ? "Write a TINA type like tinav5.c4r8p2: generation, vCPUs, "
                                         "GiB, and performance from 1 to 3."
                                       : "See them: tranche sizes");
}

}  // namespace tranche
