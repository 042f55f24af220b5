#include "platform/local/doctor.h"

#include <sys/stat.h>

#include <algorithm>

#include "control/fleet/restoring.h"
#include "core/text.h"
#include "device/nodes.h"
#include "os/process.h"
#include "platform/local/host.h"
#include "platform/local/vm/vm_doctor.h"

namespace tranche::local {
namespace {

using Status = Check::Status;

/// The first of the path and its parents for which `is_wrong` holds.
std::optional<os::Path> first_wrong(os::Path path, bool (*is_wrong)(const struct stat&)) {
  for (; path.has_relative_path(); path = path.parent_path()) {
    if (struct stat status{}; stat(path.c_str(), &status) == 0 && is_wrong(status)) return path;
  }
  return std::nullopt;
}

bool others_can_change(const struct stat& status) {
  return status.st_uid != 0 ||
         ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0 && (status.st_mode & S_ISVTX) == 0);
}

Check examine_tools(const Config& config) {
  const auto tools = find_tools(config);
  if (!tools) return {"programs", Status::failed, tools.error().message};
  for (const auto& path : {tools->oci_runtime, tools->conmon, tools->init, tools->guard}) {
    const auto unsafe = geteuid() == 0 ? first_wrong(path, others_can_change) : std::nullopt;
    if (!unsafe) continue;
    return {"programs", Status::warning,
            fmt::format("root runs {}, and others can change {}.\nServe from the package, or with "
                        "scripts/up.",
                        path.native(), unsafe->native())};
  }
  return {"programs", Status::ok,
          fmt::format("{} under {}", tools->oci_runtime.native(), tools->conmon.native())};
}

/// Jobs need none of these.
Check examine_instance_tools(const Config& config) {
  std::vector<std::string> missing;
  for (const auto& [program, package] :
       {std::pair("slirp4netns", "slirp4netns"), std::pair("podman", "podman"),
        std::pair("nft", "nftables"), std::pair("mkfs.ext4", "e2fsprogs"),
        std::pair("ssh-keygen", "openssh-client")}) {
    if (geteuid() == 0 && !os::find_program(program)) missing.emplace_back(package);
  }
  if (const auto tools = find_tools(config); tools && !tools->sshd)
    missing.emplace_back("openssh-server");
  if (missing.empty())
    return {"instances", Status::ok, "all the programs that they need are there"};
  return {"instances", Status::warning,
          fmt::format("some of what they do needs programs that are missing.\nInstall them: sudo "
                      "apt-get install {}",
                      join(missing, " "))};
}

Check examine_isolation() {
  const auto cgroups = find_cgroups();
  if (!cgroups) return {"isolation", Status::failed, cgroups.error().message};
  if (const auto& found = *cgroups) {
    return {"isolation", Status::ok,
            fmt::format("cgroups v{} hold devices, CPUs and memory", found->version())};
  }
  const auto unshare = os::find_program("unshare").value_or("/usr/bin/unshare");
  const auto tried = os::run({unshare, "--map-root-user", "--mount", "true"});
  if (tried && tried->status == 0) return {"isolation", Status::warning, rootless_notice};
  return {"isolation", Status::failed,
          "this machine gives ordinary users no user namespaces, so no job can start.\nServe as "
          "root, or on Ubuntu 24.04: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"};
}

std::optional<Check> examine_closed_nodes(const Config& config) {
  const auto parameters = os::read_file("/proc/driver/nvidia/params").value_or("");
  if (!config.close_device_nodes || parameters.find("ModifyDeviceFiles: 1") == std::string::npos) {
    return std::nullopt;
  }
  return Check{"device nodes", Status::warning,
               "any CUDA program can have nvidia-modprobe open the closed nodes again.\nPut "
               "\"options nvidia NVreg_ModifyDeviceFiles=0\" in /etc/modprobe.d, make the nodes at "
               "boot, and restart."};
}

}  // namespace

