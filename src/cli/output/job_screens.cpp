#include "cli/output/job_screens.h"

#include <algorithm>

#include "cli/output/screens.h"
#include "core/json.h"
#include "core/quantity.h"

namespace tranche::cli {
namespace {

std::string name_of(const Json& job) {
  const auto& array = job.at("array");
  return array.is_null() || job.contains("tasks") ? shown(job.at("name"))
                                                  : name_of_task(job, array.at("task"));
}

/// "2 running, 5 queued, 1 failed".
std::string states_of(const Json& array) {
  std::vector<std::string> counts;
  for (const auto* state : {"running", "suspended", "queued", "succeeded", "failed", "cancelled"}) {
    if (const auto& count = at(array, "states", state); !count.is_null())
      counts.push_back(fmt::format("{} {}", shown(count), state));
  }
  return join(counts, ", ");
}

std::string state_of(const Json& job) {
  const auto state = shown(job.at("state"));
  const auto reason = shown(job.at("reason"));
  if (state == "running" && job.at("is_idle") == true) return "running (idle)";
  if (state == "running" && !job.at("alerts").empty()) return "running (see why)";
  if (state == "suspended" && reason == "asked" && job.at("pause").at("resumes") == true)
    return "suspended (waits to resume)";
  if (state == "failed" && reason == "exited")
    return fmt::format("failed ({})", shown(job.at("exit_code")));
  return reason == state || reason == "exited" || reason == "asked"
             ? state
             : fmt::format("{} ({})", state, reason);
}

std::vector<Row> rows_of_array(const Json& job) {
  if (!job.contains("tasks")) return {};
  const auto& tasks = job.at("tasks");
  const auto& array = job.at("array");
  std::vector<Row> rows{
      {"tasks", fmt::format("{} to {}", shown(tasks.front()), shown(tasks.back()))}};
  if (array.contains("states")) rows.push_back({"of those", states_of(array)});
  rows.push_back(
      {"shown below", fmt::format("task {}, and what all of them used", shown(array.at("task")))});
  return rows;
}

/// What only some jobs have.
void add_particulars(std::vector<Row>& rows, const Json& job) {
  const auto& request = job.at("request");
  const auto add = [&](const char* name, bool applies, const Json& value) {
    if (applies) rows.push_back({name, shown(value)});
  };
  add("attempt", !job.at("earlier_attempts").empty(), job.at("attempt"));
  add("retries", request.at("retries") != 0, request.at("retries"));
  add("expected start", !at(job, "expected_start_at").is_null(), at(job, "expected_start_at"));
  double of_slices = 0;
  for (const auto& device : job.at("devices")) of_slices += device.at("gpus").get<double>();
  add("counts as", at(job, "counts_as") > of_slices + 0.0005,
      shown(at(job, "counts_as")) + " GPUs, by its CPUs or memory");
  add("begin", !job.at("begin_at").is_null(), job.at("begin_at"));
  add("notify", !job.at("notify").empty(), list_of(job.at("notify"), shown));
  add("priority", request.at("priority") != 0, request.at("priority"));
  add("paused for", job.value("paused_seconds", Json()) >= 1,
      shown_seconds(job.value("paused_seconds", Json())));
  add("if preempted", true,
      fmt::format("{}it {}", request.value("pause", false) ? "it is paused; if it cannot be, " : "",
                  request.at("requeue") == true ? "is queued again" : "fails"));
  if (request.at("preemptible") == false) rows.back() = {"preemptible", "no"};
  add("after", !job.at("after").empty(),
      list_of(job.at("after"), [](const Json& each) { return shown(each.at("id")); }));
  const auto rate = shown_rate(job.value("credits_per_hour", Json()));
  add("price", !rate.empty(), job.contains("tasks") ? "each task up to " + rate : rate);
  add_cost(rows, job);
  add("output", !job.at("output").is_null(), job.at("output"));
  add("port", !job.at("port").is_null(), job.at("port"));
}

std::string shown_cpu_time(const Json& seconds) {
  return seconds < 60 ? fmt::format("{:.2f}s", seconds.get<double>()) : shown_seconds(seconds);
}

void add_usage(std::vector<Row>& rows, const Json& job) {
  const auto& usage = job.at("usage");
  const auto add = [&](const char* name, const char* key, auto as_text,
                       const std::string& of_what) {
    if (const auto& spread = at(usage, "spread", key); !spread.is_null()) {
      const auto least = as_text(spread.at("min"));
      const auto most = as_text(spread.at("max"));
      rows.push_back({name, least == most ? most + " a task"
                                          : fmt::format("{} to {} a task, median {}", least, most,
                                                        as_text(spread.at("median")))});
    } else if (!usage.at(key).is_null()) {
      rows.push_back({name, as_text(usage.at(key)) + of_what});
    }
  };
  const auto& devices = job.at("devices");
  add("peak GPU memory", "peak_gpu_memory_mib", shown_size,
      devices.empty() ? "" : " of " + shown_size(devices.front().at("memory_mib")));
  add("mean GPU use", "mean_gpu_percent", shown_percent, "");
  add("peak memory", "peak_memory_mib", shown_size,
      job.at("memory_mib").is_null() ? "" : " of " + shown_size(job.at("memory_mib")));
  add("CPU time", "cpu_seconds", shown_cpu_time, "");
  if (at(usage, "spread", "cost", "max").is_string() && usage.at("cost") != "0")
    add("credits", "cost", shown, "");
  if (job.at("idle_seconds") >= 1)
    rows.push_back({"idle for", shown_seconds(job.at("idle_seconds"))});
}

std::string failed_tasks_of(const Json& array) {
  const auto& failed = at(array, "failed_tasks");
  if (failed.empty()) return "";
  std::vector<Row> rows{{"TASK", "ID", "WHY IT FAILED"}};
  for (const auto& task : failed)
    rows.push_back({shown(task.at("task")), shown(task.at("id")), shown(task.at("message"))});
  return fmt::format("\n{}To run them again: tranche retry {}\n", table(rows),
                     shown(array.at("id")));
}

std::string message_of(const Json& standing) {
  return shown_lines(standing.at("message").get<std::string>()) + '\n';
}

/// The `job` is its last task, which has the reason why others wait, if any do.
Row row_of_array(const Json& job) {
  const auto& array = job.at("array");
  const bool says_why = job.at("state") == "queued" && job.at("reason") != "array-limit";
  return {shown(array.at("id")),
          shown(job.at("name")),
          shown(job.at("user")),
          shown(job.at("project")),
          states_of(array) + (says_why ? " (" + shown(job.at("reason")) + ')' : ""),
          gpus_asked_by(job),
          "-",
          "-",
          shortened(shown_command(job.at("command")), 60, "...")};
}

std::string cards_of_part(const Json& part) {
  return fmt::format("{}/{}", shown(part.at("node")),
                     list_of(part.at("cards"), [](const Json& each) { return shown(each); }, ","));
}

std::string cards_of(const Json& job) {
  if (const auto& parts = at(job, "parts"); !parts.empty())
    return shortened(list_of(parts, cards_of_part, " "), 40, "...");
  const auto node = optional_at<std::string>(job, "node");
  return (node ? printable(*node) + '/' : "") +
         list_of(job.at("devices"), [](const Json& each) { return shown(each.at("index")); }, ",");
}

}  // namespace

std::string name_of_task(const Json& job, const Json& index) {
  const auto& name = job.at("name");
  return name.is_null() ? fmt::format("{}_{}", shown(job.at("array").at("id")), shown(index))
                        : fmt::format("{}[{}]", shown(name), shown(index));
}

std::string advice_on_size(const Json& job) {
  const auto& flags = at(job, "suggested_flags");
  if (flags.empty()) return "";
  const auto& usage = job.at("usage");
  std::vector<std::string> used;
  if (const auto& peak = usage.at("peak_gpu_memory_mib"); !peak.is_null())
    used.push_back(fmt::format("{} of GPU memory", shown_size(peak)));
  if (const auto& peak = usage.at("peak_memory_mib"); !peak.is_null())
    used.push_back(fmt::format("{} of host memory", shown_size(peak)));
  return fmt::format("{}{} used at most {}.\nLess would have done, and starts sooner: {}",
                     job.contains("tasks") ? "each task of " : "", shown(job.at("id")),
                     join(used, " and "), list_of(flags, shown, " "));
}

std::string jobs_screen(const Json& jobs) {
  std::vector<Row> rows{
      {"ID", "NAME", "USER", "PROJECT", "STATE", "GPUS", "CARDS", "TIME", "COMMAND"}};
  for (const auto& job : jobs) {
    if (!at(job, "array", "states").is_null()) {
      rows.push_back(row_of_array(job));
      continue;
    }
    rows.push_back({shown(job.at("id")), name_of(job), shown(job.at("user")),
                    shown(job.at("project")), state_of(job), gpus_asked_by(job), cards_of(job),
                    shown_seconds(job.at("elapsed_seconds")),
                    shortened(shown_command(job.at("command")), 60, "...")});
  }
  const auto wait_of = [](const Json& job) { return at(job, "expected_wait_seconds"); };
  if (std::ranges::all_of(jobs.get_ref<const Json::array_t&>(),
                          [&](const Json& job) { return wait_of(job).is_null(); }))
    return table(rows);
  auto row = rows.begin();
  row->insert(row->end() - 1, "STARTS IN");
  for (const auto& job : jobs) {
    ++row;
    row->insert(row->end() - 1, shown_seconds(wait_of(job)));
  }
  return table(rows);
}

std::string job_screen(const Json& job) {
  std::vector<Row> rows{{"id", shown(job.at("id"))},
                        {"name", name_of(job)},
                        {"user", shown(job.at("user"))},
                        {"project", shown(job.at("project"))},
                        {"state", state_of(job)},
                        {"exit code", shown(job.at("exit_code"))},
                        {"command", shown_command(job.at("command"))},
                        {"directory", shown(job.at("directory"))},
                        {"gpus", gpus_asked_by(job)}};
  const auto of_array = rows_of_array(job);
  rows.insert(std::ranges::find(rows, "state", [](const Row& row) { return row.front(); }),
              of_array.begin(), of_array.end());
  add_devices(rows, job.at("devices"));
  rows.insert(rows.end(), {{"cpus", shown(job.at("cpus"))},
                           {"memory", shown_size(job.at("memory_mib"))},
                           {"submitted", shown(job.at("submitted_at"))},
                           {"started", shown(job.at("started_at"))},
                           {"finished", shown(job.at("finished_at"))},
                           {"time", shown_seconds(job.at("elapsed_seconds"))},
                           {"time limit", shown_seconds(job.at("request").at("time_seconds"))}});
  for (const auto* key : {"image", "instance", "pod", "node"}) {
    if (const auto text = optional_at<std::string>(job, key))
      rows.push_back({key, printable(*text)});
  }
  if (!at(job, "parts").empty()) rows.pop_back();
  for (const auto& part : at(job, "parts"))
    rows.push_back({"part " + shown(part.at("rank")), cards_of_part(part)});
  add_particulars(rows, job);
  add_usage(rows, job);
  auto alerts = Json::array();
  for (const auto& alert : job.at("alerts")) alerts.push_back(alert.at("message"));
  if (const auto why = optional_at<std::string>(job, "pause_error");
      why && job.at("message").is_null())
    alerts.push_back("it could not be paused: " + *why);
  if (!job.at("notice").is_null() && job.at("message").is_null())
    alerts.push_back(job.at("notice"));
  const auto advice = advice_on_size(job);
  return table(rows) + notes(alerts) + (job.at("message").is_null() ? "" : '\n' + message_of(job)) +
         failed_tasks_of(job) + (advice.empty() ? "" : '\n' + shown_lines(advice) + '\n');
}

std::string why_screen(const Json& standing) {
  auto text = message_of(standing);
  // An array's would be that of one task.
  if (standing.contains("failed_tasks")) return text + failed_tasks_of(standing);
  std::vector<Row> rows;
  for (const auto& event : standing.at("story"))
    rows.push_back({shown(event.at("when")), shown(event.at("event")), shown(event.at("message"))});
  return text + '\n' + table(rows);
}

}  // namespace tranche::cli
