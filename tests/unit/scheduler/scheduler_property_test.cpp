// RapidCheck prints its seed, and RC_PARAMS="seed=N" runs the same cases again.

#include <rapidcheck.h>

#include <algorithm>
#include <set>

#include <gtest/gtest.h>

#include "tests/unit/lab.h"

namespace tranche::test {
namespace {

using namespace std::chrono_literals;

int any(int least, int most) {
  return *rc::gen::resize(100, rc::gen::inRange(least, most + 1));
}

bool one_in(int times) {
  return any(1, times) == times;
}

Request any_request() {
  static const auto profiles = geometry_of()->names();
  Request request{.resources = {.gpus = one_in(4) ? any(0, 4) : 1},
                  .policy = {.priority = any(0, 1), .preemptible = !one_in(8)}};
  if (request.resources.gpus == 1 && one_in(4)) {
    request.resources.mig = *rc::gen::elementOf(profiles);
  } else if (request.resources.gpus > 0 && one_in(3)) {
    request.resources.gpu_memory = gib(any(1, 40));
    if (one_in(4)) request.resources.gpu_compute = any(1, 100);
  }
  if (one_in(5)) request.resources.cpus = cpus(any(1, 32));
  if (one_in(5)) request.resources.memory = gib(any(1, 256));
  if (one_in(3)) request.policy.time_limit = 1min * any(1, 100);
  return request;
}

/// One or two nodes of four cards, the first perhaps cut, and projects of every sort.
Lab any_lab() {
  Lab lab(4, static_cast<std::size_t>(any(1, 2)));
  for (auto& node : lab.more_nodes) {
    for (auto& card : node.cards) card.uuid += node.name;
  }
  if (one_in(2)) lab.node.cards[0].mig = geometry_of();
  lab.state.apply(Department{"both", one_in(2) ? std::optional(gpus(any(1, 5))) : std::nullopt});
  for (const auto* name : {"a", "b", "c"}) {
    auto& project = lab.add_project(name, 0);
    project.quota = MilliGpus{500} * any(0, 6);
    if (one_in(2)) project.limit = *project.quota + MilliGpus{500} * any(0, 6);
    if (one_in(3)) project.department = "both";
    if (one_in(4)) project.members = {{"0", 0, 0, gpus(any(1, 2))}};
    if (one_in(6)) project.model_limits["a100"] = gpus(any(1, 4));
    project.weight = any(0, 3);
    project.priority = one_in(6) ? 1 : 0;
  }
  return lab;
}

std::optional<JobId> queue_any(Lab& lab) {
  const Job job{.spec = {.project = *rc::gen::element<std::string>("a", "b", "c", "default"),
                         .identity = {static_cast<std::uint32_t>(any(0, 1))},
                         .request = any_request()}};
  if (!check_could_run(job, lab.scheduler_input())) return std::nullopt;
  return lab.queue(job.spec.request, job.spec.project, job.spec.identity.uid).id;
}

std::vector<JobId> running_in(const Lab& lab) {
  std::vector<JobId> running;
  for (const auto& [id, job] : lab.state.jobs) {
    if (job.held() != nullptr) running.push_back(id);
  }
  return running;
}

/// Something arrives, ends or goes, or time passes. Then one plan is carried out.
void take_any_step(Lab& lab) {
  const auto running = running_in(lab);
  const int choice = any(0, 7);
  if (choice <= 1 && !running.empty()) {
    const auto id = *rc::gen::elementOf(running);
    auto& job = lab.state.jobs.at(id);
    if (job.status.stop) {
      job.requeue({});
    } else {
      lab.state.jobs.erase(id);
    }
  } else if (choice == 2) {
    lab.now += 6min;
  } else {
    queue_any(lab);
  }
  lab.settle();
}

/// What the running jobs that are `wanted` count as, by Q7.
template <typename Wanted>
std::int64_t held_by(const Lab& lab, Wanted wanted) {
  std::map<std::string, Holding> by_project;
  for (const auto id : running_in(lab)) {
    const auto& job = lab.state.jobs.at(id);
    if (!wanted(job)) continue;
    for (const auto& slice : job.held()->slices) by_project[job.spec.project].add(slice);
    by_project[job.spec.project].add(job.held()->beyond_slices);
  }
  std::int64_t sum = 0;
  for (const auto& [name, holding] : by_project) sum += holding.total().count;
  return sum;
}

void check_nothing_is_given_twice(const Lab& lab) {
  std::map<std::string, Host> by_node;
  std::map<std::string, Bytes> by_card;
  std::map<std::string, int> time_by_card;
  Slots slots = 0;
  for (const auto& [id, job] : lab.state.jobs) {
    if (job.status.attempt)
      by_node[job.status.attempt->grant.node].memory += job.status.attempt->host_memory();
  }
  for (const auto id : running_in(lab)) {
    const auto& grant = *lab.state.jobs.at(id).held();
    by_node[grant.node].cpus += grant.held_cpus();
    for (const auto& slice : grant.slices) {
      by_card[slice.card] += slice.memory;
      if (!slice.partition) RC_ASSERT((time_by_card[slice.card] += slice.time()) <= 1000);
      RC_ASSERT(slice.partition.has_value() == (slice.card == "GPU-0" && lab.node.cards[0].mig));
      if (!slice.partition) continue;
      const auto& profile = *lab.node.cards[0].mig->named(slice.partition->profile);
      RC_ASSERT(std::ranges::count(profile.starts, slice.partition->start) == 1);
      RC_ASSERT((slots & profile.slots_at(slice.partition->start)) == 0U);
      slots |= profile.slots_at(slice.partition->start);
    }
  }
  for (const auto& [card, bytes] : by_card) RC_ASSERT(bytes.count <= gib(40).count);
  for (const auto& [node, host] : by_node)
    RC_ASSERT(Host({lab.node.cpus, lab.node.memory}).covers(host));
}

void check_no_limit_is_passed(Lab& lab) {
  const Entitlements entitlements(lab.state, lab.scheduler_input().cluster.capacity());
  for (const auto& entry : lab.state.projects) {
    const auto& project = entry.second;
    const auto is_its = [&](const Job& job) { return job.spec.project == project.name; };
    const auto entitlement = entitlements.of(project);
    // Jobs of different dominant resources can count as more than all, which is no limit.
    const auto all = lab.scheduler_input().cluster.capacity().count;
    RC_ASSERT(std::min(all, held_by(lab, is_its)) <= entitlement.limit.count);
    RC_ASSERT(std::min(all, held_by(lab, [&](const Job& job) {
                         return is_its(job) && !job.policy().preemptible;
                       })) <= entitlement.guarantee.count);
    for (const auto& [model, limit] : project.model_limits)
      RC_ASSERT(held_by(lab, is_its) <= limit.count);
    for (const auto& member : project.members) {
      RC_ASSERT(held_by(lab, [&](const Job& job) {
                  return is_its(job) && job.spec.identity.uid == 0;
                }) <= member.limit->count);
    }
  }
  // Two projects' partitions of a card can count as more than 1, but nobody holds more than all.
  const auto in_department = held_by(
      lab, [&](const Job& job) { return lab.state.projects.at(job.spec.project).department; });
  RC_ASSERT(std::min(in_department, lab.scheduler_input().cluster.capacity().count) <=
            entitlements.of(lab.state.departments.at("both")).limit.count);
}

std::string text_of(const Plan& plan, const Lab& lab) {
  std::string text;
  for (const auto& start : plan.starts) {
    text += to_text(start.job) + start.grant.node + to_text(start.grant.cpus);
    for (const auto& slice : start.grant.slices)
      text += slice.card + std::to_string(slice.partition.value_or(Partition{}).slots);
  }
  for (const auto& each : plan.evictions)
    text += to_text(each.job) + explain(lab.state.jobs.at(each.job), each);
  for (const auto& wait : plan.waits) {
    text +=
        std::to_string(wait.position) + explain(lab.state.jobs.at(wait.job), wait, lab.now).what;
  }
  return text;
}

TEST(Property, NoCardPartitionOrLimitIsEverOversubscribed) {
  EXPECT_TRUE(rc::check([] {
    auto lab = any_lab();
    for (int step = 0; step < 60; ++step) {
      take_any_step(lab);
      check_nothing_is_given_twice(lab);
      check_no_limit_is_passed(lab);
      std::set<JobId> tickets;
      for (const auto& [id, job] : lab.state.jobs)
        RC_ASSERT(tickets.insert(job.status.ticket.value_or(id)).second);
      RC_ASSERT(lab.state.jobs.empty() || !running_in(lab).empty());
      RC_ASSERT(lab.plan.waits.size() + running_in(lab).size() == lab.state.jobs.size());
    }
  }));
}

TEST(Property, NobodyIsEvictedWithinItsQuotaOrWithoutARight) {
  int evictions = 0;
  EXPECT_TRUE(rc::check([&] {
    auto lab = any_lab();
    const Entitlements entitlements(lab.state, lab.scheduler_input().cluster.capacity());
    for (int step = 0; step < 60; ++step) {
      take_any_step(lab);
      for (const auto& eviction : lab.plan.evictions) {
        ++evictions;
        const auto& victim = lab.state.jobs.at(eviction.job);
        if (victim.resources().gpus == 0) continue;
        const auto stays = [&](const Job& job) {
          return job.spec.project == victim.spec.project && !job.status.stop;
        };
        RC_ASSERT(victim.policy().preemptible && victim.spec.project != eviction.for_project);
        const auto guarantee =
            entitlements.of(lab.state.projects.at(victim.spec.project)).guarantee;
        const auto right = eviction.claimants_stake.right_to(eviction.needed);
        RC_ASSERT(eviction.stake.held.count > guarantee.count);
        const bool any_is_for_a_quota = std::ranges::any_of(lab.plan.evictions, [](const auto& it) {
          return it.claimants_stake.right_to(it.needed) == Right::quota;
        });
        RC_ASSERT(any_is_for_a_quota || held_by(lab, stays) >= guarantee.count);
        RC_ASSERT(right == Right::quota ||
                  (right == Right::share && lab.now - victim.status.attempt->started_at >= 10min));
      }
    }
  }));
  EXPECT_GT(evictions, 20);
}

TEST(Property, NoSetOfFewerGpusWouldHaveMadeRoom) {
  int evictions = 0;
  EXPECT_TRUE(rc::check([&] {
    Lab lab(static_cast<std::size_t>(any(2, 4)), 2);
    for (auto& card : lab.more_nodes[0].cards) card.uuid += "b";
    lab.add_project("guest", 0);
    const auto any_that_could_run = [&] {
      const auto request =
          one_in(2) ? share(any(8, 30)) : Request{.resources = {.gpus = any(1, 2)}};
      return Request{.resources = {.gpus = request.resources.gpus,
                                   .gpu_memory = request.resources.gpu_memory,
                                   .cpus = cpus(any(1, 10)),
                                   .memory = gib(1)}};
    };
    for (int count = 0; count < 8; ++count) lab.add(any_that_could_run(), "guest");
    std::erase_if(lab.state.jobs, [](const auto& entry) { return !entry.second.status.attempt; });
    const auto guests = running_in(lab);
    const auto owner = lab.queue(any_that_could_run()).id;

    auto fewest = no_limit;
    for (unsigned set = 0; set < 1U << guests.size(); ++set) {
      auto trial = lab;
      MilliGpus held;
      for (std::size_t guest = 0; guest < guests.size(); ++guest) {
        if ((set >> guest & 1U) == 0) continue;
        held += trial.state.jobs.extract(guests[guest]).mapped().held()->counts();
      }
      if (held < fewest && schedule(trial.scheduler_input()).wait_of(owner) == nullptr)
        fewest = held;
    }
    MilliGpus evicted;
    for (const auto& each : schedule(lab.scheduler_input()).evictions) {
      ++evictions;
      evicted += lab.state.jobs.at(each.job).held()->counts();
    }
    RC_ASSERT(evicted.count == fewest.count);
  }));
  EXPECT_GT(evictions, 20);
}

TEST(Property, ReclaimSettles) {
  EXPECT_TRUE(rc::check([] {
    auto lab = any_lab();
    for (int step = 0; step < 40; ++step) take_any_step(lab);
    // Nothing protects anybody now, and nothing arrives or ends.
    lab.policy.min_run_time = {};
    lab.settle();
    std::size_t evicted = 0;
    while (const auto gone = lab.let_evicted_go().size())
      RC_ASSERT((evicted += gone) <= 2 * lab.state.jobs.size());
    for (int round = 0; round < 3; ++round) {
      lab.settle();
      while (const auto gone = lab.let_evicted_go().size())
        RC_ASSERT((evicted += gone) <= 2 * lab.state.jobs.size());
    }
    RC_ASSERT(lab.plan.evictions.empty() && lab.plan.starts.empty());
  }));
}

/// Each job holds a part of what it may, the same each time that it is asked.
Footprint any_footprint(const Job& job) {
  const auto part = static_cast<std::int64_t>(job.id) % 5;
  Footprint footprint{.on_host = job.granted()->memory * part / 4, .may_move = true};
  for (const auto& slice : job.granted()->slices) footprint.on_cards += slice.memory * part / 4;
  return footprint;
}

void take_any_step_with_pauses(Lab& lab) {
  const int choice = lab.state.jobs.empty() ? 9 : any(0, 9);
  if (choice > 3) {
    take_any_step(lab);
    return;
  }
  const auto job =
      std::next(lab.state.jobs.begin(), any(0, static_cast<int>(lab.state.jobs.size()) - 1))
          ->second;
  const bool may_change = job.status.attempt && !job.status.stop;
  if (choice == 0 && may_change) (void)lab.suspend(job.id, any_footprint(job));
  if (choice == 1 && may_change) lab.resume(job.id);
  if (choice == 2) lab.let_evicted_go();
  if (choice == 3) lab.let_pauses_go_on();
}

void check_paused_partitions_stay(const Lab& lab) {
  for (const auto& [id, paused] : lab.state.jobs) {
    const auto* pinned = paused.is_paused() ? paused.granted()->partition() : nullptr;
    for (const auto& [other_id, other] : lab.state.jobs) {
      const auto* cut = other.granted() != nullptr ? other.granted()->partition() : nullptr;
      if (pinned != nullptr && cut != nullptr && (pinned->slots & cut->slots) != 0)
        RC_ASSERT(pinned->slots == cut->slots && pinned->profile == cut->profile);
    }
  }
}

TEST(Property, PausingOversubscribesNothingAndEveryPausedJobRunsAgainWhereItWas) {
  int preempted = 0;
  EXPECT_TRUE(rc::check([&] {
    auto lab = any_lab();
    lab.measure = any_footprint;
    const bool moves = one_in(2);
    if (moves) lab.conditions.movable_models = {"a100"};
    std::map<std::string, std::string> places;
    const auto check = [&] {
      check_nothing_is_given_twice(lab);
      check_no_limit_is_passed(lab);
      check_paused_partitions_stay(lab);
      for (const auto id : running_in(lab)) {
        const auto& job = lab.state.jobs.at(id);
        RC_ASSERT(moves || places.try_emplace(job.attempt_id(), lab.place_of(id)).first->second ==
                               lab.place_of(id));
        if (job.is_at(Pause::Step::pausing) && job.pause()->wants_back) ++preempted;
      }
    };
    for (int step = 0; step < 90; ++step) {
      take_any_step_with_pauses(lab);
      check();
    }
    // Nothing more arrives, and all are to go on. Between one end and the next, it all settles.
    for (const auto& [id, job] : lab.state.jobs) {
      if (job.pause() != nullptr && !job.status.stop) lab.resume(id);
    }
    lab.policy.min_run_time = {};
    while (!lab.state.jobs.empty()) {
      for (int rounds = 0; lab.let_pauses_go_on() + std::ssize(lab.let_evicted_go()) > 0 ||
                           !lab.plan.evictions.empty() || !lab.plan.resumptions.empty();)
        RC_ASSERT(++rounds < 40);
      check();
      RC_ASSERT(!running_in(lab).empty());
      lab.finish(running_in(lab).front());
    }
  }));
  EXPECT_GT(preempted, 20);
}

TEST(Property, TheSameInputGivesTheSamePlan) {
  EXPECT_TRUE(rc::check([] {
    auto lab = any_lab();
    for (int step = 0; step < 30; ++step) take_any_step(lab);
    for (int count = 0; count < 10; ++count) queue_any(lab);
    // A copy has other addresses, which no order may follow.
    auto copy = lab;
    RC_ASSERT(text_of(schedule(lab.scheduler_input()), lab) ==
              text_of(schedule(copy.scheduler_input()), copy));
  }));
}

TEST(Property, AJobWithinItsQuotaStartsHoweverManySmallOnesFollowIt) {
  EXPECT_TRUE(rc::check([] {
    Lab lab(4);
    lab.add_project("guest", 0);
    const auto add_any = [&](const char* project) {
      auto request = any_request();
      request.resources.mig.reset();
      request.policy.priority = 0;
      request.policy.preemptible = true;
      // With no GPU, more than half of the host would be borrowed.
      if (request.resources.gpus == 0)
        request = {.resources = {.gpus = 0, .cpus = cpus(any(1, 16))}};
      return lab.add(request, project);
    };
    for (int count = 0; count < 8; ++count) add_any(one_in(2) ? "guest" : "default");
    const auto large = add_any("default");
    // The job that has run longest ends, again and again, and small ones never stop coming.
    for (int step = 0; step < 400 && lab.place_of(large) == "waits"; ++step) {
      lab.now += 1s;
      while (lab.plan.waits.size() < 12) lab.add(share(10), one_in(2) ? "guest" : "default");
      if (!lab.let_evicted_go().empty() || lab.place_of(large) != "waits") continue;
      lab.finish(std::ranges::min(running_in(lab), {}, [&](JobId id) {
        return lab.state.jobs.at(id).status.attempt->started_at;
      }));
    }
    RC_ASSERT(lab.place_of(large) != "waits");
  }));
}

TEST(Property, BackfillNeverDelaysTheHead) {
  int backfilled = 0;
  EXPECT_TRUE(rc::check([&] {
    Lab lab(4);
    lab.add_project("p", 0, gpus(any(3, 4)));
    const auto add_timed = [&] {
      auto request = any_request();
      request = {.resources = {.gpus = std::clamp(request.resources.gpus, 1, 3),
                               .gpu_memory = request.resources.gpu_memory,
                               // No more than goes with the three cards that it may hold.
                               .cpus = std::min(request.resources.cpus, {cpus(24)}),
                               .memory = std::min(request.resources.memory, {gib(192)})},
                 .policy = {.time_limit = 1min * any(1, 100)}};
      return lab.add(request, "p");
    };
    auto head = add_timed();
    while (lab.place_of(head) != "waits") head = add_timed();
    // Every job runs to its limit. The head must start no later with others behind it than without.
    const auto start_of_head = [&](Lab world) {
      while (world.place_of(head) == "waits") {
        const auto end_of = [&](JobId id) {
          const auto& job = world.state.jobs.at(id);
          return job.status.attempt->started_at + *job.policy().time_limit + job.policy().grace;
        };
        const auto next = std::ranges::min(running_in(world), {}, end_of);
        world.now = end_of(next);
        world.finish(next);
      }
      return world.now.time_since_epoch().count();
    };
    const auto alone = start_of_head(lab);
    for (int count = 0; count < 10; ++count) {
      const auto& attempt = lab.state.jobs.at(add_timed()).status.attempt;
      if (attempt && attempt->backfill) ++backfilled;
    }
    RC_ASSERT(start_of_head(lab) <= alone);
  }));
  EXPECT_GT(backfilled, 20);
}

}  // namespace
}  // namespace tranche::test
