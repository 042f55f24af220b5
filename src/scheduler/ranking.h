#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "scheduler/room.h"

namespace tranche {

/// The nodes that have one kind of card, from the lowest score for one question. A node is scored
/// again only when it has changed, so an answer costs about the same in a cluster of any size.
class Ranking {
 public:
  struct Entry {
    double score;
    Room::Stamp stamp;
  };

  /// `score` gives nothing for a node that cannot serve. Of equals, the first node wins.
  template <typename Score>
  std::optional<Entry> best(const Room& room, std::size_t kind, Score score) {
    const auto changes = room.changes(kind);
    const bool first_time = seen_ == 0;
    for (; seen_ < changes.size(); ++seen_) {
      const auto stamp = changes[seen_];
      if (!room.is_latest(stamp)) continue;
      const std::optional<double> scored = score(std::size_t{stamp.node});
      if (!scored) continue;
      heap_.push_back({*scored, stamp});
      if (!first_time) std::ranges::push_heap(heap_, comes_later);
    }
    if (first_time) std::ranges::make_heap(heap_, comes_later);
    while (!heap_.empty() && !room.is_latest(heap_.front().stamp)) drop_best();
    if (heap_.empty()) return std::nullopt;
    return heap_.front();
  }

  /// For a score that can rise while its node stays the same.
  void rescore_best(std::optional<double> score) {
    const auto stamp = heap_.front().stamp;
    drop_best();
    if (!score) return;
    heap_.push_back({*score, stamp});
    std::ranges::push_heap(heap_, comes_later);
  }

 private:
  static constexpr auto comes_later = [](const Entry& one, const Entry& other) {
    return one.score != other.score ? one.score > other.score : one.stamp.node > other.stamp.node;
  };

  void drop_best() {
    std::ranges::pop_heap(heap_, comes_later);
    heap_.pop_back();
  }

  std::vector<Entry> heap_;
  std::size_t seen_ = 0;
};

/// A ranking for each option of each shape, made when it is first asked for.
class Rankings {
 public:
  Ranking& of(const Shape& shape, const Option& option) {
    if (by_shape_.size() <= shape.id) by_shape_.resize(shape.id + 1);
    by_shape_[shape.id].resize(shape.options.size());
    return by_shape_[shape.id][static_cast<std::size_t>(&option - shape.options.data())];
  }

 private:
  std::vector<std::vector<Ranking>> by_shape_;
};

}  // namespace tranche
