#include "device/monitor.h"

#include <sys/stat.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "core/text.h"
#include "device/xid_events.h"
#include "os/clock.h"

namespace tranche::device {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto watchful_pause = 500ms;
constexpr auto idle_pause = 5s;
constexpr auto patience = 2s;
constexpr auto longest_look = 10s;
constexpr auto window = 100ms;
constexpr int most_refreshes_in_window = 16;

}  // namespace

class Monitor::Loop {
 public:
  Loop(Nvml nvml, std::vector<Partitioner> partitioners, Hooks hooks)
      : nvml_(std::move(nvml)),
        partitioners_(std::move(partitioners)),
        events_(std::make_unique<XidEvents>(nvml_.calls())),
        hooks_(std::move(hooks)),
        diagnoses_(nvml_.node().cards.size()),
        vitals_(diagnoses_.size()),
        tensor_gauges_(diagnoses_.size()) {}

  [[noreturn]] void run() {
    std::unique_lock locked(mutex_);
    while (true) {
      const auto answering = asked_;
      looking_since_ = Clock::now();
      const auto tenants = tenants_;
      const auto layout = layout_;
      locked.unlock();
      hooks_.deliver(look(tenants, layout));
      locked.lock();
      answered_ = answering;
      looking_since_.reset();
      changed_.notify_all();
      const auto ended = Clock::now();
      const auto due = [&] { return ended + (watchful_ ? watchful_pause : idle_pause); };
      while (asked_ == answered_ && Clock::now() < due()) changed_.wait_until(locked, due());
    }
  }

  void set_watchful(bool watchful) {
    const std::scoped_lock locked(mutex_);
    if (std::exchange(watchful_, watchful) != watchful) changed_.notify_all();
  }

  void set_tenants(std::vector<CardTenants> tenants) {
    const auto partitions_of = [](const std::vector<CardTenants>& cards) {
      std::vector<std::string> attempts;
      for (const auto& card : cards) {
        for (const auto& [attempt, partition] : card) {
          if (partition) attempts.push_back(attempt);
        }
      }
      return attempts;
    };
    const std::scoped_lock locked(mutex_);
    const bool urgent = tenants_.empty() || partitions_of(tenants_) != partitions_of(tenants);
    tenants_ = std::move(tenants);
    if (!urgent) return;
    ++asked_;
    changed_.notify_all();
  }

  void set_layout(std::vector<MigSetting> layout) {
    const std::scoped_lock locked(mutex_);
    layout_ = std::move(layout);
  }

  void hurry() {
    const std::scoped_lock locked(mutex_);
    ++asked_;
    changed_.notify_all();
  }

  void refresh() {
    std::unique_lock locked(mutex_);
    // Each look costs a round. In a flood, callers make do with those that the first few asked for.
    if (const auto now = Clock::now(); now - window_began_ > window) {
      window_began_ = now;
      refreshes_in_window_ = 0;
    }
    if (++refreshes_in_window_ > most_refreshes_in_window) return;
    const auto ticket = ++asked_;
    changed_.notify_all();
    changed_.wait_until(locked, looking_since_.value_or(Clock::now()) + patience,
                        [&] { return answered_ >= ticket; });
  }

  Result<> while_closed(const std::function<Result<>()>& step) {
    const std::unique_lock locked(using_driver_, longest_look);
    if (!locked) return fail(Code::unavailable, "NVIDIA's driver does not answer");
    events_.reset();
    std::ranges::fill(tensor_gauges_, GpmGauge());
    for (auto& each : partitioners_) each.forget_handles();
    nvml_.close();
    auto done = step();
    nvml_.reopen();
    for (auto& each : partitioners_) each.adopt_minor();
    events_ = std::make_unique<XidEvents>(nvml_.calls());
    next_diagnosis_ = {};
    return done;
  }

