// Under cgroups v2 the rules are a BPF program, which the OCI runtime made. It is read back, and is
// replaced by one that first answers for the devices in question and then does as it did.

#include "platform/local/sandbox/device_rules.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <array>
#include <bit>
#include <vector>

namespace tranche::local {
namespace {

using Program = std::vector<bpf_insn>;

// NOLINTBEGIN(cppcoreguidelines-pro-type-union-access): the kernel's one argument is a union.
int call_bpf(bpf_cmd command, bpf_attr& attributes) {
  return static_cast<int>(syscall(SYS_bpf, command, &attributes, sizeof attributes));
}

/// All of it, as the kernel demands. Braces would clear only its first member.
bpf_attr blank_attributes() {
  return std::bit_cast<bpf_attr>(std::array<char, sizeof(bpf_attr)>{});
}

std::uint64_t address_of(const void* data) {
  return reinterpret_cast<std::uintptr_t>(data);
}

void add_answer(Program& program, dev_t device, bool is_allowed) {
  const auto load = [](std::size_t offset) {
    return bpf_insn{BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1,
                    static_cast<std::int16_t>(offset), 0};
  };
  const auto skip_unless = [](unsigned value, std::int16_t count) {
    return bpf_insn{BPF_JMP | BPF_JNE | BPF_K, BPF_REG_2, 0, count, static_cast<int>(value)};
  };
  constexpr int bits_of_the_type = 0xFFFF;
  program.insert(program.end(), {load(offsetof(bpf_cgroup_dev_ctx, access_type)),
                                 {BPF_ALU | BPF_AND | BPF_K, BPF_REG_2, 0, 0, bits_of_the_type},
                                 skip_unless(BPF_DEVCG_DEV_CHAR, 6),
                                 load(offsetof(bpf_cgroup_dev_ctx, major)),
                                 skip_unless(major(device), 4),
                                 load(offsetof(bpf_cgroup_dev_ctx, minor)),
                                 skip_unless(minor(device), 2),
                                 {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, is_allowed ? 1 : 0},
                                 {BPF_JMP | BPF_EXIT, 0, 0, 0, 0}});
}

Result<Program> instructions_of(const os::Fd& loaded) {
  Program program;
  // The first call gives only the length.
  for (int call = 0; call < 2; ++call) {
    bpf_prog_info info{};
    info.xlated_prog_len = static_cast<std::uint32_t>(program.size() * sizeof(bpf_insn));
    info.xlated_prog_insns = address_of(program.data());
    auto attributes = blank_attributes();
    attributes.info = {static_cast<std::uint32_t>(loaded.get()), sizeof info, address_of(&info)};
    if (call_bpf(BPF_OBJ_GET_INFO_BY_FD, attributes) != 0)
      return os::cannot("read the sandbox's device rules");
    if (info.xlated_prog_len == 0 || (call > 0 && info.xlated_prog_insns == 0))
      return fail(Code::unavailable, "the kernel hides the sandbox's device rules");
    program.resize(info.xlated_prog_len / sizeof(bpf_insn));
  }
  return program;
}

/// The new one is attached before the old one goes, so there is never a moment with no rules.
Result<> put_in_front(const os::Fd& cgroup, std::uint32_t id, std::uint32_t flags,
                      Program program) {
  auto finding = blank_attributes();
  finding.prog_id = id;
  const os::Fd old(call_bpf(BPF_PROG_GET_FD_BY_ID, finding));
  if (!old) return os::cannot("find the sandbox's device rules");
  const auto rest = TRY(instructions_of(old));
  program.insert(program.end(), rest.begin(), rest.end());

  auto loading = blank_attributes();
  loading.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  loading.insn_cnt = static_cast<std::uint32_t>(program.size());
  loading.insns = address_of(program.data());
  loading.license = address_of("");
  const os::Fd loaded(call_bpf(BPF_PROG_LOAD, loading));
  if (!loaded) return os::cannot("load new device rules");

  const auto change = [&](bpf_cmd command, const os::Fd& which, std::uint32_t how) {
    auto attributes = blank_attributes();
    attributes.target_fd = static_cast<std::uint32_t>(cgroup.get());
    attributes.attach_bpf_fd = static_cast<std::uint32_t>(which.get());
    attributes.attach_type = BPF_CGROUP_DEVICE;
    attributes.attach_flags = how;
    return call_bpf(command, attributes) == 0;
  };
  if (!change(BPF_PROG_ATTACH, loaded, flags) ||
      ((flags & BPF_F_ALLOW_MULTI) != 0 && !change(BPF_PROG_DETACH, old, 0)))
    return os::cannot("change the sandbox's device rules");
  return {};
}

Result<> put_in_front_of_all(const os::Path& folder, const Program& answers) {
  const auto cgroup = TRY(os::open_file(folder, O_RDONLY | O_DIRECTORY));
  std::array<std::uint32_t, 64> ids{};
  auto attributes = blank_attributes();
  auto& query = attributes.query;
  query.target_fd = static_cast<std::uint32_t>(cgroup.get());
  query.attach_type = BPF_CGROUP_DEVICE;
  query.prog_ids = address_of(ids.data());
  query.prog_cnt = ids.size();
  if (call_bpf(BPF_PROG_QUERY, attributes) != 0)
    return os::cannot("list the sandbox's device rules");
  if (query.prog_cnt == 0) return fail(Code::unavailable, "the sandbox has no device rules");
  for (const auto id : std::span(ids).first(query.prog_cnt))
    TRY(put_in_front(cgroup, id, query.attach_flags, answers));
  return {};
}
// NOLINTEND(cppcoreguidelines-pro-type-union-access)

Result<> write_rules(const os::Path& path, std::span<const dev_t> devices, const char* access) {
  const auto file = TRY(os::open_file(path, O_WRONLY));
  for (const auto device : devices) {
    if (!os::write_all(file.get(), fmt::format("c {}:{} {}", major(device), minor(device), access)))
      return os::cannot("change the sandbox's device rules");
  }
  return {};
}

}  // namespace

Result<> change_device_rules(const os::Path& cgroup, std::span<const dev_t> allowed,
                             std::span<const dev_t> denied) {
  if (os::is_present(cgroup / "devices.allow")) {
    TRY(write_rules(cgroup / "devices.deny", denied, "rwm"));
    return write_rules(cgroup / "devices.allow", allowed, "rw");
  }
  Program answers;
  for (const auto device : allowed) add_answer(answers, device, true);
  for (const auto device : denied) add_answer(answers, device, false);
  return put_in_front_of_all(cgroup, answers);
}

}  // namespace tranche::local
