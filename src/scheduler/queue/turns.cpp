#include "scheduler/queue/turns.h"

#include <algorithm>
#include <queue>

namespace tranche {
namespace {

struct Line {
  std::vector<Waiter> jobs;
  std::size_t next = 0;
  std::vector<Waiter> passed_over;

  [[nodiscard]] bool is_empty() const { return next == jobs.size(); }
  [[nodiscard]] const Waiter& head() const { return jobs[next]; }
};

Right right_of(const Waiter& waiter) {
  return waiter.cost == MilliGpus{} ? Right::quota : waiter.right();
}

/// Whether it could only borrow, while its project has some of its guarantee left for others.
bool outgrows_what_is_left(const Waiter& waiter) {
  const auto stake = waiter.owner->project->stake();
  return waiter.cost > stake.guarantee && stake.held + stake.promised < stake.guarantee;
}

/// Gives the line whose head has the least `rank` a `turn`, until each is empty or its turn fails.
template <typename Rank, typename Turn>
void merge(std::vector<Line>& lines, Rank rank, Turn turn) {
  using Entry = std::pair<std::invoke_result_t<Rank, const Waiter&>, Line*>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> heads;
  for (auto& line : lines) {
    if (!line.is_empty()) heads.emplace(rank(line.head()), &line);
  }
  while (!heads.empty()) {
    auto& line = *heads.top().second;
    heads.pop();
    if (!turn(line)) continue;
    ++line.next;
    if (!line.is_empty()) heads.emplace(rank(line.head()), &line);
  }
}

auto distance_over_share(const Waiter& waiter) {
  const auto& account = *waiter.owner->project;
  const auto stake = account.stake();
  const auto over = stake.held + stake.promised + waiter.cost - stake.share;
  const auto weight = account.project->weight;
  return std::tuple(!waiter.job->is_paused(), -account.project->priority, weight == 0,
                    in_gpus(over) / static_cast<double>(std::max<std::int64_t>(weight, 1)),
                    waiter.ticket);
}

}  // namespace

bool is_oversize(const Waiter& waiter) {
  return waiter.shape->borrows_host || waiter.cost > waiter.owner->project->share;
}

void take_turns(std::vector<std::vector<Waiter>> lines,
                const std::function<void(const Waiter&)>& decide,
                const std::function<bool(const Waiter&)>& waits_for_others) {
  std::vector<Waiter> cleared_for;
  std::vector<Line> projects;
  for (auto& jobs : lines) {
    std::erase_if(jobs, [&](const Waiter& waiter) {
      if (!waiter.job->status.cleared_node || right_of(waiter) == Right::none) return false;
      cleared_for.push_back(waiter);
      return true;
    });
    projects.push_back({std::move(jobs)});
  }
  // The largest first, or a small one could split the room that was cleared for it.
  std::ranges::sort(cleared_for, {}, [](const Waiter& waiter) {
    return std::pair(-waiter.cost.count, waiter.job->id);
  });
  for (const auto& waiter : cleared_for) decide(waiter);

  for (const auto right : {Right::quota, Right::share}) {
    merge(
        projects,
        [](const Waiter& waiter) { return std::pair(!waiter.job->is_paused(), waiter.ticket); },
        [&](Line& line) {
          const auto& head = line.head();
          const bool is_real = head.backlog == nullptr;
          if (!is_real || (!is_oversize(head) && right_of(head) <= right)) {
            decide(head);
          } else if (is_oversize(head) || (right == Right::quota && outgrows_what_is_left(head) &&
                                           waits_for_others(head))) {
            line.passed_over.push_back(head);
          } else {
            return false;
          }
          return true;
        });
    for (auto& line : projects) {
      line.next -= line.passed_over.size();
      std::ranges::copy(line.passed_over,
                        line.jobs.begin() + static_cast<std::ptrdiff_t>(line.next));
      line.passed_over.clear();
    }
  }
  merge(projects, distance_over_share, [&](Line& line) {
    decide(line.head());
    return true;
  });
}

}  // namespace tranche
