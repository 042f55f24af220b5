#include "api/router/report_limit.h"

#include <condition_variable>
#include <mutex>
#include <set>

#include "os/concurrency_limit.h"

namespace tranche::api {

Result<std::shared_ptr<void>> turn_for_report(const std::string& caller) {
  static const os::ConcurrencyLimit limit("reports under way", 4, 24);
  static std::mutex mutex;
  static std::condition_variable turn_ended;
  static std::set<std::string> in_their_turn;

  const auto permit = limit.take(caller);
  if (!permit) return Failure(Error{Code::rate_limited, permit.error().message});
  std::unique_lock locked(mutex);
  turn_ended.wait(locked, [&] { return in_their_turn.insert(caller).second; });
  return std::shared_ptr<void>(nullptr, [caller, held = *permit](void* /*nothing*/) {
    const std::scoped_lock ending(mutex);
    in_their_turn.erase(caller);
    turn_ended.notify_all();
  });
}

}  // namespace tranche::api
