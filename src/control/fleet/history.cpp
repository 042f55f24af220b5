#include "control/fleet/history.h"

#include "control/fleet/card_use.h"

namespace tranche::control {
namespace {

Reading reading_of(const Job& job, const Node& node, const Sample& sample) {
  const auto& slices = job.held()->slices;
  Reading reading{.allocated = gpus(1)};
  for (const auto& slice : slices) {
    const auto index = node.index_of(slice.card);
    if (!index || *index >= sample.size()) continue;
    const auto part = gpus(1) / std::ssize(slices);
    const auto& card = sample[*index];
    reading.memory += part * memory_used_by(job.attempt_id(), card).count / slice.memory.count;
    if (const auto percent = utilization_of(job, slice, card))
      reading.busy = reading.busy.value_or(MilliGpus{}) + part * *percent / 100;
  }
  return reading;
}

}  // namespace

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
    if (!job.held()->slices.empty() && sample.size() <= most_cards_in_history)
      by_subject[std::string(job_subject) + to_text(id)] = reading_of(job, node, sample);
    for (const auto& slice : job.held()->slices) {
      if (by_subject.contains(slice.card)) by_subject.at(slice.card).allocated += slice.counts;
      const auto load = load_of(job, slice, node, sample);
      auto& reading = by_subject[std::string(project_subject) + job.spec.project];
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
