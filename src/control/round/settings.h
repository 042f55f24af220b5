#pragma once

#include <vector>

#include "core/calendar.h"
#include "scheduler/policy.h"

namespace tranche::control {

/// Where notifications may go.
struct Destinations {
  bool has_mail = false;
  /// Whether mail can go to a bare user's name, as the host's sendmail takes it.
  bool has_local_mail = false;
  /// Makes an address of a user's name. May be empty.
  std::string mail_domain;
  /// The URLs at or under which webhooks are allowed.
  std::vector<std::string> webhooks;
};

/// deploy/tranche.toml explains each.
struct Settings {
  Bytes outside_tolerance = mib(64);
  Duration retest_after = std::chrono::minutes(1);
  bool share_time = true;
  bool pause_partitions = false;
  bool move_paused = true;
  /// On a cluster: it meters pods, and holds back, ends and changes nothing.
  bool only_watches = false;
  /// The OpenID provider's groups whose people are administrators, and such people as "user:NAME".
  std::vector<std::string> administrators;
  Policy policy;
  Calendar calendar;
  Destinations destinations;
  std::vector<Duration> warn_at{std::chrono::hours(24), std::chrono::hours(1),
                                std::chrono::minutes(10)};
};

}  // namespace tranche::control
