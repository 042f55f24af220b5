#include "platform/local/cards/move_proof.h"

#include <algorithm>

#include "core/text.h"
#include "os/log.h"
#include "platform/local/cards/probe_room.h"

namespace tranche::local {
namespace {

using control::Snapshot;

std::string key_of(const std::string& model) {
  return "moves_proved_on/" + model;
}

/// Empty if there is none.
std::string obstacle_to_moves(const Snapshot& snapshot) {
  if (!snapshot.settings().move_paused) return "gpus.move_paused is false";
  if (snapshot.node().only_uid) return "the server is not root";
  if (branch_of(snapshot.node().driver_version) < driver_for_pausing)
    return fmt::format("it takes driver {} or later", driver_for_pausing);
  return "";
}

std::vector<std::string> models_with_two_cards(const Snapshot& snapshot) {
  const auto& node = snapshot.node();
  auto models = node.models();
  std::erase_if(models, [&](const std::string& model) {
    return std::ranges::count_if(node.cards, [&](const Card& card) {
             return card.model == model && !card.mig && !card.passthrough.serves_only_vgpus;
           }) < 2;
  });
  return models;
}

std::string subject_of(const Snapshot& snapshot) {
  return fmt::format("{} {}", snapshot.node().driver_version,
                     trim(os::read_file("/proc/sys/kernel/osrelease").value_or("")));
}

}  // namespace

void MoveProof::keep_trying() {
  const std::scoped_lock locked(mutex_);
  const auto models = service_->read([](const Snapshot& snapshot) {
    const bool may_try = snapshot.is_loaded() && !snapshot.settings().only_watches &&
                         obstacle_to_moves(snapshot).empty();
    return may_try ? models_with_two_cards(snapshot) : std::vector<std::string>();
  });
  for (const auto& model : models) {
    if (verdicts_.contains(model)) continue;
    const auto subject = service_->read(subject_of);
    const bool proved_before = service_->read([&](const Snapshot& snapshot) {
      const auto& settings = snapshot.state().settings;
      return settings.contains(key_of(model)) && settings.at(key_of(model)) == subject;
    });
    auto cards = service_->read(cards_with_room_for_a_probe);
    std::erase_if(cards, [&](const Card& card) { return card.model != model; });
    if (!proved_before && cards.size() < 2) continue;
    const auto& verdict = verdicts_[model] =
        proved_before ? Result<>() : probe_->move(cards[0], cards[1]);
    if (!verdict) {
      log::warning("a paused job can resume only on its own {} cards: {}", model,
                   verdict.error().message);
      continue;
    }
    service_->allow_moves_on(model);
    // If that fails, the next start proves it again.
    if (!proved_before) {
      (void)service_->change([&](const auto&... /*any*/) {
        return std::vector<Change>{Setting{key_of(model), subject}};
      });
    }
  }
}

void MoveProof::try_again() {
  std::unique_lock locked(mutex_);
  std::erase_if(verdicts_, [](const auto& entry) { return !entry.second; });
  locked.unlock();
  keep_trying();
}

std::vector<Check> MoveProof::checks() {
  const std::scoped_lock locked(mutex_);
  const auto obstacle = service_->read(obstacle_to_moves);
  std::vector<Check> checks;
  for (const auto& model : service_->read(models_with_two_cards)) {
    const auto verdict = verdicts_.find(model);
    const auto stays = fmt::format("a paused job resumes only on its own {} cards", model);
    auto& check = checks.emplace_back("moving", Check::Status::ok);
    if (verdict == verdicts_.end()) {
      check.message = obstacle.empty() ? stays + ", until two of them have room for the probe."
                                       : fmt::format("{}: {}.", stays, obstacle);
    } else if (verdict->second) {
      check.message = fmt::format("a paused job can resume on any {} card.", model);
    } else {
      check.status = Check::Status::warning;
      check.message = fmt::format("{}, because the probe failed: {}.\nTry a later driver.", stays,
                                  verdict->second.error().message);
    }
  }
  return checks;
}

}  // namespace tranche::local
