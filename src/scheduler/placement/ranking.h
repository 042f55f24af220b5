#pragma once

#include <algorithm>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "scheduler/capacity/room.h"

namespace tranche {

/// The score of a node that is out of the question.
inline constexpr double cannot_serve = std::numeric_limits<double>::infinity();

/// The nodes that have one kind of card, from the lowest score for one question. A node is scored
/// again only when it has changed, so an answer costs little more in a large cluster.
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
      leaders_.assign((nodes.size() + block - 1) / block, {unknown, 0});
    } else {
      for (const auto stamp : changes.subspan(seen_)) {
        if (room.is_latest(stamp)) set(stamp.place, score(std::size_t{stamp.node}));
      }
    }
    seen_ = changes.size();
    find_best();
    if (found_none()) return std::nullopt;
    return Entry{best_.score, nodes[best_.place]};
  }

  /// When it was last asked.
  [[nodiscard]] bool found_none() const { return seen_ > 0 && best_.score == cannot_serve; }

  /// For a score that can rise while its node stays the same.
  void rescore_best(double score) { set(best_.place, score); }

 private:
  struct Leader {
    double score = cannot_serve;
    std::size_t place = 0;
  };

  static constexpr std::size_t block = 32;
  /// Lower than any score, so that no change displaces it before its block is looked through.
  static constexpr double unknown = -cannot_serve;

  void set(std::size_t place, double score) {
    scores_[place] = score;
    auto& leader = leaders_[place / block];
    if (score < leader.score || (score == leader.score && place <= leader.place)) {
      leader = {score, place};
    } else if (place == leader.place) {
      leader.score = unknown;
    }
  }

  void find_best() {
    best_ = {};
    for (std::size_t first = 0; auto& leader : leaders_) {
      if (leader.score == unknown) {
        leader = {cannot_serve, first};
        for (auto place = first; place < std::min(first + block, scores_.size()); ++place) {
          if (scores_[place] < leader.score) leader = {scores_[place], place};
        }
      }
      if (leader.score < best_.score) best_ = leader;
      first += block;
    }
  }

  /// By a node's place among those of the kind.
  std::vector<double> scores_;
  /// The best of each block of places. Most changes leave that as it is, and cost one comparison.
  std::vector<Leader> leaders_;
  Leader best_;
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
