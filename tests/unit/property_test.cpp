#include <rapidcheck.h>

#include <algorithm>

#include <gtest/gtest.h>

#include "model/quota.h"
#include "scheduler/options.h"
#include "tests/unit/lab.h"

namespace tranche::test {
namespace {

int any(int least, int most) {
  return *rc::gen::resize(100, rc::gen::inRange(least, most + 1));
}

Request any_request() {
  Request request{.gpus = any(0, 4) == 0 ? any(0, 4) : 1};
  if (request.gpus > 0 && any(0, 1) == 1) request.gpu_memory = gib(any(1, 40));
  if (any(0, 4) == 0) request.cpus = cpus(any(1, 32));
  if (any(0, 4) == 0) request.memory = gib(any(1, 256));
  return request;
}

Lab lab_with_projects() {
  Lab lab(4);
  lab.state.apply(Project{"default", gpus(4)});
  lab.state.apply(Project{"vision", MilliGpus{any(500, 3000)}});
  return lab;
}

std::optional<JobId> add_any(Lab& lab) {
  const Job job{.project = any(0, 1) == 0 ? "default" : "vision", .request = any_request()};
  if (!options_for(job, lab.state, lab.node)) return std::nullopt;
  return lab.add(job.request, job.project);
}

std::vector<JobId> running_in(const Lab& lab) {
  std::vector<JobId> running;
  for (const auto& [id, job] : lab.state.jobs) {
    if (job.held() != nullptr) running.push_back(id);
  }
  return running;
}

void check_nothing_is_given_twice(const Lab& lab) {
  Grant all;
  std::map<std::string, Bytes> by_card;
  for (const auto id : running_in(lab)) {
    const auto& grant = *lab.state.jobs.at(id).held();
    all.cpus += grant.cpus;
    all.memory += grant.memory;
    for (const auto& slice : grant.slices) by_card[slice.card] += slice.memory;
  }
  for (const auto& [card, bytes] : by_card) RC_ASSERT(bytes.count <= gib(40).count);
  RC_ASSERT(all.cpus.count <= lab.node.cpus.count);
  RC_ASSERT(all.memory.count <= lab.node.memory.count);
  RC_ASSERT(holdings(lab.state)["vision"].total().count <=
            lab.state.projects.at("vision").quota->count);
}

TEST(Property, NoCardOrLimitIsEverPassed) {
  EXPECT_TRUE(rc::check([] {
    auto lab = lab_with_projects();
    for (int step = 0; step < 60; ++step) {
      const auto running = running_in(lab);
      if (!running.empty() && any(0, 2) == 0) {
        lab.finish(*rc::gen::elementOf(running));
      } else {
        add_any(lab);
      }
      check_nothing_is_given_twice(lab);
      RC_ASSERT(lab.state.jobs.empty() || !running_in(lab).empty());
    }
  }));
}

TEST(Property, AJobStartsHoweverManySmallOnesFollowIt) {
  EXPECT_TRUE(rc::check([] {
    auto lab = lab_with_projects();
    for (int count = 0; count < 8; ++count) add_any(lab);
    const auto large = add_any(lab);
    RC_PRE(large.has_value());
    // The job that has run longest ends, again and again, and small ones never stop coming.
    std::vector<JobId> by_start;
    for (int step = 0; step < 400 && lab.place_of(*large) == "waits"; ++step) {
      for (const auto id : running_in(lab)) {
        if (std::ranges::count(by_start, id) == 0) by_start.push_back(id);
      }
      while (lab.plan.waits.size() < 12) lab.add(share(10));
      lab.finish(by_start.front());
      by_start.erase(by_start.begin());
    }
    RC_ASSERT(lab.place_of(*large) != "waits");
  }));
}

TEST(Property, AnyTextIsReadOrRefusedWithANextStep) {
  EXPECT_TRUE(rc::check([] {
    const auto text =
        *rc::gen::container<std::string>(rc::gen::elementOf(std::string("0199.:- dhmsGiB\n\xff")));
    const auto advises = [](const auto& result) {
      return result || std::ranges::count(result.error().message, '\n') == 1;
    };
    RC_ASSERT(advises(parse_size(text)));
    RC_ASSERT(advises(parse_duration(text)));
    RC_ASSERT(advises(parse_thousandths(text)));
  }));
}

}  // namespace
}  // namespace tranche::test
