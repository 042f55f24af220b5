#pragma once

#include <thread>

#include "config/console_settings.h"
#include "control/round/service.h"

namespace tranche::api {

/// Keeps asking the OpenID provider, on a thread of its own, about the people whose sign-ins have
/// left sessions, tokens or keys. With no provider it does nothing.
class GroupRefresher {
 public:
  /// Both must outlive it.
  GroupRefresher(control::Service& service, const ConsoleSettings& settings);

 private:
  std::jthread thread_;
};

}  // namespace tranche::api
