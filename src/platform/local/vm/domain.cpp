#include "platform/local/vm/domain.h"

#include <algorithm>
#include <bit>
#include <sstream>

#include <boost/property_tree/xml_parser.hpp>

#include "core/json.h"
#include "core/text.h"
#include "launch/vm_paths.h"
#include "os/secrets.h"

namespace tranche::local {
namespace {

namespace paths = launch::vm;
using Tree = boost::property_tree::ptree;
using Attributes = std::vector<std::pair<const char*, std::string>>;

/// Its network is a program of the host's, whose cost is by the packet. Windows takes little more.
constexpr int guest_mtu = 65'000;

Tree& add(Tree& parent, const char* name, const Attributes& attributes = {},
          const std::string& text = "") {
  auto& element = parent.add_child(name, Tree(text));
  for (const auto& [key, value] : attributes) element.put(std::string("<xmlattr>.") + key, value);
  return element;
}

/// "vdb" for 1, and "vdaa" for 26.
std::string virtio_target(std::size_t number) {
  std::string letters(1, static_cast<char>('a' + number % 26));
  if (number >= 26) letters.insert(0, 1, static_cast<char>('a' + number / 26 - 1));
  return "vd" + letters;
}

class Writer {
 public:
  Writer(const Job& job, const Node& node, const Fittings& fittings)
      : job_(&job),
        node_(&node),
        fittings_(&fittings),
        container_(job.spec.container.value_or(ContainerSpec{})),
        guest_(container_.guest() != nullptr ? *container_.guest() : Guest{}),
        grant_(job.granted() != nullptr ? *job.granted() : Grant{}) {}

  void write(Tree& domain) const {
    add(domain, "name", {}, container_.instance);
    add(domain, "uuid", {}, uuid_from(container_.instance));
    add(domain, "title", {}, printable(container_.hostname));
    describe(add(domain, "metadata"));
    add_processors_and_memory(domain);
    add_platform(domain);
    auto& devices = add(domain, "devices");
    add_disks(devices);
    add_network(devices);
    add_consoles(devices);
    add_host_devices(devices);
    add_room_for_cards(domain);
  }

 private:
  /// The limits are nftables rules around its interface, since libvirt has none for packets.
  void describe(Tree& metadata) const {
    auto& own = add(metadata, "tranche:vm", {{"xmlns:tranche", "https://tranche.dev/xmlns/vm/1"}});
    add(own, "tranche:owner", {{"project", job_->spec.project}}, printable(job_->spec.user));
    add(own, "tranche:image", {{"os", guest_.os}}, container_.image.value_or(Image{}).reference);
    add(own, "tranche:limits",
        {{"megabits", std::to_string(container_.limits.megabits)},
         {"packets", std::to_string(container_.limits.packets)}});
  }

  void add_processors_and_memory(Tree& domain) const {
    const auto size = guest_size_of(grant_, *node_);
    add(domain, "memory", {{"unit", "MiB"}}, std::to_string(in_mib(size.memory)));
    auto& vcpus = add(domain, "vcpu", {}, std::to_string(size.vcpus));
    // One socket, since Windows uses only a few.
    add(add(domain, "cpu", {{"mode", node_->hypervisor.has_kvm ? "host-passthrough" : "maximum"}}),
        "topology", {{"sockets", "1"}, {"cores", std::to_string(size.vcpus)}, {"threads", "1"}});
    std::vector<std::string> nodes;
    std::vector<std::string> cpus;
    for (const auto& [number, its_cpus] : fittings_->numa_nodes) {
      const auto is_on_it = [&, on = number](const Slice& slice) {
        const auto card = node_->index_of(slice.card);
        return card && node_->cards[*card].numa_node == on;
      };
      if (std::ranges::none_of(grant_.slices, is_on_it) || its_cpus.empty()) continue;
      nodes.push_back(std::to_string(number));
      cpus.push_back(its_cpus);
    }
    if (nodes.empty()) return;
    vcpus.put("<xmlattr>.cpuset", join(cpus, ","));
    // Not strict: a guest that is larger than its node would be killed.
    add(add(domain, "numatune"), "memory",
        {{"mode", nodes.size() == 1 ? "preferred" : "interleave"}, {"nodeset", join(nodes, ",")}});
  }

