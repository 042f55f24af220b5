#pragma once

#include "control/instances/images.h"
#include "control/instances/instance_commands.h"
#include "tests/unit/lab.h"

// VMs in the lab.
namespace tranche::test {

inline Instance vm_of(const Size& size, const std::string& os = "Ubuntu 16.04",
                      const std::vector<std::string>& drivers = {}) {
  Lab lab(0);
  Instance instance{.size = size};
  instance.container.image =
      control::vm_image_for(administrator(), control::Draft(lab.scheduler_input()),
                            {"image", os, drivers})
          .value();
  instance.container.image->guest.value().format = "qcow2";
  return instance;
}

/// Its run, which has started.
inline Result<Job> start(Lab& lab, const Instance& instance) {
  control::Draft draft(lab.scheduler_input());
  const auto id = TRY(control::create_instance(draft, user(1), {.instance = instance}));
  for (const auto& change : draft.changes()) lab.state.apply(change);
  lab.settle();
  return lab.state.jobs.at(lab.state.instances.at(id).run.value());
}

}  // namespace tranche::test
