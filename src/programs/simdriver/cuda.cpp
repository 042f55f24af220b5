// Enough of the CUDA driver to hold memory and to take time. Nothing can be computed in it.

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <mutex>

#include "programs/simdriver/context.h"
#include "programs/simdriver/kernel.h"
#include "programs/simdriver/ledger.h"
#include "programs/simdriver/mig.h"
#include "programs/simdriver/session.h"
#include "programs/simdriver/work.h"

namespace tranche::cuda {

namespace {

/// What the guard was charged for a bare context on an H200.
constexpr std::uint64_t context_bytes = std::uint64_t{518} << 20U;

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

Process& process() {
  static std::mutex mutex;
  static auto& by_pid = *new std::map<pid_t, Process>;
  const std::scoped_lock locked(mutex);
  return by_pid[getpid()];
}

Status cuInit(unsigned /*flags*/) {
  if (devices().empty()) return no_device;
  if (!sim::can_open_node("nvidia-uvm")) return unknown_error;
  if (!process().has_started.exchange(true)) start_restore_thread();
  return success;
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
  auto& it = process();
  const std::shared_lock unlocked(it.gate);
  const std::scoped_lock locked(it.mutex);
  if (!it.contexts.contains(card)) {
    const auto handle = sim::Session::with(card).allocate(context_bytes);
    if (handle == 0) return out_of_memory;
    it.blocks.emplace(it.last_address += context_bytes,
                      Block{card, handle, nullptr, context_bytes});
  }
  *context = &it.contexts.try_emplace(card, card).first->second;
  return success;
}

Status cuCtxSetCurrent(Context context) {
  current = context;
  return success;
}

Status cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  if (current == nullptr) return invalid_context;
  const std::shared_lock unlocked(process().gate);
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
  const std::shared_lock unlocked(process().gate);
  if (bytes == 0) return invalid_value;
  const auto handle = sim::Session::with(current->card).allocate(bytes);
  if (handle == 0) return out_of_memory;
  return remember({current->card, handle, nullptr, bytes}, address);
}

/// As in the real driver, this is a mapping of nvidia-uvm, and CUDA has no better word than
/// "unknown" for its failure. Here all of it moves to the card at once.
Status cuMemAllocManaged(Address* address, std::size_t bytes, unsigned /*flags*/) {
  if (current == nullptr) return invalid_context;
  const std::shared_lock unlocked(process().gate);
  const int fd = memfd_create("nvidia-uvm", MFD_CLOEXEC);
  void* mapping = mmap(nullptr, bytes, PROT_NONE, MAP_SHARED, fd, 0);
  close(fd);
  if (mapping == MAP_FAILED) return unknown_error;
  if (!sim::hold(current->card, 0, static_cast<std::int64_t>(bytes))) {
    munmap(mapping, bytes);
    return out_of_memory;
  }
  return remember({current->card, 0, mapping, bytes}, address);
}

Status cuMemsetD8_v2(Address address, unsigned char value, std::size_t bytes) {
  const std::shared_lock unlocked(process().gate);
  const std::scoped_lock locked(process().mutex);
  const auto block = process().blocks.find(address);
  if (block == process().blocks.end() || bytes != block->second.bytes) return invalid_value;
  block->second.fill = value;
  return success;
}

Status cuMemcpyDtoH_v2(void* to, Address address, std::size_t bytes) {
  const std::shared_lock unlocked(process().gate);
  const std::scoped_lock locked(process().mutex);
  const auto block = process().blocks.find(address);
  if (block == process().blocks.end() || bytes > block->second.bytes) return invalid_value;
  std::memset(to, block->second.fill, bytes);
  return success;
}

Status cuMemFree_v2(Address address) {
  const std::shared_lock unlocked(process().gate);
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

/// Whatever its function, a kernel takes a microsecond for each block that its grid is wide.
Status cuLaunchKernel(Function /*function*/, unsigned width, unsigned /*height*/,
                      unsigned /*depth*/, unsigned /*block_width*/, unsigned /*block_height*/,
                      unsigned /*block_depth*/, unsigned /*shared_bytes*/, Stream /*stream*/,
                      void** /*parameters*/, void** /*extra*/) {
  if (current == nullptr) return invalid_context;
  if (width == 0) return invalid_value;
  const std::shared_lock unlocked(process().gate);
  return sim::queue_kernel(current->card, std::chrono::microseconds(width)) ? success
                                                                            : device_unavailable;
}

Status cuCtxSynchronize() {
  if (current == nullptr) return invalid_context;
  const std::shared_lock unlocked(process().gate);
  sim::finish_kernels(current->card);
  return success;
}

/// The handle opens nothing. It only makes this a process that cannot be checkpointed.
Status cuIpcGetMemHandle(IpcHandle* handle, Address /*address*/) {
  *handle = {};
  process().shares_memory = true;
  return success;
}

}  // namespace tranche::cuda
