#include "simulate/job_trace.h"

#include <algorithm>

#include "core/text.h"

namespace tranche::simulate {

using namespace sheet;

namespace {

using Row = Table::Row;

constexpr double longest_seconds = 10 * 365 * 86'400.0;
constexpr std::int64_t most_gpus_of_a_job = 100'000;

constexpr ColumnName resources_name = "AllocTRES|ReqTRES|AllocGRES|ReqGRES";
constexpr ColumnName elapsed_name = "Elapsed|ElapsedRaw|End";
constexpr ColumnName account_name = "Account|User";

Result<Duration> seconds_in(const Table& table, const Row& row, Table::Column column) {
  return std::chrono::round<Duration>(
      std::chrono::duration<double>(TRY(table.number(row, column, 0, longest_seconds))));
}

Result<JobTrace> read_philly(const Table& table, std::optional<DateOrder> order) {
  const auto submitted = TRY(times_in(table, table.column("timestamp"), order));
  const auto duration = table.column("duration");
  const auto gpus = table.column("num_gpus");
  const auto tenant = table.column("cluster");
  const auto user = table.column("user");
  JobTrace trace;
  for (auto time = submitted.begin(); const auto& row : table.rows()) {
    trace.jobs.push_back(
        {*time++, TRY(seconds_in(table, row, duration)),
         static_cast<int>(TRY(table.whole_number(row, gpus, 0, most_gpus_of_a_job))),
         TRY(table.name(row, tenant)), std::string(Table::text(row, user))});
  }
  return trace;
}

/// From "cpu=8,gres/gpu=2,gres/gpu:a100=2", where the typed counts are parts of the plain one, or
/// from the older "gpu:a100:2".
Result<int> gpus_in(const Table& table, const Row& row, Table::Column column) {
  const auto text = lowercase(Table::text(row, column));
  std::optional<std::int64_t> plain;
  std::int64_t typed = 0;
  for (auto item : split(text, ',')) {
    item = trim(item);
    if (item.starts_with("gres/") || item.starts_with("gres:")) item.remove_prefix(5);
    if (!item.starts_with("gpu=") && !item.starts_with("gpu:")) continue;
    const auto mark = item.find_last_of("=:");
    const auto count = parse_integer<std::int64_t>(item.substr(mark + 1));
    if (!count || *count < 0 || typed + *count > most_gpus_of_a_job) {
      return table.refuse(row, column,
                          "has no count of GPUs that can be read.\nWrite it like gres/gpu=2.");
    }
    if (mark == 3) plain = count;
    if (mark != 3) typed += *count;
  }
  return static_cast<int>(plain.value_or(typed));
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

Result<JobTrace> read_sacct(Table table, std::optional<DateOrder> order) {
  const auto id = table.column("JobID|JobIDRaw");
  const auto start = table.column("Start");
  const auto end =
      table.column(elapsed_name) == table.column("End") ? table.column("End") : Table::Column();
  const auto account = table.column(account_name);
  const auto user = table.column("User");
  JobTrace trace;
  table.drop_rows([&](const Row& row) {
    const bool is_step = Table::text(row, id).find('.') != std::string_view::npos;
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
    auto& job = trace.jobs.emplace_back(
        submitted[index], elapsed[index], TRY(gpus_in(table, row, resources)),
        TRY(table.name(row, tenant)), std::string(Table::text(row, user)));
    if (const auto text = Table::text(row, limit); text.empty() || is_no_value(text)) continue;
    // Slurm lets a job run a little over.
    job.time_limit = std::max(TRY(slurm_duration(table, row, limit)), job.duration);
  }
  return trace;
}

}  // namespace

Result<JobTrace> read_job_trace(const Source& source, std::optional<DateOrder> order) {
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
  auto trace =
      TRY(table.layout() == 0 ? read_philly(table, order) : read_sacct(std::move(table), order));
  trace.left_out += std::erase_if(trace.jobs, [](const TracedJob& job) { return job.gpus == 0; });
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
