#pragma once

#include <optional>
#include <string>
#include <vector>

#include "device/mig_card.h"

namespace tranche::device {

/// Makes one card's MIG mode and partitions what its setting and its jobs need. Each step is safe
/// to repeat and learns all from the driver, so a reboot needs no step of its own.
class Partitioner {
 public:
  Partitioner(MigCard mig, Card card, os::Path device_node, MigSetting setting)
      : mig_(std::move(mig)),
        card_(std::move(card)),
        device_node_(std::move(device_node)),
        setting_(std::move(setting)) {}

  /// Adds to `sample`, which has the card's processes. Until the `tenants` are known it changes
  /// nothing. Unless it is `thorough`, it trusts what it last saw while the tenants stay the same.
  void tend(const std::optional<CardTenants>& tenants, bool thorough, CardSample& sample);

  /// Its partitions follow at the next `tend`, as far as their tenants let them.
  void change_to(MigSetting setting);

  /// Before the driver is closed, and after it has been opened again.
  void forget_handles();
  void adopt_minor();

  /// Whether the mode is still to be changed, which any open handle to the card can prevent.
  [[nodiscard]] bool is_switching() const { return switching_; }

 private:
  /// Why the card takes no work, unless its mode is as it should be.
  std::optional<std::string> settle_mode(const CardTenants& tenants, bool thorough,
                                         CardSample& sample);
  std::string try_to_switch();
  Result<> read_geometry();
  [[nodiscard]] std::vector<Partition> wanted_for(const CardTenants& tenants) const;
  Result<> recut(const CardTenants& tenants);
  void add_partitions(const CardTenants& tenants, CardSample& sample);

  MigCard mig_;
  Card card_;
  os::Path device_node_;
  MigSetting setting_;

  bool switching_ = false;
  bool needs_reset_ = false;
  std::string driver_refusal_;
  std::optional<std::string> last_logged_;
  /// All that the driver offers, and the part of that which jobs may have.
  std::optional<MigGeometry> geometry_;
  std::shared_ptr<const MigGeometry> offered_;
  std::vector<MigCard::Instance> instances_;
  /// The tenants that `instances_` has been made right for.
  std::optional<CardTenants> settled_for_;
};

/// Whether a card takes no work because its new MIG mode holds only after a reset or a reboot.
bool awaits_a_reset(const CardSample& card);
/// Whether it takes none only because it has not been told what its MIG mode should be.
bool awaits_a_setting(const CardSample& card);

/// Refuses a setting that the card or its driver cannot have.
Result<> check_mig_setting(const MigSetting& setting, const Card& card, bool card_has_mig,
                           const std::string& driver_version);

}  // namespace tranche::device
