#include "control/round/controller.h"

#include <gtest/gtest.h>

#include "control/jobs/review.h"
#include "tests/unit/lab.h"
#include "tests/unit/machine.h"

namespace tranche::test {
namespace {

using namespace std::chrono_literals;

class ControllerTest : public testing::Test {
 protected:
  static constexpr JobId first{1};
  static constexpr JobId second{2};

  ControllerTest() { restart(); }

  void restart() {
    machine.sandboxes.clear();
    controller.emplace(node_of(1), control::Settings{}, store, machine);
    EXPECT_TRUE(controller->load());
  }

  bool settle(Duration later = 0s) {
    now += later;
    controller->observe(Sample(1), now);
    return controller->settle(now).has_value();
  }

  void queue(JobId id, const Request& request = {}) {
    controller->record(Job{.id = id, .spec = {.project = "default", .request = request}});
  }

  /// `first` borrows the card, and `second` takes it back.
  void preempt_first() {
    controller->record(Project{"guest", MilliGpus{}, gpus(1)});
    controller->record(Job{
        .id = first, .spec = {.project = "guest", .request = {.policy = {.may_pause = false}}}});
    EXPECT_TRUE(settle());
    queue(second);
    EXPECT_TRUE(settle());
    EXPECT_EQ(machine.stops.at(first), local::Force::terminate);
  }

  Job stored(JobId id) { return store.find_job(id).value().value(); }

