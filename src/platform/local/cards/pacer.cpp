#include "platform/local/cards/pacer.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <random>
#include <thread>

#include "os/clock.h"
#include "os/log.h"
#include "os/process.h"

namespace tranche::local {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr Duration period_of_idle_cards = 500ms;
/// The driver looks only a few times in this, so a shorter one could have no answer.
constexpr Duration window = 1s;

/// A `tranche-pause hold`, which is started again if it has ended.
class Keeper {
 public:
  explicit Keeper(Pauser pauser) : pauser_(std::move(pauser)) {}

  void tell(const std::string& lines) {
    if (pid_ != 0 && os::is_readable(watch_.get())) os::wait_for(std::exchange(pid_, 0));
    if (const auto started = pid_ == 0 ? start() : Result<>(); !started) {
      if (!std::exchange(has_warned_, true))
        log::warning("shares cannot be held to their time: {}", started.error().message);
      return;
    }
    os::write_all(input_.get(), lines);
  }

 private:
  Result<> start() {
    auto pipe = TRY(os::make_pipe());
    pid_ = TRY(os::spawn({.arguments = {pauser_.program, "hold", pauser_.attempts_folder},
                          .descriptors = {pipe.read.get()}}));
    pauser_.shelter(pid_);
    watch_ = os::watch_process(pid_);
    input_ = std::move(pipe.write);
    return {};
  }

  Pauser pauser_;
  pid_t pid_ = 0;
  os::Fd watch_;
  os::Fd input_;
  bool has_warned_ = false;
};

}  // namespace

class Pacer::Loop {
 public:
  Loop(device::Nvml nvml, Pauser pauser)
      : nvml_(std::move(nvml)),
        attempts_folder_(pauser.attempts_folder),
        keeper_(std::move(pauser)) {}

  [[noreturn]] void run() {
    std::minstd_rand random(std::random_device{}());
    std::uniform_int_distribution lengths(Pacing::shortest_moment_ms, Pacing::longest_moment_ms);
    auto last = Clock::now();
    while (true) {
      // First of all too, since a new keeper thaws what the last one left.
      keeper_.tell("");
      const auto shares = next_shares();
      const auto now = Clock::now();
      const auto elapsed = std::chrono::round<Duration>(now - std::exchange(last, now));
      const Duration moment(lengths(random));
      const bool is_busy = pace(shares, std::min(elapsed, window), moment);
      std::this_thread::sleep_for(is_busy ? moment : period_of_idle_cards);
    }
  }

  void set_shares(control::PacedShares shares) {
    const std::scoped_lock locked(mutex_);
    shares_ = std::move(shares);
    if (!shares_.empty()) has_shares_.notify_one();
  }

 private:
  control::PacedShares next_shares() {
    std::unique_lock locked(mutex_);
    has_shares_.wait(locked, [&] { return !shares_.empty(); });
    return shares_;
  }

  /// Empty for a process of no share of the card.
  const std::string& owner_of(int pid, const std::vector<Contender>& shares) {
    if (owners_.contains(pid)) return owners_.at(pid);
    for (const auto& share : shares) {
      for (const pid_t each : Bundle(attempts_folder_ / share.attempt).pids())
        owners_[each] = share.attempt;
    }
    return owners_[pid];
  }

  /// Returns whether any card is in use.
  bool pace(const control::PacedShares& shares, Duration elapsed, Duration moment) {
    if (Clock::now() >= owners_stale_at_) {
      owners_.clear();
      owners_stale_at_ = Clock::now() + 2s;
    }
    std::erase_if(cards_, [&](const auto& entry) { return !shares.contains(entry.first); });
    bool is_busy = false;
    std::map<std::string, double> holds;
    for (auto [card, contenders] : shares) {
      const auto times = nvml_.time_by_process(card, os::now() - window);
      if (!times) continue;
      double outside = 0;
      for (auto& contender : contenders) contender.processes = 0;
      for (const auto& [pid, percent] : *times) {
        const auto owner =
            std::ranges::find(contenders, owner_of(pid, contenders), &Contender::attempt);
        (owner != contenders.end() ? owner->use : outside) += percent / 100.0;
        if (owner != contenders.end() && percent > 0) ++owner->processes;
        is_busy = true;
      }
      for (const auto& [attempt, part] : cards_[card].step(contenders, outside, elapsed))
        holds[attempt] = std::max(holds[attempt], part);
    }
    std::string lines;
    for (const auto& [attempt, part] : holds)
      lines += fmt::format("{} {}\n", attempt, Pacing::length_of_hold(part, moment).count());
    keeper_.tell(lines);
    return is_busy || !holds.empty();
  }

  // Only the pacer's thread uses these.
  device::Nvml nvml_;
  os::Path attempts_folder_;
  Keeper keeper_;
  std::map<std::size_t, Pacing> cards_;
  std::map<int, std::string> owners_;
  Clock::time_point owners_stale_at_;

  std::mutex mutex_;
  std::condition_variable has_shares_;
  control::PacedShares shares_;
};

Pacer::Pacer(device::Nvml nvml, Pauser pauser)
    : loop_(std::make_shared<Loop>(std::move(nvml), std::move(pauser))) {
  std::thread([loop = loop_] { loop->run(); }).detach();
}

void Pacer::set_shares(control::PacedShares shares) const {
  loop_->set_shares(std::move(shares));
}

}  // namespace tranche::local
