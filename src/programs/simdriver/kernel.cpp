#include "programs/simdriver/kernel.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <map>
#include <mutex>
#include <span>

#include "launch/paths.h"
#include "programs/simdriver/ledger.h"

namespace tranche::sim {
namespace {

/// Stands for /dev/nvidiactl. No real descriptor is negative, so none can be mistaken for it.
constexpr int control_fd = -195;
constexpr std::uint64_t page_size = std::uint64_t{2} << 20U;

std::size_t read_file(const std::string& path, void* buffer, std::size_t size) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return 0;
  const auto length = read(fd, buffer, size);
  close(fd);
  return length > 0 ? static_cast<std::size_t>(length) : 0;
}

/// This process's driver objects.
class Resources {
 public:
  std::uint32_t allocate(rm::NewObject& object) {
    if (object.object_class == rm::class_client) {
      object.handle = ++last_client_;
      return rm::status_ok;
    }
    Object made;
    if (object.object_class == rm::class_device) {
      made.card = static_cast<rm::DeviceParameters*>(object.parameters)->device;
      if (std::ranges::count(visible_cards(), made.card) == 0) return rm::status_not_found;
    } else {
      const auto parent = objects_.find({object.client, object.parent});
      if (parent == objects_.end()) return rm::status_not_found;
      made.card = parent->second.card;
    }
    if (object.object_class == rm::class_video_memory) {
      auto& size = static_cast<rm::MemoryParameters*>(object.parameters)->size;
      if (size > machine().cards.at(made.card).total_bytes) return rm::status_no_memory;
      size = (size + page_size - 1) / page_size * page_size;
      made.bytes = static_cast<std::int64_t>(size);
      if (!hold(made.card, made.bytes)) return rm::status_no_memory;
    }
    objects_[{object.client, object.handle}] = made;
    return rm::status_ok;
  }

  std::uint32_t release(const rm::Free& call) {
    const auto object = objects_.extract({call.client, call.handle});
    if (!object) return rm::status_not_found;
    hold(object.mapped().card, -object.mapped().bytes);
    return rm::status_ok;
  }

  [[nodiscard]] std::uint32_t report(const rm::Control& call) const {
    const auto object = objects_.find({call.client, call.handle});
    if (object == objects_.end() || call.command != rm::FrameBufferInfo::command) {
      return rm::status_not_found;
    }
    const auto card = object->second.card;
    const auto& facts = machine().cards.at(card);
    auto& info = *static_cast<rm::FrameBufferInfo*>(call.parameters);
    for (auto& [index, kib] : std::span(info.entries).first(info.count)) {
      std::uint64_t bytes = 0;
      if (index == rm::index_total_ram) bytes = facts.total_bytes;
      if (index == rm::index_heap) bytes = facts.total_bytes - facts.reserved_bytes;
      if (index == rm::index_heap_free) bytes = free_bytes_of(card);
      kib = static_cast<std::uint32_t>(bytes / 1024);
    }
    return rm::status_ok;
  }

 private:
  struct Object {
    std::uint32_t card = 0;
    std::int64_t bytes = 0;
  };

