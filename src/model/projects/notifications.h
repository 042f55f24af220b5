#pragma once

// What people ask to be told of their jobs, and the messages that wait to be sent to them.

#include <algorithm>
#include <string>
#include <vector>

#include "core/names.h"
#include "core/quantity.h"

namespace tranche {

/// `end` is any end, and so takes in `fail`.
enum class NotifyEvent : std::uint8_t { end, fail, preempt };

inline constexpr Names<NotifyEvent, 3> notify_event_names{{
    {NotifyEvent::end, "end"},
    {NotifyEvent::fail, "fail"},
    {NotifyEvent::preempt, "preempt"},
}};

struct Subscription {
  std::vector<NotifyEvent> events;
  /// A mail address or a webhook's URL, which may be a secret. Empty means the user's own address.
  std::string to;

  [[nodiscard]] bool has(NotifyEvent event) const { return std::ranges::count(events, event) > 0; }
};

/// It is committed with what it tells of, and kept until it has been delivered.
struct Notification {
  /// They sort by time.
  std::string id;
  std::string user;
  std::string to;
  /// One of `notify_event_names`, or "idle".
  std::string event;
  /// A job's or an array's id.
  std::string job;
  std::string project;
  std::string state;
  std::string subject;
  std::string text;
  Time at;
};

inline bool is_webhook(std::string_view destination) {
  return destination.find("://") != std::string_view::npos;
}

}  // namespace tranche
