// Xid errors. Writing "xid 79" to a card's fault file raises one.

#include <sys/stat.h>

#include <charconv>
#include <map>
#include <utility>

#include "programs/simdriver/handles.h"
#include "programs/simdriver/kernel.h"

namespace tranche::nvml {
namespace {

/// When the file was last written.
std::pair<long, long> stamp_of(std::uint32_t card) {
  struct stat status{};
  stat(sim::fault_file_of(card).c_str(), &status);
  return {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

}  // namespace

struct OpaqueEventSet {
  std::map<std::uint32_t, std::pair<long, long>> last_seen;
};

Status nvmlEventSetCreate(EventSet* events) {
  *events = new OpaqueEventSet;
  return success;
}

Status nvmlEventSetFree(EventSet events) {
  delete events;
  return success;
}

Status nvmlDeviceRegisterEvents(Device device, unsigned long long types, EventSet events) {
  return about(device, events, [&] {
    if (types != event_xid) return not_supported;
    events->last_seen[device->card] = stamp_of(device->card);
    return success;
  });
}

Status nvmlEventSetWait_v2(EventSet events, Event* event, unsigned /*timeout_ms*/) {
  constexpr std::string_view prefix = "xid ";
  for (auto& [card, seen] : events->last_seen) {
    const auto words = sim::fault_of(card);
    if (!words.starts_with(prefix)) continue;
    if (const auto stamp = stamp_of(card); std::exchange(seen, stamp) == stamp) continue;
    *event = {handle_of(card), event_xid, 0, no_instance, no_instance};
    std::from_chars(&words[prefix.size()], &words[words.size()], event->data);
    return success;
  }
  return timeout;
}

}  // namespace tranche::nvml