std::vector<Check> examine_host(const Config& config) {
  std::vector checks{examine_tools(config), examine_isolation(), examine_instance_tools(config)};
  if (auto nodes = examine_closed_nodes(config)) checks.push_back(std::move(*nodes));
  return checks;
}

std::vector<Check> examine_driver(const device::Nvml& nvml) {
  const auto& node = nvml.node();
  std::vector<Check> checks{{"driver", Status::ok,
                             fmt::format("{} (CUDA {}) with {}", node.driver_version,
                                         node.cuda_version, counted(node.cards.size(), "card"))}};
  if (const auto obstacle = obstacle_to_checkpoints(node, 1)) {
    checks.push_back({"pausing", Status::warning,
                      fmt::format("{}, so such a job is ended when it is preempted.\nUpgrade it to "
                                  "{} or later.",
                                  *obstacle, driver_for_pausing)});
  }
  for (const auto& why : nvml.left_out()) {
    checks.push_back({"driver", Status::failed,
                      fmt::format("{}.\nLook for Xid errors in dmesg. Restart the server once the "
                                  "card is back.",
                                  why)});
  }
  return checks;
}

Check examine_device_nodes(const device::Driver& driver) {
  const auto made = device::make_missing_nodes(driver);
  if (!made) return {"nvidia-uvm", Status::failed, made.error().message};
  return {"nvidia-uvm", Status::ok, "it is loaded, and has its device node"};
}

std::optional<Check> examine_video_encoding(const Node& node) {
  const auto has_encoder = [](const std::string& model) {
    return std::ranges::none_of(
        std::array{"nvidia-a30", "nvidia-a100", "nvidia-h100", "nvidia-h200", "nvidia-b200"},
        [&](const char* without) { return model.starts_with(without); });
  };
  const int branch = branch_of(node.driver_version);
  if (branch < 570 || branch > 580 || node.cards.size() < 2 ||
      std::ranges::none_of(node.models(), has_encoder))
    return std::nullopt;
  return Check{"video", Status::warning,
               fmt::format("on driver {}, NVENC may fail in a job that has only some of the cards. "
                           "CUDA is not affected.\nFor encoding, use driver 550, or give the job "
                           "every card.",
                           branch)};
}

