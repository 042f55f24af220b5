#include "platform/local/cards/guard_proof.h"

#include <algorithm>

#include "os/log.h"

namespace tranche::local {
namespace {

using namespace std::chrono_literals;
using control::Snapshot;

constexpr const char* proved_key = "guard_proved_for";
constexpr Bytes probe_cap = mib(1536);
/// Well over the cap, so that it is the guard and not a full card that refuses.
constexpr Bytes room_needed = mib(2560);

std::optional<Card> card_with_room(const Snapshot& snapshot) {
  const auto& node = snapshot.node();
  std::vector<Bytes> taken;
  taken.reserve(node.cards.size());
  for (const auto& condition : snapshot.conditions().cards) taken.push_back(condition.outside);
  for (const auto& [id, job] : snapshot.state().jobs) {
    if (job.held() == nullptr) continue;
    for (const auto& slice : job.held()->slices) {
      if (const auto index = node.index_of(slice.card)) taken[*index] += slice.memory;
    }
  }
  // From the last, since whole cards are handed out from the first.
  for (auto index = node.cards.size(); index-- > 0;) {
    if (snapshot.conditions().cards[index].takes_work() && !node.cards[index].mig &&
        node.cards[index].usable_memory >= taken[index] + room_needed) {
      return node.cards[index];
    }
  }
  return std::nullopt;
}

}  // namespace

void GuardProof::keep_trying() {
  const std::scoped_lock locked(mutex_);
  if (proved_ || std::chrono::steady_clock::now() < next_try_) return;
  const bool proved_before = service_->read([&](const Snapshot& snapshot) {
    const auto& settings = snapshot.state().settings;
    return settings.contains(proved_key) && settings.at(proved_key) == subject_;
  });
  if (proved_before) {
    conclude({});
  } else {
    prove();
  }
}

void GuardProof::prove_again() {
  const std::scoped_lock locked(mutex_);
  prove();
}

void GuardProof::prove() {
  const auto card = service_->read(card_with_room);
  if (!card) return;
  const auto proof = probe_->run(*card, probe_cap);
  // A probe that could not be run, as on a full disk, disproves nothing.
  if (proved_ && !proof && proof.error().code == Code::internal) return;
  conclude(proof);
}

void GuardProof::conclude(const Result<>& proof) {
  const auto verdict = proof.map_error([](const Error& cause) {
    return Error{Code::unavailable,
                 fmt::format("shares are refused, because the guard could not be proved here: "
                             "{}.\nAsk for a whole card. To prove it again: sudo tranche doctor",
                             cause.message)};
  });
  if (!verdict) {
    log::warning("{}", verdict.error().message);
    pause_ = std::min<std::chrono::seconds>(pause_ * 2, 1h);
    next_try_ = std::chrono::steady_clock::now() + pause_;
  }
  service_->judge_guard(verdict);
  const auto recorded = service_->change([&](const auto&... /*any*/) {
    return std::vector<Change>{Setting{proved_key, verdict ? subject_ : ""}};
  });
  proved_ = verdict && recorded;
}

}  // namespace tranche::local
