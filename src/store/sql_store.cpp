#include "store/sql_store.h"

#include <set>

#include "core/json.h"
#include "core/next_step.h"
#include "core/overloaded.h"
#include "store/documents.h"
#include "store/migrations.h"
#include "store/postgres.h"
#include "store/readers.h"
#include "store/sql_logs.h"
#include "store/sqlite.h"

namespace tranche::store {
namespace {

class SqlStore final : public Store {
 public:
  SqlStore(std::unique_ptr<Database> database, Readers::Connect connect,
           std::optional<Term> term = std::nullopt)
      : database_(std::move(database)), term_(term) {
    if (connect) readers_.emplace(std::move(connect));
  }

  Result<State> load() override {
    State state;
    TRY(load_into<Project>(state, "SELECT document FROM projects"));
    TRY(load_into<Department>(state, "SELECT document FROM departments"));
    TRY(load_into<Maintenance>(state, "SELECT document FROM upkeep"));
    TRY(load_into<Token>(state, "SELECT document FROM tokens"));
    TRY(load_into<Setting>(state, "SELECT document FROM settings"));
    TRY(load_into<AccessKey>(state, "SELECT document FROM access_keys"));
    TRY(load_into<FlexibleGpu>(state, "SELECT document FROM gpus"));
    TRY(load_into<Instance>(state, "SELECT document FROM instances"));
    TRY(load_into<Image>(state, "SELECT document FROM images"));
    TRY(load_into<Price>(state, "SELECT document FROM prices"));
    TRY(load_into<OpenCharge>(state, "SELECT document FROM tabs"));
    TRY(load_into<Balance>(state, "SELECT document FROM purses"));
    TRY(load_into<Notice>(state, "SELECT document FROM notices"));
    TRY(load_into<Pool>(state, "SELECT document FROM pools"));
    TRY(load_into<BrowserSession>(state, "SELECT document FROM sessions"));
    TRY(load_into<Person>(state, "SELECT document FROM people"));
    TRY(load_into<RegistryLogin>(state, "SELECT document FROM logins"));
    TRY(load_into<Window>(state, "SELECT document FROM windows"));
    TRY(load_into<UserRecord>(state, "SELECT document FROM users"));
    TRY(load_into<Spending>(state, "SELECT document FROM spending"));
    TRY(load_into<Notification>(state, "SELECT document FROM notifications"));
    TRY(load_into<Job>(state, "SELECT document FROM jobs WHERE finished = 0"));
    std::map<JobId, Command> commands;
    for (auto& [id, job] : state.jobs) {
      auto [shared, is_first] = commands.try_emplace(range_of(job).first);
      if (is_first) shared->second = TRY(whole_command_of(job));
      job.spec.command = shared->second;
    }
    state.last_job = JobId{TRY(database_->query_number("SELECT coalesce(max(id), 0) FROM jobs"))};
    if (const auto used = state.settings.find(last_used_job_id); used != state.settings.end())
      state.last_job = std::max(state.last_job, parse_job_id(used->second).value_or(JobId{}));
    return state;
  }

  Result<> commit(std::span<const Change> changes) override {
    return database_->transact([&]() -> Result<> {
      commands_written_.clear();
      for (const auto& change : changes) TRY(write(change));
      // Last, so that a long commit does not keep the lease from being renewed.
      return term_ ? check_still_leads(*database_, *term_) : Result<>();
    });
  }

  Result<std::optional<Job>> find_job(JobId id) override {
    auto jobs = TRY(rows<Job>("SELECT document FROM jobs WHERE id = ?", {number_of(id)}));
    if (jobs.empty()) return std::nullopt;
    jobs.front().spec.command = TRY(whole_command_of(jobs.front()));
    return std::move(jobs.front());
  }

  Result<std::vector<Job>> find_jobs(const JobQuery& query) override { return logs_.jobs(query); }

  Result<Credits> charged_to(const Payer& payer) override {
    const auto* jobs = get_if<JobRange>(&payer);
    return Credits{
        TRY(jobs != nullptr
                ? database_->query_number("SELECT sum(amount) FROM costs WHERE job BETWEEN ? AND ?",
                                          {number_of(jobs->first), number_of(jobs->last)})
                : database_->query_number("SELECT amount FROM costs WHERE job = 0 AND instance = ?",
                                          {get<std::string>(payer)}))};
  }