std::vector<Check> examine_service(const control::Snapshot& snapshot) {
  std::vector<Check> checks;
  for (const auto& disk : snapshot.node().local_disks) {
    if (!control::is_withheld(disk.path, snapshot.state())) continue;
    checks.push_back(
        {"local disks", Status::warning,
         fmt::format(
             "{0} has data that the restored backup knows nothing of, so no instance gets "
             "it.\nCopy what is wanted. To let it be wiped: tranche node release-disk {1} {0}",
             disk.path, snapshot.node().name)});
  }
  const auto& conditions = snapshot.conditions();
  for (std::size_t index = 0; index < conditions.cards.size(); ++index) {
    const auto& fault = conditions.cards[index].fault;
    const auto outside = conditions.cards[index].outside;
    const auto name = fmt::format("card {}", index);
    const auto& card = snapshot.node().cards[index];
    const auto& sample = snapshot.sample()[index];
    if (const auto hardware_fault = snapshot.state().maintenance_of(card.uuid).hardware_fault) {
      checks.push_back(
          {name, Status::failed,
           fmt::format("it takes no work: {}.\nLook at dmesg. It is tested again after {}, once "
                       "its jobs have gone. To put it back now: tranche node resume {} --card {}",
                       fault.value_or(""), to_text(hardware_fault->test_at), snapshot.node().name,
                       index)});
    } else if (fault && sample.fault && !sample.is_broken) {
      checks.push_back({name, Status::failed,
                        fmt::format("it takes no work: {}.\nSee to that, or change its mig setting "
                                    "under [[cards]] in the configuration.",
                                    *fault)});
    } else if (fault) {
      checks.push_back({name, Status::failed,
                        fmt::format("it takes no work: {}.\nLook at it with nvidia-smi -q and "
                                    "dmesg. It is used again once it reads as well.",
                                    *fault)});
    } else if (const auto& drained = conditions.cards[index].drained) {
      checks.push_back({name, Status::warning,
                        fmt::format("it is {}.\nPut it back: tranche node resume {}", *drained,
                                    snapshot.node().name)});
    } else if (sample.cut_error) {
      checks.push_back(
          {name, Status::warning,
           fmt::format(
               "a partition could not be cut or merged: {}.\nSee what is on it: tranche status",
               *sample.cut_error)});
    } else if (outside > conditions.outside_tolerance) {
      checks.push_back({name, Status::warning,
                        fmt::format("processes outside Tranche hold {}, so it is not given out "
                                    "whole.\nSee whose they are: tranche status",
                                    to_text(outside))});
    }
  }
  if (checks.empty()) checks.push_back({"cards", Status::ok, "all healthy"});
  const auto add = [&](const char* name, const std::optional<Error>& error, const char* well) {
    checks.push_back({name, error ? Status::failed : Status::ok, error ? error->message : well});
  };
  if (std::ranges::all_of(snapshot.node().cards,
                          [](const Card& card) { return card.mig != nullptr; })) {
    checks.push_back({"guard", Status::ok, "not needed, since every card serves partitions"});
  } else if (conditions.guard_unproved) {
    checks.push_back({"guard", Status::warning,
                      "it is still to be proved on this driver, and shares wait for that.\nIt will "
                      "be as soon as a card has 2.5 GiB free."});
  } else {
    add("guard", conditions.shares_refused, "it refused a real allocation over a share's size");
  }
  add("store", snapshot.store_trouble(), "the last commit reached the disk");
  return checks;
}

Check examine_state_folder(const os::Path& folder) {
  const auto warn = [](std::string message) {
    return Check{"state folder", Status::warning, std::move(message)};
  };
  if (geteuid() == 0) {
    const auto is_closed = [](const struct stat& status) {
      return (status.st_mode & S_IXOTH) == 0;
    };
    if (const auto closed = first_wrong(folder, is_closed)) {
      return warn(fmt::format("other users cannot reach the socket.\nLet them: chmod o+x {}",
                              closed->native()));
    }
    if (const auto unsafe = first_wrong(folder, others_can_change)) {
      return warn(
          fmt::format("others can change {}, and so what root reads.\nKeep the state "
                      "under /var/lib.",
                      unsafe->native()));
    }
  }
  std::error_code ignored;
  const Bytes free{static_cast<std::int64_t>(space(folder, ignored).available)};
  const auto room = fmt::format("{} has {} free", folder.native(), to_text(free));
  if (free < gib(1)) return warn(room + ".\nMake room: on a full disk no job starts.");
  return {"state folder", Status::ok, room};
}

std::vector<Check> examine_without_server() {
  const auto config = Config::load({}, false);
  if (!config) return {{"configuration", Status::failed, config.error().message}};
  auto checks = examine_host(*config);
  const auto nvml = Catalog::built_in().and_then([&](const Catalog& catalog) {
    return device::Nvml::open(config->nvml_library.value_or(device::Driver().nvml_library),
                              catalog);
  });
  const auto of_driver = nvml ? examine_driver(*nvml)
                              : std::vector{Check{"driver", Status::failed, nvml.error().message}};
  auto node = describe_node(nvml ? nvml->node() : Node{.cards = {Card()}}, *config, std::nullopt);
  survey_real_cards(node);
  if (nvml) checks.push_back(examine_device_nodes({.root = "/"}));
  for (const auto& group : {of_driver, examine_vms(node, device::Driver().sysfs)})
    checks.insert(checks.end(), group.begin(), group.end());
  return checks;
}

}  // namespace tranche::local
