#pragma once

// The set-up as `tranche export` writes it. What `tranche apply` shows is the difference between
// two such descriptions, so the two commands cannot disagree on what counts as a change.

#include "core/calendar.h"
#include "model/state.h"

namespace tranche::control {

/// One table of the file.
struct Section {
  /// "projects.members".
  std::string table;
  /// What people call it, and what tells it from all others: "member ada of vision".
  std::string title;
  /// Each key with its value in TOML. One that has its default is left out.
  std::vector<std::pair<std::string, std::string>> values;

  bool operator==(const Section&) const = default;
};

Section section_of(const Department& department);
Section section_of(const Project& project);
Section section_of(const Member& member, const Project& project);
Section section_of(const Window& window, const Calendar& calendar, Time now);

/// In the order of the file. It leaves out past prices, and members whom a provider's groups
/// brought.
std::vector<Section> setup_in(const State& state, const Calendar& calendar, Time now);

std::string as_toml(const std::vector<Section>& setup);

struct Difference {
  /// "add", "change" or "remove".
  std::string action;
  std::string title;
  /// "quota: 2 -> 4".
  std::vector<std::string> details;
};

std::vector<Difference> differences(const std::vector<Section>& before,
                                    const std::vector<Section>& after);

}  // namespace tranche::control