  Result<std::optional<AuditRecord>> find_receipt(const std::string& key) override {
    auto found = TRY(rows<AuditRecord>("SELECT document FROM receipts WHERE id = ?", {key}));
    return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
  }

  Logs& logs() override { return readers_ ? static_cast<Logs&>(*readers_) : logs_; }

 private:
  static std::int64_t number_of(JobId id) { return static_cast<std::int64_t>(id); }

  template <typename Row>
  Result<std::vector<Row>> rows(const std::string& statement,
                                const std::vector<Value>& parameters = {}) {
    std::vector<Row> found;
    const auto documents = TRY(database_->query(statement, parameters));
    found.reserve(documents.size());
    for (const auto& document : documents) found.push_back(TRY(from_document<Row>(document)));
    return found;
  }

  template <typename Row>
  Result<> load_into(State& state, const std::string& statement) {
    auto found = TRY(rows<Row>(statement));
    for (auto& row : found) state.apply(std::move(row));
    return {};
  }

  template <typename Row>
  Result<> put(const char* table, const char* column, const std::string& key, const Row& row) {
    return database_->run(
        fmt::format("INSERT INTO {} VALUES (?1, ?2) ON CONFLICT ({}) DO UPDATE SET document = ?2",
                    table, column),
        {key, to_document(row)});
  }

  Result<> drop(const char* table, const char* column, const std::string& key) {
    return database_->run(fmt::format("DELETE FROM {} WHERE {} = ?", table, column), {key});
  }

  static JobRange range_of(const Job& job) {
    return job.batch().task ? job.batch().task->array : JobRange{job.id, job.id};
  }

  Result<Command> whole_command_of(const Job& job) {
    if (!job.spec.command.is_cut()) return job.spec.command;
    auto found = TRY(rows<Command>("SELECT document FROM commands WHERE id = ?",
                                   {number_of(range_of(job).first)}));
    if (found.empty()) return fail(Code::internal, "the command of {} is missing", to_text(job.id));
    return std::move(found.front());
  }

