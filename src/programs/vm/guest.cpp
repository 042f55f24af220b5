#include "programs/vm/guest.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include <libvirt/libvirt.h>
#include <libvirt/virterror.h>

#include "core/text.h"
#include "launch/vm_paths.h"
#include "os/library.h"

namespace tranche::vm {
namespace {

namespace paths = launch::vm;

#define TRANCHE_LIBVIRT_CALLS(X)   \
  X(virSetErrorFunc)               \
  X(virGetLastErrorMessage)        \
  X(virEventRegisterDefaultImpl)   \
  X(virEventRunDefaultImpl)        \
  X(virConnectOpen)                \
  X(virConnectDomainEventRegister) \
  X(virDomainCreateXML)            \
  X(virDomainGetBlockInfo)         \
  X(virDomainBlockResize)          \
  X(virDomainResume)               \
  X(virDomainShutdownFlags)

struct Libvirt {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a member's name.
#define TRANCHE_MEMBER(name) decltype(&::name) name = nullptr;
  TRANCHE_LIBVIRT_CALLS(TRANCHE_MEMBER)
#undef TRANCHE_MEMBER

  Result<> load() {
    const auto library = TRY(os::Library::open("libvirt.so.0"));
#define TRANCHE_BIND(name) TRY(library.bind(#name, name));
    TRANCHE_LIBVIRT_CALLS(TRANCHE_BIND)
#undef TRANCHE_BIND
    virSetErrorFunc(nullptr, [](void* /*data*/, virErrorPtr /*error*/) {});
    return {};
  }

  [[nodiscard]] Result<> check(bool has_worked) const {
    if (has_worked) return {};
    std::string message(trim(virGetLastErrorMessage()));
    std::ranges::replace(message, '\n', ' ');
    return fail(Code::unavailable, "libvirt says: {}", message);
  }

  /// It may be larger already, if the store is from a backup. QEMU would cut it short.
  [[nodiscard]] Result<> grow_system_disk(virDomainPtr domain, Bytes size) const {
    const auto wanted = static_cast<unsigned long long>(size.count);
    virDomainBlockInfo disk{};
    TRY(check(virDomainGetBlockInfo(domain, paths::system_disk_target, &disk, 0) == 0));
    return check(disk.capacity >= wanted ||
                 virDomainBlockResize(domain, paths::system_disk_target, wanted,
                                      VIR_DOMAIN_BLOCK_RESIZE_BYTES) == 0);
  }
};

Result<> configure() {
  const os::Path root = paths::libvirt_folder;
  TRY(os::make_own_folder(root / "etc", 0700));
  // Otherwise it needs virtlogd.
  TRY(os::write_file(root / "etc/qemu.conf", "stdio_handler = \"file\"\n"));
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread yet.
  setenv("LIBVIRT_LOG_OUTPUTS", "4:file:/dev/null", 1);
  return {};
}

std::string last_words_of_qemu() {
  const auto logs = os::Path(paths::libvirt_folder) / "log/qemu";
  std::string words = "it gave no reason";
  for (const auto& name : os::names_in(logs)) {
    const auto log = os::read_file(logs / name).value_or("");
    for (const auto line : split(log, '\n')) {
      if (line.find("qemu-system-x86_64: ") != std::string_view::npos) words = line;
    }
  }
  return words;
}

}  // namespace

struct Guest::Parts {
  Libvirt calls;
  virDomainPtr domain = nullptr;
  std::atomic<bool> has_powered_off = false;
  os::Bell stopped;

  static int note_event(virConnectPtr /*connection*/, virDomainPtr /*domain*/, int event,
                        int detail, void* data) {
    auto* parts = static_cast<Parts*>(data);
    // A signal to QEMU is a shutdown too, but the host's.
    if (event == VIR_DOMAIN_EVENT_SHUTDOWN && detail == VIR_DOMAIN_EVENT_SHUTDOWN_GUEST)
      parts->has_powered_off = true;
    if (event == VIR_DOMAIN_EVENT_STOPPED) parts->stopped.ring();
    return 0;
  }
};

Result<Guest> Guest::start(const std::string& domain_xml, Bytes disk) {
  static auto* const parts = new Parts;
  const auto& calls = parts->calls;
  TRY(configure());
  TRY(parts->calls.load());
  TRY(calls.check(calls.virEventRegisterDefaultImpl() == 0));
  std::thread([&calls] {
    while (true) calls.virEventRunDefaultImpl();
  }).detach();
  auto* connection =
      calls.virConnectOpen(fmt::format("qemu:///embed?root={}", paths::libvirt_folder).c_str());
  TRY(calls.check(connection != nullptr));
  TRY(calls.check(
      calls.virConnectDomainEventRegister(connection, Parts::note_event, parts, nullptr) >= 0));
  parts->domain = calls.virDomainCreateXML(connection, domain_xml.c_str(), VIR_DOMAIN_START_PAUSED);
  TRY(calls.check(parts->domain != nullptr));
  TRY(calls.grow_system_disk(parts->domain, disk));
  TRY(calls.check(calls.virDomainResume(parts->domain) == 0));
  Guest guest;
  guest.parts_ = parts;
  return guest;
}

void Guest::ask_to_shut_down() const {
  parts_->calls.virDomainShutdownFlags(parts_->domain, VIR_DOMAIN_SHUTDOWN_ACPI_POWER_BTN);
}

int Guest::stopped() const {
  return parts_->stopped.fd();
}

Result<> Guest::outcome() const {
  if (parts_->has_powered_off) return {};
  return fail(Code::unavailable, "QEMU ended: {}", last_words_of_qemu());
}

}  // namespace tranche::vm
