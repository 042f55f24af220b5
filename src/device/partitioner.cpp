#include "device/partitioner.h"

#include <algorithm>

#include "core/text.h"
#include "os/log.h"

namespace tranche::device {
namespace {

/// The first to give a profile's name. MIG itself came with 450.80.02.
constexpr int oldest_driver = 510;
constexpr const char* has_no_setting =
    "MIG mode is on, and the configuration gives this card no mig setting";
constexpr const char* has_no_tenants = "it is still being set up";
constexpr const char* takes_a_reset = ", which takes a reset of the card or a reboot";

bool is_at(const Partition& one, const Partition& other) {
  return one.profile == other.profile && one.start == other.start;
}

std::vector<std::string> in_the_way(const CardTenants& tenants, const CardSample& sample) {
  std::vector<std::string> names;
  for (const auto& [attempt, partition] : tenants)
    names.push_back(attempt.substr(0, attempt.find('.')));
  for (const auto& process : sample.processes) {
    if (process.attempt.empty()) names.push_back(process_named(process.pid, process.program));
  }
  return names;
}

Result<> merge_all(MigCard& mig) {
  const auto instances = TRY(mig.instances(TRY(mig.geometry())));
  for (const auto& instance : instances) TRY(mig.merge(instance));
  return {};
}

}  // namespace

bool awaits_a_reset(const CardSample& card) {
  return card.fault && card.fault->ends_with(takes_a_reset);
}

bool awaits_a_setting(const CardSample& card) {
  return card.fault == has_no_setting || card.fault == has_no_tenants;
}

Result<> check_mig_setting(const MigSetting& setting, const Card& card, bool card_has_mig,
                           const std::string& driver_version) {
  if (!setting.is_on()) return {};
  if (branch_of(driver_version) < oldest_driver) {
    return fail(
        Code::invalid_argument,
        "MIG needs driver {} or later, and this is {}.\nUpgrade it, or write mig = \"off\".",
        oldest_driver, driver_version);
  }
  if (card_has_mig) return {};
  return fail(Code::invalid_argument,
              "a {} has no MIG.\nWrite mig = \"off\" for it, and use shares.", card.model);
}

void Partitioner::change_to(MigSetting setting) {
  if (setting.mode == setting_.mode && setting.profile == setting_.profile) return;
  setting_ = std::move(setting);
  needs_reset_ = false;
  offered_.reset();
  settled_for_.reset();
}

void Partitioner::forget_handles() {
  mig_.forget_gauges();
  instances_.clear();
  settled_for_.reset();
}

void Partitioner::adopt_minor() {
  card_.minor = mig_.minor_number().value_or(card_.minor);
  device_node_.replace_filename(fmt::format("nvidia{}", card_.minor));
}

/// Empty once it has switched.
std::string Partitioner::try_to_switch() {
  // The driver counts an idle partition as a use.
  if (const auto merged = setting_.is_on() ? Result<>() : merge_all(mig_); !merged) {
    return "its partitions cannot be removed: " + merged.error().message;
  }
  const auto switched = mig_.set_mode(setting_.is_on());
  if (!switched) return "the driver says: " + switched.error().message;
  needs_reset_ = *switched == MigCard::Switch::needs_reset;
  if (*switched != MigCard::Switch::in_use) return "";
  auto holders = holders_of(device_node_);
  if (os::is_present("/sys/module/nvidia_drm")) holders.emplace_back("the nvidia_drm module");
  return holders.empty() ? "the driver says that it is in use"
                         : "it is held open by " + join(holders, ", ");
}

std::optional<std::string> Partitioner::settle_mode(const CardTenants& tenants, bool thorough,
                                                    CardSample& sample) {
  const bool is_on = mig_.is_on().value_or(false);
  const bool was_switching = std::exchange(switching_, false);
  if (is_on == setting_.is_on()) {
    needs_reset_ = false;
    return std::nullopt;
  }
  if (setting_.mode == MigSetting::Mode::unmanaged) {
    return has_no_setting;
  }
  switching_ = true;
  settled_for_.reset();
  const auto change = fmt::format("MIG mode is to be turned {}", is_on ? "off" : "on");
  if (const auto names = in_the_way(tenants, sample); !names.empty()) {
    driver_refusal_.clear();
    sample.awaits_tenants = true;
    return fmt::format("{}, once it is free of {}", change, join(names, ", "));
  }
  if (!needs_reset_ && (thorough || !was_switching || driver_refusal_.empty())) {
    driver_refusal_ = try_to_switch();
  }
  if (needs_reset_) return change + takes_a_reset;
  if (!driver_refusal_.empty()) return fmt::format("{}, and {}", change, driver_refusal_);
  log::info("turned MIG mode {} on {}", is_on ? "off" : "on", card_.uuid);
  switching_ = false;
  return std::nullopt;
}

Result<> Partitioner::read_geometry() {
  if (offered_) return {};
  geometry_ = TRY(about("its MIG profiles cannot be read", mig_.geometry()));
  if (setting_.mode == MigSetting::Mode::on_demand) {
    offered_ = std::make_shared<MigGeometry>(*geometry_);
  } else if (const auto* profile = geometry_->named(setting_.profile)) {
    offered_ = std::make_shared<MigGeometry>(geometry_->only(*profile));
  } else {
    return fail(Code::invalid_argument, "it has no MIG profile {}, only {}",
                printable(setting_.profile), join(geometry_->names(), ", "));
  }
  return {};
}

std::vector<Partition> Partitioner::wanted_for(const CardTenants& tenants) const {
  std::vector<Partition> wanted;
  Slots taken = 0;
  for (const auto& [attempt, partition] : tenants) {
    if (partition) taken |= wanted.emplace_back(*partition).slots;
  }
  if (setting_.mode != MigSetting::Mode::fixed) return wanted;
  const auto& profile = offered_->profiles().front();
  while (const auto start = offered_->best_start(profile, taken)) {
    taken |= wanted.emplace_back(profile.name, *start, profile.slots_at(*start)).slots;
  }
  return wanted;
}

/// It goes on past a failure, so that one stuck partition holds up no other.
Result<> Partitioner::recut(const CardTenants& tenants) {
  if (!geometry_) return {};
  auto missing = wanted_for(tenants);
  instances_.clear();
  auto found = TRY(mig_.instances(*geometry_));
  Result<> outcome;
  bool changed = false;
  const auto note = [&](const Partition& partition, const Result<>& step) {
    changed = true;
    if (outcome) outcome = about(fmt::format("{} at {}", partition.profile, partition.start), step);
  };
  for (const auto& instance : found) {
    const auto& partition = instance.sample.partition;
    const auto is_it = [&](const Partition& wanted) { return is_at(wanted, partition); };
    if (!partition.is_cut() || std::erase_if(missing, is_it) == 0)
      note(partition, mig_.merge(instance));
  }
  for (const auto& partition : missing) {
    const auto* profile = geometry_->named(partition.profile);
    if (profile != nullptr) note(partition, mig_.cut(*profile, partition.start));
  }
  instances_ = changed ? TRY(mig_.instances(*geometry_)) : std::move(found);
  return outcome;
}

void Partitioner::tend(const std::optional<CardTenants>& tenants, bool thorough,
                       CardSample& sample) {
  sample.mig = offered_;
  if (sample.fault) return;
  if (!tenants) {
    switching_ = mig_.is_on().value_or(false) != setting_.is_on();
    if (switching_ || setting_.is_on()) sample.fault = has_no_tenants;
    return;
  }
  sample.fault = settle_mode(*tenants, thorough, sample);
  if (!sample.fault && mig_.minor_number().value_or(card_.minor) != card_.minor) {
    sample.fault = "its device node has changed, so the server must be restarted";
  }
  if (!sample.fault && setting_.is_on()) {
    if (const auto read = read_geometry(); !read) sample.fault = read.error().message;
  }
  if (std::exchange(last_logged_, sample.fault) != sample.fault && sample.fault &&
      !awaits_a_setting(sample)) {
    log::warning("{} takes no work: {}", card_.uuid, *sample.fault);
  }
  if (sample.fault || !setting_.is_on()) return;

  sample.mig = offered_;
  if (thorough || settled_for_ != tenants) {
    const auto recutting = recut(*tenants);
    settled_for_ = recutting ? tenants : std::nullopt;
    if (!recutting) sample.cut_error = recutting.error().message;
  }
  add_partitions(*tenants, sample);
}

void Partitioner::add_partitions(const CardTenants& tenants, CardSample& sample) {
  for (const auto& instance : instances_) {
    auto& seen = sample.partitions.emplace_back(instance.sample);
    seen.utilization_percent = mig_.utilization_of(seen.instance);
    for (const auto& [attempt, partition] : tenants) {
      if (partition && is_at(*partition, seen.partition)) seen.attempt = attempt;
    }
  }
}

}  // namespace tranche::device
