// The end-to-end tests move jobs under the machine's own cgroups. This one has cgroups v2 wherever
// those are mounted, even beside v1.

#include "platform/local/sandbox/device_rules.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <array>
#include <bit>

#include <gtest/gtest.h>

#include "os/process.h"
#include "os/secrets.h"

namespace tranche::test {
namespace {

/// As an OCI runtime would: only the device 1:3, which is /dev/null, may be opened.
bool allow_only_null(const os::Path& cgroup) {
  const std::array<bpf_insn, 6> program{{
      {BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1, offsetof(bpf_cgroup_dev_ctx, minor), 0},
      {BPF_JMP | BPF_JNE | BPF_K, BPF_REG_2, 0, 2, 3},
      {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 1},
      {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
      {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0},
      {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
  }};
  auto load = std::bit_cast<bpf_attr>(std::array<char, sizeof(bpf_attr)>{});
  auto attach = load;
  load.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  load.insn_cnt = program.size();
  load.insns = reinterpret_cast<std::uintptr_t>(program.data());
  load.license = reinterpret_cast<std::uintptr_t>("");
  const os::Fd loaded(static_cast<int>(syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load)));
  const auto folder = os::open_file(cgroup, O_RDONLY | O_DIRECTORY).value();
  attach.target_fd = static_cast<std::uint32_t>(folder.get());
  attach.attach_bpf_fd = static_cast<std::uint32_t>(loaded.get());
  attach.attach_type = BPF_CGROUP_DEVICE;
  attach.attach_flags = BPF_F_ALLOW_MULTI;
  return syscall(SYS_bpf, BPF_PROG_ATTACH, &attach, sizeof attach) == 0;
}

std::string openable_in(const os::Path& cgroup) {
  const auto* script =
      "echo $$ > $0/cgroup.procs; for it in null zero full; do (: < /dev/$it) 2>&- && printf $it; "
      "done";
  return os::run({"/bin/sh", "-c", script, cgroup}).value().output;
}

TEST(DeviceRules, UnderCgroupsV2OnlyTheNamedDevicesChange) {
  const os::Path root =
      os::is_present("/sys/fs/cgroup/unified") ? "/sys/fs/cgroup/unified" : "/sys/fs/cgroup";
  if (geteuid() != 0 || !os::is_present(root / "cgroup.controllers"))
    GTEST_SKIP() << "it needs root and cgroups v2: sudo scripts/test";
  const auto cgroup = root / ("tranche-test-" + os::random_hex(8));
  ASSERT_EQ(mkdir(cgroup.c_str(), 0755), 0);
  const std::array null{makedev(1, 3)};
  const std::array zero{makedev(1, 5)};
  const std::array full{makedev(1, 7)};
  EXPECT_FALSE(local::change_device_rules(cgroup, zero, {})) << "it has no rules to change";
  EXPECT_TRUE(allow_only_null(cgroup));
  EXPECT_EQ(openable_in(cgroup), "null");
  EXPECT_TRUE(local::change_device_rules(cgroup, zero, {}));
  EXPECT_EQ(openable_in(cgroup), "nullzero");
  EXPECT_TRUE(local::change_device_rules(cgroup, full, zero));
  EXPECT_EQ(openable_in(cgroup), "nullfull");
  EXPECT_TRUE(local::change_device_rules(cgroup, zero, null));
  EXPECT_EQ(openable_in(cgroup), "zerofull");
  EXPECT_EQ(rmdir(cgroup.c_str()), 0);
}

}  // namespace
}  // namespace tranche::test
