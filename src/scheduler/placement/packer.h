#pragma once

#include <optional>
#include <span>
#include <vector>

#include "scheduler/capacity/room.h"
#include "scheduler/placement/ranking.h"
#include "scheduler/placement/workload.h"
#include "scheduler/policy.h"

namespace tranche {

/// Some of one shape's options, in the shape's order.
using Options = std::span<const Option* const>;

/// Chooses where a job goes: wherever that least raises the GPU which later jobs are expected to be
/// unable to use. docs/explanation/placement.md explains each term of that cost.
class Packer {
 public:
  /// Both must outlive it. It keeps up as the room is taken. Room that is given back, or new
  /// profile, need a new packer.
  Packer(const Room& room, const WorkloadProfile& workload_profile, Packing packing);

  /// Call it if what is kept from jobs may shrink. It then looks again where it has found nothing.
  void expect_room_back() { room_comes_back_ = true; }

  /// The best of all the places that are kept for nobody.
  std::optional<Spot> place(const Shape& shape, Options options);

  /// The best on one node, for a job that will be gone by `gone_by`.
  std::optional<Spot> place_on(std::size_t node, const Shape& shape, Options options, Time gone_by);

 private:
  /// What the cost of a node is made of, in thousandths of a GPU.
  struct Summary {
    double idle = 0;
    double waste = 0;
    int part_used = 0;
    CardSet whole = 0;
    Host free;
    double cost = 0;
  };
  /// Enough to rule most nodes of a busy cluster out.
  struct Vacancy {
    Host host;
    int whole_cards = 0;
    int largest_gap = 0;
    /// If nothing at all is on the node, the first that is built alike. Such nodes score alike.
    std::optional<std::size_t> idle_like;

    [[nodiscard]] bool covers(const Vacancy& needed) const {
      return whole_cards >= needed.whole_cards && largest_gap >= needed.largest_gap &&
             host.covers(needed.host);
    }
  };
  struct Choice {
    double rise = 0;
    CardSet cards = 0;
    Host host;
    /// Whether it puts a slice on a card that was whole.
    bool breaks_a_card = false;
  };
  struct IdleScore {
    const Option* option = nullptr;
    double rise = 0;
  };
  struct Candidate {
    std::size_t node;
    const Option* option;
    Choice choice;
  };

  void catch_up();
  void summarise(std::size_t node);
  [[nodiscard]] double waste_in(std::size_t kind, int gap) const;
  [[nodiscard]] double cost_of(std::size_t node, const Summary& summary) const;
  [[nodiscard]] double worth_to_large_jobs(std::size_t node, const Summary& summary) const;
  [[nodiscard]] CardSet cards_for_slices(std::size_t node, const Option& option,
                                         CardSet with_room) const;
  [[nodiscard]] std::optional<Choice> choose(std::size_t node, const Shape& shape,
                                             const Option& option, Time gone_by) const;
  [[nodiscard]] double rise_on(std::size_t node, const Shape& shape, const Option& option) const;
  void price_kinds();
  [[nodiscard]] double surcharge(const Shape& shape, const Option& option) const;
  void consider(std::optional<Candidate>& best, std::size_t node, const Shape& shape,
                const Option& option, Time gone_by) const;
  [[nodiscard]] std::optional<Spot> spot_of(const std::optional<Candidate>& candidate) const;

  const Room* room_;
  const WorkloadProfile* workload_profile_;
  Packing packing_;
  Rankings rankings_;
  bool room_comes_back_ = false;

  // By node.
  std::vector<Summary> summaries_;
  std::vector<Vacancy> vacancies_;
  std::vector<IdleScore> idle_scores_;
  /// By card: the thousandths of it that are free.
  std::vector<int> gaps_;
  std::uint32_t last_change_seen_ = 0;
  // By kind.
  std::vector<std::size_t> changes_seen_;
  std::vector<double> idle_;
  std::vector<double> prices_;
};

}  // namespace tranche
