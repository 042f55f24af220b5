#include "control/instances/instance_lookup.h"

#include <algorithm>

#include "control/auth/access.h"
#include "core/text.h"

namespace tranche::control {

bool may_see(const Caller& caller, const State& state, const Instance& instance) {
  if (caller.only_project.value_or(instance.project) != instance.project) return false;
  const auto project = state.projects.find(instance.project);
  return is_owner(caller, instance) ||
         (project != state.projects.end() && may_use(caller, project->second) &&
          (caller.administrator || instance.created_at >= project->second.created_at));
}

bool may_see(const Caller& caller, const State& state, const FlexibleGpu& gpu) {
  return may_use(caller, state.projects.at(gpu.project));
}

Result<Instance> find_instance(const Caller& caller, const State& state,
                               const std::string& id_or_name) {
  const auto wanted = lowercase(id_or_name);
  std::vector<const Instance*> found;
  for (const auto& [id, instance] : state.instances) {
    if ((id == wanted || lowercase(instance.name) == wanted) && may_see(caller, state, instance))
      found.push_back(&instance);
  }
  if (found.empty()) {
    return fail(Code::not_found, "there is no instance \"{}\".\nSee yours: tranche instance list",
                printable(id_or_name));
  }
  const auto rank = [&](const Instance* each) {
    const bool gone = each->state == InstanceState::terminated;
    // Its own, though terminated, comes before another's, or a second `delete` could reach that.
    return std::tuple(is_owner(caller, *each), !gone, gone ? each->changed_at : Time{});
  };
  std::ranges::stable_sort(found, std::greater(), rank);
  if (found.size() == 1 || rank(found[0]) != rank(found[1]) ||
      found[0]->state == InstanceState::terminated)
    return *found[0];
  return fail(Code::ambiguous_name,
              "both {} and {} are called \"{}\".\nUse an id: tranche instance list", found[0]->id,
              found[1]->id, found[0]->name);
}

Result<FlexibleGpu> find_gpu(const Caller& caller, const State& state, const std::string& id) {
  const auto found = state.gpus.find(lowercase(id));
  if (found != state.gpus.end() && may_see(caller, state, found->second)) return found->second;
  return fail(Code::not_found, "there is no flexible GPU \"{}\".\nSee the ids: tranche gpu list",
              printable(id));
}

Result<Instance> own_instance(const Caller& caller, const State& state,
                              const std::string& id_or_name, std::string_view action) {
  auto instance = TRY(find_instance(caller, state, id_or_name));
  if (caller.administrator || is_owner(caller, instance)) return instance;
  return fail(Code::permission_denied,
              "you may not {} {}, which is {}'s.\nAsk them or an administrator.", action,
              instance.name, instance.user);
}

Result<Instance> instance_to_halt(const Caller& caller, const State& state,
                                  const std::string& id_or_name, std::string_view action) {
  auto instance = TRY(find_instance(caller, state, id_or_name));
  if (manages(caller, state, instance.project)) return instance;
  return own_instance(caller, state, instance.id, action);
}

Result<FlexibleGpu> own_gpu(const Caller& caller, const State& state, const std::string& id) {
  auto gpu = TRY(find_gpu(caller, state, id));
  const auto instance = state.instances.find(gpu.instance);
  if (caller.administrator || state.projects.at(gpu.project).joined(caller) ||
      (caller.local && caller.local->uid == gpu.identity.uid) ||
      (instance != state.instances.end() && is_owner(caller, instance->second))) {
    return gpu;
  }
  return fail(Code::permission_denied,
              "{} was allocated by {}.\nAllocate your own: tranche gpu allocate --model {}", gpu.id,
              gpu.user, gpu.model);
}

Result<> check_not_deleted(const Instance& instance) {
  if (!instance.is_deleted()) return {};
  return fail(Code::invalid_state,
              "{0} has been deleted.\nMake another: tranche instance create {0}", instance.name);
}

Result<> check_has_its_disks(const Instance& instance) {
  if (!instance.lacks_disks) return {};
  return fail(Code::invalid_state,
              "the disks of {0} were missing when the server was restored from a backup.\nAsk an "
              "administrator to put instances/{1} back, or give up what was on them: tranche "
              "instance reset-disks {0}",
              instance.name, instance.id);
}

Result<Job> run_to_enter(const Caller& caller, const State& state, const std::string& id_or_name) {
  const auto instance = TRY(find_instance(caller, state, id_or_name));
  if (!is_owner(caller, instance)) {
    return fail(Code::permission_denied,
                "only its owner may run a command in {0}.\nAsk {1}, or become them: sudo -u '#{2}' "
                "tranche instance exec {0}",
                instance.name, instance.user, instance.identity.uid);
  }
  TRY(check_still_member(caller, state, instance.project));
  auto run = TRY(run_of(instance, state));
  const auto* pause = run.pause();
  if (pause == nullptr || pause->cause == Pause::Cause::idle || pause->wants_back) return run;
  return fail(Code::invalid_state, "{0} is suspended.\nResume it: tranche instance resume {0}",
              instance.name);
}

Result<Job> run_of(const Instance& instance, const State& state) {
  TRY(check_not_deleted(instance));
  if (instance.state == InstanceState::running && instance.run) return state.jobs.at(*instance.run);
  return fail(Code::invalid_state, "{0} is {1}.\nStart it: tranche instance start {0}",
              instance.name, name_in(instance_state_names, instance.state));
}

}  // namespace tranche::control
