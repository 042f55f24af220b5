// The host's libvirtd is root and may be the operator's, so each VM has libvirt's embedded driver,
// with no rights but the sandbox's.

#include "platform/local/vm/vm.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/socket.h>

#include "core/text.h"
#include "launch/paths.h"
#include "launch/vm_paths.h"
#include "os/process.h"
#include "os/system_tool.h"
#include "os/unix_socket.h"
#include "platform/local/container/container.h"
#include "platform/local/container/network.h"
#include "platform/local/sandbox/host_view.h"
#include "platform/local/storage/disks.h"
#include "platform/local/vm/domain.h"

namespace tranche::local {
namespace {

namespace paths = launch::vm;

constexpr int ssh_port = 22;

os::Path sockets_of(const Bundle& bundle) {
  return bundle.inner() / "sockets";
}

bool matches_a_file(const char* pattern) {
  glob_t found{};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): it is only with GLOB_TILDE.
  const bool any = glob(pattern, GLOB_BRACE, nullptr, &found) == 0;
  globfree(&found);
  return any;
}

std::map<int, std::string> numa_nodes_in(const os::Path& sysfs) {
  const auto folder = sysfs / "devices/system/node";
  std::map<int, std::string> nodes;
  for (const auto& name : os::names_in(folder)) {
    if (const auto number =
            name.starts_with("node") ? parse_integer<int>(name.substr(4)) : std::nullopt)
      nodes[*number] = trim(os::read_file(folder / name / "cpulist").value_or(""));
  }
  return nodes;
}

class VmBuilder {
 public:
  VmBuilder(const Blueprint& blueprint, const device::Loan& loan)
      : it_(&blueprint),
        container_(blueprint.job.spec.container.value_or(ContainerSpec{})),
        folder_(blueprint.options.instances / container_.instance),
        fittings_{.loan = loan, .numa_nodes = numa_nodes_in(blueprint.options.driver.sysfs)} {}

  Result<> build() {
    const auto& options = it_->options;
    const auto guest = guest_size_of(it_->grant, options.node).memory;
    spec_ = {.arguments = {launch::program_path, std::to_string(container_.disk.count)},
             .environment = {fmt::format("PATH={}", os::system_path),
                             fmt::format("HOME={}", paths::libvirt_folder),
                             fmt::format("TMPDIR={}", paths::libvirt_folder)},
             .identity = host_identity_of(it_->job),
             .root = it_->shared_root,
             .scratch_folders = {paths::libvirt_folder},
             // QEMU's own, and its tables of the guest's pages.
             .memory = guest + guest / 64 + mib(768),
             .limits = TRY(limits_for(*it_)),
             .hides_other_processes = true};
    TRY(add_system());
    TRY(add_disks());
    TRY(add_seed());
    TRY(add_devices());
    const auto domain = it_->bundle.inner() / "domain.xml";
    TRY(os::write_file(domain, domain_xml(it_->job, options.node, fittings_)));
    spec_.mounts.push_back({domain, paths::domain_path});
    return os::write_file(it_->bundle.inner() / "config.json", TRY(oci_config(spec_)), 0600);
  }

 private:
  Result<> add_own_folder(const os::Path& folder, const char* target) {
    if (!os::is_present(folder)) TRY(os::make_own_folder(folder, 0700));
    spec_.mounts.push_back({folder, target, true});
    return os::give_to(folder, spec_.identity.uid);
  }

  /// Programs, and nobody's files.
  Result<> add_system() {
    for (const auto& mount : TRY(host_mounts(spec_.root, std::vector<os::Path>()))) {
      if (mount.source != "/tmp" && !mount.source.native().starts_with("/run/"))
        spec_.mounts.push_back({mount.source, mount.target});
    }
    spec_.mounts.push_back({"/etc", "/etc"});
    spec_.mounts.push_back({it_->options.tools.vm, launch::program_path});
    spec_.mounts.push_back(
        {TRY(it_->spool.make_log(it_->job, spec_.identity)), launch::log_path, true});
    return add_own_folder(sockets_of(it_->bundle), paths::sockets_folder);
  }

