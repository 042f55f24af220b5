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

/// As format 1 has it. Every later release must read this.
constexpr std::string_view stored_job =
    R"({"attached":true,"attempt":{"boot_id":"b","grant":{"bytes":8,"millicpus":7,"slices":[)"
    R"({"bytes":5,"card":"GPU-0","kind":"share","milligpus":6,"model":"m"}]},"number":1,)"
    R"("started_at":20},"command":["a","é"],"context":"c","directory":"/d","home":"/h","id":9,)"
    R"("identity":{"gid":2,"groups":[3],"uid":1},"name":"n","outcome":{"at":40,"exit_code":143,)"
    R"("message":"o","reason":"time-limit"},"project":"p","request":{"bytes":4,"gpu_bytes":5,)"
    R"("gpu_model":"m","gpus":1,"grace_ms":10000,"millicpus":3,"time_limit_ms":90},"stop":{)"
    R"("kill_at":30,"message":"s","reason":"time-limit"},"submitted_at":10,"user":"u"})";

TEST(Documents, AJobKeepsEveryField) {
  const auto job = from_document<Job>(stored_job).value();
  EXPECT_EQ(job.policy().time_limit, 90ms);
  EXPECT_EQ(job.status.attempt->grant.slices.at(0).kind, SliceKind::share);
  EXPECT_TRUE(job.policy().preemptible);
  for (const auto& change : Json::diff(parse_json(stored_job), parse_json(to_document(job)))) {
    EXPECT_EQ(change.at("op"), "add") << change;
  }
}

TEST(SqliteStore, OpensFormatOne) {
  const test::Scratch scratch;
  const auto path = scratch.path / "db";
  auto database = open_sqlite(path).value();
  ASSERT_TRUE(migrate(*database, migrations().first(1)));
  ASSERT_TRUE(database->query("INSERT INTO jobs VALUES (9, 'p', 1, 'u', 'n', 1, ?)",
                              {std::string(stored_job)}));
  ASSERT_TRUE(database->execute(
      R"(INSERT INTO projects VALUES ('p', '{"limit":null,"members":[{"id":1,"joined":0,"name":"u"}],"model_limits":{},"name":"p","quota":2000}'))"));

  const auto store = open_sqlite_store(path).value();
  EXPECT_EQ(store->find_job(JobId{9}).value()->spec.name, "n");
  EXPECT_EQ(store->load()->projects.at("p").weight, 1000);
  ASSERT_TRUE(store->commit(std::vector<Change>{Department{"d"}, Maintenance{"GPU-0", "drained"}}));
  EXPECT_EQ(store->load()->maintenance.at("GPU-0").drained, "drained");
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
