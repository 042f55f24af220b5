#include "store/sql_logs.h"

#include "core/json.h"
#include "store/documents.h"
#include "store/job_search.h"

namespace tranche::store {
namespace {

std::int64_t milliseconds_of(Time time) {
  return time.time_since_epoch().count();
}

/// A statement that grows by its conditions.
struct Selection {
  std::string statement;
  std::vector<Value> parameters;

  void where(std::string_view condition, Value value) {
    statement += fmt::format(" AND {}", condition);
    parameters.push_back(std::move(value));
  }

  void among(const std::optional<std::vector<std::string>>& projects, const Dialect& dialect) {
    if (!projects) return;
    // Only the first lets the index give the rows in order.
    projects->size() == 1
        ? where("project = ?", projects->front())
        : where(fmt::format("project IN ({})", dialect.elements), to_text(Json(*projects)));
  }

  void page(const LogQuery& query) {
    if (query.user) where("owner = ?", *query.user);
    if (query.before) where("number < ?", *query.before);
    statement +=
        query.from_the_oldest ? " ORDER BY number LIMIT ?" : " ORDER BY number DESC LIMIT ?";
    parameters.emplace_back(query.limit);
  }
};

Measured measured_in(Columns& row) {
  return {{row.number()}, {row.number()}, {row.number()}};
}

/// The last column of both tables that have it.
void read_memory(Columns& row, Measured& measured) {
  const auto memory = row.number_or_null();
  measured.memory = memory ? std::optional(GpuTime{*memory}) : std::nullopt;
}

Usage usage_in(Columns& row) {
  Usage usage{row.text(),     row.text(),     row.text(),       row.text(),     "",
              {row.number()}, {row.number()}, measured_in(row), {row.number()}, {row.number()}};
  read_memory(row, usage.measured);
  return usage;
}

Entry entry_in(Columns& row) {
  Entry entry{.number = row.number()};
  entry.kind = value_in(entry_kind_names, row.text()).value_or(entry.kind);
  entry.at = Time(Duration(row.number()));
  entry.day = row.text();
  entry.holder = row.text();
  entry.rate = {row.text(),
                row.text(),
                row.text(),
                {row.number()},
                value_in(use_names, row.text()).value_or(Rate::Use::active),
                row.text()};
  entry.seconds = row.number();
  entry.per_hour = {row.number()};
  entry.amount = {row.number()};
  if (const auto balance = row.number_or_null()) entry.balance = {*balance};
  entry.measured = measured_in(row);
  entry.note = row.text();
  read_memory(row, entry.measured);
  return entry;
}

}  // namespace

Result<> SqlLogs::add(const Entry& entry) {
  const auto& rate = entry.rate;
  const auto& [used, busy, timed, in_use] = entry.measured;
  const auto memory = in_use ? Value(in_use->count) : Value(std::monostate());
  TRY(database_->run(
      "INSERT INTO ledger VALUES ((SELECT coalesce(max(number), 0) + 1 FROM ledger), "
      "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {std::string(name_in(entry_kind_names, entry.kind)), milliseconds_of(entry.at), entry.day,
       entry.holder, rate.project, rate.user, rate.model, rate.counts.count,
       std::string(name_in(use_names, rate.use)), rate.size, entry.seconds, entry.per_hour.count,
       entry.amount.count, entry.balance ? Value(entry.balance->count) : Value(std::monostate()),
       used.count, busy.count, timed.count, entry.note, memory}));
  if (entry.kind != Entry::Kind::charge) return {};
  const auto job = job_of_attempt(entry.holder);
  if (job || !rate.instance.empty()) {
    TRY(database_->run(
        "INSERT INTO costs AS was VALUES (?1, ?2, ?3) "
        "ON CONFLICT (job, instance) DO UPDATE SET amount = was.amount + ?3",
        {static_cast<std::int64_t>(job.value_or(JobId{})), rate.instance, -entry.amount.count}));
  }
  const auto usage = Usage::of(entry);
  return database_->run(R"sql(
      INSERT INTO usage AS was VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
      ON CONFLICT (day, project, owner, model) DO UPDATE SET
        active = was.active + ?5, reserved = was.reserved + ?6,
        used = was.used + ?7, busy = was.busy + ?8, timed = was.timed + ?9,
        active_credits = was.active_credits + ?10, memory = was.memory + ?12,
        reserved_credits = was.reserved_credits + ?11)sql",
                        {usage.day, usage.project, usage.user, usage.model, usage.active.count,
                         usage.reserved.count, used.count, busy.count, timed.count,
                         usage.active_credits.count, usage.reserved_credits.count, memory});
}

