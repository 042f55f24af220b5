// What a job used, and what the tasks of an array did.

#include "api/views/numbers.h"
#include "api/views/views.h"
#include "control/jobs/right_sizing.h"
#include "control/jobs/story.h"

namespace tranche::api {
namespace {

constexpr std::array figures_of_usage{"peak_gpu_memory_mib", "mean_gpu_percent", "peak_memory_mib",
                                      "cpu_seconds"};

/// Null if there are none. The median is one of them.
template <typename Value, typename Convert>
Json spread_of(std::vector<Value> values, Convert convert) {
  if (values.empty()) return nullptr;
  std::ranges::sort(values);
  return {{"min", convert(values.front())},
          {"median", convert(values[(values.size() - 1) / 2])},
          {"max", convert(values.back())}};
}

/// Those that would have done for every task, once all have succeeded.
std::vector<std::string> flags_for_all(std::span<const Job> tasks) {
  ResourceUsage most;
  auto shortest = Duration::max();
  for (const auto& task : tasks) {
    if (task.state() != JobState::succeeded || !task.status.attempt || !task.status.outcome)
      return {};
    most.merge(task.status.attempt->usage);
    shortest = std::min(shortest, task.status.attempt->run_time(task.status.outcome->at));
  }
  return control::flags_that_would_do(tasks.front(), most, shortest);
}

}  // namespace

Json resource_usage_view(const Job& job, std::optional<Credits> cost) {
  const auto& earlier = job.status.earlier;
  const auto attempt =
      job.status.attempt.value_or(earlier.empty() ? Attempt{} : earlier.back().attempt);
  const auto& usage = attempt.usage;
  const auto cards = attempt.grant.slices.size();
  return {{"peak_gpu_memory_mib", cards > 0 ? or_null(usage.gpu_memory, in_mib) : Json()},
          {"mean_gpu_percent", or_null(usage.gpu_percent(cards))},
          {"peak_memory_mib",
           or_null(usage.memory, [](Bytes size) { return in_mib(size + mib(1) - Bytes{1}); })},
          {"cpu_seconds", or_null(usage.cpu_time, seconds)},
          {"cost", or_null(cost, exact)}};
}

Json failed_tasks_view(std::span<const Job> tasks) {
  auto failed = Json::array();
  for (const auto& task : tasks) {
    if (task.state() != JobState::failed || !task.status.outcome || !task.batch().task) continue;
    const auto& outcome = *task.status.outcome;
    failed.push_back({{"id", to_text(task.id)},
                      {"task", task.batch().task->index},
                      {"reason", name_in(end_reason_names, outcome.reason)},
                      {"exit_code", or_null(outcome.exit_code)},
                      {"message", control::how_it_ended(outcome)}});
  }
  return failed;
}

void add_tasks(Json& view, std::span<const Job> tasks, const std::map<JobId, Credits>& costs) {
  if (tasks.empty()) return;
  std::map<std::string, int> states;
  std::map<std::string, std::vector<Json>> figures;
  std::vector<Credits> each_cost;
  auto indexes = Json::object();
  for (const auto& task : tasks) {
    ++states[std::string(name_in(job_state_names, task.state()))];
    indexes[to_text(task.id)] = task.batch().task.value_or(ArrayTask{}).index;
    const auto usage = resource_usage_view(task, {});
    for (const auto* key : figures_of_usage) {
      if (!usage[key].is_null()) figures[key].push_back(usage[key]);
    }
    if (task.status.outcome && costs.contains(task.id)) each_cost.push_back(costs.at(task.id));
  }
  view["array"].update({{"states", states}, {"indexes", indexes}});
  view["failed_tasks"] = failed_tasks_view(tasks);
  view["suggested_flags"] = flags_for_all(tasks);
  auto& usage = view["usage"] = {{"cost", view["cost"]}};
  for (const auto* key : figures_of_usage) {
    const auto& spread = usage["spread"][key] = spread_of(figures[key], std::identity());
    usage[key] = at(spread, "max");
  }
  usage["spread"]["cost"] = spread_of(each_cost, exact);
  const auto sum_of = [&](const char* key) {
    double sum = 0;
    for (const auto& each : figures[key]) sum += each.get<double>();
    return sum;
  };
  if (const auto count = figures["mean_gpu_percent"].size(); count > 0)
    usage["mean_gpu_percent"] =
        std::llround(sum_of("mean_gpu_percent") / static_cast<double>(count));
  if (!figures["cpu_seconds"].empty())
    usage["cpu_seconds"] = thousandths(std::llround(sum_of("cpu_seconds") * 1000));
}

}  // namespace tranche::api
