#include "api/outscale/vms.h"

#include <algorithm>
#include <array>

#include "control/auth/access.h"
#include "core/text.h"

namespace tranche::outscale {
namespace {

/// By their flags, from p1.
constexpr std::array<std::string_view, 3> performances{"highest", "high", "medium"};

bool has_flag(const Size& size) {
  return size.style == SizeStyle::tina && size.name[size.name.size() - 2] == 'p';
}

std::string with_flag(const Size& size, std::string_view performance) {
  if (size.style != SizeStyle::tina || has_flag(size)) return size.name;
  return fmt::format("{}p{}", size.name,
                     std::ranges::find(performances, performance) - performances.begin() + 1);
}

}  // namespace

std::string_view state_of(const Instance& instance) {
  const bool is_going = instance.is_deleted() && instance.state != InstanceState::terminated;
  return is_going ? "shutting-down" : name_in(instance_state_names, instance.state);
}

std::string performance_of(const Instance& instance) {
  if (!has_flag(instance.size)) return instance.vm.performance;
  return std::string(performances.at(static_cast<std::size_t>(instance.size.name.back() - '1')));
}

std::string boot_mode_of(const Instance& instance) {
  return instance.is_vm() && instance.container.guest()->boots_by_uefi ? "uefi" : "legacy";
}

Json vm_view(const Instance& instance, const Caller& caller) {
  const bool is_own =
      control::is_owner(caller, instance.user, instance.identity, &instance.container);
  const auto& image = instance.container.image;
  const auto type = with_flag(instance.size, instance.vm.performance);
  Json view{{"VmId", instance.id},
            {"VmType", instance.size.style == SizeStyle::aws ? without_prefix(type) : type},
            {"State", state_of(instance)},
            {"StateReason", instance.trouble ? instance.trouble->message : ""},
            {"ImageId", image ? image->id : sandbox_image},
            {"Performance", performance_of(instance)},
            {"Placement",
             {{"SubregionName", instance.zone},
              {"Tenancy", instance.dedicated ? "dedicated" : "default"}}},
            {"CreationDate", to_text(instance.created_at)},
            {"ReservationId", instance.vm.reservation.empty() ? "r" + instance.id.substr(1)
                                                              : instance.vm.reservation},
            {"LaunchNumber", instance.vm.launch_number},
            // It holds secrets.
            {"UserData", is_own ? instance.container.user_data : ""},
            {"VmInitiatedShutdownBehavior", name_in(next_action_names, instance.vm.on_stop)},
            {"DeletionProtection", instance.is_protected},
            {"ShutdownBehaviorConfiguration",
             {{"GuestAction",
               instance.vm.on_power_off.value_or(instance.vm.on_stop) == NextAction::terminate
                   ? "terminate"
                   : "stop"},
              {"HostAction", "restart"}}},
            {"BootMode", boot_mode_of(instance)},
            {"ActionsOnNextBoot", Json::object()},
            {"TpmEnabled", false},
            {"IsSourceDestChecked", true},
            {"NestedVirtualization", false},
            {"Architecture", "x86_64"},
            {"Hypervisor", instance.is_vm() ? "kvm" : instance.runtime()},
            {"OsFamily",
             instance.is_vm() && instance.container.guest()->is_windows ? "Windows" : "Linux"},
            {"RootDeviceName", "/dev/sda1"},
            {"RootDeviceType", "bsu"},
            {"BlockDeviceMappings", Json::array()},
            {"Nics", Json::array()},
            {"SecurityGroups", Json::array()},
            {"ProductCodes", Json::array({"0001"})},
            {"Tags", tags_view(instance.tags, instance.id)}};
  if (!instance.vm.client_token.empty()) view["ClientToken"] = instance.vm.client_token;
  if (!instance.vm.key_pair.empty()) view["KeypairName"] = instance.vm.key_pair;
  return view;
}

Result<Size> size_of_type(const SizeCatalog& sizes, const std::string& type,
                          const std::string& performance, std::span<const Node> nodes) {
  if (std::ranges::count(performances, performance) == 0) {
    return fail(Code::invalid_argument, "\"{}\" is no Performance.\nWrite medium, high or highest.",
                printable(performance));
  }
  auto size = TRY(sizes.find("aws:" + type, nodes).or_else([&](const Error& /*error*/) {
    return sizes.find(type, nodes);
  }));
  size.name = with_flag(size, performance);
  return size;
}

}  // namespace tranche::outscale
