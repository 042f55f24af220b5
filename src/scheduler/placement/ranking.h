#pragma once

#include <algorithm>
#include <limits>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "scheduler/capacity/room.h"

namespace tranche {

/// The score of a node that is out of the question.
inline constexpr double cannot_serve = std::numeric_limits<double>::infinity();

/// The nodes that have one kind of card, from the lowest score for one question. A node is scored
/// again only when it has changed, so an answer costs about the same in a cluster of any size.
class Ranking {
 public:
  struct Entry {
    double score;
    std::size_t node;
  };

  /// Of equals, the first node wins.
  template <typename Score>
  std::optional<Entry> best(const Room& room, std::size_t kind, Score score) {
    const auto& nodes = room.cluster().kinds()[kind].nodes;
    const auto changes = room.changes(kind);
    if (seen_ == 0) {
      scores_.resize(nodes.size());
      std::ranges::transform(nodes, scores_.begin(), score);
      play_all();
    } else {
      for (const auto stamp : changes.subspan(seen_)) {
        if (room.is_latest(stamp)) set(stamp.place, score(std::size_t{stamp.node}));
      }
    }
    seen_ = changes.size();
    if (found_none()) return std::nullopt;
    return Entry{scores_[winners_[1]], nodes[winners_[1]]};
  }

  /// When it was last asked.
  [[nodiscard]] bool found_none() const {
    return seen_ > 0 && scores_[winners_[1]] == cannot_serve;
  }

  /// For a score that can rise while its node stays the same.
  void rescore_best(double score) { set(winners_[1], score); }

 private:
  [[nodiscard]] std::uint32_t winner_of(std::size_t match) const {
    const auto one = winners_[2 * match];
    const auto other = winners_[2 * match + 1];
    const auto first = one < other ? one : other;
    const auto second = one ^ other ^ first;
    return scores_[second] < scores_[first] ? second : first;
  }

  void play_all() {
    winners_.resize(2 * scores_.size());
    std::iota(winners_.begin() + std::ssize(scores_), winners_.end(), 0);
    for (auto match = scores_.size() - 1; match > 0; --match) winners_[match] = winner_of(match);
  }

  void set(std::uint32_t place, double score) {
    if (std::exchange(scores_[place], score) == score) return;
    for (auto match = (scores_.size() + place) / 2; match > 0; match /= 2) {
      const auto winner = winner_of(match);
      if (std::exchange(winners_[match], winner) == winner && winner != place) return;
    }
  }

  /// By a node's place among those of the kind.
  std::vector<double> scores_;
  /// A tournament of places. Match N is between the winners of 2N and 2N + 1, and 1 is the final.
  std::vector<std::uint32_t> winners_;
  std::size_t seen_ = 0;
};

/// A ranking for each option's `id`, made when it is first asked for.
class Rankings {
 public:
  Ranking& of(const Option& option) {
    if (by_id_.size() <= option.id) by_id_.resize(option.id + 1);
    return by_id_[option.id];
  }

 private:
  std::vector<Ranking> by_id_;
};

}  // namespace tranche
