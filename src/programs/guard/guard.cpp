#include "programs/guard/guard.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <span>
#include <string_view>

namespace tranche::guard {
namespace {

class Locked {
 public:
  explicit Locked(pthread_mutex_t& mutex) : mutex_(&mutex) { pthread_mutex_lock(mutex_); }
  ~Locked() { pthread_mutex_unlock(mutex_); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

 private:
  pthread_mutex_t* mutex_;
};

/// The argument, if the call is this one in a layout that we know.
template <typename Argument>
Argument* as(const Call& call) {
  const bool matches =
      _IOC_NR(call.request) == Argument::number && _IOC_SIZE(call.request) == sizeof(Argument);
  return matches ? static_cast<Argument*>(call.argument) : nullptr;
}

struct Allocation {
  rm::NewObject* object;
  std::uint32_t* status;
};

std::optional<Allocation> as_allocation(const Call& call) {
  if (auto* alloc = as<rm::Alloc>(call)) return Allocation{&alloc->object, &alloc->status};
  if (auto* alloc = as<rm::ShortAlloc>(call)) return Allocation{&alloc->object, &alloc->status};
  return std::nullopt;
}

/// A call that may get video memory, from a driver whose layout we cannot read.
bool is_unreadable_allocation(const Call& call) {
  const auto number = _IOC_NR(call.request);
  if (number == rm::Heap::number) return as<rm::Heap>(call) == nullptr;
  return number == rm::Alloc::number && !as_allocation(call) &&
         _IOC_SIZE(call.request) >= sizeof(rm::NewObject) &&
         static_cast<rm::NewObject*>(call.argument)->object_class == rm::class_video_memory;
}

int refuse_unreadable() {
  errno = EINVAL;
  return -1;
}

std::span<rm::FrameBufferEntry> frame_buffer_entries(const rm::Control& control) {
  if (control.parameters == nullptr) return {};
  if (control.command == rm::FrameBufferInfoByPointer::command &&
      control.parameters_size == sizeof(rm::FrameBufferInfoByPointer)) {
    const auto* info = static_cast<rm::FrameBufferInfoByPointer*>(control.parameters);
    return {info->entries, info->count};
  }
  if (control.command == rm::FrameBufferInfo::command && control.parameters_size > 0) {
    auto* info = static_cast<rm::FrameBufferInfo*>(control.parameters);
    const std::size_t room = control.parameters_size / sizeof(rm::FrameBufferEntry);
    return {info->entries.data(), std::min<std::size_t>(info->count, room)};
  }
  return {};
}

std::size_t in_pages(std::size_t length) {
  const auto page = static_cast<std::size_t>(getpagesize());
  return (length + page - 1) / page * page;
}

std::optional<std::uint64_t> read_cap(const char* path) {
  const int fd = ::open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return std::nullopt;
  std::array<char, 24> text{};
  const auto length = read(fd, text.data(), text.size());
  close(fd);
  std::uint64_t cap = 0;
  if (length <= 0 || std::from_chars(text.data(), text.data() + length, cap).ec != std::errc()) {
    return std::nullopt;
  }
  return cap;
}

}  // namespace

// Not `dlsym(RTLD_NEXT)`, which would tie the library to glibc 2.34.
int Call::forward() const {
  return static_cast<int>(syscall(SYS_ioctl, fd, request, argument));
}

bool Map::is_of_managed_memory() const {
  if (fd < 0 || (flags & MAP_SHARED) == 0 || (flags & MAP_ANONYMOUS) != 0) return false;
  std::array<char, 32> link{};
  std::array<char, 32> target{};
  (void)std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", fd);
  const int error = errno;
  const auto size = readlink(link.data(), target.data(), target.size());
  errno = error;
  const std::string_view name(target.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  // A memfd is what the stand-in driver has for the device.
  return name == "/dev/nvidia-uvm" || name.starts_with("/memfd:nvidia-uvm");
}

void* Map::forward() const {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number.
  return reinterpret_cast<void*>(
      syscall(SYS_mmap, address, length, long{protection}, long{flags}, long{fd}, offset));
}

int forward_unmap(void* address, std::size_t length) {
  return static_cast<int>(syscall(SYS_munmap, address, length));
}

void Guard::refund_managed(void* address, std::size_t length) {
  tally_.refund_all(mappings_.remove(reinterpret_cast<std::uintptr_t>(address), in_pages(length)));
}

void* Guard::map_managed(const Map& map) {
  const auto bytes = in_pages(map.length);
  const Locked locked(mappings_mutex_);
  if (!tally_.try_charge_all(bytes, cap_)) {
    errno = ENOMEM;
    return MAP_FAILED;
  }
  void* address = map.forward();
  if (address == MAP_FAILED) {
    tally_.refund_all(bytes);
    return address;
  }
  refund_managed(address, bytes);
  // One that cannot be remembered stays charged.
  (void)mappings_.add(reinterpret_cast<std::uintptr_t>(address), bytes);
  return address;
}

void* Guard::map_over(const Map& map) {
  const Locked locked(mappings_mutex_);
  void* address = map.forward();
  if (address != MAP_FAILED) refund_managed(address, map.length);
  return address;
}

int Guard::unmap(void* address, std::size_t length) {
  // Locked across the call, or another thread could be given the range before it is forgotten.
  const Locked locked(mappings_mutex_);
  const int result = forward_unmap(address, length);
  if (result == 0) refund_managed(address, length);
  return result;
}

bool Guard::watches(unsigned request) {
  const auto number = _IOC_NR(request);
  // Frame-buffer devices use the same type, with no size.
  return _IOC_TYPE(request) == rm::ioctl_type && _IOC_SIZE(request) > 0 &&
         (number == rm::Alloc::number || number == rm::Free::number ||
          number == rm::Control::number || number == rm::Duplicate::number ||
          number == rm::Heap::number);
}

Guard* Guard::open(const char* cap_path, const char* tally_path) {
  const auto cap = read_cap(cap_path);
  // Made in place: it is too large for the small stacks of some threads.
  void* memory = cap ? std::malloc(sizeof(Guard)) : nullptr;
  if (!cap || memory == nullptr) return nullptr;
  auto* guard = new (memory) Guard;
  guard->cap_ = *cap;
  if (guard->tally_.join(tally_path)) return guard;
  std::free(memory);
  return nullptr;
}

std::optional<Guard::MemoryRequest> Guard::as_memory_request(const Call& call) {
  if (const auto allocation = as_allocation(call)) {
    const auto& object = *allocation->object;
    const auto* memory = static_cast<rm::MemoryParameters*>(object.parameters);
    if (object.object_class != rm::class_video_memory || memory == nullptr) return std::nullopt;
    return MemoryRequest{object.client,  object.parent, memory->size,
                         &object.handle, &memory->size, allocation->status};
  }
  auto* heap = as<rm::Heap>(call);
  if (heap == nullptr) return std::nullopt;
  const bool tiled = heap->function == rm::Heap::allocate_tiled;
  const bool in_range = heap->function == rm::Heap::allocate_in_range;
  const bool allocates = tiled || in_range || heap->function == rm::Heap::allocate_by_size;
  const auto attributes = heap->words[tiled ? 2 : 0];
  if (!allocates || (attributes & rm::attribute_location) != rm::location_video ||
      (heap->flags & rm::flag_virtual) != 0) {
    return std::nullopt;
  }
  const auto* size = in_range ? &heap->size_in_range : &heap->size;
  const auto asked = tiled ? std::uint64_t{heap->words[0]} * heap->words[1] : *size;
  return MemoryRequest{heap->client, heap->parent, asked, &heap->handle, size, &heap->status};
}

int Guard::handle_blind(const Call& call) {
  if (is_unreadable_allocation(call)) return refuse_unreadable();
  const auto request = as_memory_request(call);
  if (!request) return call.forward();
  *request->status = rm::status_no_memory;
  return 0;
}

int Guard::handle(const Call& call) {
  if (is_unreadable_allocation(call)) return refuse_unreadable();
  if (const auto request = as_memory_request(call)) return allocate_memory(call, *request);
  if (const auto other = as_allocation(call)) {
    return allocate_device(call, *other->object, *other->status);
  }
  if (const auto* freed = as<rm::Free>(call)) {
    return release(call, {freed->client, freed->handle}, freed->status);
  }
  if (const auto* heap = as<rm::Heap>(call);
      heap != nullptr && heap->function == rm::Heap::release) {
    return release(call, {heap->client, heap->handle}, heap->status);
  }
  if (const auto* copy = as<rm::Duplicate>(call)) return duplicate(call, *copy);
  if (const auto* question = as<rm::Control>(call)) return control(call, *question);
  return call.forward();
}

std::optional<std::uint32_t> Guard::card_of(ObjectName name) {
  const Locked locked(objects_mutex_);
  return objects_.card_of(name);
}

int Guard::allocate_memory(const Call& call, const MemoryRequest& request) {
  const auto card = card_of({request.client, request.parent});
  if (!card || !tally_.try_charge(*card, request.asked, cap_)) {
    // Just what the driver says of a card that is full.
    *request.status = rm::status_no_memory;
    return 0;
  }
  const int result = call.forward();
  if (result == 0 && *request.status == rm::status_ok) {
    const auto granted = std::max(*request.granted, request.asked);
    tally_.charge(*card, granted - request.asked);
    const Locked locked(objects_mutex_);
    objects_.add_memory({request.client, *request.handle}, request.parent, *card, granted, tally_);
  } else {
    tally_.refund(*card, request.asked);
  }
  return result;
}

int Guard::allocate_device(const Call& call, const rm::NewObject& object,
                           const std::uint32_t& status) {
  const int result = call.forward();
  if (result != 0 || status != rm::status_ok) return result;
  std::optional<std::uint32_t> card;
  if (object.object_class == rm::class_device) {
    const auto* parameters = static_cast<rm::DeviceParameters*>(object.parameters);
    card = parameters != nullptr ? parameters->device : 0;
  } else if (object.object_class == rm::class_subdevice) {
    card = card_of({object.client, object.parent});
  }
  if (card && *card < rm::most_devices) {
    const Locked locked(objects_mutex_);
    objects_.add_device({object.client, object.handle}, object.parent, *card, tally_);
  }
  return result;
}

int Guard::release(const Call& call, ObjectName name, const std::uint32_t& status) {
  // Locked across the call, or another thread could be given the handle before it is forgotten.
  const Locked locked(objects_mutex_);
  const int result = call.forward();
  if (result == 0 && status == rm::status_ok) objects_.remove(name, tally_);
  return result;
}

int Guard::duplicate(const Call& call, const rm::Duplicate& duplicate) {
  const Locked locked(objects_mutex_);
  const int result = call.forward();
  if (result == 0 && duplicate.status == rm::status_ok) {
    objects_.duplicate({duplicate.source_client, duplicate.source_handle},
                       {duplicate.client, duplicate.handle}, duplicate.parent, tally_);
  }
  return result;
}

int Guard::control(const Call& call, const rm::Control& control) {
  const int result = call.forward();
  if (result != 0 || control.status != rm::status_ok) return result;
  const auto entries = frame_buffer_entries(control);
  const auto card = entries.empty() ? std::nullopt : card_of({control.client, control.handle});
  if (!card) return result;

  const auto at_most = [](std::uint32_t& kib, std::uint64_t bytes) {
    kib = static_cast<std::uint32_t>(std::min<std::uint64_t>(kib, bytes / 1024));
  };
  for (auto& [index, kib] : entries) {
    if (index == rm::index_heap_free) {
      at_most(kib, cap_ - std::min(cap_, tally_.total(*card)));
    } else if (index == rm::index_ram || index == rm::index_total_ram || index == rm::index_heap ||
               index == rm::index_usable_ram) {
      at_most(kib, cap_);
    }
  }
  return result;
}

}  // namespace tranche::guard
