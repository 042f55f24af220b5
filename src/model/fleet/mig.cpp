#include "model/fleet/mig.h"

#include <algorithm>
#include <tuple>

#include "core/text.h"

namespace tranche {
namespace {

/// Stands for engines that a card has only one set of, such as those of 1g.5gb+me.
constexpr Slots media_engines = Slots{1} << most_memory_units;

template <typename Suits>
const MigProfile* first_that(const std::vector<MigProfile>& profiles, Suits suits) {
  const auto found = std::ranges::find_if(profiles, suits);
  return found == profiles.end() ? nullptr : &*found;
}

}  // namespace

Slots MigProfile::slots_at(int start) const {
  const bool one_to_a_card = most_at_once == 1 && starts.size() > 1;
  return (((Slots{1} << memory_units) - 1) << start) | (one_to_a_card ? media_engines : 0);
}

bool MigProfile::fits_beside(Slots taken) const {
  return std::ranges::any_of(starts, [&](int start) { return (slots_at(start) & taken) == 0; });
}

MigGeometry::MigGeometry(std::vector<MigProfile> profiles, int compute_units, int memory_units)
    : profiles_(std::move(profiles)), compute_units_(compute_units), memory_units_(memory_units) {
  for (const auto& profile : profiles_) {
    compute_units_ = std::max(compute_units_, profile.compute_units);
    for (const int start : profile.starts) {
      memory_units_ = std::max(memory_units_, start + profile.memory_units);
    }
  }
  std::ranges::sort(profiles_, {}, [&](const MigProfile& profile) {
    return std::tuple(part_of(profile), profile.compute_units, profile.name);
  });
  count_layouts();
}

MigGeometry MigGeometry::only(const MigProfile& profile) const {
  auto fixed = *this;
  fixed.profiles_ = {profile};
  fixed.count_layouts();
  return fixed;
}

void MigGeometry::count_layouts() {
  std::vector<Slots> placements;
  for (const auto& profile : profiles_) {
    if (!profile.is_plain()) continue;
    for (const int start : profile.starts) {
      placements.push_back(profile.slots_at(start) & ~media_engines);
    }
  }
  // First, in how many ways placements cover exactly each set of units.
  const Slots sets = Slots{1} << memory_units_;
  std::vector<int> coverings(sets);
  coverings[0] = 1;
  for (const auto placement : placements) {
    for (Slots set = 0; set < sets; ++set) {
      if ((set & placement) == placement) coverings[set] += coverings[set ^ placement];
    }
  }
  layouts_open_.assign(sets, 0);
  for (Slots full = 0; full < sets; ++full) {
    if (std::ranges::any_of(placements, [&](Slots each) { return (each & full) == 0; })) continue;
    for (Slots taken = 0; taken < sets; ++taken) {
      if ((taken & full) == taken) layouts_open_[taken] += coverings[full ^ taken];
    }
  }
}

std::vector<std::string> MigGeometry::names() const {
  std::vector<std::string> names;
  names.reserve(profiles_.size());
  for (const auto& profile : profiles_) names.push_back(profile.name);
  return names;
}

const MigProfile* MigGeometry::named(std::string_view name) const {
  return first_that(profiles_, [&](const MigProfile& profile) { return profile.name == name; });
}

const MigProfile* MigGeometry::smallest_with(Bytes memory, int compute_percent) const {
  return first_that(profiles_, [&](const MigProfile& profile) {
    return (profile.is_plain() || profiles_.size() == 1) && profile.memory >= memory &&
           profile.compute_units * 100 >= compute_percent * compute_units_;
  });
}

const MigProfile* MigGeometry::whole() const {
  return first_that(profiles_, [&](const MigProfile& profile) {
    return profile.is_plain() && profile.compute_units == compute_units_;
  });
}

MilliGpus MigGeometry::part_of(const MigProfile& profile) const {
  return {std::max(profile.memory_units * 1000 / memory_units_,
                   profile.compute_units * 1000 / compute_units_)};
}

int MigGeometry::layouts_open(Slots taken) const {
  return layouts_open_[taken & (layouts_open_.size() - 1)];
}

std::optional<int> MigGeometry::best_start(const MigProfile& profile, Slots taken) const {
  std::optional<int> best;
  int most_open = 0;
  for (const int start : profile.starts) {
    if ((profile.slots_at(start) & taken) != 0) continue;
    const int open = layouts_open(taken | profile.slots_at(start));
    if (open > most_open) std::tie(best, most_open) = std::pair(start, open);
  }
  return best;
}

MigSetting MigSetting::named(std::string_view text) {
  auto name = profile_name(text);
  if (name == "as-is") return {};
  if (name == "off") return {Mode::off};
  if (name == "auto") return {Mode::on_demand};
  return {Mode::fixed, std::move(name)};
}

std::string profile_name(std::string_view typed) {
  const auto name = lowercase(trim(typed));
  return name.starts_with("mig ") || name.starts_with("mig-") ? name.substr(4) : name;
}

}  // namespace tranche
