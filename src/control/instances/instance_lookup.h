#pragma once

#include <string>

#include "model/state.h"

namespace tranche::control {

// Finding instances and flexible GPUs as a caller may. Those of a project that they may not use do
// not exist for them.

bool may_see(const Caller& caller, const State& state, const Instance& instance);
bool may_see(const Caller& caller, const State& state, const FlexibleGpu& gpu);

/// A name means the caller's own if they have one, and a live one before one that is terminated.
Result<Instance> find_instance(const Caller& caller, const State& state,
                               const std::string& id_or_name);
Result<FlexibleGpu> find_gpu(const Caller& caller, const State& state, const std::string& id);

/// The same, for its owner or an administrator. `action` reads "stop" or "attach a GPU to".
Result<Instance> own_instance(const Caller& caller, const State& state,
                              const std::string& id_or_name, std::string_view action);
/// The same, to stop, suspend or resume it, which its project's managers may too.
Result<Instance> instance_to_halt(const Caller& caller, const State& state,
                                  const std::string& id_or_name, std::string_view action);
/// A flexible GPU is for any member of its project. Where a project is open to everybody, that
/// leaves out those who neither allocated it nor own its instance.
Result<FlexibleGpu> own_gpu(const Caller& caller, const State& state, const std::string& id);

/// Refuses one that is terminated or on its way there.
Result<> check_not_deleted(const Instance& instance);

/// The run of an instance of the caller's own, in which they may start a command.
Result<Job> run_to_enter(const Caller& caller, const State& state, const std::string& id_or_name);

/// Fails unless it is running or suspended.
Result<Job> run_of(const Instance& instance, const State& state);

/// Without them, a start or a snapshot would make empty ones, and wipe its local disks.
Result<> check_has_its_disks(const Instance& instance);

}  // namespace tranche::control
