#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "billing/prices.h"
#include "config/time_zone.h"
#include "control/jobs/admission.h"
#include "control/jobs/job_commands.h"
#include "control/jobs/review.h"
#include "tests/unit/books.h"

namespace tranche::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

class BillingTest : public testing::Test, public Accountancy {
 protected:
  /// A credit a second.
  BillingTest() { price(credits(3600)); }

  void budget(const std::string& text) {
    controller->record(Project{.name = "default", .budget = billing::parse_budget(text).value()});
    settle();
  }

  std::vector<std::string> events() {
    std::vector<std::string> all;
    for (const auto& [id, notice] : controller->state().notices)
      all.push_back(fmt::format("{} {}", notice.event, to_text(notice.left)));
    return all;
  }

  std::string_view verdict_on(const Request& request) {
    return verdict(control::submit(
        user(1), {.spec = {.command = {"true"}, .directory = "/", .request = request}},
        controller->scheduler_input(now)));
  }
};

TEST_F(BillingTest, M8_ASlicePaysItsPartForEachSecondThatIsBegun) {
  const auto job = submit(share(10));
  run_for(10'001ms);
  finish(job);
  EXPECT_EQ(to_text(charged()), "2.75");
}

TEST_F(BillingTest, ASizesOwnPriceComesBeforeItsModels) {
  price(credits(36), {}, "pair");
  const auto job = submit({.resources = {.gpus = 2, .size = "pair"}});
  run_for(100s);
  finish(job);
  EXPECT_EQ(to_text(charged()), "1");
}

TEST_F(BillingTest, APriceAppliesFromMidnightInTheServersZone) {
  price(credits(7200), today() + std::chrono::days(1));
  const auto job = submit();
  run_for(1h + 10s);
  finish(job);
  const auto entries = ledger();
  ASSERT_EQ(entries.size(), 2);
  EXPECT_EQ(entries[0].day + ' ' + to_text(entries[0].amount), "2026-05-31 -3600");
  EXPECT_EQ(entries[1].day + ' ' + to_text(entries[1].amount), "2026-06-01 -20");
}

TEST_F(BillingTest, C2_WhatWasUsedBeforeTheFirstGrantIsMeteredAndNotDeducted) {
  const auto first = submit();
  run_for(500s);
  EXPECT_EQ(job(first).state(), JobState::running);
  grant(credits(100));
  run_for(30s);
  finish(first);
  EXPECT_EQ(funds().balance, credits(70));
  EXPECT_EQ(charged(), credits(530));
}

TEST_F(BillingTest, AJobThatEndedWhileTheServerWasDownIsChargedToItsEnd) {
  grant(credits(10'300));

  const auto lasts = submit({.policy = {.may_pause = false}});
  const auto succeeds = submit();
  const auto fails = submit();
  pass(10'000s);
  crash();
  machine.exited_at = now - 9900s;
  machine.exits[succeeds] = 0;
  machine.exits[fails] = 1;
  let_pauses_end();
  EXPECT_EQ(job(fails).state(), JobState::failed);
  EXPECT_EQ(job(lasts).status.stop.has_value(), false);
  EXPECT_EQ(funds().balance, credits(100));
}

TEST_F(BillingTest, AJobWaitsIfTheOneBeforeItSpentTheLastCredit) {
  grant(credits(12));
  const auto first = submit({.resources = {.gpus = 4}});
  const auto second = submit();
  run_for(2300ms);
  finish(first);
  EXPECT_EQ(job(second).state(), JobState::queued);
}

TEST_F(BillingTest, ALongGracePeriodBuysNoTimeAtZero) {
  grant(credits(3));
  const auto first = submit({.policy = {.grace = 1h}});
  controller->record(control::cancelled(administrator(), job(first), true, now).value());
  run_for(3s + settings.policy.longest_eviction_grace);
  EXPECT_EQ(machine.stops.at(first), local::Force::kill);
}

TEST_F(BillingTest, AJobThatIsPausedForCreditsIsQueuedAgainAfterAReboot) {
  grant(credits(3));
  const auto first = submit();
  run_for(3s);
  let_pauses_end();
  EXPECT_EQ(control::after_exit(job(first), {EndReason::lost}, now).state(), JobState::queued);
}

TEST_F(BillingTest, NothingIsChargedWhileTheMachineIsDown) {
  const auto first = submit();
  reserve("fgpu-1");
  run_for(150s);
  now += 24h;
  machine.boot = "next";
  machine.up_for = 30s;
  crash();
  finish(first);
  // Both were last seen at 120 s, and the reservation pays half.
  EXPECT_EQ(charged(), credits(180));
  run_for(10s);
  controller->record(ReleasedGpu{"fgpu-1"});
  settle();
  EXPECT_EQ(charged(), credits(185));
}

TEST_F(BillingTest, C3_AProjectIsWarnedOnceAtEachStepAndPausedAtZeroUntilItIsGrantedMore) {
  grant(credits(4000));
  const auto first = submit();
  run_for(3999s);
  EXPECT_EQ(job(first).state(), JobState::running);
  EXPECT_THAT(controller->warning_about("default"), HasSubstr("which lasts 1s at 3600 an hour"));
  crash();
  run_for(1s);
  let_pauses_end();
  EXPECT_EQ(job(first).state(), JobState::suspended);
  EXPECT_THAT(events(), ElementsAre("credits-low 1h6m40s", "credits-low 1h", "credits-low 10m",
                                    "credits-spent 0s"));
  EXPECT_EQ(verdict_on({}), "insufficient-credits");
  EXPECT_EQ(verdict_on({.resources = {.gpus = 0}}), "ok");
  run_for(100s);
  EXPECT_EQ(funds().balance, Credits{});

  grant(credits(50));
  let_pauses_end();
  EXPECT_EQ(job(first).state(), JobState::running);
  EXPECT_EQ(events().back(), "credits-low 50s");
}

TEST_F(BillingTest, C3_AJobThatCannotBePausedIsEndedAndSaysWhy) {
  grant(credits(5));
  const auto refuses = submit({.policy = {.may_pause = false}});
  const auto fails = submit();
  machine.step_end = {PauseEnd::Kind::undone, "it has managed memory"};
  run_for(3s);
  let_pauses_end();
  for (const auto id : {refuses, fails}) {
    EXPECT_EQ(machine.stops.at(id), local::Force::terminate);
    finish(id);
    EXPECT_EQ(job(id).state(), JobState::failed);
    EXPECT_THAT(job(id).status.outcome->message, HasSubstr("has run out of credits"));
  }
  EXPECT_THAT(job(fails).status.outcome->message, HasSubstr("managed memory"));
}

TEST_F(BillingTest, AReservationRunsUpNoDebtAndAQueuedJobWaitsForAGrant) {
  grant(credits(10));
  reserve("fgpu-1");
  const auto waiting = submit({.resources = {.gpus = 4}, .policy = {.preemptible = false}});
  run_for(1000s);
  EXPECT_EQ(funds().balance, Credits{});
  controller->record(ReleasedGpu{"fgpu-1"});
  settle();
  EXPECT_EQ(job(waiting).state(), JobState::queued);
  grant(credits(100));
  EXPECT_EQ(job(waiting).state(), JobState::running);
}

TEST_F(BillingTest, Q3_WorkStopsWhenItsHoursAreSpentAndGoesOnAtMidnight) {
  for (const auto* period : {"day", "week", "month"}) {
    Accountancy it;
    it.controller->record(Project{
        .name = "default", .budget = billing::parse_budget(std::string("1/") + period).value()});
    const auto pair = it.submit({.resources = {.gpus = 2}});
    it.run_for(30min);
    it.let_pauses_end();
    EXPECT_EQ(it.job(pair).state(), JobState::suspended);
    it.run_for(30min - 1s);
    EXPECT_EQ(it.job(pair).state(), JobState::suspended);
    EXPECT_EQ(it.funds().spent, gpu_hour);
    it.run_for(1s);
    it.let_pauses_end();
    EXPECT_EQ(it.job(pair).state(), JobState::running) << period;
    EXPECT_EQ(it.funds().spent, GpuTime{});
  }
}

TEST_F(BillingTest, Q3_ABudgetCountsWhatItsPeriodHasAlreadyHad) {
  const auto first = submit();
  run_for(30min);
  finish(first);
  budget("0.5/Week");
  EXPECT_EQ(verdict_on({}), "quota-exceeded");
  budget("0.501/week");
  EXPECT_EQ(verdict_on({}), "ok");
}

TEST_F(BillingTest, M7_UseIsMeasuredByProcessAndUnknownWhereTheDriverIsSilent) {
  const auto busy = submit(share(20));
  const auto unknown = submit();
  sample[0].times_processes = true;
  sample[0].utilization_percent = 100;
  sample[0].used = gib(4);
  sample[0].processes = {
      {.pid = 7, .memory = gib(4), .attempt = "job-1.1", .utilization_percent = 25}};
  run_for(400s);
  finish(busy);
  finish(unknown);
  const auto entries = ledger();
  ASSERT_EQ(entries.size(), 2);
  EXPECT_EQ(entries[0].measured.busy, gpu_time({250}, 400s));
  EXPECT_EQ(entries[0].measured.timed, entries[0].held());
  EXPECT_EQ(entries[1].measured.timed, GpuTime{});
}

TEST_F(BillingTest, HistoryIsAveragedAndBounded) {
  sample[0].utilization_percent = 50;
  run_for(3h);
  const auto& [fine, middle, coarse] = resolutions;
  const auto points = [&](const Resolution& at) {
    return store.logs().history(at.step, Time{}, "GPU-0").value();
  };
  EXPECT_EQ(points(fine).size(), 361);
  EXPECT_EQ(points(middle).size(), 37);
  EXPECT_EQ(points(coarse).back().busy, MilliGpus{500});
  EXPECT_EQ(store.logs().history(fine.step, Time{}, "GPU-1").value().back().busy, std::nullopt);
}

TEST(UtilizationMeans, ReadingsThatSwingAreGivenOnlyAsAMean) {
  control::UtilizationMeans loads;
  for (int second = 0; second <= 30; ++second) {
    const int first = second % 2 == 0 ? 80 : 20;
    Sample sample(1);
    sample[0].processes = {{.pid = 1, .attempt = "a", .utilization_percent = first},
                           {.pid = 2, .attempt = "b", .utilization_percent = 100 - first}};
    loads.average(sample, Time(std::chrono::seconds(second)));
    EXPECT_EQ(sample[0].processes[0].mean_percent.has_value(), second >= 5);
    if (second >= 20) {
      EXPECT_EQ(sample[0].mean_by_attempt.at("b"), 50);
    }
  }
}

TEST(Calendar, ADayBeginsWhenTheClocksSaySo) {
  const auto start = [](const char* zone, const char* day) {
    return to_text(calendar_of(zone).value().start_of(parse_day(day).value()));
  };
  EXPECT_EQ(start("Europe/Paris", "2026-03-29"), "2026-03-28T23:00:00.000Z");
  EXPECT_EQ(start("Europe/Paris", "2026/3/30"), "2026-03-29T22:00:00.000Z");
  // Its clocks went from 23:59 to 01:00.
  EXPECT_EQ(start("America/Sao_Paulo", "2018-11-04"), "2018-11-04T03:00:00.000Z");
  EXPECT_EQ(start("Pacific/Kiritimati", "2026-01-01"), "2025-12-31T10:00:00.000Z");
  EXPECT_EQ(start("UTC", "2026.01.01"), "2026-01-01T00:00:00.000Z");
  for (const auto* bad : {"2026-02-30", "01/02/2026", "2026-13-01", "today", ""})
    EXPECT_FALSE(parse_day(bad)) << bad;
}

TEST(Credits, AreReadAndWrittenExactly) {
  for (const auto* text : {"0", "0.000001", "2.5", "999999999999.999999"})
    EXPECT_EQ(to_text(parse_credits(text).value()), text);
  EXPECT_EQ(to_text(Credits{-250'000}), "-0.25");
  for (const auto* bad : {"0.0000001", "-1", "1,000", "1e3", "1000000000001", ""})
    EXPECT_FALSE(parse_credits(bad)) << bad;
}

}  // namespace
}  // namespace tranche::test
