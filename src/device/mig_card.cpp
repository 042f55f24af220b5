#include "device/mig_card.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "device/nodes.h"

namespace tranche::device {

using namespace nvml;

namespace {

/// More than any driver numbers, so that profiles newer than this code are found too.
constexpr unsigned most_profiles = 64;
constexpr unsigned most_of_a_profile = 64;

}  // namespace

MigCard::MigCard(std::shared_ptr<const Calls> calls, std::size_t index, Driver driver)
    : calls_(std::move(calls)), index_(index), driver_(std::move(driver)) {}

std::optional<bool> MigCard::is_on() const {
  unsigned current = 0;
  unsigned pending = 0;
  if (calls_->nvmlDeviceGetMigMode(card(), &current, &pending) != success) return std::nullopt;
  return current != 0;
}

Result<MigCard::Switch> MigCard::set_mode(bool on) const {
  Status activation = success;
  auto status = calls_->nvmlDeviceSetMigMode(card(), on ? 1 : 0, &activation);
  if (status == success) status = activation;
  if (status == in_use) return Switch::in_use;
  if (status == reset_required) return Switch::needs_reset;
  TRY(calls_->check(status));
  return is_on() == on ? Switch::done : Switch::needs_reset;
}

Result<int> MigCard::minor_number() const {
  unsigned number = 0;
  TRY(calls_->check(calls_->nvmlDeviceGetMinorNumber(card(), &number)));
  return static_cast<int>(number);
}

Result<MigGeometry> MigCard::geometry() const {
  std::vector<MigProfile> profiles;
  for (unsigned constant = 0; constant < most_profiles; ++constant) {
    GpuProfile info{};
    info.version = gpu_profile_version;
    const auto status = calls_->nvmlDeviceGetGpuInstanceProfileInfoV(card(), constant, &info);
    if (status == not_supported || status == invalid_argument) continue;
    TRY(calls_->check(status));
    std::array<nvml::Placement, most_of_a_profile> placements{};
    unsigned count = most_of_a_profile;
    TRY(calls_->check(calls_->nvmlDeviceGetGpuInstancePossiblePlacements_v2(
        card(), info.id, placements.data(), &count)));
    MigProfile profile{.name = profile_name(info.name.data()),
                       .id = info.id,
                       .compute_units = static_cast<int>(info.slices),
                       .memory = mib(static_cast<std::int64_t>(info.memory_mib)),
                       .most_at_once = static_cast<int>(info.most_at_once)};
    for (const auto& [start, size] : std::span(placements).first(count)) {
      profile.memory_units = static_cast<int>(size);
      if (start + size <= most_memory_units) profile.starts.push_back(static_cast<int>(start));
    }
    if (!profile.starts.empty()) profiles.push_back(std::move(profile));
  }
  if (profiles.empty()) return fail(Code::unavailable, "it lists no MIG profile");
  return MigGeometry(std::move(profiles));
}

std::vector<ComputeProfile> MigCard::compute_profiles(GpuInstance handle) const {
  std::vector<ComputeProfile> profiles;
  for (unsigned constant = 0; constant < most_profiles; ++constant) {
    ComputeProfile info{};
    const auto status = calls_->nvmlGpuInstanceGetComputeInstanceProfileInfo(handle, constant,
                                                                             engines_shared, &info);
    if (status == invalid_argument) break;
    if (status == success) profiles.push_back(info);
  }
  return profiles;
}

Result<> MigCard::add_access(PartitionSample& sample) const {
  unsigned count = 0;
  TRY(calls_->check(calls_->nvmlDeviceGetMaxMigDeviceCount(card(), &count)));
  for (unsigned index = 0; index < count; ++index) {
    Device part = nullptr;
    unsigned instance = 0;
    unsigned compute = 0;
    if (calls_->nvmlDeviceGetMigDeviceHandleByIndex(card(), index, &part) != success ||
        calls_->nvmlDeviceGetGpuInstanceId(part, &instance) != success ||
        instance != sample.instance) {
      continue;
    }
    std::array<char, text_size> uuid{};
    TRY(calls_->check(calls_->nvmlDeviceGetComputeInstanceId(part, &compute)));
    TRY(calls_->check(calls_->nvmlDeviceGetUUID(part, uuid.data(), text_size)));
    sample.partition.uuid = uuid.data();
    sample.partition.capabilities =
        TRY(capabilities_of(driver_, TRY(minor_number()), instance, compute));
  }
  return {};
}

Result<MigCard::Instance> MigCard::describe(GpuInstance handle, const MigProfile& profile) const {
  GpuInstanceInfo info{};
  TRY(calls_->check(calls_->nvmlGpuInstanceGetInfo(handle, &info)));
  const auto start = static_cast<int>(info.placement.start);
  Instance instance{{{profile.name, start, profile.slots_at(start)}, info.id}, handle};
  bool spanned = false;
  for (const auto& compute : compute_profiles(handle)) {
    std::array<ComputeInstance, most_of_a_profile> handles{};
    unsigned count = 0;
    TRY(calls_->check(
        calls_->nvmlGpuInstanceGetComputeInstances(handle, compute.id, handles.data(), &count)));
    instance.computes.insert(instance.computes.end(), handles.begin(), handles.begin() + count);
    spanned = spanned || (count == 1 && static_cast<int>(compute.slices) == profile.compute_units);
  }
  if (spanned) TRY(add_access(instance.sample));
  return instance;
}

Result<std::vector<MigCard::Instance>> MigCard::instances(const MigGeometry& geometry) const {
  std::vector<Instance> found;
  for (const auto& profile : geometry.profiles()) {
    std::array<GpuInstance, most_of_a_profile> handles{};
    unsigned count = 0;
    TRY(calls_->check(
        calls_->nvmlDeviceGetGpuInstances(card(), profile.id, handles.data(), &count)));
    for (auto* handle : std::span(handles).first(count))
      found.push_back(TRY(describe(handle, profile)));
  }
  std::ranges::sort(found, {}, [](const Instance& each) { return each.sample.partition.start; });
  return found;
}

Result<> MigCard::cut(const MigProfile& profile, int start) const {
  const nvml::Placement placement{static_cast<unsigned>(start),
                                  static_cast<unsigned>(profile.memory_units)};
  GpuInstance handle = nullptr;
  TRY(calls_->check(
      calls_->nvmlDeviceCreateGpuInstanceWithPlacement(card(), profile.id, &placement, &handle)));
  const auto computes = compute_profiles(handle);
  // A 1g with twice the memory has two of one slice, and the second has all its multiprocessors.
  const auto largest = std::ranges::max_element(computes, {}, [](const ComputeProfile& each) {
    return std::pair(each.slices, each.multiprocessors);
  });
  if (largest == computes.end()) return fail(Code::unavailable, "it lists no compute profile");
  ComputeInstance compute = nullptr;
  return calls_->check(calls_->nvmlGpuInstanceCreateComputeInstance(handle, largest->id, &compute));
}

Result<> MigCard::merge(const Instance& instance) {
  for (auto* compute : instance.computes) {
    TRY(calls_->check(calls_->nvmlComputeInstanceDestroy(compute)));
  }
  gauges_.erase(instance.sample.instance);
  return calls_->check(calls_->nvmlGpuInstanceDestroy(instance.handle));
}

std::optional<int> MigCard::utilization_of(unsigned instance) {
  const auto percent = gauges_[instance].read(*calls_, gpm_graphics_busy, [&](GpmSample sample) {
    return calls_->nvmlGpmMigSampleGet(card(), instance, sample);
  });
  return percent ? std::optional(static_cast<int>(std::lround(*percent))) : std::nullopt;
}

}  // namespace tranche::device
