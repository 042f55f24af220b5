#include "simulate/replay_figures.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "model/projects/quota.h"

namespace tranche::simulate {
namespace {

constexpr std::size_t steps = 240;

double in_hours(Duration duration) {
  return std::chrono::duration<double, std::chrono::hours::period>(duration).count();
}

void add_stint(Tally& tally, const Stint& stint, const TracedJob& job, Time from, Time to) {
  const double begin = in_hours(stint.from - from) / in_hours(to - from) * steps;
  const double end = in_hours(stint.to - from) / in_hours(to - from) * steps;
  for (auto step = static_cast<std::size_t>(begin); step < steps; ++step) {
    const auto edge = static_cast<double>(step);
    if (edge >= end) break;
    tally.held[step] += in_gpus(job.gpus) * (std::min(end, edge + 1) - std::max(begin, edge));
  }
}

void add_fate(Tally& tally, const Fate& fate, const TracedJob& job) {
  ++tally.jobs;
  tally.evictions += static_cast<std::size_t>(fate.evictions);
  tally.pauses += static_cast<std::size_t>(fate.pauses);
  tally.gpu_hours_lost += in_gpus(job.gpus) * in_hours(fate.lost);
  if (fate.refused) {
    ++tally.refused;
  } else {
    tally.gpu_hours += in_gpus(job.gpus) * in_hours(job.duration);
    tally.waits.push_back(fate.waited);
  }
}

}  // namespace

Duration Tally::mean_wait() const {
  return waits.empty() ? Duration{} : std::reduce(waits.begin(), waits.end()) / std::ssize(waits);
}

Duration Tally::wait_at(double percent) const {
  if (waits.empty()) return {};
  const double rank = std::ceil(percent * static_cast<double>(waits.size()) / 100);
  return waits[std::clamp<std::size_t>(static_cast<std::size_t>(rank), 1, waits.size()) - 1];
}

ReplayFigures figures_of(const JobTrace& trace, const ReplaySetup& setup, const History& history) {
  const auto capacity = gpus(setup.gpus);
  const auto from = trace.jobs.front().submitted_at;
  ReplayFigures figures{from,
                        from + std::chrono::seconds(1),
                        {.name = "all", .quota = capacity, .held = std::vector<double>(steps)}};
  for (const auto& stint : history.stints) figures.to = std::max(figures.to, stint.to);

  const Entitlements entitlements(setup.plan, capacity);
  std::map<std::string, Tally> projects;
  for (const auto& [name, project] : setup.plan.projects) {
    const auto entitlement = entitlements.of(project);
    projects[name] = {
        .name = name,
        .quota = entitlement.quota,
        .limit = entitlement.limit < no_limit ? std::optional(entitlement.limit) : std::nullopt,
        .held = std::vector<double>(steps)};
  }
  for (auto job = trace.jobs.begin(); const auto& fate : history.fates) {
    for (auto* tally : {&figures.all, &projects.at(fate.project)}) add_fate(*tally, fate, *job);
    ++job;
  }
  for (const auto& stint : history.stints) {
    for (auto* tally : {&figures.all, &projects.at(history.fates[stint.job].project)}) {
      add_stint(*tally, stint, trace.jobs[stint.job], from, figures.to);
    }
  }
  std::ranges::sort(figures.all.waits);
  for (auto& [name, tally] : projects) {
    std::ranges::sort(tally.waits);
    if (tally.jobs > 0) figures.projects.push_back(std::move(tally));
  }
  std::ranges::stable_sort(figures.projects, std::greater(), &Tally::gpu_hours);
  figures.allocation_percent = 100 * (figures.all.gpu_hours + figures.all.gpu_hours_lost) /
                               (setup.gpus * in_hours(figures.to - from));
  figures.split = static_cast<std::size_t>(std::ranges::count_if(
      trace.jobs, [&](const auto& job) { return nodes_for(job, setup) > 1; }));
  return figures;
}

}  // namespace tranche::simulate
