#include "server/leader_lease.h"

#include <sys/utsname.h>

#include <condition_variable>
#include <mutex>

#include "core/next_step.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/log.h"
#include "store/sql_store.h"

namespace tranche::server {
namespace {

using namespace std::chrono_literals;

constexpr Duration between_renewals = 1s;
constexpr Duration between_bids = 500ms;

template <typename T>
void tell_if_new(std::string& last, const char* action, const Result<T>& done) {
  const auto trouble = done ? "" : done.error().message;
  if (std::exchange(last, trouble) != trouble && !done)
    log::warning("cannot {} the lead: {}", action, trouble);
}

}  // namespace

Result<store::Lead> open_lead(const std::string& url) {
  utsname system{};
  uname(&system);
  const auto name = fmt::format("{}, pid {}", &system.nodename[0], getpid());
  return explained("cannot use the database", store::Lead::open(url, name),
                   "Check its URL, that it runs, and that its user may create a schema.");
}

Result<std::unique_ptr<LeaderLease>> LeaderLease::open(const std::string& url) {
  return std::make_unique<LeaderLease>(TRY(open_lead(url)), url);
}

void LeaderLease::end() {
  renewing_ = {};
  sure_until_ = Duration{};
  if (const auto term = std::exchange(term_, std::nullopt)) (void)lead_.give_up(*term);
}

Result<std::unique_ptr<store::Store>> LeaderLease::begin(int interrupt) {
  std::string trouble;
  for (bool has_said = false;; has_said = true) {
    const auto asked_at = os::uptime();
    const auto taken = lead_.take();
    tell_if_new(trouble, "bid for", taken);
    term_ = taken.value_or(std::nullopt);
    if (const auto term = term_) {
      sure_until_ = asked_at + store::Lead::usual_lease;
      renewing_ = std::jthread(
          [this, term](const std::stop_token& stopped) { renew_until(stopped, *term); });
      log::info("leading, in term {}", static_cast<std::int64_t>(*term));
      return store::open_postgres_store(url_, *term);
    }
    if (!has_said) log::info("standing by, while {} leads", lead_.holder().value_or("another"));
    if (os::is_readable(interrupt, between_bids)) return nullptr;
  }
}

bool LeaderLease::is_sure() const {
  return os::uptime() < sure_until_.load();
}

void LeaderLease::renew_until(const std::stop_token& stopped, store::Term term) {
  std::mutex mutex;
  std::unique_lock locked(mutex);
  std::string trouble;
  const auto is_stopped = [&] { return stopped.stop_requested(); };
  while (!std::condition_variable_any().wait_for(locked, stopped, between_renewals, is_stopped)) {
    const auto asked_at = os::uptime();
    const auto renewed = lead_.renew(term);
    tell_if_new(trouble, "renew", renewed);
    if (!renewed) continue;
    if (!*renewed) {
      log::warning("another server has taken the lead, so this one ends");
      _exit(1);
    }
    sure_until_ = asked_at + store::Lead::usual_lease;
  }
}

}  // namespace tranche::server
