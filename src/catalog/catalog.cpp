#include "catalog/catalog.h"

#include <algorithm>

#include "core/text.h"
#include "core/toml_table.h"
#include "embedded/cards_toml.h"

namespace tranche {
namespace {

/// "NVIDIA GeForce RTX 4090" becomes "nvidia-geforce-rtx-4090".
std::string normal_form(std::string_view text) {
  auto words = lowercase(text);
  std::ranges::replace_if(
      words, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); }, ' ');
  std::string name = "nvidia";
  for (const auto word : split(words, ' ')) {
    if (word != "nvidia") name += fmt::format("-{}", word);
  }
  return name;
}

SimulatedProfile profile_in(TomlTable& row) {
  MigProfile profile{.name = row.text("name").value_or(""),
                     .id = static_cast<unsigned>(row.integer("id", 0, 255).value_or(0)),
                     .memory_units = row.integer("units", 1, most_memory_units).value_or(1),
                     .memory = row.size("memory").value_or(Bytes{})};
  profile.compute_units =
      parse_integer<int>(profile.name.substr(0, profile.name.find('g'))).value_or(1);
  const auto starts = row.text("starts").value_or("");
  for (const auto start : split(starts, ' '))
    profile.starts.push_back(parse_integer<int>(start).value_or(0));
  profile.most_at_once = profile.is_plain() ? static_cast<int>(profile.starts.size()) : 1;
  return {profile, row.integer("sms", 1, 1000).value_or(1)};
}

void read_offer(TomlTable offer, CardModel& model) {
  model.outscale_name = offer.text("name").value_or("");
  model.outscale_memory = offer.size("vram").value_or(model.memory);
  model.limits = {offer.integer("vcpus", 1, 4096), offer.size("memory")};
  const auto generations = offer.text("generations").value_or("");
  for (const auto each : split(generations, ' ')) model.limits.generations.emplace_back(each);
}

}  // namespace

Result<Catalog> Catalog::built_in() {
  auto file = TRY(TomlTable::parse(embedded::cards_toml, "cards.toml"));
  Catalog catalog;
  for (auto& row : file.tables("models")) {
    catalog.models_.push_back({
        .name = row.text("name").value_or(""),
        .aliases = row.texts("aliases").value_or(std::vector<std::string>{}),
        .gke_name = row.text("gke_name"),
        .products = row.texts("products").value_or(std::vector<std::string>{}),
        .memory = row.size("memory").value_or(Bytes{}),
        .reserved = row.size("reserved").value_or(Bytes{}),
        .nvlink = row.flag("nvlink").value_or(false),
        .vgpus = row.text("vgpus").value_or(""),
    });
    read_offer(row.table("offer"), catalog.models_.back());
    for (auto& each : row.tables("mig")) catalog.models_.back().mig.push_back(profile_in(each));
  }
  TRY(file.finish());
  return catalog;
}

const CardModel* Catalog::find(std::string_view typed) const {
  const auto name = normal_form(typed);
  const auto is_name = [&](const std::string& other) { return normal_form(other) == name; };
  const auto found = std::ranges::find_if(models_, [&](const CardModel& model) {
    return model.name == name || std::ranges::any_of(model.aliases, is_name) ||
           std::ranges::any_of(model.products, is_name);
  });
  return found == models_.end() ? nullptr : &*found;
}

std::string Catalog::canonical_name(std::string_view typed) const {
  const auto* model = find(typed);
  return model != nullptr ? model->name : normal_form(typed);
}

std::string Catalog::outscale_name_of(const std::string& model) const {
  const auto* known = find(model);
  return known != nullptr && !known->outscale_name.empty() ? known->outscale_name : model;
}

std::vector<GpuOffer> Catalog::offers(std::span<const Node> nodes) const {
  std::vector<GpuOffer> all;
  const auto add = [&](const std::string& model, Bytes memory, Bytes outscale_memory) {
    return all.insert(all.end(), {model, memory, outscale_name_of(model), outscale_memory,
                                  limits_of(model, nodes)});
  };
  for (const auto& model : models_) add(model.name, model.memory, model.outscale_memory);
  for (const auto& node : nodes) {
    for (const auto& card : node.cards) {
      auto offer = std::ranges::find(all, card.model, &GpuOffer::model);
      if (offer == all.end()) offer = add(card.model, card.memory, card.memory);
      ++offer->cards;
      for (const auto& type : card.passthrough.vgpus) {
        if (std::ranges::count(offer->vgpus, type.name) == 0) offer->vgpus.push_back(type.name);
      }
    }
  }
  return all;
}

Result<GpuSpec> Catalog::spec_of(std::string_view typed, std::span<const Node> nodes) const {
  const auto model = canonical_name(typed);
  std::vector<std::string> here;
  for (const auto& offer : offers(nodes)) {
    if (offer.model == model && typed.size() <= 128)
      return GpuSpec{.model = model, .limits = offer.limits};
    if (offer.cards > 0) here.push_back(offer.model);
  }
  return fail(Code::invalid_argument, "\"{}\" is no known model.\nChoose one of this server's: {}.",
              printable(typed.substr(0, 128)), join(here, ", "));
}

GpuLimits Catalog::limits_of(const std::string& model, std::span<const Node> nodes) const {
  const auto* known = find(model);
  auto limits = known != nullptr ? known->limits : GpuLimits{};
  if (std::erase(limits.generations, "here") == 0) return limits;
  for (const auto& node : nodes) {
    if (std::ranges::count(node.models(), model) > 0 &&
        std::ranges::count(limits.generations, node.generation) == 0) {
      limits.generations.push_back(node.generation);
    }
  }
  std::ranges::sort(limits.generations, {},
                    [](const std::string& name) { return std::pair(name.size(), name); });
  return limits;
}

std::vector<std::string> Catalog::names() const {
  std::vector<std::string> names;
  names.reserve(models_.size());
  for (const auto& model : models_) names.push_back(model.name);
  return names;
}

}  // namespace tranche
