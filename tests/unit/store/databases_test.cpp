// What any store must do, on each database, and what only PostgreSQL does.

#include <gmock/gmock.h>

#include "store/copy.h"
#include "store/documents.h"
#include "store/migrations.h"
#include "store/sql_store.h"
#include "store/sqlite.h"
#include "tests/unit/postgres.h"

namespace tranche::store {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using Changes = std::vector<Change>;

constexpr const char* awkward = R"(it's "é" ?1 $1 \ ; --)";

Entry charge(const std::string& project, const std::string& day, std::int64_t seconds) {
  return {.at = Time(1s),
          .day = day,
          .holder = "job-1.1",
          .rate = {project, awkward, "t4", gpus(1)},
          .seconds = seconds,
          .amount = {-seconds * 5'000'000'000}};
}

Changes one_of_each() {
  return {Job{.id = JobId{1}, .spec = {.name = awkward}, .kind = Pod{"ns", "p", "u"}},
          Job{.id = JobId{2}, .status = {.outcome = Outcome{}}},
          Project{"p", gpus(1)},
          Department{"d"},
          Token{"t"},
          Maintenance{"GPU-0", "drained"},
          Setting{awkward, "v"},
          AccessKey{"k"},
          FlexibleGpu{"fgpu-1"},
          Instance{"i-1"},
          Image{"ami-1"},
          Price{"t4"},
          OpenCharge{"job-1.1"},
          Balance{"p"},
          Notice{"n"},
          Pool{.name = "pool", .nodes = {{"node", {{"t4"}, Time(1s), "why"}}}},
          charge("p", "2026-01-01", 7),
          AuditRecord{"ada", "createJob"},
          Reading{"GPU-0", Time(1h), gpus(1)}};
}

void expect_one_of_each(Store& store) {
  const auto state = store.load().value();
  EXPECT_EQ(state.last_job, JobId{2});
  EXPECT_THAT((std::vector{state.jobs.size(), state.projects.size(), state.departments.size(),
                           state.tokens.size(), state.maintenance.size(), state.settings.size(),
                           state.access_keys.size(), state.gpus.size(), state.instances.size(),
                           state.images.size(), state.prices.size(), state.open_charges.size(),
                           state.balances.size(), state.notices.size(), state.pools.size()}),
              testing::Each(1U));
  EXPECT_EQ(to_document(state.jobs.at(JobId{1})), to_document(std::get<Job>(one_of_each()[0])));
  EXPECT_EQ(state.pools.at("pool").nodes.at("node").leaving, "why");
  const auto entry = store.logs().entries({}).value().at(0);
  EXPECT_EQ(entry.rate.user, awkward);
  EXPECT_EQ(entry.amount, credits(-35'000));
  EXPECT_FALSE(entry.balance);
  EXPECT_EQ(store.logs().usage({"2026-01-01", "2026-01-01"}).value().size(), 1U);
  EXPECT_EQ(store.logs().audit_records({}).value().at(0).action, "createJob");
  EXPECT_EQ(store.logs().history(10s, Time(), "GPU-0").value().size(), 1U);
}

class AnyStore : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "PostgreSQL") test::need_postgres(url);
    if (!url.empty()) term = Lead::open(url, "test").value().take().value().value();
  }

  std::unique_ptr<Store> open() {
    return (url.empty() ? open_sqlite_store(scratch.path / "db") : open_postgres_store(url, term))
        .value();
  }

  std::unique_ptr<Database> database() {
    open();
    return (url.empty() ? open_sqlite(scratch.path / "db") : open_postgres(url)).value();
  }

  test::Scratch scratch;
  std::string url;
  Term term{};
};

INSTANTIATE_TEST_SUITE_P(On, AnyStore, testing::Values("SQLite", "PostgreSQL"),
                         [](const auto& each) { return each.param; });

TEST_P(AnyStore, KeepsEveryKindOfRow) {
  ASSERT_TRUE(open()->commit(one_of_each()));
  expect_one_of_each(*open());
}

TEST_P(AnyStore, ReplacesAndDeletes) {
  ASSERT_TRUE(open()->commit(one_of_each()));
  ASSERT_TRUE(open()->commit(Changes{Job{.id = JobId{1}, .status = {.outcome = Outcome{}}},
                                     Setting{awkward, "w"}, DeletedProject{"p"},
                                     DeletedPool{"pool"}, ClosedCharge{"job-1.1"}}));
  const auto state = open()->load().value();
  EXPECT_EQ(state.settings.at(awkward), "w");
  EXPECT_TRUE(state.jobs.empty() && state.projects.empty() && state.balances.empty() &&
              state.pools.empty() && state.open_charges.empty());
}

TEST_P(AnyStore, CommitsAllOrNothingAndGoesOn) {
  const auto store = open();
  const auto tables = database();
  ASSERT_TRUE(tables->run("DROP TABLE pools", {}));
  ASSERT_TRUE(tables->run(
      "CREATE TABLE pools (name TEXT PRIMARY KEY, document TEXT CHECK (name <> 'refused'))", {}));
  Changes changes;
  // More than are sent at once.
  for (std::int64_t id = 1; id <= 1500; ++id) changes.emplace_back(Job{.id = JobId{id}});
  auto spoiled = changes;
  spoiled.insert(spoiled.begin() + 700, Pool{.name = "refused"});
  EXPECT_FALSE(store->commit(spoiled));
  EXPECT_TRUE(store->load()->jobs.empty());
  EXPECT_TRUE(store->commit(changes));
  EXPECT_EQ(store->load()->jobs.size(), 1500U);
}

TEST_P(AnyStore, FindsJobs) {
  const auto store = open();
  ASSERT_TRUE(store->commit(Changes{
      Job{.id = JobId{1},
          .spec = {.name = awkward, .project = "a", .user = "ada", .identity = {4'000'000'000}}},
      Job{.id = JobId{2},
          .spec = {.project = "b", .user = "bob"},
          .status = {.outcome = Outcome{}}},
      Job{.id = JobId{3}, .spec = {.project = "c", .user = "bob"}},
      Job{.id = JobId{4},
          .spec = {.project = "c", .container = ContainerSpec{.instance = "i-1"}}}}));
  const auto ids = [&](const JobQuery& query) {
    const auto jobs = store->find_jobs(query).value();
    std::vector<int> found;
    found.reserve(jobs.size());
    for (const auto& job : jobs) found.push_back(static_cast<int>(job.id));
    return found;
  };
  EXPECT_THAT(ids({}), ElementsAre(3, 1));
  EXPECT_THAT(ids({.user = "bob", .with_finished = true}), ElementsAre(3, 2));
  EXPECT_THAT(ids({.name = awkward}), ElementsAre(1));
  EXPECT_THAT(ids({.before = JobId{3}, .with_finished = true, .limit = 1}), ElementsAre(2));
  EXPECT_THAT(ids({.reach = Reach{4'000'000'000, {"b", awkward}}, .with_finished = true}),
              ElementsAre(2, 1));
  EXPECT_FALSE(store->find_job(JobId{9}).value());
}

TEST_P(AnyStore, AddsUpTheLedgerAndNeverChangesIt) {
  const auto store = open();
  ASSERT_TRUE(store->commit(Changes{charge("a", "2026-01-01", 1), charge("a", "2026-01-01", 2),
                                    charge("b", "2026-01-01", 4), charge("a", "2026-01-02", 8)}));
  auto& logs = store->logs();
  const auto usage = logs.usage({"2026-01-01", "2026-01-01", {{"a", "c"}}}).value();
  ASSERT_EQ(usage.size(), 1U);
  EXPECT_EQ(usage[0].active, gpu_time(gpus(1), 3s));
  EXPECT_THAT(logs.entries({.projects = {{"a"}}, .before = 4}).value(),
              ElementsAre(Field(&Entry::number, 2), Field(&Entry::number, 1)));
  for (const auto* change : {"UPDATE ledger SET amount = 0", "DELETE FROM ledger"})
    EXPECT_THAT(database()->run(change, {}).error().message, HasSubstr("only added to"));
}

TEST_P(AnyStore, AveragesHistoryAndForgetsTheOld) {
  const auto store = open();
  ASSERT_TRUE(store->commit(Changes{Reading{"c", Time(0s), gpus(1), {}, gpus(1)},
                                    Reading{"c", Time(2h), gpus(1)},
                                    Reading{"c", Time(2h + 10s), gpus(2)}}));
  EXPECT_EQ(store->logs().history(10s, Time(), {}).value().size(), 2U);
  const auto hours = store->logs().history(1h, Time(), {}).value();
  EXPECT_EQ(hours.at(0).busy, gpus(1));
  EXPECT_EQ(hours.at(1).allocated, MilliGpus{1500});
  EXPECT_FALSE(hours.at(1).busy);
}

TEST_P(AnyStore, MigratesWhollyOrNotAtAllAndRefusesANewerFormat) {
  const auto it = database();
  std::vector scripts(migrations().begin(), migrations().end());
  scripts.push_back("CREATE TABLE t (n BIGINT);");
  scripts.push_back("INSERT INTO t VALUES (1); nonsense;");
  EXPECT_FALSE(migrate(*it, scripts));
  EXPECT_EQ(it->query_number("SELECT count(*) FROM t").value(), 0);
  EXPECT_THAT(migrate(*it).error().message, HasSubstr("newer"));
}

class OnPostgres : public testing::Test {
 protected:
  void SetUp() override { test::need_postgres(url); }

  std::string url;
};

TEST_F(OnPostgres, OneLeadsAndTheLastIsFenced) {
  auto first = Lead::open(url, "first", 1h).value();
  auto second = Lead::open(url, "second", 1h).value();
  const auto term = first.take().value().value();
  const auto store = open_postgres_store(url, term).value();
  EXPECT_FALSE(second.take().value());
  EXPECT_EQ(second.holder().value(), "first");
  EXPECT_TRUE(store->commit(Changes{Setting{"by", "first"}}));

  ASSERT_TRUE(
      open_postgres(url).value()->execute("UPDATE tranche.lead SET until = until - interval '2h'"));
  ASSERT_TRUE(second.take().value());
  EXPECT_THAT(store->commit(Changes{Setting{"by", "the deposed"}}).error().message,
              HasSubstr("lead"));
  EXPECT_EQ(store->load()->settings.at("by"), "first");
  EXPECT_FALSE(first.renew(term).value());
  EXPECT_TRUE(first.give_up(term));
  EXPECT_FALSE(first.take().value());
}

TEST_F(OnPostgres, ConnectsAgainAfterItWasCutOff) {
  const auto store =
      open_postgres_store(url, Lead::open(url, "").value().take().value().value()).value();
  ASSERT_TRUE(open_postgres(url).value()->execute(
      "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "
      "WHERE datname = current_database() AND pid <> pg_backend_pid()"));
  EXPECT_TRUE(store->commit(Changes{Setting{"k", "v"}}));
}

TEST_F(OnPostgres, TakesACopyOfSqliteOnce) {
  const test::Scratch scratch;
  ASSERT_TRUE(open_sqlite_store(scratch.path / "db").value()->commit(one_of_each()));
  const auto from = open_sqlite(scratch.path / "db").value();
  const auto term = Lead::open(url, "").value().take().value().value();
  const auto to = open_postgres(url).value();
  EXPECT_EQ(copy_store(*from, *to, term).value(), 23);
  EXPECT_THAT(copy_store(*from, *to, term).error().message, HasSubstr("already"));
  const auto store = open_postgres_store(url, term).value();
  expect_one_of_each(*store);
  ASSERT_TRUE(store->commit(Changes{charge("p", "2026-01-01", 1)}));
  EXPECT_EQ(store->logs().entries({}).value().at(0).number, 2);
}

TEST_F(OnPostgres, LeavesAnotherProgramsTablesAlone) {
  ASSERT_TRUE(open_postgres(url).value()->execute(
      "CREATE SCHEMA tranche; CREATE TABLE tranche.theirs (n INT)"));
  EXPECT_THAT(Lead::open(url, "").error().message, HasSubstr("another program"));
  EXPECT_THAT(open_postgres("postgresql://u:secret@[bad").error().message,
              testing::Not(HasSubstr("secret")));
}

}  // namespace
}  // namespace tranche::store
