#include "simulate/waiting_lines.h"

#include <algorithm>

namespace tranche::simulate {
namespace {

int size_of_gang(const Job& job) {
  return job.spec.gang ? job.spec.gang->size : 1;
}

Duration limit_of(const Job& job) {
  return job.policy().time_limit.value_or(Duration::max());
}

template <typename Jobs>
void move_jobs(JobId first, int count, Jobs& from, Jobs& to) {
  for (auto next = from.find(first); count > 0; --count) to.insert(from.extract(next++));
}

}  // namespace

WaitingLines::Line& WaitingLines::line_of(const Job& job) {
  return lines_.try_emplace({job.spec.project, job.spec.identity.uid}, least_depth_).first->second;
}

bool WaitingLines::add(std::vector<Job> parts, MilliGpus cost) {
  const auto& first = parts.front();
  auto& line = line_of(first);
  auto& [sample, limits] =
      line.kinds[size_of_gang(first)].try_emplace(first.spec.request, first).first->second;
  const bool follows_its_like = !limits.empty() && *limits.begin() <= limit_of(first);
  limits.insert(limit_of(first));
  if (!follows_its_like) sample.spec.request.policy = first.policy();

  const bool is_shown = line.hidden.empty() || first.id < line.hidden.begin()->first;
  (is_shown ? line.shown : line.hidden)[first.id] = {cost, size_of_gang(first)};
  if (!is_shown) line.hidden_cost += cost;
  for (auto& job : parts)
    (is_shown ? state_->jobs : hidden_jobs_).insert_or_assign(job.id, std::move(job));
  ++count_;
  return follows_its_like;
}

void WaitingLines::remove(const Job& first) {
  auto& line = line_of(first);
  line.shown.erase(first.id);
  --count_;
  auto& kinds = line.kinds.at(size_of_gang(first));
  auto& [sample, limits] = kinds.at(first.spec.request);
  limits.erase(limits.find(limit_of(first)));
  if (limits.empty()) {
    kinds.erase(first.spec.request);
  } else if (sample.policy().time_limit) {
    const auto least = *limits.begin();
    sample.spec.request.policy.time_limit =
        least < Duration::max() ? std::optional(least) : std::nullopt;
  }
  if (line.shown.empty() && line.hidden.empty())
    lines_.erase({first.spec.project, first.spec.identity.uid});
}

void WaitingLines::fit_to_depth(Line& line) {
  while (line.shown.size() < line.depth && !line.hidden.empty()) {
    const auto& [id, entry] =
        *line.shown.insert(line.shown.end(), line.hidden.extract(line.hidden.begin()));
    line.hidden_cost -= entry.cost;
    move_jobs(id, entry.parts, hidden_jobs_, state_->jobs);
  }
  // One that others were evicted for has its turn first, wherever it stands.
  while (line.shown.size() > line.depth &&
         !state_->jobs.at(line.shown.rbegin()->first).status.cleared_node) {
    const auto& [id, entry] =
        *line.hidden.insert(line.hidden.begin(), line.shown.extract(std::prev(line.shown.end())));
    line.hidden_cost += entry.cost;
    move_jobs(id, entry.parts, state_->jobs, hidden_jobs_);
  }
}

std::span<const Backlog> WaitingLines::backlogs() {
  lines_of_backlogs_.clear();
  for (auto& [key, line] : lines_) {
    fit_to_depth(line);
    if (!line.hidden.empty()) lines_of_backlogs_.push_back(&line);
  }
  backlogs_.resize(lines_of_backlogs_.size());
  for (auto backlog = backlogs_.begin(); const auto* line : lines_of_backlogs_) {
    backlog->first = line->hidden.begin()->first;
    backlog->cost = line->hidden_cost;
    backlog->samples.clear();
    for (const auto& [size, kinds] : line->kinds) {
      for (const auto& [need, kind] : kinds) backlog->samples.push_back(&kind.sample);
    }
    ++backlog;
  }
  return backlogs_;
}

void WaitingLines::show_more(std::size_t backlog) {
  auto& line = *lines_of_backlogs_.at(backlog);
  line.depth = std::max(line.depth, line.shown.size()) * 4;
}

void WaitingLines::show_less() {
  for (auto& [key, line] : lines_) line.depth -= (line.depth - least_depth_ + 31) / 32;
}

}  // namespace tranche::simulate
