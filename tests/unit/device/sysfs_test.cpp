#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "device/loan.h"
#include "device/mdev.h"
#include "device/pci.h"
#include "tests/unit/scratch.h"

namespace tranche::test {
namespace {

using testing::ElementsAre;

/// Only its layout. tests/e2e/instances/test_passthrough.py has a real kernel's.
struct Sysfs : Scratch {
  void put(const os::Path& file, const std::string& text) const {
    create_directories((devices / file).parent_path());
    EXPECT_TRUE(os::write_file(devices / file, text));
  }

  void add_function(const std::string& address, const char* its_class, int group) const {
    put(os::Path(address) / "class", fmt::format("0x{}00\n", its_class));
    const auto folder = path / "kernel/iommu_groups" / std::to_string(group);
    create_directories(folder / "devices" / address);
    create_symlink(folder, devices / address / "iommu_group");
  }

  void add_type(const os::Path& folder, const char* name, int mebibytes, int available) const {
    put(folder / "name", fmt::format("{}\n", name));
    put(folder / "description",
        fmt::format("num_heads=4, frl_config=60, framebuffer={}M, max_resolution=7680x4320, "
                    "max_instance={}\n",
                    mebibytes, 24576 / mebibytes));
    put(folder / "available_instances", fmt::format("{}\n", available));
    put(folder / "create", "");
  }

  os::Path devices = path / "bus/pci/devices";
};

TEST(Sysfs, AnAddressIsReadAsNvmlAndLspciWriteIt) {
  for (const auto* typed : {"00000000:3B:00.0", "3b:00.0", " 0000:3b:00.0 "})
    EXPECT_EQ(device::pci_address(typed), "0000:3b:00.0");
  for (const auto* typed : {"", "3b:00", "../../x:00.0", "0000:3b:00.9"})
    EXPECT_FALSE(device::pci_address(typed)) << typed;
}

TEST(Sysfs, ACardTakesItsOwnFunctionsAndNoOtherDevice) {
  const Sysfs sysfs;
  sysfs.add_function("0000:3a:00.0", "0604", 1);
  sysfs.add_function("0000:3b:00.0", "0300", 1);
  sysfs.add_function("0000:3b:00.1", "0403", 1);
  const device::PciBus bus(sysfs.path);
  EXPECT_THAT(bus.with_their_groups({"0000:3b:00.0"}).value(),
              ElementsAre("0000:3b:00.0", "0000:3b:00.1"));
  sysfs.add_function("0000:3c:00.0", "0c03", 1);
  EXPECT_EQ(bus.with_their_groups({"0000:3b:00.0"}).error().message,
            "IOMMU group 1 cannot be split, and also has 0000:3c:00.0 (with no driver)");
  sysfs.put("0000:4b:00.0/class", "0x030000\n");
  EXPECT_EQ(bus.with_their_groups({"0000:4b:00.0"}).error().message, "the machine's IOMMU is off");
}

TEST(Sysfs, AVgpuIsMadeOnAFunctionThatHasRoomAndIsRemoved) {
  const Sysfs sysfs;
  const os::Path card = "0000:3b:00.0";
  const auto free = card / "virtfn1/mdev_supported_types/nvidia-592";
  sysfs.add_type(card / "virtfn0/mdev_supported_types/nvidia-592", "NVIDIA A10-4Q", 4096, 0);
  sysfs.add_type(card / "virtfn0/mdev_supported_types/nvidia-596", "NVIDIA A10-24Q", 24576, 0);
  sysfs.add_type(free, "NVIDIA A10-4Q", 4096, 1);
  const device::MdevBus bus(sysfs.path);
  EXPECT_THAT(bus.types_of(card),
              ElementsAre(VgpuType{"A10-4Q", gib(4), 6}, VgpuType{"A10-24Q", gib(24), 1}));
  EXPECT_FALSE(bus.create(card, "A10-24Q", "other"));

  const device::Loan loan{.vgpus = {{"uuid", {card, "A10-4Q"}}}};
  ASSERT_TRUE(loan.write(sysfs.path / "record"));
  const auto stored = device::Loan::read(sysfs.path / "record").value();
  EXPECT_TRUE(stored.lend(sysfs.path));
  EXPECT_EQ(os::read_file(sysfs.devices / free / "create"), "uuid");
  sysfs.put(bus.folder_of("uuid") / "remove", "");
  EXPECT_TRUE(stored.take_back(sysfs.path));
  EXPECT_EQ(os::read_file(bus.folder_of("uuid") / "remove"), "1");
}

}  // namespace
}  // namespace tranche::test
