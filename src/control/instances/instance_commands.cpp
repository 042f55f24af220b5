#include "control/instances/instance_commands.h"

#include <algorithm>
#include <set>

#include "control/auth/access.h"
#include "control/fleet/needs.h"
#include "control/fleet/restoring.h"
#include "control/instances/container_specs.h"
#include "control/instances/gpu_commands.h"
#include "control/instances/instance_life.h"
#include "control/instances/instance_lookup.h"
#include "control/instances/vms.h"
#include "control/jobs/admission.h"
#include "control/jobs/pausing.h"
#include "control/projects/disk_quotas.h"
#include "control/projects/project_commands.h"
#include "core/text.h"

namespace tranche::control {
namespace {

constexpr std::size_t most_tags = 50;

Result<> check_name(const Instance& instance, const State& state) {
  const auto name = lowercase(instance.name);
  const bool reads_as_an_id = name.size() == 10 && name.starts_with("i-") &&
                              parse_integer<std::uint32_t>(name.substr(2), 16);
  if (name != instance.id && (reads_as_an_id || !check_good_name("instance", name))) {
    return fail(Code::invalid_argument,
                "\"{}\" cannot name an instance.\nUse up to 63 letters, digits, dots, dashes and "
                "underscores that start with a letter or a digit, and are no id.",
                printable(instance.name));
  }
  int owned = 0;
  for (const auto& [id, other] : state.instances) {
    if (other.identity.uid != instance.identity.uid || other.state == InstanceState::terminated)
      continue;
    ++owned;
    if (lowercase(other.name) != name || other.project != instance.project) continue;
    return fail(Code::invalid_state,
                "you already have an instance called {0}.\nChoose another name, or see that one: "
                "tranche instance show {1}",
                other.name, id);
  }
  if (owned < most_instances_of_a_user) return {};
  return fail(Code::quota_exceeded,
              "you have {} instances, which is the most.\nDelete some first: tranche instance list",
              owned);
}

/// Its command and its variables.
Result<> check_startup(const Instance& instance) {
  const auto& variables = instance.container.variables;
  const auto has_nul = [](const std::string& text) { return text.find('\0') != std::string::npos; };
  if (std::ranges::any_of(instance.command, has_nul) || std::ranges::any_of(variables, has_nul)) {
    return fail(Code::invalid_argument,
                "a command or a variable has no NUL in it.\nCorrect the request.");
  }
  if (instance.is_vm() && (!instance.command.empty() || !variables.empty())) {
    return fail(Code::invalid_argument,
                "a VM runs its own system, with no command or variables of Tranche's.\nGive it a "
                "script with --user-data.");
  }
  for (const auto& variable : variables) {
    const auto end = variable.find_first_not_of(
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-");
    if (end != 0 && end != std::string::npos && variable[end] == '=') continue;
    return fail(Code::invalid_argument,
                "\"{}\" does not set a variable.\nWrite NAME=VALUE, with a name of letters, digits "
                "and underscores.",
                printable(shortened(variable.substr(0, variable.find('=')), 100, "...")));
  }
  return {};
}

Result<> check_ports_can_be_reached(const Instance& instance) {
  const auto& ports = instance.container.ports;
  const auto own = std::ranges::find(ports, true, &PublishedPort::is_for_owner);
  if (own == ports.end() || instance.identity.uid != instance.container.first_id) return {};
  return fail(Code::invalid_argument,
              "a port with no address admits only its owner's account on the server, and {} has "
              "none.\nOpen it from the console, or to everybody: --publish 0.0.0.0:{}:{}",
              instance.user, own->host_port, own->port);
}

Result<std::vector<std::string>> local_disks_for(const Instance& instance, const Draft& draft) {
  std::set<std::string> taken;
  const auto& its_node = instance.container.local_disks_node;
  for (const auto& [id, other] : draft.state().instances) {
    if (other.container.local_disks_node == its_node)
      taken.insert(other.container.local_disks.begin(), other.container.local_disks.end());
  }
  const auto& size = instance.size;
  // Disk makers' GB are decimal.
  const auto least = size.local_disk_size * 93 / 100;
  std::vector<std::string> disks;
  for (const auto& node : draft.nodes()) {
    if (!its_node.empty() && node.name != its_node) continue;
    disks.clear();
    for (const auto& disk : node.local_disks) {
      if (node.zone == instance.zone && std::ssize(disks) < size.local_disks &&
          !taken.contains(disk.path) && !is_withheld(disk.path, draft.state()) &&
          disk.size >= least)
        disks.push_back(disk.path);
    }
    if (std::ssize(disks) == size.local_disks) return disks;
  }
  return fail(
      Code::insufficient_capacity,
      "size {} comes with {} of {}, and {} of those are free.\nWait for an instance that has some "
      "to be deleted, or ask an administrator to see `tranche doctor` and to list more under "
      "{}.",
      size.name, counted(static_cast<std::size_t>(size.local_disks), "local disk"),
      to_text(size.local_disk_size), disks.size(),
      draft.node().can(Capability::multi_node) ? "node.localDisks" : "instances.local_disks");
}

/// Each node of its zone that has its local disks free. Otherwise, one blank name.
std::vector<std::string> nodes_to_try(Instance instance, const Draft& draft) {
  std::vector<std::string> names;
  if (instance.size.local_disks > 0 && draft.node().can(Capability::multi_node)) {
    for (const auto& node : draft.nodes()) {
      instance.container.local_disks_node = node.name;
      if (local_disks_for(instance, draft)) names.push_back(node.name);
    }
    // So that the refusal counts the disks that are taken there.
    const auto first = std::ranges::find(draft.nodes(), instance.zone, &Node::zone);
    if (names.empty() && first != draft.nodes().end()) names.push_back(first->name);
  }
  if (names.empty()) names.emplace_back();
  return names;
}

Result<> create_in_zone(Draft& draft, Instance instance, bool starts) {
  TRY(check_container(instance.container, draft.node()));
  draft.record(starts ? starting(instance) : instance);
  TRY(add_gpus_of_size(draft, instance, false));
  instance.container.local_disks = TRY(local_disks_for(instance, draft));
  TRY(check_container(instance.container, draft.node()));
  draft.record(instance);
  return starts ? begin_run(draft, std::move(instance)) : Result<>();
}

Failure is_busy(const Instance& instance) {
  return fail(Code::invalid_state,
              "{0} is {1}.\nWait for that, and try again: tranche instance show {0}", instance.name,
              instance.disk_task ? "having work done on its disk"
                                 : name_in(instance_state_names, instance.state));
}

Result<> apply_tags(Tags& tags, const std::map<std::string, std::optional<std::string>>& edits) {
  for (const auto& [key, value] : edits) {
    tags.erase(key);
    if (value) tags[key] = *value;
  }
  if (tags.size() <= most_tags) return {};
  return fail(Code::invalid_argument, "the most is {} tags.\nTake some off first.", most_tags);
}

}  // namespace

Result<std::string> create_instance(Draft& draft, const Caller& caller,
                                    const InstanceOrder& order) {
  auto instance = order.instance;
  instance.project =
      TRY(project_to_work_in(caller, draft.state(),
                             order.project.value_or(first_project_of(caller, draft.state()))))
          ->name;
  TRY(check_node_can(needs_of(instance), draft.node()));
  if (!instance.has_image()) TRY(identity_of(caller, draft.node()));
  TRY(check_startup(instance));
  const auto owner = TRY(owner_for(caller, draft));
  instance.id = draft.new_id("i");
  if (instance.name.empty()) instance.name = instance.id;
  instance.user = caller.name;
  instance.identity = owner.identity;
  instance.created_at = instance.changed_at = draft.now();
  auto& container = instance.container;
  container.first_id = owner.first_id;
  // A secret that can be sent from afar starts nothing as root, even a sandbox.
  container.stands_in =
      instance.is_vm() || (owner.needs_stand_in() && (instance.has_image() || caller.only_project));
  container.instance = instance.id;
  container.hostname = instance.name;
  container.limits = instance.size.network;
  if (instance.has_image() && container.disk == Bytes{}) container.disk = usual_disk_of(container);
  TRY(check_disk_fits(container.disk, draft.state().projects.at(instance.project),
                      draft.scheduler_input().conditions));
  if (draft.node().can(Capability::multi_node))
    TRY(check_may_claim(container.disk, draft.state().projects.at(instance.project),
                        draft.state()));
  TRY(check_ports_can_be_reached(instance));
  TRY(check_guest_suits(instance));
  TRY(at_field("name", check_name(instance, draft.state())));

  Result<> created;
  for (const auto& zone : TRY(zones_to_try(order.zone, draft.nodes()))) {
    instance.zone = zone;
    for (const auto& node : nodes_to_try(instance, draft)) {
      container.local_disks_node = node;
      auto trial = draft;
      created = create_in_zone(trial, instance, order.starts);
      if (!created) continue;
      draft = std::move(trial);
      return instance.id;
    }
  }
  return Failure(created.error());
}

void forget_trouble(Draft& draft, const std::string& id) {
  auto instance = draft.state().instances.at(id);
  if (std::exchange(instance.trouble, std::nullopt)) draft.record(std::move(instance));
}

Result<> start_instance(Draft& draft, const Caller& caller, const std::string& name) {
  auto instance = TRY(own_instance(caller, draft.state(), name, "start"));
  TRY(check_not_deleted(instance));
  TRY(check_still_member(caller, draft.state(), instance.project));
  if (instance.state == InstanceState::running && instance.run) {
    const auto& run = draft.state().jobs.at(*instance.run);
    if (run.pause() != nullptr) draft.record(TRY(resumed(run)));
    return {};
  }
  if (instance.state == InstanceState::pending) return {};
  if (!instance.is_settled()) return is_busy(instance);
  TRY(project_to_work_in(caller, draft.state(), instance.project));
  // Its owner's groups may have changed.
  if (caller.local && caller.local->uid == instance.identity.uid) instance.identity = *caller.local;
  instance.trouble.reset();
  return begin_run(draft, std::move(instance));
}

Result<> stop_instance(Draft& draft, const Caller& caller, const std::string& name, bool at_once,
                       NextAction next_action) {
  const auto instance = TRY(instance_to_halt(caller, draft.state(), name, "stop"));
  // A manager or a former member may stop it, and no more.
  if (!own_instance(caller, draft.state(), instance.id, "stop") ||
      !check_still_member(caller, draft.state(), instance.project))
    next_action = NextAction::stop;
  TRY(check_not_deleted(instance));
  if (instance.state == InstanceState::stopped) return {};
  end_run(draft, instance,
          next_action == NextAction::terminate && instance.is_protected ? NextAction::stop
                                                                        : next_action,
          caller, at_once);
  return {};
}

Result<> reboot_instance(Draft& draft, const Caller& caller, const std::string& name) {
  const auto instance = TRY(own_instance(caller, draft.state(), name, "reboot"));
  TRY(check_not_deleted(instance));
  TRY(check_still_member(caller, draft.state(), instance.project));
  if (!instance.is_settled()) return is_busy(instance);
  if (instance.state == InstanceState::stopped) {
    return fail(Code::invalid_state, "{0} is stopped.\nStart it: tranche instance start {0}",
                instance.name);
  }
  end_run(draft, instance, NextAction::reboot, caller, false);
  return rehearse_next_action(draft, instance.id);
}

Result<> delete_instance(Draft& draft, const Caller& caller, const std::string& name) {
  const auto instance = TRY(own_instance(caller, draft.state(), name, "delete"));
  if (instance.is_deleted()) return {};
  if (instance.is_protected) {
    return fail(
        Code::invalid_state,
        "{0} is protected against deletion.\nLift that first: tranche instance set {0} --unprotect",
        instance.name);
  }
  if (instance.disk_task) return is_busy(instance);
  end_run(draft, instance, NextAction::terminate, caller, false);
  return {};
}

Result<> edit_instance(Draft& draft, const Caller& caller, const std::string& name,
                       const InstanceEdit& edit) {
  auto instance = TRY(own_instance(caller, draft.state(), name, "change"));
  TRY(check_not_deleted(instance));
  if ((edit.ports || edit.volumes || edit.ssh_keys || edit.performance || edit.user_data ||
       edit.command || edit.variables) &&
      instance.state != InstanceState::stopped) {
    return fail(
        Code::invalid_state,
        "that can be changed only while {0} is stopped.\nStop it first: tranche instance stop {0}",
        instance.name);
  }
  if (edit.ssh_keys && instance.is_vm() && instance.last_run) {
    return fail(
        Code::invalid_argument,
        "a VM takes its keys at its first start.\nAdd this one to authorized_keys inside it.");
  }
  auto& container = instance.container;
  container.ports = edit.ports.value_or(container.ports);
  container.volumes = edit.volumes.value_or(container.volumes);
  container.ssh_keys = edit.ssh_keys.value_or(container.ssh_keys);
  container.user_data = edit.user_data.value_or(container.user_data);
  container.variables = edit.variables.value_or(container.variables);
  instance.command = edit.command.value_or(instance.command);
  TRY(check_startup(instance));
  TRY(check_ports_can_be_reached(instance));
  instance.is_protected = edit.is_protected.value_or(instance.is_protected);
  instance.vm.on_stop = edit.on_stop.value_or(instance.vm.on_stop);
  if (edit.on_power_off) instance.vm.on_power_off = edit.on_power_off;
  if (edit.ssh_keys) instance.vm.key_pair = edit.key_pair;
  instance.vm.performance = edit.performance.value_or(instance.vm.performance);
  TRY(check_container(container, draft.node()));
  draft.record(std::move(instance));
  return {};
}

Result<> tag(Draft& draft, const Caller& caller, const std::string& id,
             const std::map<std::string, std::optional<std::string>>& tags) {
  auto record = draft.state().record_of(caller);
  if (const auto pair = std::ranges::find(record.key_pairs, id, &KeyPair::id);
      pair != record.key_pairs.end()) {
    TRY(apply_tags(pair->tags, tags));
    draft.record(std::move(record));
    return {};
  }
  if (id.starts_with("fgpu-")) {
    auto gpu = TRY(own_gpu(caller, draft.state(), id));
    TRY(apply_tags(gpu.tags, tags));
    draft.record(std::move(gpu));
    return {};
  }
  auto instance = TRY(own_instance(caller, draft.state(), id, "tag"));
  TRY(apply_tags(instance.tags, tags));
  draft.record(std::move(instance));
  return {};
}

}  // namespace tranche::control
