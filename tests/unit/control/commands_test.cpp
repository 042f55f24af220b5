#include <gtest/gtest.h>

#include "control/auth/access.h"
#include "control/auth/token_commands.h"
#include "control/jobs/admission.h"
#include "control/jobs/job_commands.h"
#include "control/projects/member_commands.h"
#include "tests/unit/lab.h"

namespace tranche::test {
namespace {

using namespace control;
using namespace std::chrono_literals;

class Commands : public testing::Test {
 protected:
  Result<Job> submit_as(const Caller& caller, const Request& request = {},
                        const std::optional<std::string>& project = {}, bool may_wait = true) {
    return submit(
               caller,
               {{.command = {"true"}, .directory = "/", .request = request}, {}, project, may_wait},
               lab.scheduler_input())
        .map([](const auto& jobs) { return jobs.front(); });
  }

  void enrol(const std::string& project, const Member& member) {
    if (!lab.state.projects.contains(project)) lab.state.apply(Project{project, gpus(1)});
    lab.state.apply(add_member(administrator(), project, member, lab.state).value());
  }

  Lab lab{4};
};

TEST_F(Commands, NewWorkGoesToTheProjectThatTheCallerJoinedFirst) {
  EXPECT_EQ(submit_as(user(7))->spec.project, "default");
  enrol("zoology", {"@staff", 7});
  enrol("art", {"7", 7});
  EXPECT_EQ(submit_as(user(7))->spec.project, "zoology");
  EXPECT_EQ(verdict(submit_as(user(8), {}, "art")), "permission-denied");
  EXPECT_EQ(verdict(submit_as(administrator(), {}, "art")), "ok");
}

TEST_F(Commands, ANameAloneIsNoLocalUser) {
  enrol("art", {"7", 7});
  EXPECT_FALSE(may_use({"7"}, lab.state.projects.at("art")));
  EXPECT_EQ(verdict(submit_as({"root", std::nullopt, true})), "permission-denied");
}

TEST_F(Commands, NoWaitRefusesWithTheCause) {
  enrol("art", {"7", 7});
  lab.add({}, "art");
  EXPECT_EQ(verdict(submit_as(user(7), {}, "art", false)), "quota-exceeded");
  EXPECT_EQ(verdict(submit_as(user(7), {}, "art", true)), "ok");
}

TEST_F(Commands, ContradictoryRequestsAreRefused) {
  for (const Request& request :
       {Request{.resources = {.gpus = 0, .gpu_memory = gib(1)}},
        Request{.resources = {.gpu_memory = Bytes{}}}, Request{.resources = {.cpus = MilliCpus{}}},
        Request{.resources = {.memory = mib(1)}}, Request{.policy = {.time_limit = Duration{}}}}) {
    EXPECT_EQ(verdict(submit_as(user(7), request)), "invalid-argument");
  }
}

TEST_F(Commands, AUserHasOnlySoManyUnfinishedJobs) {
  for (int id = 1; id <= most_unfinished_jobs_of_a_user; ++id) {
    lab.state.apply(Job{.id = JobId{id}, .spec = {.identity = {7, 7}}});
  }
  EXPECT_EQ(verdict(submit_as(user(7))), "quota-exceeded");
  EXPECT_EQ(verdict(submit_as(user(8))), "ok");
}

TEST_F(Commands, ALimitIsNeverUnderItsQuota) {
  const auto create = [&](const std::string& name, const ProjectEdit& edit) {
    return verdict(create_project(administrator(), name, edit, lab.state, lab.node, {}));
  };
  EXPECT_EQ(create("art", {{.quota = gpus(2), .limit = gpus(1)}}), "invalid-argument");
  EXPECT_EQ(create("../art", {}), "invalid-argument");
  EXPECT_EQ(create("Default", {}), "invalid-state");
}

TEST_F(Commands, Q9_AProjectHasADefaultAndALongestTime) {
  auto& project = lab.state.projects.at("default");
  project.max_time = 4h;
  EXPECT_EQ(submit_as(user(7))->policy().time_limit, 4h);
  project.default_time = 1h;
  EXPECT_EQ(submit_as(user(7))->policy().time_limit, 1h);
  EXPECT_EQ(verdict(submit_as(user(7), {.policy = {.time_limit = 5h}})), "quota-exceeded");
  const auto job = lab.state.jobs.at(lab.add({.policy = {.time_limit = 3h}}));
  EXPECT_EQ(edited(user(0), job, {1h, true}, lab.scheduler_input(), lab.plan)->policy().time_limit,
            4h);
  EXPECT_EQ(verdict(edited(user(0), job, {2h, true}, lab.scheduler_input(), lab.plan)),
            "quota-exceeded");
  EXPECT_EQ(verdict(edited(administrator(), job, {2h, true}, lab.scheduler_input(), lab.plan)),
            "ok");
}

TEST_F(Commands, AJobThatWentFirstCannotBeExtendedIntoTheHeadsTime) {
  lab.add({.policy = {.time_limit = 1h}});
  const auto head = lab.add({.resources = {.gpus = 4}});
  const auto job = lab.state.jobs.at(lab.add({.policy = {.time_limit = 10min}}));
  EXPECT_EQ(verdict(edited(user(0), job, {1h}, lab.scheduler_input(), lab.plan)), "ok");
  EXPECT_EQ(verdict(edited(user(0), job, {61min}, lab.scheduler_input(), lab.plan)),
            "invalid-state");
  lab.finish(head);
  EXPECT_EQ(verdict(edited(user(0), job, {61min}, lab.scheduler_input(), lab.plan)), "ok");
}

TEST(Arrays, AreWrittenAsInSlurm) {
  EXPECT_EQ(parse_array("7,1-3, 2,10-20:5%4")->indexes,
            (std::vector<std::int64_t>{1, 2, 3, 7, 10, 15, 20}));
  EXPECT_EQ(parse_array("0-99%8")->most_at_once, 8);
  for (const auto* text : {"", "%2", "3-1", "-1", "1-", "0-9%0", "0-9%", "0-9:0", "a", "1-2-3"}) {
    EXPECT_EQ(verdict(parse_array(text)), "invalid-argument") << text;
  }
  EXPECT_EQ(verdict(parse_array("0-2000000000")), "too-large");
}

TEST_F(Commands, ATokenNeverActsAsRootOrAsMoreThanItsMaker) {
  EXPECT_EQ(create_token(administrator(), {.user = "toor", .uid = 0}, lab.state)->uid,
            std::nullopt);
  EXPECT_EQ(create_token({"ada"}, {.user = "ada", .uid = 7}, lab.state)->uid, std::nullopt);
  EXPECT_EQ(verdict(create_token(user(7), {.user = "8", .uid = 8}, lab.state)),
            "permission-denied");
  EXPECT_EQ(verdict(create_token(user(7), {.user = "7", .administrator = true}, lab.state)),
            "permission-denied");
}

}  // namespace
}  // namespace tranche::test
