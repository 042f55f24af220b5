#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/quantity.h"

namespace tranche {

/// What partitions take of a card: a bit for each memory unit, from unit 0.
using Slots = std::uint32_t;

inline constexpr int most_memory_units = 12;

/// A size of partition, as the driver describes it.
struct MigProfile {
  /// "1g.5gb". The size in a name is nominal.
  std::string name;
  /// The driver's number for it.
  unsigned id = 0;
  int compute_units = 0;
  int memory_units = 0;
  Bytes memory;
  /// The memory units at which it may begin.
  std::vector<int> starts;
  int most_at_once = 0;

  /// False for variants such as 1g.5gb+me, which are cut only for a job that names them.
  [[nodiscard]] bool is_plain() const { return name.find_first_of("+-") == std::string::npos; }
  [[nodiscard]] Slots slots_at(int start) const;
  [[nodiscard]] bool fits_beside(Slots taken) const;

  friend bool operator==(const MigProfile&, const MigProfile&) = default;
};

/// The ways in which one card may be cut.
class MigGeometry {
 public:
  /// No profile may reach past `most_memory_units`. The card has at least that many units.
  explicit MigGeometry(std::vector<MigProfile> profiles, int compute_units = 1,
                       int memory_units = 1);

  /// The same card, cut into that one of its sizes alone.
  [[nodiscard]] MigGeometry only(const MigProfile& profile) const;

  /// From the one that counts least.
  [[nodiscard]] const std::vector<MigProfile>& profiles() const { return profiles_; }
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] int compute_units() const { return compute_units_; }
  [[nodiscard]] int memory_units() const { return memory_units_; }

  // Each is null if there is none.
  [[nodiscard]] const MigProfile* named(std::string_view name) const;
  [[nodiscard]] const MigProfile* smallest_with(Bytes memory, int compute_percent = 0) const;
  [[nodiscard]] const MigProfile* whole() const;

  /// The larger of its part of the card's memory and of its compute, rounded down.
  [[nodiscard]] MilliGpus part_of(const MigProfile& profile) const;

  /// In how many ways plain profiles can fill the card until nothing more fits.
  [[nodiscard]] int layouts_open(Slots taken) const;
  /// Where it keeps the most layouts open.
  [[nodiscard]] std::optional<int> best_start(const MigProfile& profile, Slots taken) const;

  friend bool operator==(const MigGeometry&, const MigGeometry&) = default;

 private:
  void count_layouts();

  std::vector<MigProfile> profiles_;
  int compute_units_ = 1;
  int memory_units_ = 1;
  /// By the memory units that are taken.
  std::vector<int> layouts_open_;
};

/// What the operator has asked of a card's MIG mode.
struct MigSetting {
  /// `unmanaged` is a card that the configuration does not name. Its mode is never changed.
  enum class Mode : std::uint8_t { unmanaged, off, on_demand, fixed };

  Mode mode = Mode::unmanaged;
  /// Of a fixed layout.
  std::string profile;

  /// Reads "as-is", "off", "auto" or a profile's name, in any letter case.
  static MigSetting named(std::string_view text);
  [[nodiscard]] bool is_on() const { return mode == Mode::on_demand || mode == Mode::fixed; }
};

/// A profile's name as the driver has it, from any letter case and with or without "MIG ".
std::string profile_name(std::string_view typed);

}  // namespace tranche
