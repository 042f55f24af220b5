// The controller's side of a pause: what is committed when, and what a failure leads to.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "control/jobs/pausing.h"
#include "control/round/controller.h"
#include "tests/unit/lab.h"
#include "tests/unit/machine.h"

namespace tranche::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class PauseSteps : public testing::Test {
 protected:
  static constexpr JobId borrower{1};
  static constexpr JobId owner{2};

  PauseSteps() {
    node.driver_version = "580.1";
    restart();
    controller->record(Project{"guest", MilliGpus{}, gpus(1)});
    controller->record(Job{
        .id = borrower, .spec = {.project = "guest", .request = {.policy = {.time_limit = 1h}}}});
    settle();
  }

  void restart() {
    machine.sandboxes.clear();
    machine.steps.clear();
    controller.emplace(node, control::Settings{}, store, machine);
    EXPECT_TRUE(controller->load());
  }

  void settle(Duration later = 0s) {
    now += later;
    controller->observe(sample, now);
    (void)controller->settle(now);
  }

  /// Enough for any one step.
  void settle_down() {
    for (int round = 0; round < 5; ++round) settle();
  }

  void bring_the_owner() {
    controller->record(Job{.id = owner, .spec = {.project = "default"}});
    settle();
  }

  void end(JobId id, int status = 0) {
    machine.exits[id] = status;
    settle_down();
  }

  Job stored(JobId id) { return store.find_job(id).value().value(); }
  std::string why_it_ends() { return stored(borrower).status.stop.value_or(Stop{}).message; }

  Node node = node_of(1);
  Sample sample{1};
  FlakyStore store;
  Machine machine{store};
  std::optional<LocalController> controller;
  Time now{1000h};
};

TEST_F(PauseSteps, APauseUsesUpNeitherTheTimeLimitNorAnyShareOfTheGpus) {
  settle(40min);
  bring_the_owner();
  machine.memory = gib(7);
  settle_down();
  ASSERT_TRUE(stored(borrower).is_paused());
  EXPECT_EQ(stored(borrower).pause()->size, gib(7));
  const auto use = controller->plan().shares.at("guest").recent_use;
  settle(5h);
  EXPECT_LT(controller->plan().shares.at("guest").recent_use, use);

  end(owner);
  settle(19min);
  EXPECT_EQ(stored(borrower).state(), JobState::running);
  EXPECT_FALSE(stored(borrower).status.stop);
  settle(1min);
  EXPECT_THAT(why_it_ends(), HasSubstr("time limit"));
}

TEST_F(PauseSteps, ARestartAfterEveryRoundChangesNothing) {
  bring_the_owner();
  const auto go_on_until = [&](auto has_happened) {
    // A round cannot be cut in two, and the driver is asked twice before a card is passed on.
    for (int rounds = 1; !has_happened() && rounds < 20; ++rounds) {
      restart();
      for (int round = 0; round < rounds; ++round) settle();
    }
    EXPECT_TRUE(has_happened());
  };
  go_on_until([&] { return stored(owner).status.attempt.has_value(); });
  EXPECT_TRUE(stored(borrower).is_paused());
  machine.exits[owner] = 0;
  go_on_until([&] { return stored(borrower).pause() == nullptr; });
  EXPECT_EQ(stored(borrower).status.attempt->pause_steps, 2);
}

TEST_F(PauseSteps, NoStepIsTakenThatCouldNotBeCommitted) {
  controller->record(Job{.id = owner, .spec = {.project = "default"}});
  store.full = true;
  settle_down();
  EXPECT_TRUE(machine.steps.empty());
  store.full = false;
  bring_the_owner();
  store.full = true;
  settle_down();
  EXPECT_FALSE(machine.sandboxes.contains(owner));
  store.full = false;
  settle_down();
  EXPECT_TRUE(machine.sandboxes.contains(owner));
}

TEST_F(PauseSteps, OneThatFailsEndsInTheGracePeriodAndTheQueue) {
  for (const auto kind : {PauseEnd::Kind::undone, PauseEnd::Kind::stuck}) {
    machine.step_end = {kind, "the driver said no"};
    controller->record(
        Job{.id = JobId{2 + static_cast<int>(kind)}, .spec = {.project = "default"}});
    settle_down();
    EXPECT_THAT(why_it_ends(), HasSubstr("It could not be paused: the driver said no."));
    EXPECT_EQ(machine.stops.at(borrower), local::Force::terminate);
    end(borrower, 143);
    EXPECT_EQ(stored(borrower).state(), JobState::queued);
    end(JobId{2 + static_cast<int>(kind)});
  }
}