  Result<> write_job(Job job) {
    if (job.status.outcome && number_of(job.id) > most_rows_kept) {
      TRY(database_->run("DELETE FROM jobs WHERE id <= ? AND finished = 1",
                         {number_of(job.id) - most_rows_kept}));
      TRY(
          database_->run("DELETE FROM commands WHERE id < (SELECT min(id) FROM jobs) AND last_id < "
                         "(SELECT min(id) FROM jobs)",
                         {}));
    }
    const auto whole = std::exchange(job.spec.command, job.spec.command.cut_short());
    const auto [first, last] = range_of(job);
    if (job.spec.command.is_cut() && !whole.is_cut() && commands_written_.insert(first).second) {
      TRY(database_->run("INSERT INTO commands VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                         {number_of(first), number_of(last), to_document(whole)}));
    }
    return database_->run(
        "INSERT INTO jobs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) ON CONFLICT (id) DO "
        "UPDATE SET project = ?2, uid = ?3, owner = ?4, name = ?5, finished = ?6, document = ?7, "
        "instance = ?8, state = ?9, finished_at = ?10",
        {number_of(job.id), job.spec.project, job.spec.identity.uid, job.spec.user, job.spec.name,
         job.status.outcome ? 1 : 0, to_document(job), std::string(job.instance()),
         std::string(name_in(job_state_names, job.state())),
         job.status.outcome ? Value(job.status.outcome->at.time_since_epoch().count())
                            : Value(std::monostate())});
  }

  Result<> write(const Change& change) {
    return std::visit(
        Overloaded{
            [&](const Job& it) { return write_job(it); },
            [&](const Project& it) { return put("projects", "name", it.name, it); },
            [&](const DeletedProject& it) -> Result<> {
              TRY(drop("purses", "project", it.name));
              TRY(drop("spending", "project", it.name));
              // So that a search for the next project of that name does not wade through them.
              TRY(database_->run("UPDATE jobs SET project = '' WHERE project = ?", {it.name}));
              return drop("projects", "name", it.name);
            },
            [&](const Department& it) { return put("departments", "name", it.name, it); },
            [&](const DeletedDepartment& it) { return drop("departments", "name", it.name); },
            [&](const Maintenance& it) { return put("upkeep", "subject", it.subject, it); },
            [&](const Token& it) { return put("tokens", "id", it.id, it); },
            [&](const RevokedToken& it) { return drop("tokens", "id", it.id); },
            [&](const Setting& it) { return put("settings", "name", it.key, it); },
            [&](const AccessKey& it) { return put("access_keys", "id", it.id, it); },
            [&](const RevokedKey& it) { return drop("access_keys", "id", it.id); },
            [&](const FlexibleGpu& it) { return put("gpus", "id", it.id, it); },
            [&](const ReleasedGpu& it) { return drop("gpus", "id", it.id); },
            [&](const Instance& it) { return put("instances", "id", it.id, it); },
            [&](const ForgottenInstance& it) { return drop("instances", "id", it.id); },
            [&](const Image& it) { return put("images", "id", it.id, it); },
            [&](const DeletedImage& it) { return drop("images", "id", it.id); },
            [&](const Price& it) {
              return put("prices", "id", it.subject + ' ' + to_text(it.from), it);
            },
            [&](const OpenCharge& it) { return put("tabs", "holder", it.holder, it); },
            [&](const ClosedCharge& it) { return drop("tabs", "holder", it.holder); },
            [&](const Balance& it) { return put("purses", "project", it.project, it); },
            [&](const Notice& it) { return put("notices", "id", it.id, it); },
            [&](const DeliveredNotice& it) { return drop("notices", "id", it.id); },
            [&](const Pool& it) { return put("pools", "name", it.name, it); },
            [&](const DeletedPool& it) { return drop("pools", "name", it.name); },
            [&](const BrowserSession& it) { return put("sessions", "id", it.id, it); },
            [&](const EndedSession& it) { return drop("sessions", "id", it.id); },
            [&](const Person& it) { return put("people", "name", it.name, it); },
            [&](const RegistryLogin& it) { return put("logins", "id", it.key(), it); },
            [&](const DeletedLogin& it) { return drop("logins", "id", it.key); },
            [&](const Window& it) { return put("windows", "name", it.name, it); },
            [&](const DeletedWindow& it) { return drop("windows", "name", it.name); },
            [&](const UserRecord& it) { return put("users", "id", it.key(), it); },
            [&](const Notification& it) { return put("notifications", "id", it.id, it); },
            [&](const SentNotification& it) { return drop("notifications", "id", it.id); },
            [&](const Spending& it) {
              return database_->run(
                  "INSERT INTO spending VALUES (?1, ?2, ?3) ON CONFLICT (project, owner) DO UPDATE "
                  "SET document = ?3",
                  {it.project, it.user, to_document(it)});
            },
            [&](const Entry& it) { return logs_.add(it); },
            [&](const AuditRecord& it) { return logs_.add(it); },
            [&](const Reading& it) { return logs_.add(it); },
        },
        change);
  }

  std::unique_ptr<Database> database_;
  std::optional<Term> term_;
  SqlLogs logs_{*database_};
  /// Absent for a database in memory, which no second connection can reach.
  std::optional<Readers> readers_;
  /// In this commit, by the first job that has each.
  std::set<JobId> commands_written_;
};

Result<std::unique_ptr<Store>> open(const std::string& path) {
  auto database = TRY(open_sqlite(path));
  // A larger one is left to `backup`, so that a start costs the same however long the past is.
  constexpr std::int64_t most_pages_checked = 2048;
  if (TRY(database->query_number("PRAGMA page_count")) <= most_pages_checked)
    TRY(check_pages(*database));
  TRY(migrate(*database));
  TRY(database->execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"));
  Readers::Connect connect;
  if (path != ":memory:") connect = [path] { return open_sqlite(path); };
  auto store = std::make_unique<SqlStore>(std::move(database), connect);
  TRY(store->load());
  return store;
}

}  // namespace

Result<std::unique_ptr<Store>> open_sqlite_store(const std::string& path) {
  return about("cannot open " + path, open(path).map_error([](Error error) {
    return with_next_step(
        std::move(error),
        "Check the disk, and if the file is damaged, use: tranche restore BACKUP");
  }));
}

Result<std::unique_ptr<Store>> open_postgres_store(const std::string& url, Term term) {
  auto store = std::make_unique<SqlStore>(
      TRY(open_postgres(url)), [url] { return open_postgres(url); }, term);
  TRY(store->load());
  return store;
}

}  // namespace tranche::store
