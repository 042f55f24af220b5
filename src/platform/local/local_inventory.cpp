#include "platform/local/local_inventory.h"

#include "os/log.h"
#include "os/secrets.h"
#include "platform/local/cards/card_tests.h"
#include "platform/local/doctor.h"
#include "platform/local/sandbox/sandboxes.h"
#include "platform/local/vm/vm_doctor.h"

namespace tranche::local {

Result<> LocalInventory::start(control::Service& service,
                               const std::vector<device::Partitioner>& partitioners, Loans& loans,
                               const Spool& spool) {
  service_ = &service;
  auto options = launcher_->options();
  condemn_by_kernel_log(service, options.driver.kernel_log, fleet());
  // The probe has no user's environment in which to find a driver that is in an unusual place.
  if (options.driver.search_first.empty())
    options.driver.search_first = {"LD_LIBRARY_PATH=" + nvml_->library().parent_path().native()};
  probe_ = std::make_unique<Probe>(TRY(Launcher::open(folder_ / "probe", options, spool)), spool);
  proof_ = std::make_unique<GuardProof>(
      service, *probe_,
      os::hash_hex(fleet().driver_version + TRY(os::read_file(options.tools.guard))));
  move_proof_ = std::make_unique<MoveProof>(service, *probe_);

  const auto hand_over = [this](Sample sample) {
    std::unique_lock locked(mutex_);
    unread_ = std::move(sample);
    locked.unlock();
    service_->take_news();
  };
  monitor_ = std::make_unique<device::Monitor>(
      *nvml_, partitioners,
      device::Monitor::Hooks{
          [this](const auto& /*pids*/) { return owners_of_processes(*launcher_); }, hand_over,
          std::bind_front(&Loans::fault_of, &loans)});
  loans.work_with(*monitor_);
  refresh();
  service.after_each_round(
      [this, pacer = Pacer(*nvml_, Pauser::of(*launcher_))](const control::Snapshot& it) {
        monitor_->set_watchful(it.needs_fresh_samples());
        if (it.attempts().awaits_a_sample()) monitor_->hurry();
        if (auto tenants = it.tenants()) monitor_->set_tenants(std::move(*tenants));
        pacer.set_shares(control::shares_to_pace(it.state(), it.node(), it.settings()));
      });
  return {};
}

void LocalInventory::finish_starting() {
  refresh();
  proof_->keep_trying();
  move_proof_->keep_trying();
  for (const auto& check : usual_checks()) {
    if (check.status != Check::Status::ok) log::warning("{}: {}", check.name, check.message);
  }
}

void LocalInventory::run_due_tests() {
  proof_->keep_trying();
  move_proof_->keep_trying();
  test_condemned_cards(*service_, *probe_);
}

bool LocalInventory::poll() {
  const std::scoped_lock locked(mutex_);
  return unread_.has_value();
}

platform::FleetSnapshot LocalInventory::take_snapshot(const State& /*state*/, Time now) {
  const std::scoped_lock locked(mutex_);
  return reader_.read(std::exchange(unread_, std::nullopt).value_or(Sample()), now);
}

std::vector<Check> LocalInventory::usual_checks() const {
  std::vector<Check> checks;
  for (const auto& group :
       {examine_driver(*nvml_),
        service_->read(examine_service),
        examine_host(*config_),
        {examine_device_nodes(launcher_->options().driver), examine_state_folder(folder_)}}) {
    checks.insert(checks.end(), group.begin(), group.end());
  }
  return checks;
}

/// With what matters only to some servers, and so is not logged at each start.
std::vector<Check> LocalInventory::examine(bool thorough) {
  if (thorough) proof_->prove_again();
  if (thorough) move_proof_->try_again();
  refresh();
  auto checks = usual_checks();
  std::ranges::move(move_proof_->checks(), std::back_inserter(checks));
  if (auto encoding = examine_video_encoding(fleet())) checks.push_back(std::move(*encoding));
  std::ranges::move(examine_vms(fleet(), launcher_->options().driver.sysfs),
                    std::back_inserter(checks));
  return checks;
}

}  // namespace tranche::local