  void add_platform(Tree& domain) const {
    auto& system = add(domain, "os");
    add(system, "type", {{"arch", "x86_64"}, {"machine", "q35"}}, "hvm");
    if (guest_.boots_by_uefi) {
      system.put("<xmlattr>.firmware", "efi");
      // It would refuse NVIDIA's modules where they are built in the guest.
      add(add(system, "firmware"), "feature", {{"enabled", "no"}, {"name", "secure-boot"}});
      add(system, "nvram", {}, fmt::format("{}/variables", paths::firmware_folder));
    }
    auto& features = add(domain, "features");
    for (const auto* name : {"acpi", "apic"}) add(features, name);
    if (guest_.is_windows && node_->hypervisor.has_kvm) {
      auto& hyperv = add(features, "hyperv");
      for (const auto* name : {"relaxed", "vapic"}) add(hyperv, name, {{"state", "on"}});
    }
    add(domain, "clock", {{"offset", guest_.is_windows ? "localtime" : "utc"}});
    auto& power = add(domain, "pm");
    for (const auto* name : {"suspend-to-mem", "suspend-to-disk"})
      add(power, name, {{"enabled", "no"}});
  }

  void add_disks(Tree& devices) const {
    const auto add_disk = [&](const char* type, const char* format, const std::string& path,
                              const std::string& target) -> Tree& {
      auto& disk = add(devices, "disk", {{"type", type}, {"device", "disk"}});
      add(disk, "driver", {{"name", "qemu"}, {"type", format}, {"discard", "unmap"}});
      add(disk, "source", {{std::string_view(type) == "block" ? "dev" : "file", path}});
      add(disk, "target", {{"dev", target}, {"bus", "virtio"}});
      return disk;
    };
    // The whole chain is spelled out, so that no file's own header is believed.
    auto& image = add(add_disk("file", "qcow2", paths::disk_path, paths::system_disk_target),
                      "backingStore", {{"type", "file"}});
    add(image, "format", {{"type", guest_.format}});
    add(image, "source", {{"file", paths::image_path}});
    add(image, "backingStore");
    const auto& local = fittings_->local_disks;
    for (std::size_t number = 0; number < local.size(); ++number) {
      add(add_disk(local[number] ? "block" : "file", "raw",
                   fmt::format("{}{}", paths::local_disk_stem, number), virtio_target(number + 1)),
          "serial", {}, fmt::format("local-{}", number));
    }
    // Linux's cloud kernels have no driver for a CD, and Windows looks for one.
    auto& seed = add_disk("file", "raw", paths::seed_path, virtio_target(local.size() + 1));
    add(seed, "readonly");
    if (!guest_.is_windows) return;
    seed.put("<xmlattr>.device", "cdrom");
    seed.put("target.<xmlattr>.dev", "sda");
    seed.put("target.<xmlattr>.bus", "sata");
  }

  void add_network(Tree& devices) const {
    auto& interface = add(devices, "interface", {{"type", "ethernet"}});
    // Each VM is alone on its network.
    add(interface, "mac", {{"address", "52:54:00:00:02:0f"}});
    add(interface, "target", {{"dev", paths::tap_name}, {"managed", "no"}});
    add(interface, "model", {{"type", "virtio"}});
    add(interface, "driver",
        {{"name", "qemu"}, {"queues", std::to_string(container_.limits.queues.value_or(1))}});
    add(interface, "mtu", {{"size", std::to_string(guest_mtu)}});
    add(interface, "rom", {{"enabled", "no"}});
  }

