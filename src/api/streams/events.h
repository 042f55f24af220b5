#pragma once

#include <condition_variable>
#include <list>
#include <thread>

#include "control/round/snapshot.h"
#include "os/concurrency_limit.h"
#include "os/fd.h"

namespace tranche::api {

/// Tells listeners which kinds of thing have changed, and no more: they then ask for what they may
/// see. Any thread may use it.
class Events {
 public:
  Events();

  /// Call it after each round.
  void note(const control::Revisions& revisions);

  /// A stream with a line of JSON for each event. One that is not read is closed.
  Result<os::Fd> listen(const std::string& user);

 private:
  struct Listener {
    os::Fd stream;
    os::ConcurrencyLimit::Permit permit;
  };

  void run(const std::stop_token& stopped);

  os::ConcurrencyLimit limit_{"streams of events", 64, 2000};
  std::mutex mutex_;
  std::condition_variable_any has_news_;
  control::Revisions latest_;
  std::list<Listener> listeners_;
  std::jthread thread_;
};

}  // namespace tranche::api