  Result<> add_disks() {
    TRY(make_instance_folder(folder_));
    spec_.mounts.push_back({it_->options.vm_images / container_.guest()->file, paths::image_path});
    spec_.mounts.push_back({TRY(vm_system_disk(folder_, container_)), paths::disk_path, true});
    for (const auto& listed : container_.local_disks) {
      TRY(it_->options.check_lists_disk(listed));
      const auto disk = TRY(vm_local_disk(folder_, listed));
      const auto target = fmt::format("{}{}", paths::local_disk_stem, fittings_.local_disks.size());
      fittings_.local_disks.push_back(is_block_file(disk));
      if (fittings_.local_disks.back()) {
        spec_.devices.push_back({disk, target});
      } else {
        TRY(os::give_to(disk, spec_.identity.uid));
        spec_.mounts.push_back({disk, target, true});
      }
    }
    return add_own_folder(folder_ / "firmware", paths::firmware_folder);
  }

  Result<> add_seed() {
    const auto files = it_->bundle.inner() / "seed";
    const auto disk = it_->bundle.inner() / "seed.iso";
    TRY(os::make_own_folder(files, 0700));
    for (const auto& [name, text] : seed_files(container_)) TRY(os::write_file(files / name, text));
    TRY(os::run_tool(
        {"genisoimage", "-quiet", "-volid", "cidata", "-joliet", "-rock", "-output", disk, files},
        "genisoimage"));
    spec_.mounts.push_back({disk, paths::seed_path});
    return {};
  }

  Result<> add_devices() {
    auto nodes = TRY(fittings_.loan.device_nodes(it_->options.driver.sysfs));
    // A device can write to any of the guest's memory at any time.
    spec_.locks_memory = !nodes.empty();
    nodes.emplace_back("/dev/net/tun");
    if (it_->options.node.hypervisor.has_kvm) nodes.emplace_back("/dev/kvm");
    for (const auto& node : nodes) spec_.devices.push_back({node, node});
    return {};
  }

  const Blueprint* it_;
  ContainerSpec container_;
  os::Path folder_;
  Fittings fittings_;
  SandboxSpec spec_;
};

}  // namespace

Result<> build_vm(const Blueprint& blueprint, const device::Loan& loan) {
  return VmBuilder(blueprint, loan).build();
}

bool is_vm_up(const Bundle& bundle) {
  return os::is_present(sockets_of(bundle) / paths::console_socket);
}

Result<os::Fd> connect_to_vm(const Bundle& bundle, VmChannel channel) {
  if (channel == VmChannel::ssh) {
    const auto pid = bundle.init_pid();
    if (!pid) return fail(Code::unavailable, "it has ended");
    return connect_inside(*pid, true, ssh_port);
  }
  // That folder is QEMU's, which could put a link to any socket of the host in it.
  const auto* name = channel == VmChannel::console ? paths::console_socket : paths::vnc_socket;
  const auto socket = TRY(os::open_file(sockets_of(bundle) / name, O_PATH | O_NOFOLLOW));
  return os::connect_to(fmt::format("/proc/self/fd/{}", socket.get()), SOCK_STREAM);
}

std::vector<std::string> missing_vm_packages() {
  std::vector<std::string> missing;
  if (!matches_a_file("/usr/{lib/*,lib64,lib}/libvirt/connection-driver/libvirt_driver_qemu.so"))
    missing.emplace_back("libvirt-daemon-driver-qemu");
  for (const auto& [program, package] :
       {std::pair("qemu-system-x86_64", "qemu-system-x86"), std::pair("qemu-img", "qemu-utils"),
        std::pair("genisoimage", "genisoimage"), std::pair("ip", "iproute2"),
        std::pair("slirp4netns", "slirp4netns")}) {
    if (!os::find_program(program)) missing.emplace_back(package);
  }
  if (!matches_a_file("/usr/share/qemu/firmware/*.json")) missing.emplace_back("ovmf");
  return missing;
}

Result<> check_has_vm_packages() {
  const auto missing = missing_vm_packages();
  if (missing.empty()) return {};
  return fail(Code::unavailable,
              "the server lacks programs that VMs need.\nAsk an administrator for: sudo apt-get "
              "install {}",
              join(missing, " "));
}

bool has_kvm() {
  // Others behind /dev/kvm run only guests that are built for them.
  return (os::is_present("/sys/module/kvm_intel") || os::is_present("/sys/module/kvm_amd")) &&
         os::open_file("/dev/kvm", O_RDWR);
}

}  // namespace tranche::local
