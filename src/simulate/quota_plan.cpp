#include "simulate/quota_plan.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/text.h"
#include "model/projects/quota.h"
#include "scheduler/capacity/fair_share.h"
#include "scheduler/placement/shape.h"

namespace tranche::simulate {

using namespace sheet;

namespace {

using Row = Table::Row;

constexpr ColumnName name_column = "project|name|tenant|account|vc|cluster";

Result<std::optional<MilliGpus>> amount_in(const Table& table, const Row& row,
                                           Table::Column column) {
  const auto word = lowercase(Table::text(row, column));
  if (word.empty() || word == "default") return std::nullopt;
  return MilliGpus{std::llround(TRY(table.number(row, column, 0, 1e6)) * 1000)};
}

/// The columns that a project and a department both have.
Result<Department> terms_in(const Table& table, const Row& row, int gpus_in_a_node) {
  const auto in_gpus = table.column("quota|gpus");
  const auto limit = table.column("limit");
  Department rate{.created_at = Time(Duration(row.line))};
  rate.quota = TRY(amount_in(table, row, in_gpus ? in_gpus : table.column("nodes|node num")));
  if (rate.quota && !in_gpus) rate.quota = *rate.quota * gpus_in_a_node;
  const auto word = lowercase(Table::text(row, limit));
  rate.limit = word == "none" || word == "unlimited" ? no_limit : TRY(amount_in(table, row, limit));
  rate.weight = TRY(amount_in(table, row, table.column("weight"))).value_or(gpus(1)).count;
  if (rate.limit && rate.limit < rate.quota) {
    return table.refuse(row, limit, "is under the quota.\nRaise it, or leave it empty.");
  }
  return rate;
}

}  // namespace

Result<QuotaPlan> read_quota_plan(const Source& source, int gpus_in_a_node) {
  const std::array layouts{Layout{{name_column, "quota|gpus|nodes|node num"}}};
  const auto table = TRY(Table::read(source, layouts,
                                     "A plan has the columns project and quota, and may have "
                                     "limit, weight, priority and department."));
  const auto name = table.column(name_column);
  const auto department = table.column("department");
  const auto priority = table.column("priority");
  State plan;
  for (const auto& row : table.rows()) {
    auto rate = TRY(terms_in(table, row, gpus_in_a_node));
    rate.name = lowercase(Table::text(row, department));
    if (Table::text(row, name).empty() && !rate.name.empty()) {
      plan.apply(rate);
      continue;
    }
    Project project{.name = lowercase(TRY(table.name(row, name))),
                    .quota = rate.quota.value_or(MilliGpus{}),
                    .limit = rate.limit,
                    .weight = rate.weight,
                    .created_at = rate.created_at};
    if (plan.projects.contains(project.name)) {
      return table.refuse(row, name, "is on an earlier row too.\nGive each project one row.");
    }
    if (!Table::text(row, priority).empty()) {
      project.priority = static_cast<int>(TRY(table.whole_number(row, priority, -1000, 1000)));
    }
    if (!rate.name.empty()) {
      project.department = rate.name;
      plan.departments.try_emplace(rate.name, Department{rate.name});
    }
    plan.apply(project);
  }
  plan.projects.try_emplace(std::string(default_project), Project{std::string(default_project)});
  return QuotaPlan{
      std::move(plan),
      table.headings_but(std::string(name_column) +
                         "|quota|gpus|nodes|node num|limit|weight|priority|department")};
}

std::vector<std::string> doubts_about(const QuotaPlan& plan, const JobTrace& trace, int gpus) {
  std::set<std::string> tenants;
  for (const auto& job : trace.jobs) tenants.insert(job.tenant);
  std::vector<std::string> idle;
  for (const auto& [name, project] : plan.state.projects) {
    if (tenants.erase(name) == 0 && name != default_project) idle.push_back(name);
  }
  std::vector<std::string> doubts;
  const auto list = [&](const char* what, std::vector<std::string> names) {
    constexpr std::size_t most_named = 10;
    if (names.size() > most_named) {
      names[most_named] = "...";
      names.resize(most_named + 1);
    }
    if (!names.empty()) doubts.push_back(fmt::format("{}: {}", what, printable(join(names, ", "))));
  };
  list("columns of the plan that mean nothing", plan.unknown_columns);
  list("projects of the plan that have no job", idle);
  list("tenants that have no row, and so work in default", {tenants.begin(), tenants.end()});
  const auto capacity = tranche::gpus(gpus);
  if (const auto promised = Entitlements(plan.state, capacity).promised(); promised > capacity) {
    doubts.push_back(
        fmt::format("the quotas add up to {} GPUs, so each is guaranteed less, in proportion",
                    to_text(promised)));
  }
  return doubts;
}

std::vector<std::string> doubts_about(const ReplaySetup& setup, const JobTrace& trace) {
  const auto cluster = cluster_of(setup);
  Shapes shapes(cluster);
  const auto heavy = std::ranges::count_if(trace.jobs, [&](const TracedJob& job) {
    const auto& shape = shapes.of(request_of(job, 0, setup));
    return shape && shape->least_cost > shape->least_gpus;
  });
  std::vector<std::string> doubts;
  if (heavy > 0) {
    doubts.push_back(fmt::format(
        "jobs that count by their CPUs or memory, on nodes with {} CPUs and {}: {}. If yours have "
        "more, give --node-cpus and --node-memory",
        to_text(cluster.nodes().front().cpus), to_text(cluster.nodes().front().memory), heavy));
  }
  if (trace.with_shards > 0) {
    doubts.push_back(fmt::format("jobs with shards that are left out: {}. Give --shards-per-gpu",
                                 trace.with_shards));
  }
  return doubts;
}

State plan_from_use(const JobTrace& trace, const ReplaySetup& setup) {
  const auto cluster = cluster_of(setup);
  Shapes shapes(cluster);
  std::map<std::string, ShareDemand> by_tenant;
  for (const auto& job : trace.jobs) {
    auto& claim = by_tenant.try_emplace(job.tenant, ShareDemand{.demand = no_limit, .weight = 1})
                      .first->second;
    const auto& shape = shapes.of(request_of(job, 0, setup));
    const auto cost = shape ? shape->least_cost * nodes_for(job, setup) : job.gpus;
    claim.guarantee = std::max(
        claim.guarantee, gpus(std::min<std::int64_t>((cost.count + 999) / 1000, setup.widest())));
    claim.weight +=
        std::llround(in_gpus(cost) * std::chrono::duration<double>(job.duration).count());
  }
  std::vector<ShareDemand> claims;
  claims.reserve(by_tenant.size());
  for (const auto& [tenant, claim] : by_tenant) claims.push_back(claim);
  const auto quotas = fair_shares(gpus(setup.gpus), claims);
  State plan;
  for (auto quota = quotas.begin(); const auto& [tenant, claim] : by_tenant) {
    plan.apply(Project{tenant, *quota++, no_limit});
  }
  return plan;
}

void set_lending(State& plan, bool lending) {
  const auto limit = lending ? std::optional(no_limit) : std::nullopt;
  for (auto& [name, project] : plan.projects) project.limit = limit;
  for (auto& [name, department] : plan.departments) department.limit = limit;
}

}  // namespace tranche::simulate
