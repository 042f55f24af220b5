#include "api/routes/offered_sizes.h"

#include "control/auth/access.h"
#include "control/billing/quotes.h"
#include "control/instances/instance_commands.h"
#include "control/jobs/admission.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

control::InstanceOrder as_vm(control::InstanceOrder order) {
  const auto& systems = order.instance.size.guest.operating_systems;
  order.instance.container.image = Image{.guest = Guest{systems.empty() ? "" : systems.front()}};
  return order;
}

}  // namespace

Result<std::vector<OfferedSize>> offered_sizes(const Call& call,
                                               const std::optional<std::string>& project,
                                               const SizeSearch& search) {
  call.backend->look_at_cards();
  const auto snapshot = call.snapshot();
  const auto input = snapshot->scheduler_input(os::now());
  const control::Draft as_it_is(input);
  if (project) TRY(control::project_for(call.caller, as_it_is.state(), *project));
  control::InstanceOrder order{.project = project};
  // These have no sandboxes.
  if (!call.caller.local || !call.needs(Capability::sandbox_instances))
    order.instance.container.image = Image{.glibc = std::numeric_limits<int>::max()};
  std::vector<OfferedSize> offered;
  for (const auto& listed : call.backend->sizes->all(snapshot->nodes())) {
    if (!search.finds(listed)) continue;
    auto draft = as_it_is;
    order.instance.size = listed.size;
    auto trial = control::create_instance(draft, call.caller, order);
    if (!trial && listed.size.gpu.vgpu)
      trial = control::create_instance(draft, call.caller, as_vm(order));
    const bool may_run =
        trial || control::may_run(call.caller, project, listed.size, snapshot->nodes(), input);
    offered.push_back({listed, std::move(trial), may_run, control::quote(listed.size, input)});
  }
  return offered;
}

}  // namespace tranche::api
