#pragma once

#include <atomic>
#include <mutex>

#include "control/round/service.h"
#include "device/monitor.h"
#include "platform/local/vm/lender.h"

namespace tranche::local {

/// Lends cards and vGPUs to VMs. A folder has a record for each attempt that may hold some.
class Loans final : public Lender {
 public:
  Loans(const os::Path& state_folder, Node node, device::Driver driver)
      : folder_(state_folder / "loans"), node_(std::move(node)), driver_(std::move(driver)) {}

  /// The node as it was before, if any of its cards may be with a VM, where the driver cannot see
  /// it.
  static std::optional<Node> node_before(const os::Path& state_folder);

  /// Call it before the first loan. `monitor` must outlive it.
  void work_with(const device::Monitor& monitor) { monitor_ = &monitor; }

  Result<device::Loan> lend(const Job& job) override;
  void take_back(const std::string& attempt) override;

  /// Tries again for the loans of runs that are over.
  void take_back_strays(control::Service& service);
  /// As `Monitor::Hooks::fault_of`.
  std::optional<std::string> fault_of(const Card& card, bool is_listed);

 private:
  [[nodiscard]] Result<device::Loan> plan(const Job& job) const;
  [[nodiscard]] std::vector<const Card*> cards_in(const device::Loan& loan) const;
  [[nodiscard]] Result<> check_unused(const Card& card) const;
  void list_cards_again() const;
  // `moving_` is held for these two.
  /// No device is in two records, or the return of the older would reset it under a guest.
  Result<> clear_the_way(const device::Loan& loan);
  Result<> return_devices(const std::string& attempt);

  os::Path folder_;
  Node node_;
  device::Driver driver_;
  const device::Monitor* monitor_ = nullptr;
  /// Held while devices move.
  std::mutex moving_;
  Duration next_try_{};
  /// Whether a card has its driver again, which the library does not know.
  std::atomic<bool> missed_a_return_ = false;
};

}  // namespace tranche::local