  rm::Handle last_client_ = 0xC1D00000;
  std::map<std::pair<rm::Handle, rm::Handle>, Object> objects_;
};

long answer(unsigned request, void* argument) {
  static std::mutex mutex;
  static Resources resources;
  const std::scoped_lock locked(mutex);
  if (request == rm::request_of<rm::Alloc>) {
    auto& call = *static_cast<rm::Alloc*>(argument);
    call.status = resources.allocate(call.object);
  } else if (request == rm::request_of<rm::Free>) {
    auto& call = *static_cast<rm::Free*>(argument);
    call.status = resources.release(call);
  } else if (request == rm::request_of<rm::Control>) {
    auto& call = *static_cast<rm::Control*>(argument);
    call.status = resources.report(call);
  } else {
    errno = EINVAL;
    return -1;
  }
  return 0;
}

/// What libc's `syscall` does. Finding libc's own with `dlsym` could allocate, and an allocator
/// may itself call `syscall`.
long enter_kernel(long number, const std::array<long, 6>& arguments) {
#ifdef __x86_64__
  // NOLINTBEGIN(misc-const-correctness): the instruction uses them.
  register long r10 asm("r10") = arguments[3];
  register long r8 asm("r8") = arguments[4];
  register long r9 asm("r9") = arguments[5];
  long result = number;
  // NOLINTEND(misc-const-correctness)
  asm volatile("syscall"
               : "+a"(result)
               : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
#else
#error "The stand-in driver enters the kernel only on x86-64."
#endif
  constexpr long last_errno = 4095;
  if (result >= 0 || result < -last_errno) return result;
  errno = static_cast<int>(-result);
  return -1;
}

}  // namespace

const std::string& home() {
  static const std::string folder = [] {
    Dl_info info{};
    dladdr(&control_fd, &info);
    const std::string library = info.dli_fname;
    const auto above = library.substr(0, library.rfind('/')) + "/..";
    return access((above + "/state/machine").c_str(), F_OK) == 0 ? above : launch::driver_folder;
  }();
  return folder;
}

const Machine& machine() {
  static const Machine loaded = [] {
    Machine read{};
    const bool whole = read_file(home() + "/state/machine", &read, sizeof read) == sizeof read;
    return whole ? read : Machine{};
  }();
  return loaded;
}

bool can_open_node(const std::string& name) {
  const auto own_nodes = home() + "/dev/";
  const bool is_on_the_host = access(own_nodes.c_str(), F_OK) == 0;
  const auto nodes = is_on_the_host ? own_nodes : "/dev/";
  // There, and nowhere else, NVIDIA's libraries make a node that is missing.
  if (is_on_the_host && access((nodes + name).c_str(), F_OK) != 0) return true;
  // The kernel puts `access` to the device cgroup too, as it would an `open`.
  return access((nodes + name).c_str(), R_OK | W_OK) == 0;
}

namespace {

bool is_with_a_vm(std::uint32_t card) {
  const std::string address = machine().devices.at(card).data();
  return !address.empty() &&
         access(("/sys/bus/pci/drivers/vfio-pci/" + address).c_str(), F_OK) == 0;
}

}  // namespace

std::vector<std::uint32_t> visible_cards() {
  std::vector<std::uint32_t> visible;
  for (std::uint32_t card = 0; card < machine().card_count; ++card) {
    if (can_open_node("nvidia" + std::to_string(machine().cards.at(card).minor)) &&
        !is_with_a_vm(card))
      visible.push_back(card);
  }
  return visible;
}

std::string fault_file_of(std::uint32_t card) {
  return home() + "/state/faults/" + std::to_string(card);
}

std::string fault_of(std::uint32_t card) {
  std::string words(32, '\0');
  words.resize(read_file(fault_file_of(card), words.data(), words.size()));
  return words.substr(0, words.find('\n'));
}

void call_driver(unsigned request, void* argument) {
  // Under the guard the call comes back in through `syscall`, below. Without one, libc takes it
  // straight to the real kernel, which turns the descriptor down.
  if (ioctl(control_fd, request, argument) < 0 && errno == EBADF) answer(request, argument);
}

}  // namespace tranche::sim

// NOLINTNEXTLINE(cert-dcl50-cpp, readability-inconsistent-declaration-parameter-name): libc's.
extern "C" __attribute__((visibility("default"))) long syscall(long number, ...) noexcept {
  std::array<long, 6> arguments{};
  va_list rest;
  va_start(rest, number);
  for (auto& argument : arguments) argument = va_arg(rest, long);
  va_end(rest);
  if (number == SYS_ioctl && static_cast<int>(arguments[0]) == tranche::sim::control_fd) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): system calls pass pointers as integers.
    auto* argument = reinterpret_cast<void*>(arguments[2]);
    return tranche::sim::answer(static_cast<unsigned>(arguments[1]), argument);
  }
  return tranche::sim::enter_kernel(number, arguments);
}
