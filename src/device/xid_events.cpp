#include "device/xid_events.h"

#include <algorithm>

namespace tranche::device {

XidEvents::XidEvents(std::shared_ptr<const nvml::Calls> calls)
    : calls_(std::move(calls)), listening_(calls_->devices.size()) {
  if (calls_->nvmlEventSetCreate(&events_) != nvml::success) events_ = nullptr;
}

XidEvents::~XidEvents() {
  if (events_ != nullptr) calls_->nvmlEventSetFree(events_);
}

void XidEvents::listen_to(std::size_t card) {
  if (events_ == nullptr || listening_[card]) return;
  const auto status =
      calls_->nvmlDeviceRegisterEvents(calls_->devices[card], nvml::event_xid, events_);
  listening_[card] = status == nvml::success || status == nvml::not_supported;
}

void XidEvents::collect(Sample& sample) const {
  // A program in a loop can raise them without end. The rest wait for the next look.
  constexpr int most_at_once = 256;
  for (int count = 0; events_ != nullptr && count < most_at_once; ++count) {
    nvml::Event event{};
    if (calls_->nvmlEventSetWait_v2(events_, &event, 0) != nvml::success) return;
    const auto card = std::ranges::find(calls_->devices, event.device);
    if (event.type != nvml::event_xid || card == calls_->devices.end()) continue;
    auto& xid = sample.at(static_cast<std::size_t>(card - calls_->devices.begin()))
                    .xids.emplace_back(static_cast<int>(event.data));
    if (event.gpu_instance != nvml::no_instance) xid.instance = event.gpu_instance;
  }
}

}  // namespace tranche::device