  FlakyStore store;
  Machine machine{store};
  std::optional<LocalController> controller;
  Time now{1000h};
};

TEST_F(ControllerTest, AnXidThatIsReadAfterItsJobHasDiedIsToldToThatJobAndSparesTheNext) {
  queue(first);
  queue(second);
  ASSERT_TRUE(settle());
  machine.exits[first] = 1;
  ASSERT_TRUE(settle());
  EXPECT_TRUE(controller->attempts().awaits_a_sample());
  Sample sample(1);
  sample[0].xids.push_back({48});
  controller->observe(sample, now);
  ASSERT_TRUE(settle());
  EXPECT_EQ(stored(first).state(), JobState::failed);
  EXPECT_EQ(stored(first).status.alerts.size(), 1);
  EXPECT_EQ(stored(second).state(), JobState::queued);
}

TEST_F(ControllerTest, ACardPassesOnWhenItsJobHasEnded) {
  queue(first);
  queue(second);
  ASSERT_TRUE(settle());
  EXPECT_EQ(machine.sandboxes, std::set{first});
  machine.exits[first] = 3;
  ASSERT_TRUE(settle());
  ASSERT_TRUE(settle(2s));
  EXPECT_EQ(machine.sandboxes, std::set{second});
  EXPECT_EQ(stored(first).status.outcome->exit_code, 3);
}

TEST_F(ControllerTest, AFailedCommitStartsNothingAndIsForgotten) {
  ASSERT_TRUE(settle());
  store.full = true;
  queue(first);
  EXPECT_FALSE(settle());
  EXPECT_TRUE(machine.sandboxes.empty());
  EXPECT_TRUE(controller->state().jobs.empty());
}

TEST_F(ControllerTest, AnExitIsKeptUntilItCanBeCommitted) {
  queue(first);
  ASSERT_TRUE(settle());
  store.full = true;
  machine.exits[first] = 0;
  EXPECT_FALSE(settle());
  store.full = false;
  EXPECT_TRUE(settle());
  EXPECT_EQ(stored(first).state(), JobState::succeeded);
  EXPECT_FALSE(controller->store_trouble());
}

TEST_F(ControllerTest, LimitsHoldOnAFullDisk) {
  queue(first, {.policy = {.time_limit = 5s, .grace = 2s}});
  ASSERT_TRUE(settle());
  store.full = true;
  EXPECT_FALSE(settle(5s));
  EXPECT_FALSE(settle(2s));
  EXPECT_EQ(machine.stops.at(first), local::Force::kill);
}

TEST_F(ControllerTest, ATimeLimitTerminatesAndThenKills) {
  queue(first, {.policy = {.time_limit = 5s, .grace = 2s}});
  ASSERT_TRUE(settle());
  EXPECT_EQ(controller->next_deadline(now), now + 5s);
  ASSERT_TRUE(settle(5s));
  EXPECT_EQ(machine.stops.at(first), local::Force::terminate);
  restart();
  ASSERT_TRUE(settle(2s));
  EXPECT_EQ(machine.stops.at(first), local::Force::kill);
}

TEST_F(ControllerTest, AJobEndedByItsTimeLimitHasRunThatLongThoughItsEndIsStampedEarlier) {
  queue(first, {.policy = {.time_limit = 5s, .grace = 2s}});
  ASSERT_TRUE(settle());
  ASSERT_TRUE(settle(5s));
  machine.exits[first] = 143;
  machine.exited_at = now - 3ms;
  ASSERT_TRUE(settle(1s));
  const auto job = stored(first);
  EXPECT_EQ(job.status.outcome->reason, EndReason::time_limit);
  EXPECT_EQ(job.status.attempt->run_time(job.status.outcome->at), 5s);
}

TEST_F(ControllerTest, AJobEndsNoEarlierThanItLastResumed) {
  queue(first);
  ASSERT_TRUE(settle());
  auto job = stored(first);
  const auto ending_at = [&](Time at) {
    return control::after_exit(job, {.exit_code = 0, .at = at}, now + 1h).status.outcome->at;
  };
  EXPECT_EQ(ending_at(now - 3ms), now);
  job.status.attempt->resumed_at = now + 1min;
  EXPECT_EQ(ending_at(now + 1min - 3ms), now + 1min);
  EXPECT_EQ(ending_at(now + 2min), now + 2min);
}

TEST_F(ControllerTest, AJobThatItsNodeFailsToStartIsTriedFiveTimes) {
  queue(first);
  ASSERT_TRUE(settle());
  const auto started = stored(first);
  const platform::Exit false_start{.reason = EndReason::lost, .is_false_start = true};
  auto job = started;
  for (int tries = 1; tries <= 5; ++tries) {
    job.status.attempt = started.status.attempt;
    job = control::after_exit(job, false_start, now);
    EXPECT_EQ(job.state(), tries < 5 ? JobState::queued : JobState::failed) << tries;
  }
  job = started;
  job.status.stop = {EndReason::cancelled};
  EXPECT_EQ(control::after_exit(job, false_start, now).state(), JobState::cancelled);
}

TEST_F(ControllerTest, AJobThatEndedWhileTheServerWasDownIsNotHeldToItsTimeLimit) {
  queue(first, {.policy = {.time_limit = 5s}});
  ASSERT_TRUE(settle());
  machine.exits[first] = 0;
  restart();
  ASSERT_TRUE(settle(1h));
  EXPECT_EQ(stored(first).state(), JobState::succeeded);
}

TEST_F(ControllerTest, APreemptedJobIsQueuedAgainThroughARestartAndAFullDisk) {
  preempt_first();
  restart();
  machine.exits[first] = 143;
  store.full = true;
  EXPECT_FALSE(settle(1h));
  store.full = false;
  ASSERT_TRUE(settle());
  EXPECT_EQ(machine.sandboxes, std::set{second});
  EXPECT_EQ(stored(first).status.earlier.at(0).outcome.exit_code, 143);
  EXPECT_GT(store.load()->projects.at("guest").recent_use.gpus, 0);
  machine.exits[second] = 0;
  ASSERT_TRUE(settle());
  EXPECT_EQ(stored(first).attempt_id(), "job-1.2");
  EXPECT_EQ(stored(first).status.attempt->port % 2, 1);
}

TEST_F(ControllerTest, AJobThatSucceededBeforeTheSignalIsNotRunAgain) {
  preempt_first();
  machine.exits[first] = 0;
  ASSERT_TRUE(settle());
  EXPECT_EQ(stored(first).state(), JobState::succeeded);
}

TEST_F(ControllerTest, AVerdictOutlastsAFailedCommitAndARestart) {
  ASSERT_TRUE(settle());
  controller->observe({{.xids = {{79}}}}, now);
  store.full = true;
  EXPECT_FALSE(settle());
  store.full = false;
  ASSERT_TRUE(settle());
  restart();
  queue(first);
  ASSERT_TRUE(settle());
  EXPECT_TRUE(machine.sandboxes.empty());
}

TEST_F(ControllerTest, NothingIsPlacedByAStaleSample) {
  ASSERT_TRUE(settle());
  queue(first);
  ASSERT_TRUE(controller->settle(now + 11s));
  EXPECT_TRUE(machine.sandboxes.empty());
}

}  // namespace
}  // namespace tranche::test
