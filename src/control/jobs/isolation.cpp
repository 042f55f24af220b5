#include "control/jobs/isolation.h"

namespace tranche::control {
namespace {

/// Null if shares are held to their time.
const char* obstacle_to_pacing(const Node& node, const Settings& settings,
                               const CardSample* card = nullptr) {
  if (!node.can(Capability::compute_shares)) return node.capabilities.cause();
  if (!settings.share_time) return "gpus.share_time is off";

  const bool is_silent = card != nullptr && !card->fault && !card->mig && !card->times_processes;
  return is_silent ? "the driver does not say how much of it each process has" : nullptr;
}

}  // namespace

PacedShares shares_to_pace(const State& state, const Node& node, const Settings& settings) {
  PacedShares cards;
  if (obstacle_to_pacing(node, settings) != nullptr) return cards;
  for (const auto& [id, job] : state.jobs) {
    // One that is ending gets all of its grace period.
    if (job.held() == nullptr || job.status.stop || job.pause() != nullptr) continue;
    for (const auto& slice : job.held()->slices) {
      const auto card = node.index_of(slice.card);
      if (card && slice.kind == SliceKind::share)
        cards[*card].push_back({.attempt = job.attempt_id(),
                                .weight = slice.time() / 1000.0,
                                .strict = job.resources().strict_compute,
                                .may_be_held = job.held()->slices.size() == 1});
    }
  }
  std::erase_if(cards, [](const auto& entry) {
    return entry.second.size() == 1 && !entry.second.front().strict;
  });
  return cards;
}

Isolation isolation_of(const Job& job, const Slice& slice, const Node& node, const Sample& sample,
                       const Settings& settings) {
  if (slice.kind == SliceKind::whole) return {"card", "card", "it has the card to itself"};
  if (slice.kind == SliceKind::vgpu)
    return {"hardware", "none", "memory is its own; the vGPU manager divides the card's time"};
  if (slice.kind == SliceKind::mig)
    return {"hardware", "hardware", "memory, compute and most faults are its own, in hardware"};
  const auto card = node.index_of(slice.card);
  const auto* obstacle = obstacle_to_pacing(node, settings, card ? &sample.at(*card) : nullptr);
  if (obstacle == nullptr && job.resources().gpus > 1) obstacle = "it is on several cards";
  const auto share = [](const char* compute, const std::string& time) {
    return Isolation{"capped", compute,
                     fmt::format("memory is capped in software; {}; faults are shared", time)};
  };
  if (obstacle != nullptr)
    return share("none", fmt::format("time is not held, since {}", obstacle));
  const auto percent = slice.time() / 10.0;
  if (job.resources().strict_compute)
    return share("capped", fmt::format("time is capped at {:g}%", percent));
  return share("weighted",
               fmt::format("it is due {:g}% of the time, and may use what is idle", percent));
}

Result<> check_cap_would_hold(const Request& request, const Node& node, const Sample& sample,
                              const Settings& settings) {
  if (!request.resources.strict_compute || !node.can(Capability::compute_shares)) return {};
  for (const auto& card : sample) {
    const auto* obstacle = obstacle_to_pacing(node, settings, &card);
    if (obstacle == nullptr) continue;
    return fail(Code::unavailable,
                "a share's time cannot be capped here, since {}.\nLeave --strict-compute out.",
                obstacle);
  }
  return {};
}

}  // namespace tranche::control
