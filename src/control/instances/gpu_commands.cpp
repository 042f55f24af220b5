#include "control/instances/gpu_commands.h"

#include <algorithm>

#include "control/auth/access.h"
#include "control/instances/container_specs.h"
#include "control/instances/instance_lookup.h"
#include "control/instances/vms.h"
#include "core/text.h"
#include "scheduler/reservations/immediate_grants.h"

namespace tranche::control {
namespace {

std::vector<FlexibleGpu> staying_with(const Instance& instance, const State& state) {
  auto gpus = state.gpus_of(instance);
  std::erase_if(gpus, [](const FlexibleGpu& each) { return !each.is_staying(); });
  return gpus;
}

std::string size_of(const FlexibleGpu& gpu) {
  if (gpu.kind == SliceKind::whole) return "a whole card";
  if (gpu.kind == SliceKind::vgpu) return fmt::format("a vGPU {}", gpu.profile.value_or(""));
  return gpu.profile ? fmt::format("a {} partition", *gpu.profile)
                     : fmt::format("a share of {}", to_text(gpu.memory));
}

Result<> check_goes_with(const FlexibleGpu& gpu, const Instance& instance, const State& state) {
  if (instance.dedicated) {
    return fail(Code::vm_specs_mismatch,
                "{} is dedicated, and so takes no flexible GPU.\nUse an instance that is not.",
                instance.name);
  }
  TRY(check_can_use(instance, gpu));
  if (gpu.zone != instance.zone) {
    return fail(Code::vm_specs_mismatch,
                "{} is in zone {}, and {} in {}.\nAllocate one with --zone {}.", gpu.id, gpu.zone,
                instance.name, instance.zone, instance.zone);
  }
  for (const auto& other : staying_with(instance, state)) {
    if (other.model != gpu.model) {
      return fail(Code::vm_specs_mismatch,
                  "an instance's GPUs are of one model: {} has {}, and this is {}.\nDetach that "
                  "first: tranche gpu detach {}",
                  instance.name, other.model, gpu.model, other.id);
    }
    // CUDA shows a process one partition, and the guard has one size for all its cards.
    if (other.kind != gpu.kind || other.memory != gpu.memory || other.profile != gpu.profile ||
        gpu.kind == SliceKind::mig) {
      return fail(Code::vm_specs_mismatch,
                  "an instance has whole cards, equal shares or vGPUs, or one partition: {} has "
                  "{}, and this is {}.\nDetach that first: tranche gpu detach {}",
                  instance.name, size_of(other), size_of(gpu), other.id);
    }
  }
  return gpu.kind == SliceKind::share ? check_can_hold_a_share(instance.container) : Result<>();
}

/// Records it if all reservations still fit.
Result<> hold(Draft& draft, const FlexibleGpu& gpu, const Instance* instance) {
  draft.record(gpu);
  const auto together =
      instance != nullptr ? std::ssize(staying_with(*instance, draft.state())) : 1;
  return check_reservations_fit(gpu, static_cast<int>(together), draft.scheduler_input());
}

/// Tries each kind of slice that could serve, and keeps the first that does.
Result<> reserve(Draft& draft, const FlexibleGpu& blank, const GpuSpec& spec,
                 const Instance* instance) {
  TRY(draft.scheduler_input().conditions.check_funded(blank.project, blank.user));
  Result<> first_refusal;
  for (const auto& gpu : TRY(kinds_for(blank, spec, draft.scheduler_input()))) {
    auto trial = draft;
    auto tried = instance != nullptr ? check_goes_with(gpu, *instance, draft.state()) : Result<>();
    if (tried) tried = check_within_quota(gpu, 1, draft.scheduler_input());
    if (tried) tried = hold(trial, gpu, instance);
    if (tried) {
      draft = std::move(trial);
      return {};
    }
    if (first_refusal) first_refusal = tried;
  }
  return first_refusal;
}

Failure in_the_wrong_state(const FlexibleGpu& gpu, const State& state) {
  if (gpu.instance.empty()) {
    return fail(Code::invalid_state,
                "{0} is attached to no instance.\nTo give it up: tranche gpu release {0}", gpu.id);
  }
  const auto& name = state.instances.at(gpu.instance).name;
  if (gpu.state == GpuState::detaching) {
    return fail(Code::invalid_state,
                "{0} is detaching, and stays with {1} until that has stopped.\nStop it: tranche "
                "instance stop {1}",
                gpu.id, name);
  }
  return fail(Code::invalid_state, "{0} is {1} to {2}.\nDetach it first: tranche gpu detach {0}",
              gpu.id, name_in(gpu_state_names, gpu.state), name);
}

}  // namespace

FlexibleGpu unlinked(FlexibleGpu gpu) {
  gpu.state = GpuState::allocated;
  gpu.instance.clear();
  return gpu;
}

Result<std::vector<std::string>> zones_to_try(const std::optional<std::string>& named,
                                              std::span<const Node> nodes) {
  std::vector<std::string> zones;
  for (const auto& node : nodes) {
    if (named && lowercase(*named) == lowercase(node.zone)) return std::vector{node.zone};
    if (std::ranges::count(zones, node.zone) == 0) zones.push_back(node.zone);
  }
  if (!named) return zones;
  return fail(Code::invalid_argument,
              "there is no zone \"{}\".\nLeave --zone out, or choose from: {}.", printable(*named),
              join(zones, ", "));
}

Result<> check_suits(const Size& size, const FlexibleGpu& gpu) {
  const auto& [most_vcpus, most_memory, generations] = gpu.limits;
  std::string breach;
  if (most_vcpus && size.vcpus > *most_vcpus) {
    breach = fmt::format("at most {} vCPUs, and {} has {}", *most_vcpus, size.name, size.vcpus);
  } else if (most_memory && size.memory > *most_memory) {
    breach = fmt::format("at most {} of memory, and {} has {}", to_text(*most_memory), size.name,
                         to_text(size.memory));
  } else if (!generations.empty() && std::ranges::count(generations, size.generation) == 0) {
    breach = fmt::format("processor generation {}, and {} is {}", join(generations, " or "),
                         size.name, size.generation);
  } else {
    return {};
  }
  return fail(Code::vm_specs_mismatch,
              "{} ({}) goes with {}.\nChoose a size that suits it: tranche gpu catalog", gpu.id,
              gpu.model, breach);
}

Result<std::string> allocate_gpu(Draft& draft, const Caller& caller, const GpuOrder& order) {
  auto spec = order.spec;
  if ((spec.memory && (spec.mig || *spec.memory < mib(1))) ||
      (spec.vgpu && (spec.memory || spec.mig))) {
    return fail(
        Code::invalid_argument,
        "a flexible GPU is a whole card, a share of 1 MiB or more, a partition or a vGPU.\nGive "
        "at most one of --gpu-memory, --mig and --vgpu.");
  }
  if (spec.memory) spec.memory = mib(in_mib(*spec.memory));
  const auto& generations = spec.limits.generations;
  if (order.generation && !generations.empty() &&
      std::ranges::count(generations, *order.generation) == 0) {
    return fail(Code::invalid_argument, "{} is not offered with generation {}.\nChoose from: {}.",
                spec.model, printable(*order.generation), join(generations, ", "));
  }
  FlexibleGpu gpu{
      .project =
          TRY(project_to_work_in(caller, draft.state(),
                                 order.project.value_or(first_project_of(caller, draft.state()))))
              ->name,
      .user = caller.name,
      .ordered_as = order.ordered_as,
      .generation = order.generation.value_or(generations.empty() ? draft.node().generation
                                                                  : generations.front()),
      .delete_with_instance = order.delete_with_instance,
      .created_at = draft.now()};
  gpu.identity = caller.local ? *caller.local : TRY(owner_for(caller, draft)).identity;
  gpu.id = draft.new_id("fgpu");
  Result<> reserved;
  for (const auto& zone : TRY(zones_to_try(order.zone, draft.nodes()))) {
    gpu.zone = zone;
    reserved = reserve(draft, gpu, spec, nullptr);
    if (reserved) return gpu.id;
  }
  return Failure(reserved.error());
}

Result<> add_gpus_of_size(Draft& draft, const Instance& instance, bool fewer_will_do) {
  const auto& size = instance.size;
  const auto spec = TRY(gpu_spec_for(instance));
  FlexibleGpu gpu{.project = instance.project,
                  .user = instance.user,
                  .identity = instance.identity,
                  .generation = size.generation,
                  .zone = instance.zone,
                  .state = GpuState::attached,
                  .instance = instance.id,
                  .delete_with_instance = true,
                  .created_at = draft.now()};
  if (size.gpus > 0)
    TRY(draft.scheduler_input().conditions.check_funded(instance.project, instance.user));
  if (size.gpus > 1 && !fewer_will_do) {
    // All together first, so that a refusal has the size's own numbers.
    const auto kind = TRY(kinds_for(gpu, spec, draft.scheduler_input())).front();
    TRY(check_within_quota(kind, size.gpus, draft.scheduler_input()));
  }
  for (int added = 0; added < size.gpus; ++added) {
    gpu.id = draft.new_id("fgpu");
    auto reserved = reserve(draft, gpu, spec, &instance);
    if (reserved) continue;
    const bool ran_short = reserved.error().code == Code::quota_exceeded ||
                           reserved.error().code == Code::insufficient_capacity;
    return ran_short && fewer_will_do ? Result<>() : reserved;
  }
  return {};
}

Result<> attach_gpu(Draft& draft, const Caller& caller, const std::string& id,
                    const std::string& instance_name) {
  auto gpu = TRY(own_gpu(caller, draft.state(), id));
  const auto instance = TRY(own_instance(caller, draft.state(), instance_name, "attach a GPU to"));
  if (gpu.project != instance.project) {
    return fail(Code::permission_denied,
                "{} belongs to project \"{}\", and {} to \"{}\".\nAllocate one with --project {}.",
                gpu.id, gpu.project, instance.name, instance.project, instance.project);
  }
  TRY(check_not_deleted(instance));
  if (gpu.state == GpuState::attached ||
      (gpu.state != GpuState::allocated && gpu.instance != instance.id)) {
    return in_the_wrong_state(gpu, draft.state());
  }
  if (gpu.state == GpuState::attaching) return {};
  TRY(check_goes_with(gpu, instance, draft.state()));
  if (gpu.state == GpuState::allocated) TRY(check_suits(instance.size, gpu));
  if (gpu.identity.uid != instance.identity.uid) {
    // From now on it counts against the limit of the instance's owner.
    draft.record(ReleasedGpu{gpu.id});
    gpu.user = instance.user;
    gpu.identity = instance.identity;
    TRY(check_within_quota(gpu, 1, draft.scheduler_input()));
  }
  const bool at_once = gpu.state == GpuState::detaching || instance.state == InstanceState::stopped;
  gpu.state = at_once ? GpuState::attached : GpuState::attaching;
  gpu.instance = instance.id;
  return hold(draft, gpu, &instance);
}

Result<> detach_gpu(Draft& draft, const Caller& caller, const std::string& id) {
  auto gpu = TRY(own_gpu(caller, draft.state(), id));
  if (gpu.state == GpuState::allocated) return in_the_wrong_state(gpu, draft.state());
  const auto instance = TRY(own_instance(caller, draft.state(), gpu.instance, "detach a GPU from"));
  if (gpu.state == GpuState::attaching || instance.state == InstanceState::stopped) {
    draft.record(unlinked(gpu));
  } else {
    gpu.state = GpuState::detaching;
    draft.record(gpu);
  }
  return {};
}

Result<> set_delete_with_instance(Draft& draft, const Caller& caller, const std::string& id,
                                  bool goes) {
  auto gpu = TRY(own_gpu(caller, draft.state(), id));
  gpu.delete_with_instance = goes;
  draft.record(std::move(gpu));
  return {};
}

Result<> release_gpu(Draft& draft, const Caller& caller, const std::string& id) {
  const auto gpu = TRY(own_gpu(caller, draft.state(), id));
  if (gpu.state != GpuState::allocated) return in_the_wrong_state(gpu, draft.state());
  draft.record(ReleasedGpu{gpu.id});
  return {};
}

}  // namespace tranche::control
