#include "simulate/job_trace.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/text.h"
#include "simulate/tres.h"

namespace tranche::simulate {

using namespace sheet;

namespace {

using Row = Table::Row;

constexpr double longest_seconds = 10 * 365 * 86'400.0;

constexpr ColumnName resources_name = "AllocTRES|ReqTRES|AllocGRES|ReqGRES";
constexpr ColumnName elapsed_name = "Elapsed|ElapsedRaw|End";
constexpr ColumnName account_name = "Account|User";

Result<Duration> seconds_in(const Table& table, const Row& row, Table::Column column) {
  return std::chrono::round<Duration>(
      std::chrono::duration<double>(TRY(table.number(row, column, 0, longest_seconds))));
}

Result<MilliGpus> cards_or_share_in(const Table& table, const Row& row, Table::Column column) {
  const double count = TRY(table.number(row, column, 0, most_gpus_of_a_job));
  if (count > 0 && count < 1) return std::max(MilliGpus{std::llround(count * 1000)}, MilliGpus{1});
  return gpus(TRY(table.whole_number(row, column, 0, most_gpus_of_a_job)));
}

Result<JobTrace> read_philly(const Table& table, std::optional<DateOrder> order) {
  const auto submitted = TRY(times_in(table, table.column("timestamp"), order));
  const auto duration = table.column("duration");
  const auto gpus = table.column("num_gpus");
  const auto tenant = table.column("cluster");
  const auto user = table.column("user");
  const auto host_cpus = table.column("cpus|num_cpus");
  const auto memory = table.column("memory_gib");
  JobTrace trace;
  for (auto time = submitted.begin(); const auto& row : table.rows()) {
    auto& job = trace.jobs.emplace_back(
        *time++, TRY(seconds_in(table, row, duration)), TRY(cards_or_share_in(table, row, gpus)),
        lowercase(TRY(table.name(row, tenant))), std::string(Table::text(row, user)));
    if (!Table::text(row, host_cpus).empty())
      job.cpus = MilliCpus{std::llround(TRY(table.number(row, host_cpus, 0, 1e7)) * 1000)};
    if (!Table::text(row, memory).empty())
      job.memory = mib(std::llround(TRY(table.number(row, memory, 0, 1e8)) * 1024));
  }
  return trace;
}

Result<Duration> slurm_duration(const Table& table, const Row& row, Table::Column column) {
  const auto duration = parse_duration(Table::text(row, column));
  if (duration) return *duration;
  return table.refuse(row, column, "is not a duration.\nWrite it like 01:30:00 or 2-01:30:00.");
}

bool is_no_value(std::string_view cell) {
  constexpr std::array<std::string_view, 5> words{"unknown", "none", "invalid", "partition_limit",
                                                  "unlimited"};
  return std::ranges::count(words, lowercase(cell)) > 0;
}

Result<std::vector<Duration>> elapsed_in(const Table& table, std::optional<DateOrder> order) {
  std::vector<Duration> elapsed;
  const auto raw = table.column("ElapsedRaw");
  if (const auto clock = table.column("Elapsed"); raw || clock) {
    for (const auto& row : table.rows()) {
      elapsed.push_back(TRY(raw ? seconds_in(table, row, raw) : slurm_duration(table, row, clock)));
    }
    return elapsed;
  }
  const auto starts = TRY(times_in(table, table.column("Start"), order));
  const auto ends = TRY(times_in(table, table.column("End"), order));
  for (std::size_t row = 0; row < starts.size(); ++row) {
    if (elapsed.emplace_back(ends[row] - starts[row]) < Duration{}) {
      return table.refuse(table.rows()[row], table.column("End"),
                          "is before its start.\nCorrect it, or add Elapsed to sacct's --format.");
    }
  }
  return elapsed;
}

/// The lines of the rows that are steps of jobs. A spreadsheet saves both job 101 and its step
/// 101.0 as either of those. So of such rows the first is the job, unless it lacks the user that a
/// later one has.
std::set<std::size_t> steps_in(const Table& table, Table::Column id, Table::Column user) {
  std::set<std::size_t> steps;
  std::map<std::string_view, const Row*> jobs;
  for (const auto& row : table.rows()) {
    const auto text = Table::text(row, id);
    const auto number = text.substr(0, text.find('.'));
    const auto step = text.substr(number.size());
    if (text.empty()) continue;
    if (!step.empty() && step.find_first_not_of('0', 1) != std::string_view::npos) {
      steps.insert(row.line);
      continue;
    }
    const auto [first, is_new] = jobs.try_emplace(number, &row);
    if (is_new) continue;
    const auto rank = [&](const Row& each) {
      return std::pair(!Table::text(each, user).empty(), Table::text(each, id) == number);
    };
    // A job that was requeued has a row for each time that it ran.
    if (rank(row) == std::pair(true, true) && rank(*first->second) == rank(row)) continue;
    steps.insert(
        (rank(row) > rank(*first->second) ? *std::exchange(first->second, &row) : row).line);
  }
  return steps;
}

Result<JobTrace> read_sacct(Table table, std::optional<DateOrder> order,
                            std::optional<int> shards_of_a_card) {
  const auto id = table.column("JobID|JobIDRaw");
  const auto start = table.column("Start");
  const auto end =
      table.column(elapsed_name) == table.column("End") ? table.column("End") : Table::Column();
  const auto account = table.column(account_name);
  const auto user = table.column("User");
  JobTrace trace;
  const auto steps = steps_in(table, id, user);
  table.drop_rows([&](const Row& row) {
    const bool is_step = steps.contains(row.line);
    const bool never_ran = (start && is_no_value(Table::text(row, start))) ||
                           (end && is_no_value(Table::text(row, end)));
    if (never_ran && !is_step) ++trace.left_out;
    return is_step || never_ran;
  });
  const auto submitted = TRY(times_in(table, table.column("Submit"), order));
  const auto elapsed = TRY(elapsed_in(table, order));
  const auto resources = table.column(resources_name);
  const auto limit = table.column("Timelimit");
  for (std::size_t index = 0; index < submitted.size(); ++index) {
    const auto& row = table.rows()[index];
    // A cluster with no accounts leaves that column empty.
    const auto tenant = Table::text(row, account).empty() && user ? user : account;
    const auto tres = read_tres(Table::text(row, resources), shards_of_a_card);
    if (!tres) return table.refuse(row, resources, tres.error().message);
    if (tres->has_unknown_shards) ++trace.with_shards;
    auto& job = trace.jobs.emplace_back(
        submitted[index], elapsed[index], tres->gpus, lowercase(TRY(table.name(row, tenant))),
        std::string(Table::text(row, user)), std::nullopt, tres->cpus, tres->memory, tres->nodes);
    if (const auto text = Table::text(row, limit); text.empty() || is_no_value(text)) continue;
    // Slurm lets a job run a little over.
    job.time_limit = std::max(TRY(slurm_duration(table, row, limit)), job.duration);
  }
  return trace;
}

}  // namespace

Result<JobTrace> read_job_trace(const Source& source, std::optional<DateOrder> order,
                                std::optional<int> shards_of_a_card) {
  const std::array layouts{
      Layout{{"timestamp", "duration", "num_gpus", "cluster"}},
      Layout{{"Submit", "Elapsed|ElapsedRaw", resources_name, account_name}},
      Layout{{"Submit", "Start", "End", resources_name, account_name}},
  };
  auto table = TRY(Table::read(
      source, layouts,
      "Give the columns timestamp, duration, num_gpus and cluster, or the output of: sacct "
      "--allusers --parsable2 "
      "--format=JobID,Account,User,Submit,Start,Elapsed,Timelimit,AllocTRES"));
  auto trace = TRY(table.layout() == 0 ? read_philly(table, order)
                                       : read_sacct(std::move(table), order, shards_of_a_card));
  trace.left_out +=
      std::erase_if(trace.jobs, [](const TracedJob& job) { return job.gpus == MilliGpus{}; });
  if (trace.jobs.empty()) {
    return fail(Code::invalid_argument,
                "no job of {} ran on a GPU.\nFor sacct, check that AllocTRES has gres/gpu: Slurm "
                "records it only if AccountingStorageTRES names it.",
                source.name);
  }
  std::ranges::stable_sort(trace.jobs, {}, &TracedJob::submitted_at);
  return trace;
}

}  // namespace tranche::simulate
