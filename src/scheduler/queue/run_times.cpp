#include "scheduler/queue/run_times.h"

#include <algorithm>

#include "scheduler/placement/shape.h"

namespace tranche {
namespace {

constexpr std::size_t runs_remembered = 5;
constexpr std::size_t kinds_remembered = 4096;
constexpr std::size_t longest_word = 200;
/// A sandbox takes a moment to be made and to go.
constexpr Duration to_come_and_go = std::chrono::seconds(1);

/// "python train.py", of "python -u train.py --seed 3".
std::string label_of(const Job& job) {
  if (!job.spec.name.empty()) return job.spec.name;
  std::string label;
  for (int taken = 0; const auto& word : job.spec.command.words()) {
    if (word.starts_with('-')) continue;
    label += word.substr(0, longest_word) + ' ';
    if (++taken == 2) break;
  }
  return label;
}

}  // namespace

RunTimes::Key RunTimes::key_of(const Job& job) {
  return {job.spec.identity.uid, label_of(job), job.resources().gpus, SameNeed()(job.spec.request)};
}

void RunTimes::observe(const Job& job) {
  const auto& status = job.status;
  if (!status.attempt || !status.outcome || job.state() != JobState::succeeded ||
      !holds_alternative<Batch>(job.kind))
    return;
  auto& runs = runs_[key_of(job)];
  runs.latest = std::max(runs.latest, job.id);
  if (runs.lengths.size() == runs_remembered) runs.lengths.erase(runs.lengths.begin());
  runs.lengths.push_back(status.attempt->run_time(status.outcome->at));
  if (runs_.size() > kinds_remembered) {
    runs_.erase(
        std::ranges::min_element(runs_, {}, [](const auto& each) { return each.second.latest; }));
  }
}

std::optional<Duration> RunTimes::expected_for(const Job& job) const {
  const auto runs = runs_.find(key_of(job));
  if (runs == runs_.end()) return std::nullopt;
  return std::ranges::max(runs->second.lengths) * 5 / 4 + to_come_and_go;
}

}  // namespace tranche
