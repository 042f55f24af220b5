#include <algorithm>
#include <array>

#include "api/outscale/vms.h"
#include "control/instances/container_specs.h"
#include "control/instances/images.h"
#include "control/instances/instance_commands.h"
#include "control/instances/instance_lookup.h"
#include "control/instances/resize.h"
#include "core/text.h"
#include "os/accounts.h"
#include "os/secrets.h"

namespace tranche::outscale {
namespace {

using control::Draft;
using control::Snapshot;

Result<std::optional<NextAction>> on_stop_in(Exchange& call) {
  const auto name = call.text("VmInitiatedShutdownBehavior");
  const auto next_action = value_in(next_action_names, name.value_or(""));
  if (!name || (next_action && next_action != NextAction::reboot)) return next_action;
  return call.refuse(faults::bad_value,
                     "VmInitiatedShutdownBehavior is stop, restart or terminate.");
}

/// What follows when its guest powers off. After its server has restarted, an instance always
/// starts again.
Result<std::optional<NextAction>> on_power_off_in(Exchange& call) {
  auto asked = call.body.value("ShutdownBehaviorConfiguration", Json::object());
  TRY(call.check(asked, std::array<Field, 2>{{{"GuestAction"}, {"HostAction"}}}));
  if (asked.value("HostAction", "restart") != "restart")
    return call.refuse(faults::unsupported, "Tranche supports no HostAction but restart.");
  if (!asked.contains("GuestAction")) return std::nullopt;
  if (asked["GuestAction"] != "stop" && asked["GuestAction"] != "terminate")
    return call.refuse(faults::bad_value, "GuestAction is stop or terminate.");
  return value_in(next_action_names, asked["GuestAction"].get<std::string>());
}

/// Blank if the call names none.
Result<KeyPair> key_pair_in(Exchange& call, const State& state) {
  const auto name = call.text("KeypairName");
  return name ? call.find_key_pair(state, &KeyPair::name, *name) : KeyPair{};
}

Result<std::optional<std::string>> user_data_in(Exchange& call, const Instance& instance) {
  const auto text = call.text("UserData");
  if (!text) return std::nullopt;
  if (!instance.is_vm())
    return call.refuse(faults::unsupported,
                       "Tranche supports UserData only with the image of a VM.");
  return TRY(control::user_data_of(*text));
}

Result<> read_placement(Exchange& call, control::InstanceOrder& order,
                        std::span<const Node> nodes) {
  auto placement = call.body.value("Placement", Json::object());
  TRY(call.check(placement, std::array<Field, 2>{{{"SubregionName"}, {"Tenancy"}}}));
  if (const auto zone = placement.value("SubregionName", ""); !zone.empty()) order.zone = zone;
  const auto tenancy = placement.value("Tenancy", "");
  order.instance.dedicated = tenancy == "dedicated";
  if (!tenancy.empty() && tenancy != "default" && tenancy != "dedicated") {
    return call.refuse(faults::unsupported,
                       "Tranche does not support a Tenancy other than default and dedicated.");
  }
  return call.check_subregion(order.zone, nodes);
}

Result<control::InstanceOrder> order_in(Exchange& call, const Draft& draft) {
  control::InstanceOrder order{.starts = call.body.value("BootOnCreation", true)};
  auto& instance = order.instance;
  if (const std::string id = call.body["ImageId"]; id != sandbox_image) {
    const auto* image = control::find_image(call.caller, draft.state(), id);
    if (image == nullptr) image = control::find_vm_image(call.caller, draft.state(), id);
    if (image == nullptr)
      return call.refuse(faults::no_image,
                         fmt::format("there is no image {}.\nReadImages lists them.", id));
    instance.container.image = *image;
  }
  instance.container.user_data = TRY(user_data_in(call, instance)).value_or("");
  if (call.text("BootMode").value_or(boot_mode_of(instance)) != boot_mode_of(instance)) {
    return call.refuse(faults::bad_value,
                       fmt::format("the BootMode of that image is {}.", boot_mode_of(instance)));
  }
  if (const auto pair = TRY(key_pair_in(call, draft.state())); !pair.id.empty())
    std::tie(instance.vm.key_pair, instance.container.ssh_keys) =
        std::pair(pair.name, pair.public_key + '\n');
  instance.vm.on_power_off = TRY(on_power_off_in(call));
  TRY(read_placement(call, order, draft.nodes()));
  instance.vm.performance = call.text("Performance").value_or("high");
  instance.vm.on_stop = TRY(on_stop_in(call)).value_or(NextAction::stop);
  instance.size = TRY(size_of_type(*call.backend->sizes, call.text("VmType").value_or("t2.small"),
                                   instance.vm.performance, draft.nodes()));
  instance.is_protected = call.body.value("DeletionProtection", false);
  return order;
}

/// Those that an earlier call with that token made.
Result<Json> made_before(Exchange& call, const State& state, const VmOptions& asked) {
  std::map<int, Json> in_order;
  for (const auto& [id, instance] : state.instances) {
    if (asked.client_token.empty() || instance.vm.client_token != asked.client_token ||
        instance.user != call.caller.name || !control::may_see(call.caller, state, instance)) {
      continue;
    }
    if (instance.vm.request_hash != asked.request_hash)
      return call.refuse(faults::token_reused, "that ClientToken was used with other arguments.");
    in_order[instance.vm.launch_number] = vm_view(instance, call.caller);
  }
  auto views = Json::array();
  for (auto& [number, view] : in_order) views.push_back(std::move(view));
  return views;
}

Result<Json> create_vms(Exchange& call) {
  const std::int64_t least = call.body.value("MinVmsCount", std::int64_t{1});
  const std::int64_t most = call.body.value("MaxVmsCount", least);
  if (least < 1 || most < least || least > control::most_instances_of_a_user) {
    return call.refuse(faults::bad_value,
                       fmt::format("MinVmsCount is from 1 to {}, and at most MaxVmsCount.",
                                   control::most_instances_of_a_user));
  }
  const auto token = call.text("ClientToken").value_or("");
  if (characters_in(token) > 255)
    return call.refuse(faults::bad_value, "ClientToken has at most 255 characters.");
  const auto& local = call.caller.local;
  const auto home = local && local->uid != 0 ? os::account_of(local->uid).home : "/";
  auto arguments = call.body;
  arguments.erase("DryRun");
  return call.change([&](Draft& draft) -> Result<Json> {
    auto order = TRY(order_in(call, draft));
    order.instance.home = home;
    auto& vm = order.instance.vm;
    vm.client_token = token;
    vm.request_hash = os::hash_hex(to_text(arguments));
    auto views = TRY(made_before(call, draft.state(), vm));
    if (!views.empty()) return Json{{"Vms", views}};
    for (vm.reservation = draft.new_id("r"); vm.launch_number < most; ++vm.launch_number) {
      const auto id = control::create_instance(draft, call.caller, order);
      if (!id && vm.launch_number < least) return Failure(id.error());
      if (!id) break;
      views.push_back(vm_view(draft.state().instances.at(*id), call.caller));
    }
    return Json{{"Vms", views}};
  });
}

Json views_of_all(const Exchange& call) {
  auto views = Json::array();
  call.backend->service->read([&](const Snapshot& snapshot) {
    for (const auto& [id, instance] : snapshot.state().instances) {
      if (control::may_see(call.caller, snapshot.state(), instance))
        views.push_back(vm_view(instance, call.caller));
    }
  });
  return views;
}

constexpr Filter by_id{list_of("VmIds", Type::vm_id), "/VmId"};
constexpr Filter by_subregion{list_of("SubregionNames"), "/Placement/SubregionName"};

Result<Json> read_vms(Exchange& call) {
  constexpr std::array filters{by_id,
                               by_subregion,
                               Filter{list_of("VmStateNames"), "/State"},
                               Filter{list_of("VmTypes"), "/VmType"},
                               Filter{list_of("ImageIds", Type::image_id), "/ImageId"},
                               Filter{list_of("Tenancies"), "/Placement/Tenancy"},
                               Filter{list_of("KeypairNames"), "/KeypairName"},
                               Filter{list_of("ClientTokens"), "/ClientToken"},
                               Filter{list_of("ReservationIds"), "/ReservationId"},
                               Filter{list_of("TagKeys")},
                               Filter{list_of("TagValues")},
                               Filter{list_of("Tags")}};
  return call.page("Vms", TRY(call.filtered(views_of_all(call), filters)), "VmId");
}

Result<Json> read_states(Exchange& call) {
  constexpr std::array filters{by_id, by_subregion, Filter{list_of("VmStates"), "/State"}};
  auto views = Json::array();
  for (const auto& vm : TRY(call.filtered(views_of_all(call), filters))) {
    if (vm.at("State") != "running" && !call.body.value("AllVms", false)) continue;
    views.push_back({{"VmId", vm.at("VmId")},
                     {"VmState", vm.at("State")},
                     {"SubregionName", vm.at("Placement").at("SubregionName")},
                     {"MaintenanceEvents", Json::array()}});
  }
  return call.page("VmStates", views, "VmId");
}

/// All of them, or none.
Result<Json> change_each(Exchange& call,
                         const std::function<Result<>(Draft&, const Instance&)>& command) {
  return call.change([&](Draft& draft) -> Result<Json> {
    auto views = Json::array();
    for (const std::string id : call.body["VmIds"]) {
      const auto before = TRY(call.find_vm(draft.state(), id));
      TRY(command(draft, before));
      views.push_back({{"VmId", id},
                       {"PreviousState", state_of(before)},
                       {"CurrentState", state_of(draft.state().instances.at(id))}});
    }
    return Json{{"Vms", views}};
  });
}

Result<Json> start(Exchange& call) {
  return change_each(call, [&](Draft& draft, const Instance& vm) {
    return control::start_instance(draft, call.caller, vm.id);
  });
}

Result<Json> stop(Exchange& call) {
  return change_each(call, [&](Draft& draft, const Instance& vm) {
    return control::stop_instance(draft, call.caller, vm.id, call.body.value("ForceStop", false),
                                  vm.vm.on_stop);
  });
}

Result<Json> reboot(Exchange& call) {
  TRY(change_each(call, [&](Draft& draft, const Instance& vm) {
    return control::reboot_instance(draft, call.caller, vm.id);
  }));
  return Json::object();
}

Result<Json> remove(Exchange& call) {
  return change_each(call, [&](Draft& draft, const Instance& vm) {
    return control::delete_instance(draft, call.caller, vm.id);
  });
}

Result<Json> update_vm(Exchange& call) {
  control::InstanceEdit edit{.is_protected = optional_at<bool>(call.body, "DeletionProtection"),
                             .on_stop = TRY(on_stop_in(call)),
                             .performance = call.text("Performance"),
                             .on_power_off = TRY(on_power_off_in(call))};
  if (!call.body.value("IsSourceDestChecked", true))
    return call.refuse(faults::unsupported, "Tranche has no Nets, so IsSourceDestChecked is true.");
  return call.change([&](Draft& draft) -> Result<Json> {
    const auto vm = TRY(call.find_vm(draft.state(), call.body["VmId"]));
    edit.user_data = TRY(user_data_in(call, vm));
    if (const auto pair = TRY(key_pair_in(call, draft.state())); !pair.id.empty())
      std::tie(edit.key_pair, edit.ssh_keys) = std::pair(pair.name, pair.public_key + '\n');
    TRY(control::edit_instance(draft, call.caller, vm.id, edit));
    const bool is_tina = vm.size.style == SizeStyle::tina;
    if (const auto type = call.text("VmType"); type || edit.performance) {
      const auto same_type =
          is_tina ? vm.size.name.substr(0, vm.size.name.find('p')) : vm.size.name;
      const auto size =
          TRY(size_of_type(*call.backend->sizes, type.value_or(same_type),
                           edit.performance.value_or(performance_of(vm)), draft.nodes()));
      TRY(control::resize_instance(draft, call.caller, vm.id, size, false));
    }
    return Json{{"Vm", vm_view(draft.state().instances.at(vm.id), call.caller)}};
  });
}

/// What CreateVms and UpdateVm both take, and `more`.
std::vector<Field> settings_and(std::vector<Field> more) {
  more.insert(more.end(), {{"VmType"},
                           {"Performance"},
                           {"UserData"},
                           {"KeypairName"},
                           {"ShutdownBehaviorConfiguration", Type::object},
                           {"DeletionProtection", Type::flag},
                           {"VmInitiatedShutdownBehavior"}});
  for (const auto* name : {"TpmEnabled", "ActionsOnNextBoot", "NestedVirtualization",
                           "SecurityGroupIds", "SecurityGroups", "SubnetId", "BlockDeviceMappings",
                           "BsuOptimized", "Nics", "PrivateIps"}) {
    more.push_back({name, Type::unsupported});
  }
  return more;
}

}  // namespace

std::vector<Action> vm_actions() {
  constexpr auto ids = list_of("VmIds", Type::vm_id, true);
  return {{"CreateVms", create_vms,
           settings_and({required("ImageId", Type::image_id),
                         {"Placement", Type::object},
                         {"MinVmsCount", Type::integer},
                         {"MaxVmsCount", Type::integer},
                         {"BootOnCreation", Type::flag},
                         {"BootMode"},
                         {"ClientToken"}})},
          {"ReadVms", read_vms, paged()},
          {"ReadVmsState", read_states, paged({{"AllVms", Type::flag}})},
          {"StartVms", start, {ids}},
          {"StopVms", stop, {ids, {"ForceStop", Type::flag}}},
          {"RebootVms", reboot, {ids}},
          {"DeleteVms", remove, {ids}},
          {"UpdateVm", update_vm,
           settings_and({required("VmId", Type::vm_id), {"IsSourceDestChecked", Type::flag}})}};
}

}  // namespace tranche::outscale