TEST_F(PauseSteps, AResumeThatFailsStartsTheJobAgain) {
  bring_the_owner();
  settle_down();
  machine.step_end = {PauseEnd::Kind::stuck, "it is out of memory"};
  end(owner);
  end(borrower, 137);
  EXPECT_EQ(stored(borrower).status.earlier.at(0).outcome.reason, EndReason::pause_failed);
  EXPECT_EQ(stored(borrower).state(), JobState::running);
}

TEST_F(PauseSteps, ACardIsNotPassedOnWhileAProcessIsLeftOnIt) {
  sample[0].processes = {{.pid = 7, .memory = gib(1), .attempt = "job-1.1", .program = "blender"}};
  bring_the_owner();
  settle_down();
  EXPECT_FALSE(stored(owner).status.attempt);
  settle(2s);
  settle_down();
  EXPECT_THAT(why_it_ends(), HasSubstr("process 7 (blender) stayed on the card"));
  EXPECT_FALSE(stored(owner).status.attempt);
}

TEST_F(PauseSteps, ASampleFromBeforeTheCopyDoesNotUndoIt) {
  sample[0].processes = {{.pid = 7, .memory = gib(1), .attempt = "job-1.1"}};
  bring_the_owner();
  for (int second = 0; second < 6; ++second) (void)controller->settle(now += 1s);
  sample[0].processes.clear();
  settle_down();
  EXPECT_TRUE(stored(borrower).is_paused());
  EXPECT_FALSE(stored(borrower).status.stop);
}

TEST_F(PauseSteps, ASuspendDoesNotSaveABorrowerWhosePauseFails) {
  machine.step_end = {PauseEnd::Kind::undone, "the driver said no"};
  bring_the_owner();
  controller->record(*control::suspended(stored(borrower), Pause::Cause::asked, "", Footprint{},
                                         controller->scheduler_input(now)));
  settle();
  EXPECT_THAT(why_it_ends(), HasSubstr("the driver said no"));
}

TEST(PauseTime, IsNotChargedIfASecondPauseFailsBeforeTheJobHasResumed) {
  Job job{.status = {.attempt = Attempt{}}};
  const Time start{1h};
  job.begin_pausing(Pause::Cause::asked, "", {}, start);
  job = control::after_pause_step(job, {}, {}, {}, start);
  job.begin_resuming(start + 10h);
  job.begin_pausing(Pause::Cause::asked, "", {}, start + 10h);
  job = control::after_pause_step(job, {PauseEnd::Kind::undone}, {}, {}, start + 10h);
  EXPECT_EQ(job.status.attempt->paused_for, 10h);
}

TEST_F(PauseSteps, APausedJobThatIsThawedToEndIsKilledIfItTouchesTheCard) {
  bring_the_owner();
  settle_down();
  auto cancelled = stored(borrower);
  cancelled.status.stop = {EndReason::cancelled, "", now + 1h};
  controller->record(cancelled);
  settle();
  EXPECT_EQ(machine.stops.at(borrower), local::Force::terminate);
  sample[0].processes = {{.pid = 7, .memory = gib(1), .attempt = "job-1.1"}};
  settle();
  EXPECT_EQ(machine.stops.at(borrower), local::Force::kill);
}

TEST(Idleness, WarnsAndThenPausesOnlyWhileBothGpuAndCpuStayQuiet) {
  Time now{};
  Duration cpu{};
  control::Idleness idleness(cpu, now);
  const auto pass = [&](Duration time, Duration of_cpu = 0s) {
    idleness.count(cpu += of_cpu, now += time);
    return idleness.review(1h, now, now);
  };
  EXPECT_FALSE(pass(59min, 1min));
  EXPECT_FALSE(idleness.pause_at());
  EXPECT_FALSE(pass(1min));
  EXPECT_EQ(idleness.pause_at(), now + 5min);
  EXPECT_FALSE(pass(1min, 4s));
  EXPECT_FALSE(idleness.pause_at());

  EXPECT_FALSE(pass(1h));
  idleness.note_use(now);
  EXPECT_FALSE(pass(1h));
  // While the driver is silent, nothing is known of its cards.
  idleness.count(cpu, now + 5min);
  EXPECT_FALSE(idleness.review(1h, now, now + 5min));
  EXPECT_TRUE(pass(5min));
}

}  // namespace
}  // namespace tranche::test
