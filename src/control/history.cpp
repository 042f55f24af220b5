#include "control/history.h"

#include "control/watch.h"

namespace tranche::control {

std::vector<Reading> readings_of(const State& state, const Node& node, const Sample& sample,
                                 Time now) {
  std::map<std::string, Reading> by_subject;
  for (std::size_t index = 0; index < sample.size() && sample.size() <= most_cards_in_history;
       ++index) {
    const auto& card = node.cards[index];
    auto& reading = by_subject[card.uuid];
    reading.memory = gpus(1) * sample[index].used.count / card.memory.count;
    if (const auto percent = sample[index].mean_percent) reading.busy = gpus(1) * *percent / 100;
  }
  for (const auto& [id, job] : state.jobs) {
    if (job.held() == nullptr) continue;
    for (const auto& slice : job.held()->slices) {
      if (by_subject.contains(slice.card)) by_subject.at(slice.card).allocated += slice.counts;
      const auto load = load_of(job, slice, node, sample);
      auto& reading = by_subject[std::string(project_subject) + job.project];
      reading.allocated += slice.counts;
      reading.memory += load.memory;
      if (load.busy) reading.busy = reading.busy.value_or(MilliGpus{}) + *load.busy;
    }
  }
  std::vector<Reading> readings;
  for (auto& [subject, reading] : by_subject) {
    reading.subject = subject;
    reading.at = start_of_step(now, resolutions.front().step);
    readings.push_back(std::move(reading));
  }
  return readings;
}

void Waits::add(Duration wait) {
  wait = std::max(wait, Duration{});
  for (std::size_t bucket = 0; bucket < bounds.size(); ++bucket) {
    if (wait <= std::chrono::seconds(bounds.at(bucket))) ++within.at(bucket);
  }
  ++count;
  total += wait;
}

}  // namespace tranche::control
