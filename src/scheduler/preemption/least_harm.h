#pragma once

#include <span>
#include <vector>

#include "scheduler/capacity/accounts.h"
#include "scheduler/placement/ranking.h"

namespace tranche {

/// A tenant that may be evicted. Its harm is the thousandths of a GPU that it holds, and a fraction
/// that breaks ties.
struct Evictable {
  double harm;
  Tenant* tenant;
};

/// Lower bounds on the harm of making room on one node. They cost far less than a search, and are
/// usually what it would find, so only the nodes that could be the best are searched.
class LeastHarm {
 public:
  /// `evictable` goes from the least harm.
  void assess(const NodeRoom& room, std::span<const Evictable> evictable);

  /// With the cards `among`. `cannot_serve` if no evictions could make room.
  [[nodiscard]] double to_fit(const Option& option, CardSet among) const;
  /// Of evicting anyone.
  [[nodiscard]] double of_any() const { return of_any_; }
  /// The cards that evictions could leave whole.
  [[nodiscard]] CardSet could_be_emptied() const { return could_be_emptied_; }

 private:
  struct OnCard {
    int tenants = 0;
    /// Of any one of its tenants.
    double least = 0;
    double least_for_a_byte = 0;
    /// Of all its tenants, and the same with each one's harm divided among its cards.
    double all = 0;
    double part = 0;
    Bytes free;
    Bytes could_be_free;
  };

  /// Of the cards that could be emptied, from the least.
  using Harms = std::vector<std::pair<double, CardSet>>;

  [[nodiscard]] double to_empty(int count, CardSet among) const;

  std::vector<OnCard> cards_;
  CardSet could_be_emptied_ = 0;
  Harms to_empty_;
  Harms parts_to_empty_;
  double of_any_ = cannot_serve;
};

}  // namespace tranche
