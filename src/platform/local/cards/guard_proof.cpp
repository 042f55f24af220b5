#include "platform/local/cards/guard_proof.h"

#include <algorithm>

#include "os/log.h"
#include "platform/local/cards/probe_room.h"

namespace tranche::local {
namespace {

using namespace std::chrono_literals;
using control::Snapshot;

constexpr const char* proved_key = "guard_proved_for";
constexpr Bytes probe_cap = mib(1536);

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
  const auto cards = service_->read(cards_with_room_for_a_probe);
  if (cards.empty()) return;
  const auto proof = probe_->run(cards.front(), probe_cap);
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
