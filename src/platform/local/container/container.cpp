// An image's files are root's and a container's root is not, so the layers are seen through an id-
// mapped mount, and no owner needs a copy. An image may have any libc or none, so `nvidia-smi` and
// `sshd` run in it on the host's loader and libraries.

#include "platform/local/container/container.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "launch/paths.h"
#include "os/library.h"
#include "platform/local/container/mounts.h"
#include "platform/local/storage/disks.h"
#include "platform/local/storage/images.h"

namespace tranche::local {
namespace {

/// The kernel takes 340 ranges, in under a page of text.
constexpr std::size_t most_groups = 128;

os::Path staged(const os::Path& part) {
  return stage / part;
}

/// Root is its owner, so that it has their rights in a volume and no more.
IdMap ids_for(const UnixIdentity& root, std::uint32_t first_id) {
  const IdRange the_rest{1, first_id + 1, ids_of_an_owner - 1};
  return {{{0, root.uid}, the_rest}, {{0, root.gid}, the_rest}};
}

Result<> make_folder_of(const UnixIdentity& owner, const os::Path& path) {
  if (mkdir(path.c_str(), 0755) != 0 && errno != EEXIST)
    return os::cannot("make {}", path.native());
  if (chown(path.c_str(), owner.uid, owner.gid) != 0)
    return os::cannot("give {} away", path.native());
  return {};
}

Result<> add_host_loader(SandboxSpec& spec) {
  Dl_info loader{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number.
  if (dladdr(reinterpret_cast<void*>(getauxval(AT_BASE)), &loader) == 0)
    return fail(Code::internal, "cannot find the host's loader");
  spec.mounts.push_back({loader.dli_fname, launch::host_loader});
  spec.mounts.push_back(
      {TRY(os::Library::open("libc.so.6")).path().parent_path(), launch::host_libraries});
  return {};
}

/// A user namespace cannot make nodes, and the host's may be closed to all but root.
Result<> stage_devices(SandboxSpec& spec) {
  for (int number = 0; auto& node : spec.devices) {
    const auto own = staged(fmt::format("device{}", number++));
    struct stat status{};
    if (stat(node.source.c_str(), &status) != 0 ||
        mknod(own.c_str(), S_IFCHR, status.st_rdev) != 0 || chmod(own.c_str(), 0666) != 0) {
      return os::cannot("copy {}", node.source.native());
    }
    node = {own, node.target, true};
  }
  return {};
}

}  // namespace

UnixIdentity host_identity_of(const Job& job) {
  if (!job.spec.container) return job.spec.identity;
  const auto first = job.spec.container->first_id;
  if (job.spec.container->stands_in) return {first, first};
  auto identity = job.spec.identity;
  if (!job.spec.container->image) return identity;
  if (identity.gid == 0) identity.gid = first;
  std::erase(identity.groups, 0);
  return identity;
}

Result<> add_root_of_image(SandboxSpec& spec, const Job& job, const ContainerSpec& container,
                           const Image& image, const ContainerSources& sources) {
  if (!has_layers_of(image, sources.layers)) {
    return fail(
        Code::unavailable,
        "its image's files are gone.\nAsk an administrator to put them back. If its tag has "
        "not moved, this does too: tranche image pull {}",
        image.reference);
  }
  const auto root = host_identity_of(job);
  auto ids = ids_for(root, container.first_id);
  TRY(mount_own_disk(sources.folder, container.disk, "disk"));
  for (const auto* part : {"disk/upper", "disk/work"}) TRY(make_folder_of(root, part));
  std::vector<os::Path> layers;
  layers.reserve(image.layers.size());
  for (const auto& layer : image.layers) layers.push_back(staged("layers") / layer);
  const auto mounted = bind_with_owners_mapped(sources.layers, "layers", ids).and_then([&] {
    return mount_layers(layers, "disk", "root");
  });
  if (!mounted) {
    return fail(Code::unavailable,
                "{}. Containers take Linux 5.19 or later, and a state folder on ext4, XFS or Btrfs",
                mounted.error().message);
  }

  spec.root = staged("root");
  spec.identity = {};
  for (const auto group : std::set(root.groups.begin(), root.groups.end())) {
    if (group == root.gid || spec.identity.groups.size() == most_groups) continue;
    const auto inside = ids_of_an_owner + static_cast<std::uint32_t>(spec.identity.groups.size());
    spec.identity.groups.push_back(inside);
    ids.gids.push_back({inside, group});
  }
  spec.container_ids = std::move(ids);

  std::vector<device::Mount> volumes;
  for (std::size_t number = 0; const auto& volume : container.volumes) {
    const auto path = staged(fmt::format("volume{}", number));
    TRY(bind(sources.volumes.at(number++), path, !volume.read_only));
    volumes.push_back({path, volume.target, true});
  }
  // One inside another comes after it.
  std::ranges::sort(volumes, {}, &device::Mount::target);
  spec.mounts.insert(spec.mounts.begin(), volumes.begin(), volumes.end());
  return {};
}

Result<> add_driver_to_image(SandboxSpec& spec, launch::LaunchSpec& plan,
                             const device::Driver& driver, bool has_gpu) {
  const os::Path inside = launch::driver_folder;
  for (const auto* folder : {"driver", "driver/bin", "driver/lib64"})
    TRY(os::make_own_folder(folder, 0755));
  TRY(os::make_link("lib64", "driver/lib"));
  for (const auto& file : driver.files) {
    if (os::is_present(file.source)) {
      TRY(bind(file.source, "driver" / file.target, file.writable));
    } else if (has_gpu) {
      return fail(Code::unavailable,
                  "the driver has been changed since the server started: {} is gone.\nAsk an "
                  "administrator to restart the machine.",
                  file.source.native());
    }
  }
  spec.mounts.push_back({staged("driver"), inside, true});
  std::ranges::copy_if(driver.manifests, std::back_inserter(spec.mounts),
                       [](const device::Mount& each) { return os::is_present(each.source); });
  for (const auto& program : driver.programs) {
    if (!os::is_present(program)) continue;
    const auto script = staged("driver/bin") / program.filename();
    TRY(os::write_file(script, launch::hosted_script, 0755));
    spec.mounts.push_back({program, launch::host_programs / program.filename()});
    if (program.filename() == "nvidia-smi") spec.mounts.push_back({script, "/usr/bin/nvidia-smi"});
  }
  plan.search_first = {"PATH=" + (inside / "bin").native(),
                       "LD_LIBRARY_PATH=" + (inside / "lib64").native()};
  TRY(add_host_loader(spec));
  return stage_devices(spec);
}

}  // namespace tranche::local