 private:
  Sample look(const std::vector<CardTenants>& tenants, const std::vector<MigSetting>& layout) {
    const std::scoped_lock locked(using_driver_);
    for (std::size_t card = 0; card < layout.size(); ++card)
      partitioners_[card].change_to(layout[card]);
    const bool thorough = Clock::now() >= next_diagnosis_;
    if (thorough) next_diagnosis_ = Clock::now() + idle_pause;
    Sample sample;
    const auto now = os::now();
    const auto since = std::min(std::exchange(last_look_, now), now - 1s);
    for (std::size_t card = 0; card < diagnoses_.size(); ++card) {
      if (nvml_.is_away(card)) {
        sample.push_back({.fault = hooks_.fault_of(nvml_.node().cards[card], false)});
        continue;
      }
      if (thorough) diagnoses_[card] = nvml_.diagnose(card);
      if (thorough) vitals_[card] = nvml_.vitals(card, tensor_gauges_[card]);
      sample.emplace_back(nvml_.sample(card, since)).vitals = vitals_[card];
    }
    identify_processes(sample);
    for (std::size_t card = 0; card < sample.size(); ++card) {
      if (nvml_.is_away(card)) continue;
      auto& seen = sample[card];
      partitioners_[card].tend(tenants.empty() ? std::nullopt : std::optional(tenants[card]),
                               thorough, seen);
      if (!seen.is_broken && diagnoses_[card]) {
        seen.fault = diagnoses_[card];
        seen.is_broken = true;
      }
      if (!seen.fault && hooks_.fault_of)
        seen.fault = hooks_.fault_of(nvml_.node().cards[card], true);
      if (!partitioners_[card].is_switching()) events_->listen_to(card);
    }
    events_->collect(sample);
    return sample;
  }

  void identify_processes(Sample& sample) {
    std::vector<int> pids;
    for (const auto& card : sample) {
      for (const auto& process : card.processes) pids.push_back(process.pid);
    }
    const auto owners = pids.empty() ? std::map<int, std::string>() : hooks_.owners(pids);
    std::map<int, std::string> known;
    for (auto& card : sample) {
      for (auto& process : card.processes) {
        // A process leaves its cgroup a moment before the driver forgets it.
        process.attempt =
            owners.contains(process.pid) ? owners.at(process.pid) : known_[process.pid];
        const auto folder = fmt::format("/proc/{}", process.pid);
        if (struct stat status{}; stat(folder.c_str(), &status) == 0) process.uid = status.st_uid;
        process.program = trim(os::read_file(folder + "/comm").value_or(""));
        // Reading a map stalls its process, so it is read only when there is something to explain.
        if (card.unattributed() > mib(32)) {
          const auto maps = os::read_file(folder + "/maps").value_or("");
          if (!maps.empty()) process.managed = managed_memory_in(maps);
        }
        known[process.pid] = process.attempt;
      }
    }
    known_ = std::move(known);
  }

  // Only whoever has this uses those that follow.
  std::timed_mutex using_driver_;
  Nvml nvml_;
  std::vector<Partitioner> partitioners_;
  std::unique_ptr<XidEvents> events_;
  Hooks hooks_;
  std::vector<std::optional<std::string>> diagnoses_;
  std::vector<Vitals> vitals_;
  std::vector<GpmGauge> tensor_gauges_;
  Clock::time_point next_diagnosis_;
  Time last_look_ = never;
  std::map<int, std::string> known_;

  std::mutex mutex_;
  std::condition_variable changed_;
  /// Empty until they are known.
  std::vector<CardTenants> tenants_;
  std::vector<MigSetting> layout_;
  bool watchful_ = false;
  std::uint64_t asked_ = 0;
  std::uint64_t answered_ = 0;
  std::optional<Clock::time_point> looking_since_;
  Clock::time_point window_began_;
  int refreshes_in_window_ = 0;
};

Monitor::Monitor(Nvml nvml, std::vector<Partitioner> partitioners, Hooks hooks)
    : loop_(std::make_shared<Loop>(std::move(nvml), std::move(partitioners), std::move(hooks))) {
  std::thread([loop = loop_] { loop->run(); }).detach();
}

void Monitor::set_watchful(bool watchful) const {
  loop_->set_watchful(watchful);
}

void Monitor::set_tenants(std::vector<CardTenants> tenants) const {
  loop_->set_tenants(std::move(tenants));
}

void Monitor::set_layout(std::vector<MigSetting> layout) const {
  loop_->set_layout(std::move(layout));
}

void Monitor::hurry() const {
  loop_->hurry();
}

void Monitor::refresh() const {
  loop_->refresh();
}

Result<> Monitor::while_closed(const std::function<Result<>()>& step) const {
  return loop_->while_closed(step);
}

}  // namespace tranche::device
