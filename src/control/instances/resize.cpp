#include "control/instances/resize.h"

#include "control/auth/access.h"
#include "control/instances/container_specs.h"
#include "control/instances/gpu_commands.h"
#include "control/instances/instance_life.h"
#include "control/instances/instance_lookup.h"
#include "control/instances/vms.h"

namespace tranche::control {
namespace {

Result<> check_resizable(const Instance& instance, const Size& size) {
  for (const auto* each : {&instance.size, &size}) {
    if (each->resizable && each->local_disks == 0) continue;
    return fail(Code::resize_not_supported,
                "an instance cannot be resized {} {}.\nMake a new one: tranche instance create "
                "NAME --size {}",
                each == &size ? "to" : "from", each->name, size.name);
  }
  return {};
}

}  // namespace

Result<> apply_size(Draft& draft, Instance instance, const Size& size) {
  for (const auto& gpu : draft.state().gpus_of(instance)) {
    if (instance.size.is_fixed()) {
      draft.record(ReleasedGpu{gpu.id});
    } else if (size.is_fixed()) {
      draft.record(unlinked(gpu));
    } else {
      TRY(check_suits(size, gpu));
    }
  }
  instance.size = size;
  instance.container.limits = size.network;
  TRY(check_guest_suits(instance));
  TRY(check_container(instance.container, draft.node()));
  draft.record(instance);
  // Outscale's rule, for its types alone. On any other, a GPU that is missing would be a surprise.
  return add_gpus_of_size(draft, instance, size.style == SizeStyle::aws);
}

Result<> resize_instance(Draft& draft, const Caller& caller, const std::string& name,
                         const Size& size, bool restart) {
  auto instance = TRY(own_instance(caller, draft.state(), name, "resize"));
  TRY(check_not_deleted(instance));
  if (instance.size.name == size.name && instance.size.vcpus == size.vcpus &&
      instance.size.memory == size.memory &&
      std::ssize(draft.state().gpus_of(instance)) >= size.gpus)
    return {};
  TRY(project_to_work_in(caller, draft.state(), instance.project));
  if (instance.size.name != size.name) TRY(check_resizable(instance, size));
  if (instance.state == InstanceState::stopped) return apply_size(draft, instance, size);
  if (!restart || instance.state != InstanceState::running) {
    return fail(Code::invalid_state, "{} is not stopped, so it cannot be resized.\n{}",
                instance.name,
                instance.state == InstanceState::running
                    ? "Stop it first, or have `tranche instance resize` do that with --restart."
                    : "Wait, and try again.");
  }
  instance.next_size = size;
  end_run(draft, instance, NextAction::restart, caller, false);
  return rehearse_next_action(draft, instance.id);
}

}  // namespace tranche::control