Result<> SqlLogs::add(const AuditRecord& audit) {
  if (!audit.key.empty()) {
    TRY(database_->run("DELETE FROM receipts WHERE at < ?",
                       {milliseconds_of(audit.at - keys_last)}));
    TRY(database_->run("INSERT INTO receipts VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                       {audit.key, milliseconds_of(audit.at), to_document(audit)}));
  }
  TRY(database_->run("DELETE FROM audit WHERE number <= (SELECT max(number) FROM audit) - ?",
                     {most_rows_kept - 1}));
  auto logged = audit;
  logged.fingerprint.clear();
  return database_->run(
      "INSERT INTO audit VALUES ((SELECT coalesce(max(number), 0) + 1 FROM audit), ?, ?)",
      {audit.user, to_document(logged)});
}

Result<> SqlLogs::add(const Reading& reading) {
  for (const auto& [step, kept] : resolutions) {
    TRY(database_->run(R"sql(
        INSERT INTO history AS was VALUES (?1, ?2, ?3, 1, ?4, ?5, ?6, ?7)
        ON CONFLICT (step, at, subject) DO UPDATE SET
          readings = was.readings + 1, allocated = was.allocated + ?4, memory = was.memory + ?5,
          timed_readings = was.timed_readings + ?6, busy = was.busy + ?7)sql",
                       {step.count(), milliseconds_of(start_of_step(reading.at, step)),
                        reading.subject, reading.allocated.count, reading.memory.count,
                        reading.busy ? 1 : 0, reading.busy.value_or(MilliGpus{}).count}));
    TRY(database_->run("DELETE FROM history WHERE step = ? AND at < ?",
                       {step.count(), milliseconds_of(reading.at - kept)}));
  }
  return {};
}

Result<std::vector<Entry>> SqlLogs::entries(const LogQuery& query) {
  Selection select{"SELECT * FROM ledger WHERE true"};
  select.among(query.projects, database_->dialect());
  if (query.first_day) select.where("day >= ?", *query.first_day);
  if (query.last_day) select.where("day <= ?", *query.last_day);
  if (query.kind) select.where("kind = ?", std::string(name_in(entry_kind_names, *query.kind)));
  select.page(query);
  std::vector<Entry> found;
  TRY(database_->for_each_row(select.statement, select.parameters,
                              [&](Columns& row) { found.push_back(entry_in(row)); }));
  return found;
}

Result<std::vector<Usage>> SqlLogs::usage(const UsageQuery& query) {
  Selection select{query.by_holder ? "SELECT * FROM ledger WHERE kind = 'charge'"
                                   : "SELECT * FROM usage WHERE true"};
  if (query.by_holder) select.where("at >= ?", milliseconds_of(query.since));
  select.where("day >= ?", query.first_day);
  select.where("day <= ?", query.last_day);
  select.among(query.projects, database_->dialect());
  select.statement += query.by_holder ? " ORDER BY number" : " ORDER BY day, project, owner, model";
  std::vector<Usage> found;
  TRY(database_->for_each_row(select.statement, select.parameters, [&](Columns& row) {
    found.push_back(query.by_holder ? Usage::of(entry_in(row)) : usage_in(row));
  }));
  return found;
}

Result<std::vector<AuditRecord>> SqlLogs::audit_records(const LogQuery& query) {
  Selection select{"SELECT number, document FROM audit WHERE true"};
  select.page(query);
  std::vector<std::pair<std::int64_t, std::string>> rows;
  TRY(database_->for_each_row(select.statement, select.parameters, [&](Columns& row) {
    const auto number = row.number();
    rows.emplace_back(number, row.text());
  }));
  std::vector<AuditRecord> found;
  for (const auto& [number, document] : rows)
    found.emplace_back(TRY(from_document<AuditRecord>(document))).number = number;
  return found;
}

Result<std::vector<Job>> SqlLogs::jobs(const JobQuery& query) {
  std::map<std::int64_t, Result<Job>, std::greater<>> newest;
  for (const auto& [statement, parameters] : searches_for(query, database_->dialect())) {
    TRY(database_->for_each_row(statement, parameters, [&](Columns& row) {
      const auto id = row.number();
      if (std::ssize(newest) == query.limit && id < newest.rbegin()->first) return;
      auto job = from_document<Job>(row.text());
      // Up to format 6, a job's document had all of it.
      if (job) job->spec.command = job->spec.command.cut_short();
      newest.try_emplace(id, std::move(job));
      if (std::ssize(newest) > query.limit) newest.erase(std::prev(newest.end()));
    }));
  }
  std::vector<Job> jobs;
  jobs.reserve(newest.size());
  for (auto& [id, job] : newest) jobs.push_back(TRY(std::move(job)));
  return jobs;
}

Result<std::map<JobState, std::int64_t>> SqlLogs::states_in(const JobRange& jobs) {
  std::map<JobState, std::int64_t> counts;
  // Up to format 7, only a job's document had its state.
  for (const auto& text : TRY(database_->query(
           "SELECT CASE state WHEN '' THEN document ELSE state END FROM jobs WHERE id BETWEEN ? "
           "AND ?",
           {static_cast<std::int64_t>(jobs.first), static_cast<std::int64_t>(jobs.last)}))) {
    const auto state = value_in(job_state_names, text);
    ++counts[state ? *state : TRY(from_document<Job>(text)).state()];
  }
  return counts;
}

Result<std::map<JobId, Credits>> SqlLogs::costs_in(const JobRange& jobs) {
  std::map<JobId, Credits> costs;
  TRY(database_->for_each_row(
      "SELECT job, amount FROM costs WHERE job BETWEEN ? AND ?",
      {static_cast<std::int64_t>(jobs.first), static_cast<std::int64_t>(jobs.last)},
      [&](Columns& row) {
        const JobId job{row.number()};
        costs[job] += {row.number()};
      }));
  return costs;
}

Result<std::vector<Reading>> SqlLogs::history(Duration step, Time since,
                                              const std::optional<std::string>& subject) {
  Selection select{
      "SELECT subject, at, allocated / readings, memory / readings, "
      "busy / nullif(timed_readings, 0) FROM history WHERE true"};
  select.where("step = ?", step.count());
  select.where("at >= ?", milliseconds_of(since));
  if (subject) select.where("subject = ?", *subject);
  std::vector<Reading> found;
  TRY(database_->for_each_row(
      select.statement + " ORDER BY at, subject", select.parameters, [&](Columns& row) {
        found.push_back({row.text(), Time(Duration(row.number())), {row.number()}, {row.number()}});
        if (const auto busy = row.number_or_null()) found.back().busy = {*busy};
      }));
  return found;
}

}  // namespace tranche::store
