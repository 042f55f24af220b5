#include "device/driver_files.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <gmock/gmock.h>

#include "device/nodes.h"
#include "tests/unit/scratch.h"

namespace tranche::device {
namespace {

class DriverRoot : public testing::Test {
 protected:
  [[nodiscard]] os::Path place(const os::Path& path) const {
    create_directories((root / path).parent_path());
    return root / path;
  }
  void file(const os::Path& path, std::string_view text = "") const {
    ASSERT_TRUE(os::write_file(place(path), text));
  }
  void link(const os::Path& path, const os::Path& target) const {
    ASSERT_TRUE(os::make_link(target, place(path)));
  }
  [[nodiscard]] std::vector<std::string> listed(const std::vector<Mount>& mounts) const {
    std::vector<std::string> lines;
    lines.reserve(mounts.size());
    for (const auto& each : mounts)
      lines.push_back(each.target.native() + " " + each.source.lexically_relative(root).native());
    return lines;
  }

  test::Scratch scratch;
  os::Path root = scratch.path;
};

TEST_F(DriverRoot, DebiansAbsoluteLinksAndSplitFoldersAreFollowedInsideIt) {
  const os::Path lib = "usr/lib/x86_64-linux-gnu";
  file(lib / "nvidia/current/libnvidia-ml.so.535.1");
  link(lib / "nvidia/current/libnvidia-ml.so.1", "libnvidia-ml.so.535.1");
  link(lib / "libnvidia-ml.so.1", "/etc/alternatives/nvml");
  link("etc/alternatives/nvml", "/" / lib / "nvidia/current/libnvidia-ml.so.1");
  file(lib / "libnvidia-glcore.so.535.1");
  file(lib / "libnvidia-egl-gbm.so.1");
  file(lib / "libcudart.so.12");
  file("usr/lib/nvidia/current/nvidia-smi");
  link("usr/bin/nvidia-smi", "/etc/alternatives/smi");
  link("etc/alternatives/smi", "../../usr/lib/nvidia/current/nvidia-smi");

  Driver driver;
  find_driver_files(driver, root, find_nvml(root).value());
  EXPECT_THAT(
      listed(driver.files),
      testing::UnorderedElementsAre(
          "lib64/libnvidia-ml.so.1 usr/lib/x86_64-linux-gnu/nvidia/current/libnvidia-ml.so.535.1",
          "lib64/libnvidia-ml.so.535.1 "
          "usr/lib/x86_64-linux-gnu/nvidia/current/libnvidia-ml.so.535.1",
          "lib64/libnvidia-glcore.so.535.1 usr/lib/x86_64-linux-gnu/libnvidia-glcore.so.535.1",
          "lib64/libnvidia-egl-gbm.so.1 usr/lib/x86_64-linux-gnu/libnvidia-egl-gbm.so.1"));
  EXPECT_THAT(driver.programs, testing::ElementsAre(root / "usr/lib/nvidia/current/nvidia-smi"));
}

TEST_F(DriverRoot, NoLinkLeadsOutOfItOrRoundForEver) {
  link("out", "../../../../../bin/sh");
  link("loop", "/loop");
  EXPECT_FALSE(resolved_in(root, root / "out"));
  EXPECT_FALSE(resolved_in(root, root / "loop"));
}

TEST_F(DriverRoot, OnlyNvidiasManifestsGoWhereLoadersLook) {
  for (const auto* path :
       {"usr/share/glvnd/egl_vendor.d/10_nvidia.json", "usr/share/glvnd/egl_vendor.d/50_mesa.json",
        "usr/share/vulkan/icd.d/nvidia_icd.json", "etc/OpenCL/vendors/nvidia.icd",
        "usr/share/nvidia/nvoptix.bin", "usr/share/nvidia/nvidia-application-profiles"})
    file(path);
  EXPECT_THAT(listed(find_manifests(root)),
              testing::UnorderedElementsAre(
                  "/usr/share/glvnd/egl_vendor.d/10_nvidia.json "
                  "usr/share/glvnd/egl_vendor.d/10_nvidia.json",
                  "/etc/vulkan/icd.d/nvidia_icd.json usr/share/vulkan/icd.d/nvidia_icd.json",
                  "/etc/OpenCL/vendors/nvidia.icd etc/OpenCL/vendors/nvidia.icd",
                  "/usr/share/nvidia/nvoptix.bin usr/share/nvidia/nvoptix.bin"));
}

TEST_F(DriverRoot, MissingNodesAreMadeWithTheNumbersOfTheirModules) {
  const Driver driver{.device_folder = root / "dev", .device_table = root / "devices"};
  file("devices", "Character devices:\n195 nvidia-frontend\n");
  EXPECT_THAT(make_missing_nodes(driver).error().message,
              testing::HasSubstr("modprobe nvidia-uvm"));
  if (geteuid() != 0) GTEST_SKIP() << "making nodes needs root: sudo scripts/test";

  file("devices", "Character devices:\n195 nvidia-frontend\n 511 nvidia-uvm\n");
  ASSERT_TRUE(make_missing_nodes(driver));
  ASSERT_TRUE(ensure_node_of(driver, {.minor = 3}));
  for (const auto& [name, number] :
       {std::pair("nvidia-uvm", makedev(511, 0)), std::pair("nvidia-uvm-tools", makedev(511, 1)),
        std::pair("nvidiactl", makedev(195, 255)), std::pair("nvidia3", makedev(195, 3))}) {
    struct stat status{};
    ASSERT_EQ(stat((root / "dev" / name).c_str(), &status), 0) << name;
    EXPECT_EQ(status.st_rdev, number) << name;
  }
}

}  // namespace
}  // namespace tranche::device
