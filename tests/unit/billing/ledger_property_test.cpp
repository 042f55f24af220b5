#include <rapidcheck.h>

#include <gtest/gtest.h>

#include "tests/unit/books.h"

namespace tranche::test {
namespace {

using namespace std::chrono_literals;

int under(int bound) {
  return *rc::gen::resize(100, rc::gen::inRange(0, bound));
}

/// Counts seconds one by one from what the store says is held, and shares no code with the meter.
class Stopwatch {
 public:
  /// By holder, and whether the seconds were reserved.
  using Counts = std::map<std::pair<std::string, bool>, std::int64_t>;

  /// `held` has what each holder pays for from now on: reserved or not.
  void note(Duration uptime, const std::map<std::string, bool>& held) {
    for (const auto& [holder, is_reserved] : held_) {
      for (auto& next = next_second_.at(holder); next < uptime; next += 1s)
        ++counts_[{holder, is_reserved}];
    }
    held_ = held;
    for (const auto& [holder, is_reserved] : held_)
      next_second_[holder] = std::max(next_second_[holder], uptime);
  }

  [[nodiscard]] const Counts& counts() const { return counts_; }

 private:
  std::map<std::string, bool> held_;
  std::map<std::string, Duration> next_second_;
  Counts counts_;
};

class LedgerWalk {
 public:
  LedgerWalk() { it_.settle(); }

  void step() {
    switch (under(14)) {
      case 0:
      case 1:
        it_.submit(under(2) == 0 ? Request{} : share(1 + under(39)));
        break;
      case 2:
        if (const auto job = some_job(); job && job->status.attempt) it_.machine.exits[job->id] = 0;
        break;
      case 3:
        pause_or_resume();
        break;
      case 4:
        reserve_or_release();
        break;
      case 5:
        it_.price({under(2'000'000'000)}, it_.today() + std::chrono::days(under(2)));
        break;
      case 6:
        if (const Credits amount{under(2'000'000'000)}; it_.grant(amount)) granted_ += amount;
        break;
      case 7:
        it_.pass(Duration(under(7'200'000)));
        it_.crash();
        break;
      case 8:
        it_.now += Duration(under(200'000'000) - 100'000'000);
        has_stepped_ = true;
        break;
      case 9:
        it_.store.full = under(2) == 0;
        break;
      case 10:
        it_.pass(Duration(under(5'000'000)));
        break;
      default:
        it_.pass(Duration(under(3000)));
    }
    look();
  }

  void finish() {
    it_.store.full = false;
    it_.crash();
    const auto state = it_.controller->state();
    for (auto [id, job] : state.jobs) {
      it_.machine.exits[id] = 0;
      job.status.outcome = Outcome{EndReason::cancelled};
      if (!job.status.attempt) it_.controller->record(job);
    }
    for (const auto& [id, gpu] : state.gpus) it_.controller->record(ReleasedGpu{id});
    look();
    RC_ASSERT(it_.store.load().value().open_charges.empty());
    check_seconds();
    check_sums();
  }

 private:
  std::optional<Job> some_job() {
    const auto& jobs = it_.controller->state().jobs;
    if (jobs.empty()) return std::nullopt;
    return std::next(jobs.begin(), under(static_cast<int>(jobs.size())))->second;
  }

  void pause_or_resume() {
    const auto job = some_job();
    if (!job) return;
    const auto changed = job->pause() != nullptr
                             ? control::resumed(*job)
                             : control::suspended(*job, Pause::Cause::asked, "", Footprint{},
                                                  it_.controller->scheduler_input(it_.now));
    if (changed) it_.controller->record(*changed);
    it_.let_pauses_end();
  }

  void reserve_or_release() {
    const auto& reserved = it_.controller->state().gpus;
    if (reserved.empty()) {
      it_.reserve(fmt::format("fgpu-{}", ++reservations_));
    } else {
      it_.controller->record(ReleasedGpu{reserved.begin()->first});
    }
  }

  void look() {
    it_.let_pauses_end();
    const auto stored = it_.store.load().value();
    if (!it_.store.full) is_halted_ = !it_.controller->conditions().halted.empty();
    std::map<std::string, bool> held;
    for (const auto& [id, job] : stored.jobs) {
      if (job.held() != nullptr) held[job.attempt_id()] = false;
    }
    for (const auto& [id, gpu] : stored.gpus) {
      if (!is_halted_) held[id] = true;
    }
    stopwatch_.note(it_.machine.up_for, held);
    const auto ledger = it_.ledger();
    for (; checked_ < ledger.size(); ++checked_)
      check_price_and_day(ledger[checked_], stored.prices);
  }

  void check_price_and_day(const Entry& entry, const Prices& prices) const {
    if (entry.kind != Entry::Kind::charge) return;
    for (const auto second : {entry.at, entry.at + std::chrono::seconds(entry.seconds - 1)}) {
      RC_ASSERT(to_text(it_.settings.calendar.day_of(second)) == entry.day);
      Credits whole;
      for (const auto& [from, price] :
           prices.empty() ? std::map<Time, Price>() : prices.at("a100")) {
        if (from <= second) whole = price.per_hour.value_or(Credits{});
      }
      if (entry.rate.use == Rate::Use::reserved) whole = whole / 2;
      RC_ASSERT(entry.per_hour.count == whole.count * entry.rate.counts.count / 1000);
    }
  }

  void check_seconds() {
    Stopwatch::Counts counts;
    std::map<std::string, Time> ends;
    for (const auto& entry : it_.ledger()) {
      if (entry.kind != Entry::Kind::charge) continue;
      counts[{entry.holder, entry.rate.use == Rate::Use::reserved}] += entry.seconds;
      const auto before =
          std::exchange(ends[entry.holder], entry.at + std::chrono::seconds(entry.seconds));
      RC_ASSERT((has_stepped_ || before <= entry.at));
    }
    RC_ASSERT(counts == stopwatch_.counts());
  }

  void check_sums() {
    std::optional<Credits> balance;
    Credits granted;
    std::map<std::string, std::int64_t> owed;
    for (const auto& entry : it_.ledger()) {
      if (entry.kind == Entry::Kind::grant) {
        granted += entry.amount;
        balance = balance.value_or(Credits{});
      }
      if (balance) *balance += entry.amount;
      RC_ASSERT(entry.balance == balance);
      if (entry.kind == Entry::Kind::charge)
        owed[entry.holder] += entry.per_hour.count * entry.seconds;
    }
    RC_ASSERT(granted == granted_);
    RC_ASSERT(it_.store.load().value().balance_of("default").credits == balance);
    Credits due;
    for (const auto& [holder, amount] : owed) due += {amount / 3600};
    RC_ASSERT(it_.charged() == due);
    Credits reported;
    const auto rows = it_.store.logs().usage({"2000-01-01", "2100-01-01"}).value();
    for (const auto& row : rows) reported += row.active_credits + row.reserved_credits;
    RC_ASSERT(reported == due);
  }

  Accountancy it_;
  Stopwatch stopwatch_;
  Credits granted_;
  std::size_t checked_ = 0;
  int reservations_ = 0;
  bool has_stepped_ = false;
  bool is_halted_ = false;
};

TEST(Ledger, EachSecondIsChargedOnceAtItsPriceWhateverHappens) {
  EXPECT_TRUE(rc::check([] {
    LedgerWalk walk;
    for (int steps = under(80); steps > 0; --steps) walk.step();
    walk.finish();
  }));
}

}  // namespace
}  // namespace tranche::test