  static void add_consoles(Tree& devices) {
    add(add(devices, "serial", {{"type", "unix"}}), "source",
        {{"mode", "connect"}, {"path", paths::serial_path}});
    add(add(devices, "graphics", {{"type", "vnc"}}), "listen",
        {{"type", "socket"},
         {"socket", fmt::format("{}/{}", paths::sockets_folder, paths::vnc_socket)}});
    add(add(devices, "video"), "model", {{"type", "vga"}});
    add(devices, "input", {{"type", "tablet"}, {"bus", "usb"}});
    add(add(devices, "rng", {{"model", "virtio"}}), "backend", {{"model", "random"}},
        "/dev/urandom");
    add(devices, "memballoon", {{"model", "none"}});
  }

  void add_host_devices(Tree& devices) const {
    for (const auto& [address, driver] : fittings_->loan.functions) {
      auto& device =
          add(devices, "hostdev", {{"mode", "subsystem"}, {"type", "pci"}, {"managed", "no"}});
      add(device, "driver", {{"name", "vfio"}});
      const auto parts = split(address, ':');
      const auto last = split(parts.at(2), '.');
      const auto hex = [](std::string_view digits) { return fmt::format("0x{}", digits); };
      add(add(device, "source"), "address",
          {{"domain", hex(parts[0])},
           {"bus", hex(parts[1])},
           {"slot", hex(last.at(0))},
           {"function", hex(last.at(1))}});
    }
    for (const auto& [uuid, vgpu] : fittings_->loan.vgpus) {
      auto& device =
          add(devices, "hostdev", {{"mode", "subsystem"}, {"type", "mdev"}, {"model", "vfio-pci"}});
      add(add(device, "source"), "address", {{"uuid", uuid}});
    }
  }

  /// UEFI leaves 32 GiB of addresses for devices, and a large card maps all its memory.
  void add_room_for_cards(Tree& domain) const {
    std::uint64_t mebibytes = 0;
    for (const auto& slice : grant_.slices)
      mebibytes += 2 * std::bit_ceil(static_cast<std::uint64_t>(in_mib(slice.memory)));
    const auto& loan = fittings_->loan;
    if (!guest_.boots_by_uefi || (loan.functions.empty() && loan.vgpus.empty()) ||
        mebibytes <= 32'768)
      return;
    auto& line = add(domain, "qemu:commandline",
                     {{"xmlns:qemu", "http://libvirt.org/schemas/domain/qemu/1.0"}});
    add(line, "qemu:arg", {{"value", "-fw_cfg"}});
    add(line, "qemu:arg", {{"value", fmt::format("opt/ovmf/X-PciMmio64Mb,string={}", mebibytes)}});
  }

  const Job* job_;
  const Node* node_;
  const Fittings* fittings_;
  ContainerSpec container_;
  Guest guest_;
  Grant grant_;
};

}  // namespace

GuestSize guest_size_of(const Grant& grant, const Node& node) {
  return GuestSize{static_cast<int>(grant.cpus.count / 1000), grant.memory}.on(node.hypervisor);
}

std::string uuid_from(const std::string& text) {
  const auto hash = os::hash_hex(text);
  return fmt::format("{}-{}-8{}-8{}-{}", hash.substr(0, 8), hash.substr(8, 4), hash.substr(13, 3),
                     hash.substr(17, 3), hash.substr(20, 12));
}

std::string domain_xml(const Job& job, const Node& node, const Fittings& fittings) {
  Tree document;
  Writer(job, node, fittings)
      .write(add(document, "domain", {{"type", node.hypervisor.has_kvm ? "kvm" : "qemu"}}));
  std::ostringstream text;
  write_xml(text, document, boost::property_tree::xml_writer_make_settings<std::string>(' ', 2));
  return text.str();
}

std::map<std::string, std::string> seed_files(const ContainerSpec& container) {
  auto keys = Json::array();
  for (const auto line : split(container.ssh_keys, '\n')) {
    std::string key(line);
    std::ranges::replace(key, '\t', ' ');
    keys.push_back(printable(key));
  }
  // JSON is YAML too.
  return {{"meta-data", to_text(Json{{"instance-id", container.instance},
                                     {"local-hostname", container.hostname},
                                     {"public-keys", keys}})},
          {"vendor-data", "#cloud-config\ndisable_root: false\n"},
          {"user-data", os::from_base64(container.user_data).value_or("")}};
}

}  // namespace tranche::local
