#include <array>

#include <gmock/gmock.h>

#include "core/json.h"
#include "store/documents.h"
#include "store/migrations.h"
#include "store/sql_store.h"
#include "store/sqlite.h"
#include "tests/unit/scratch.h"

namespace tranche::store {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

/// As format 6 has it. Every later release must read this.
constexpr std::string_view stored_job =
    R"({"attached":false,"attempt":{"boot_id":"b","grant":{"bytes":8,"dedicated":false,)"
    R"("millicpus":7,"node":"n","slices":[{"bytes":5,"card":"GPU-0","kind":"share",)"
    R"("milligpus":6,"model":"m"}]},"is_bound":true,"number":1,"pause_failure":"",)"
    R"("pause_steps":0,"paused_ms":0,"pod_uid":"u","port":0,"started_at":20},"command":["a",)"
    R"("é"],"context":"c","directory":"/d","home":"/h","id":9,"identity":{"gid":2,"groups":[3],)"
    R"("uid":1},"name":"n","outcome":{"at":40,"exit_code":143,"message":"o",)"
    R"("reason":"time-limit"},"output":"","pod":{"claim":"","group":"g","group_size":2,)"
    R"("name":"p","namespace":"ns","uid":"u"},"project":"p","request":{"bytes":4,"gpu_bytes":5,)"
    R"("gpu_model":"m","gpus":1,"grace_ms":10000,"may_pause":true,"millicpus":3,)"
    R"("preemptible":true,"priority":0,"requeue":true,"strict_compute":false,)"
    R"("takes_any_device":false,"terms":"t","time_limit_ms":90},"stop":{"kill_at":30,)"
    R"("message":"s","reason":"time-limit"},"submitted_at":10,"user":"u"})";

TEST(Documents, AJobKeepsEveryField) {
  const auto job = from_document<Job>(stored_job).value();
  EXPECT_EQ(job.policy().time_limit, 90ms);
  EXPECT_EQ(job.status.attempt->grant.slices.at(0).kind, SliceKind::share);
  EXPECT_EQ(job.pod().uid, "u");
  EXPECT_EQ(job.spec.gang->key(), "ns/g");
  for (const auto& change : Json::diff(parse_json(stored_job), parse_json(to_document(job)))) {
    EXPECT_EQ(change.at("op"), "add") << change;
  }
}

TEST(Documents, EachKindOfJobComesBackWithItsGang) {
  const JobSpec spec{.gang = Gang{"g", 2, "ns"}};
  for (const auto& job : {Job{.spec = spec, .kind = Batch{.output = "o"}},
                          Job{.spec = spec, .kind = InstanceRun{{.node = "n"}}},
                          Job{.spec = spec, .kind = Pod{"ns"}}}) {
    const auto read = from_document<Job>(to_document(job)).value();
    EXPECT_EQ(read.kind.index(), job.kind.index());
    EXPECT_EQ(read.spec.gang->key(), "ns/g");
    EXPECT_EQ(to_document(read), to_document(job));
  }
}

TEST(Documents, ADamagedOneIsAnError) {
  for (const auto* text : {"", "[]", "{}", R"({"id":"9"})"})
    EXPECT_FALSE(from_document<Job>(text)) << text;
}

TEST(SqliteStore, ReopensWithAllButTheFinishedJobs) {
  const test::Scratch scratch;
  const auto path = scratch.path / "db";
  const std::vector<Change> changes{
      Job{.id = JobId{1}},
      Job{.id = JobId{2}, .status = {.outcome = Outcome{}}},
      Project{"kept", gpus(1), gpus(2), {{"t4", gpus(1)}}, {{"@staff", 50, 3}}},
      Project{"gone"},
      DeletedProject{"gone"},
      Token{"t"},
      Setting{"k", "v"}};
  ASSERT_TRUE(open_sqlite_store(path).value()->commit(changes));

  const auto state = open_sqlite_store(path).value()->load().value();
  EXPECT_EQ(state.jobs.size(), 1U);
  EXPECT_EQ(state.last_job, JobId{2});
  ASSERT_EQ(state.projects.size(), 1U);
  EXPECT_EQ(to_document(state.projects.at("kept")), to_document(std::get<Project>(changes[2])));
  EXPECT_TRUE(state.tokens.contains("t"));
  EXPECT_EQ(state.settings.at("k"), "v");
}

TEST(Migrations, RunOnceEachAndWhollyOrNotAtAll) {
  auto database = open_sqlite(":memory:").value();
  const std::array scripts{"CREATE TABLE t (n);", "INSERT INTO t VALUES (1);",
                           "INSERT INTO t VALUES (2); nonsense;"};
  ASSERT_TRUE(migrate(*database, std::span(scripts).first(1)));
  EXPECT_FALSE(migrate(*database, scripts));
  EXPECT_TRUE(migrate(*database, std::span(scripts).first(2)));
  EXPECT_EQ(database->query_number("SELECT sum(n) FROM t").value(), 1);
  EXPECT_THAT(migrate(*database, std::span(scripts).first(1)).error().message, HasSubstr("newer"));
}

TEST(Migrations, LeaveAnotherProgramsDatabaseAlone) {
  auto database = open_sqlite(":memory:").value();
  ASSERT_TRUE(database->execute("CREATE TABLE theirs (n)"));
  EXPECT_FALSE(migrate(*database));
  EXPECT_EQ(database->query_number("SELECT count(*) FROM sqlite_master").value(), 1);
}

}  // namespace
}  // namespace tranche::store
