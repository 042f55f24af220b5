#pragma once

#include <algorithm>

#include "control/billing/billing_commands.h"
#include "control/round/controller.h"
#include "tests/unit/lab.h"
#include "tests/unit/machine.h"

namespace tranche::test {

/// A server of four cards with its real store, whose two clocks are moved by hand.
struct Accountancy {
  using Seconds = std::chrono::seconds;
  static constexpr Duration east_of_utc = std::chrono::minutes(330);

  Accountancy() {
    settings.calendar.zone = {
        "east", [](Time time) { return LocalTime(time.time_since_epoch() + east_of_utc); },
        [](LocalTime local) { return Time(local.time_since_epoch() - east_of_utc); }};
    crash();
  }

  /// What was not committed is lost.
  void crash() {
    controller.emplace(node_of(4), settings, store, machine);
    EXPECT_TRUE(controller->load());
    controller->judge_guard({});
  }

  bool settle() {
    controller->observe(sample, now);
    return controller->settle(now).has_value();
  }

  /// With no round.
  void pass(Duration length) {
    now += length;
    machine.up_for += length;
  }

  /// With rounds as they fall due.
  void run_for(Duration length) {
    for (const auto end = machine.up_for + length; machine.up_for < end;) {
      settle();
      pass(std::min(controller->next_deadline(now) - now, end - machine.up_for));
    }
    settle();
  }

  JobId submit(const Request& request = {}) {
    const JobId id{static_cast<std::int64_t>(controller->state().last_job) + 1};
    controller->record(Job{
        .id = id,
        .spec = {.project = "default", .user = "ada", .request = request, .submitted_at = now}});
    settle();
    return id;
  }

  void finish(JobId id) {
    machine.exits[id] = 0;
    settle();
  }

  /// A pause is over once two samples have shown nothing left on the card.
  void let_pauses_end() {
    for (int round = 0; round < 5; ++round) settle();
  }

  void reserve(const std::string& id) {
    controller->record(FlexibleGpu{.id = id,
                                   .project = "default",
                                   .user = "ada",
                                   .model = "a100",
                                   .memory = gib(40),
                                   .counts = gpus(1)});
    settle();
  }

  void price(Credits per_hour, std::optional<Day> from = {}, const std::string& subject = "a100") {
    controller->record(
        control::set_price(administrator(), {subject, per_hour, {}, from}, settings.calendar, now)
            .value());
    settle();
  }

  /// Returns whether it was committed.
  bool grant(Credits amount) {
    const auto changes =
        control::grant_credits(administrator(), "default", amount, "", controller->books(now));
    for (const auto& change : changes.value()) controller->record(change);
    return settle();
  }

  /// From the oldest.
  std::vector<Entry> ledger() {
    auto entries = store.logs().entries({.limit = 1'000'000}).value();
    std::ranges::reverse(entries);
    return entries;
  }

  Credits charged() {
    Credits sum;
    for (const auto& entry : ledger()) {
      if (entry.kind == Entry::Kind::charge) sum -= entry.amount;
    }
    return sum;
  }

  [[nodiscard]] billing::Funds funds() const {
    return billing::funds_in(controller->books(now)).at("default");
  }
  Job job(JobId id) { return store.find_job(id).value().value(); }
  [[nodiscard]] Day today() const { return settings.calendar.day_of(now); }

  control::Settings settings;
  FlakyStore store;
  Machine machine{store};
  std::optional<LocalController> controller;
  Sample sample = Sample(4);
  /// An hour before Sunday 31 May ends there, and with it a week and a month.
  Time now = Time(std::chrono::sys_days(std::chrono::year(2026) / 5 / 31)) +
             std::chrono::hours(23) - east_of_utc;
};

}  // namespace tranche::test
