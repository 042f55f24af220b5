// Enough of the CUDA driver to get and give back memory. Nothing can be computed in it.

#include <sys/mman.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "probe/cuda_api.h"
#include "simdriver/kernel.h"
#include "simdriver/ledger.h"
#include "simdriver/mig.h"
#include "simdriver/session.h"

namespace tranche::cuda {

#define TRANCHE_EXPORT(name, ...) \
  extern "C" __attribute__((visibility("default"))) Status name(__VA_ARGS__);
TRANCHE_CUDA_CALLS(TRANCHE_EXPORT)
#undef TRANCHE_EXPORT

struct OpaqueContext {
  std::uint32_t card = 0;
};

namespace {

/// What the guard was charged for a bare context on an H200.
constexpr std::uint64_t context_bytes = std::uint64_t{518} << 20U;

struct Block {
  std::uint32_t card;
  /// 0 for managed memory.
  rm::Handle handle;
  void* mapping;
  std::size_t bytes;
};

struct Process {
  std::mutex mutex;
  std::map<std::pair<pid_t, std::uint32_t>, OpaqueContext> contexts;
  std::map<Address, Block> blocks;
  Address last_address = 0;
};

Process& process() {
  static Process instance;
  return instance;
}

thread_local Context current = nullptr;

/// A card in MIG mode is a device only to a process that has one of its instances.
std::vector<std::uint32_t> devices() {
  auto cards = sim::visible_cards();
  std::erase_if(cards, [](std::uint32_t card) { return !sim::own_instance(card); });
  return cards;
}

Status remember(const Block& block, Address* address) {
  const std::scoped_lock locked(process().mutex);
  *address = process().last_address += block.bytes;
  process().blocks.emplace(*address, block);
  return success;
}

}  // namespace

Status cuInit(unsigned /*flags*/) {
  return devices().empty() ? no_device : success;
}

Status cuDeviceGetCount(int* count) {
  *count = static_cast<int>(devices().size());
  return success;
}

Status cuDeviceGet(Device* device, int ordinal) {
  if (ordinal < 0 || ordinal >= std::ssize(devices())) return invalid_device;
  *device = ordinal;
  return success;
}

Status cuDevicePrimaryCtxRetain(Context* context, Device device) {
  const auto visible = devices();
  if (device < 0 || device >= std::ssize(visible)) return invalid_device;
  const auto card = visible[static_cast<std::size_t>(device)];
  if (sim::fault_of(card).ends_with("broken")) return device_unavailable;
  const std::scoped_lock locked(process().mutex);
  const std::pair key(getpid(), card);
  if (!process().contexts.contains(key) && sim::Session::with(card).allocate(context_bytes) == 0) {
    return out_of_memory;
  }
  *context = &process().contexts.try_emplace(key, card).first->second;
  return success;
}

Status cuCtxSetCurrent(Context context) {
  current = context;
  return success;
}

Status cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  if (current == nullptr) return invalid_context;
  if (const auto instance = sim::own_instance(current->card).value_or(0); instance != 0) {
    *free = sim::free_bytes_of(current->card, instance);
    *total = sim::profile_of(current->card, instance).bytes;
    return success;
  }
  const auto figures = sim::Session::with(current->card).memory();
  *free = figures.free;
  *total = figures.heap;
  return success;
}

Status cuMemAlloc_v2(Address* address, std::size_t bytes) {
  if (current == nullptr) return invalid_context;
  if (bytes == 0) return invalid_value;
  const auto handle = sim::Session::with(current->card).allocate(bytes);
  if (handle == 0) return out_of_memory;
  return remember({current->card, handle, nullptr, bytes}, address);
}

/// As in the real driver, this is a mapping of nvidia-uvm, with no call that the guard could see.
/// Here all of it moves to the card at once.
Status cuMemAllocManaged(Address* address, std::size_t bytes, unsigned /*flags*/) {
  if (current == nullptr) return invalid_context;
  const int fd = memfd_create("nvidia-uvm", MFD_CLOEXEC);
  void* mapping = mmap(nullptr, bytes, PROT_NONE, MAP_SHARED, fd, 0);
  close(fd);
  if (mapping == MAP_FAILED) return out_of_memory;
  if (!sim::hold(current->card, 0, static_cast<std::int64_t>(bytes))) {
    munmap(mapping, bytes);
    return out_of_memory;
  }
  return remember({current->card, 0, mapping, bytes}, address);
}

Status cuMemFree_v2(Address address) {
  const std::scoped_lock locked(process().mutex);
  const auto entry = process().blocks.extract(address);
  if (!entry) return invalid_value;
  const auto& block = entry.mapped();
  if (block.handle != 0) {
    return sim::Session::with(block.card).release(block.handle) ? success : invalid_value;
  }
  sim::hold(block.card, 0, -static_cast<std::int64_t>(block.bytes));
  munmap(block.mapping, block.bytes);
  return success;
}

}  // namespace tranche::cuda
