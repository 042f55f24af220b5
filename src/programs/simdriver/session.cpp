#include "programs/simdriver/session.h"

#include <unistd.h>

#include <atomic>
#include <map>
#include <mutex>

#include "programs/simdriver/kernel.h"

namespace tranche::sim {
namespace {

struct Parent {
  rm::Handle client;
  rm::Handle handle;
};

/// 0 if the driver refuses.
rm::Handle make(Parent parent, std::uint32_t object_class, void* parameters) {
  static std::atomic<rm::Handle> last_handle = 0x5C000000;
  rm::Alloc call{};
  call.object = {parent.client, parent.handle, ++last_handle, object_class, parameters};
  call.status = rm::status_not_found;
  call_driver(call);
  return call.status == rm::status_ok ? call.object.handle : 0;
}

}  // namespace

Session& Session::with(std::uint32_t card) {
  static std::mutex mutex;
  static std::map<std::pair<pid_t, std::uint32_t>, Session> sessions;
  const std::scoped_lock locked(mutex);
  return sessions.try_emplace({getpid(), card}, card).first->second;
}

Session::Session(std::uint32_t card) : client_(make({}, rm::class_client, nullptr)) {
  rm::DeviceParameters which{card};
  device_ = make({client_, client_}, rm::class_device, &which);
  subdevice_ = make({client_, device_}, rm::class_subdevice, nullptr);
}

MemoryFigures Session::memory() const {
  rm::FrameBufferInfo info{
      3, {{{rm::index_total_ram, 0}, {rm::index_heap, 0}, {rm::index_heap_free, 0}}}};
  rm::Control call{client_, subdevice_, rm::FrameBufferInfo::command, 0, &info, sizeof info, 0};
  call_driver(call);
  const auto bytes = [&](std::size_t entry) {
    return std::uint64_t{info.entries.at(entry).kib} * 1024;
  };
  return {bytes(0), bytes(1), bytes(2)};
}

rm::Handle Session::allocate(std::uint64_t bytes) const {
  rm::MemoryParameters parameters{};
  parameters.size = bytes;
  return make({client_, device_}, rm::class_video_memory, &parameters);
}

bool Session::release(rm::Handle memory) const {
  rm::Free call{client_, device_, memory, rm::status_not_found};
  call_driver(call);
  return call.status == rm::status_ok;
}

}  // namespace tranche::sim
