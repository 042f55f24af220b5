// NVML's MIG calls, as strict as the real ones about placements and about what is in use.

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "programs/simdriver/handles.h"
#include "programs/simdriver/kernel.h"
#include "programs/simdriver/ledger.h"
#include "programs/simdriver/mig.h"

namespace tranche::nvml {

struct OpaqueGpmSample {
  bool filled = false;
};

namespace {

/// The compute slices of each of NVML's compute profile constants.
constexpr std::array<unsigned, 7> compute_slices{1, 2, 3, 4, 7, 8, 6};
/// Hopper's profiles have this many multiprocessors to a slice or more. Ampere has no GPM.
constexpr unsigned multiprocessors_with_gpm = 16;

std::span<const sim::Profile> profiles_of(const OpaqueDevice* device) {
  return std::span(facts_of(device).profiles).first(facts_of(device).profile_count);
}

unsigned units_of(const sim::Profile& profile, unsigned start) {
  return ((1U << profile.memory_units) - 1) << start;
}

/// Gives `answer` the state of a card whose mode is on.
template <typename Answer>
Status with_mig(const OpaqueDevice* device, const void* output, Answer answer) {
  return about(device, output, [&] {
    auto state = sim::mig_state(device->card);
    if (!state.on) return not_supported;
    const bool is_stale = device->instance != 0 && !state.instances.at(device->instance).exists;
    return is_stale ? invalid_argument : answer(state);
  });
}

template <typename Answer>
Status with_profile(Device device, unsigned id, const void* output, Answer answer) {
  return with_mig(device, output, [&](sim::MigState& state) {
    const auto profiles = profiles_of(device);
    const auto profile = std::ranges::find(profiles, id, &sim::Profile::id);
    if (profile == profiles.end()) return invalid_argument;
    return answer(state, *profile, static_cast<std::uint8_t>(profile - profiles.begin()));
  });
}

Status stored(const OpaqueDevice* device, const sim::MigState& state) {
  return sim::store_mig_state(device->card, state) ? success : no_permission;
}

}  // namespace

Status nvmlDeviceGetMigMode(Device device, unsigned* current, unsigned* pending) {
  return about(device, current, [&] {
    if (profiles_of(device).empty()) return not_supported;
    const auto state = sim::mig_state(device->card);
    *current = state.on ? 1 : 0;
    *pending = state.pending ? 1 : 0;
    return success;
  });
}

Status nvmlDeviceSetMigMode(Device device, unsigned mode, Status* activation) {
  return about(device, activation, [&] {
    if (profiles_of(device).empty()) return not_supported;
    auto state = sim::mig_state(device->card);
    state.pending = mode != 0;
    const bool is_cut = std::ranges::any_of(state.instances, &sim::Instance::exists);
    *activation = sim::holders_of(device->card).empty() && !is_cut ? success : in_use;
    if (sim::fault_of(device->card) == "reset") *activation = reset_required;
    if (*activation == success && state.on != state.pending)
      state = {state.pending, state.pending, {}};
    return stored(device, state);
  });
}

Status nvmlDeviceGetGpuInstanceProfileInfoV(Device device, unsigned constant, GpuProfile* info) {
  if (info != nullptr && info->version != gpu_profile_version) return invalid_argument;
  return with_mig(device, info, [&](const sim::MigState& /*state*/) {
    if (constant >= profiles_of(device).size()) return not_supported;
    const auto& profile = profiles_of(device)[constant];
    *info = {};
    info->id = profile.id;
    info->slices = profile.compute_units;
    info->most_at_once = profile.most_at_once;
    info->multiprocessors = profile.multiprocessors;
    info->memory_mib = profile.bytes >> 20U;
    std::ranges::copy(profile.name, info->name.begin());
    return success;
  });
}

Status nvmlDeviceGetGpuInstancePossiblePlacements_v2(Device device, unsigned id,
                                                     Placement* placements, unsigned* count) {
  return with_profile(
      device, id, count, [&](auto& /*state*/, const sim::Profile& profile, auto /*place*/) {
        *count = 0;
        for (auto starts = profile.starts; starts != 0; starts &= starts - 1, ++*count) {
          if (placements == nullptr) continue;
          placements[*count] = {static_cast<unsigned>(std::countr_zero(starts)),
                                profile.memory_units};
        }
        return success;
      });
}

Status nvmlDeviceCreateGpuInstanceWithPlacement(Device device, unsigned id,
                                                const Placement* placement, GpuInstance* made) {
  return with_profile(
      device, id, static_cast<const void*>(made),
      [&](sim::MigState& state, const sim::Profile& profile, auto place) {
        if (placement->start >= 32 || (profile.starts >> placement->start & 1U) == 0 ||
            placement->size != profile.memory_units) {
          return invalid_argument;
        }
        unsigned alike = 0;
        for (const auto& other : state.instances) {
          if (!other.exists) continue;
          const auto taken = units_of(profiles_of(device)[other.profile], other.start);
          if ((taken & units_of(profile, placement->start)) != 0) return insufficient_resources;
          if (other.profile == place) ++alike;
        }
        if (alike >= profile.most_at_once || sim::fault_of(device->card) == "uncuttable") {
          return insufficient_resources;
        }
        // As on a real card, an id says nothing of the start.
        std::uint32_t instance = 1;
        while (state.instances.at(instance).exists) ++instance;
        state.instances.at(instance) = {true, false, place,
                                        static_cast<std::uint8_t>(placement->start)};
        *made = handle_of<OpaqueGpuInstance>(device->card, instance);
        return stored(device, state);
      });
}

Status nvmlDeviceGetGpuInstances(Device device, unsigned id, GpuInstance* found, unsigned* count) {
  return with_profile(
      device, id, count, [&](const sim::MigState& state, auto& /*profile*/, auto place) {
        *count = 0;
        for (std::uint32_t instance = 0; instance < sim::instance_ids; ++instance) {
          const auto& each = state.instances.at(instance);
          if (each.exists && each.profile == place) {
            found[(*count)++] = handle_of<OpaqueGpuInstance>(device->card, instance);
          }
        }
        return success;
      });
}

Status nvmlGpuInstanceGetInfo(GpuInstance handle, GpuInstanceInfo* info) {
  return with_mig(handle, info, [&](const sim::MigState& state) {
    const auto& instance = state.instances.at(handle->instance);
    const auto& profile = profiles_of(handle)[instance.profile];
    *info = {handle_of(handle->card),
             handle->instance,
             profile.id,
             {instance.start, profile.memory_units}};
    return success;
  });
}

/// Only the one that spans the instance is offered.
Status nvmlGpuInstanceGetComputeInstanceProfileInfo(GpuInstance handle, unsigned constant,
                                                    unsigned engines, ComputeProfile* info) {
  if (constant >= compute_slices.size() || engines != engines_shared) return invalid_argument;
  return with_mig(handle, info, [&](const sim::MigState& /*state*/) {
    const auto& profile = sim::profile_of(handle->card, handle->instance);
    if (compute_slices.at(constant) != profile.compute_units) return not_supported;
    *info = {constant, profile.compute_units, 1, profile.multiprocessors, {}};
    return success;
  });
}

Status nvmlGpuInstanceCreateComputeInstance(GpuInstance handle, unsigned id,
                                            ComputeInstance* made) {
  ComputeProfile profile{};
  const auto offered =
      nvmlGpuInstanceGetComputeInstanceProfileInfo(handle, id, engines_shared, &profile);
  if (offered != success) return offered;
  return with_mig(handle, static_cast<const void*>(made), [&](sim::MigState& state) {
    if (std::exchange(state.instances.at(handle->instance).has_compute, true))
      return insufficient_resources;
    *made = handle_of<OpaqueComputeInstance>(handle->card, handle->instance);
    return stored(handle, state);
  });
}

Status nvmlGpuInstanceGetComputeInstances(GpuInstance handle, unsigned /*id*/,
                                          ComputeInstance* found, unsigned* count) {
  return with_mig(handle, count, [&](const sim::MigState& state) {
    *count = state.instances.at(handle->instance).has_compute ? 1 : 0;
    if (*count == 1) *found = handle_of<OpaqueComputeInstance>(handle->card, handle->instance);
    return success;
  });
}

Status nvmlComputeInstanceDestroy(ComputeInstance handle) {
  return with_mig(handle, handle, [&](sim::MigState& state) {
    if (std::ranges::count(sim::holders_of(handle->card), handle->instance,
                           &sim::Holder::instance) > 0) {
      return in_use;
    }
    state.instances.at(handle->instance).has_compute = false;
    return stored(handle, state);
  });
}

Status nvmlGpuInstanceDestroy(GpuInstance handle) {
  return with_mig(handle, handle, [&](sim::MigState& state) {
    if (state.instances.at(handle->instance).has_compute) return in_use;
    state.instances.at(handle->instance) = {};
    return stored(handle, state);
  });
}

Status nvmlDeviceGetMaxMigDeviceCount(Device device, unsigned* count) {
  return give(device, count, [&] {
    unsigned most = 0;
    for (const auto& profile : profiles_of(device)) most = std::max(most, profile.most_at_once);
    return most;
  });
}

Status nvmlDeviceGetMigDeviceHandleByIndex(Device device, unsigned index, Device* part) {
  return with_mig(device, static_cast<const void*>(part), [&](const sim::MigState& /*state*/) {
    const auto visible = sim::visible_instances(device->card);
    if (index >= visible.size()) return not_found;
    *part = handle_of(device->card, visible[index]);
    return success;
  });
}

Status nvmlDeviceGetGpuInstanceId(Device device, unsigned* id) {
  if (device != nullptr && device->instance == 0) return not_supported;
  return give(device, id, [&] { return device->instance; });
}

Status nvmlDeviceGetComputeInstanceId(Device device, unsigned* id) {
  if (device != nullptr && device->instance == 0) return not_supported;
  return give(device, id, [] { return 0U; });
}

Status nvmlGpmSampleAlloc(GpmSample* sample) {
  *sample = new OpaqueGpmSample;
  return success;
}

Status nvmlGpmSampleFree(GpmSample sample) {
  delete sample;
  return success;
}

Status nvmlGpmSampleGet(Device device, GpmSample sample) {
  return about(device, sample, [&] {
    const auto profiles = profiles_of(device);
    sample->filled =
        !profiles.empty() && profiles.front().multiprocessors >= multiprocessors_with_gpm;
    return sample->filled ? success : not_supported;
  });
}

Status nvmlGpmMigSampleGet(Device device, unsigned instance, GpmSample sample) {
  return with_mig(device, sample, [&](const sim::MigState& state) {
    if (profiles_of(device).front().multiprocessors < multiprocessors_with_gpm)
      return not_supported;
    sample->filled = instance < sim::instance_ids && state.instances.at(instance).exists;
    return sample->filled ? success : not_found;
  });
}

/// Simulated cards run no kernels.
Status nvmlGpmMetricsGet(GpmMetrics* metrics) {
  if (metrics->version != gpm_metrics_version || !metrics->first->filled ||
      !metrics->second->filled) {
    return invalid_argument;
  }
  for (auto& metric : std::span(metrics->metrics).first(metrics->count)) {
    metric.status = success;
    metric.value = 0;
  }
  return success;
}

}  // namespace tranche::nvml
