#include "control/instances/idleness.h"

#include <algorithm>

namespace tranche::control {
namespace {

using namespace std::chrono_literals;

/// A notebook's server and a shell, doing nothing, stay well under this part of one CPU.
constexpr int quiet_part_of_a_cpu = 20;
constexpr Duration longest_notice = 5min;

}  // namespace

bool works_on_a_card(const Job& job, const Node& node, const Sample& sample) {
  if (job.held() == nullptr) return false;
  const auto attempt = job.attempt_id();
  const auto is_working = [&](const auto& each) {
    return each.attempt == attempt && each.utilization_percent > 0;
  };
  return std::ranges::any_of(job.held()->slices, [&](const Slice& slice) {
    const auto index = node.index_of(slice.card);
    if (!index) return false;
    const auto& card = sample.at(*index);
    // A neighbour's work is taken for its own where the driver cannot tell them apart.
    const bool has_the_card = slice.kind == SliceKind::whole || !card.times_processes;
    return (has_the_card && card.utilization_percent > 0) ||
           std::ranges::any_of(card.processes, is_working) ||
           std::ranges::any_of(card.partitions, is_working);
  });
}

void Idleness::note_use(Time now) {
  quiet_since_ = now;
  pause_at_.reset();
}

Time Idleness::next_count(Duration idle_time) const {
  return counted_at_ + std::clamp<Duration>(idle_time / 10, 500ms, 10s);
}

void Idleness::count(Duration cpu_time, Time now) {
  if ((cpu_time - cpu_time_) * quiet_part_of_a_cpu > now - counted_at_) note_use(now);
  cpu_time_ = cpu_time;
  counted_at_ = now;
}

bool Idleness::review(Duration idle_time, Time sampled_at, Time now) {
  const auto known_until = std::min(counted_at_, sampled_at);
  if (known_until - quiet_since_ < idle_time) {
    pause_at_.reset();
    return false;
  }
  if (!pause_at_) pause_at_ = now + std::min(idle_time, longest_notice);
  return known_until >= pause_at_;
}

}  // namespace tranche::control
