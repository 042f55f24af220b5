#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <boost/container/small_vector.hpp>

#include "scheduler/capacity/node_index.h"
#include "scheduler/conditions.h"
#include "scheduler/placement/shape.h"

namespace tranche {

/// CPUs and host memory.
struct Host {
  MilliCpus cpus;
  Bytes memory;

  [[nodiscard]] bool covers(Host other) const {
    return cpus >= other.cpus && memory >= other.memory;
  }
  friend Host operator+(Host a, Host b) { return {a.cpus + b.cpus, a.memory + b.memory}; }
  friend Host operator-(Host a, Host b) { return {a.cpus - b.cpus, a.memory - b.memory}; }
};

inline Host larger_of(Host one, Host other) {
  return {std::max(one.cpus, other.cpus), std::max(one.memory, other.memory)};
}

/// What a job takes of one node.
struct Use {
  std::size_t node = 0;
  CardSet cards = 0;
  Bytes of_each_card;
  Slots slots = 0;
  Host host;
  /// Of a partition.
  std::string_view profile;
  /// Of a share: the thousandths of each card's time that it is due, and whether it asked for that.
  int time = 0;
  bool asked_for_time = false;
  /// The part of `host` that stays taken when it leaves, because it is being paused.
  Host stays;
  /// Whether it is all that is left of a paused job: host memory, and a partition that must stay as
  /// it is, though others may use that meanwhile.
  bool is_paused = false;
  /// Null unless its slices are vGPUs.
  const VgpuType* vgpu = nullptr;

  /// Whether the two are partitions of one card that cannot both exist.
  [[nodiscard]] bool clashes_with(const Use& other) const {
    return (cards & other.cards) != 0 && (slots & other.slots) != 0 &&
           (slots != other.slots || profile != other.profile);
  }
};

/// What it takes now, given the use of its grant. That is less while it is paused.
Use taken_by(const Attempt& attempt, Use use);

/// Where a job can start.
struct Spot {
  const Option* option = nullptr;
  Use use;
  /// Of a partition.
  int start = 0;
};

/// With no CPUs or memory. `start` is of a partition.
Spot spot_at(std::size_t node, const Option& option, CardSet cards, int start = 0);

/// What is set aside on a node for a job that waits.
struct Keep {
  JobId job{};
  CardSet cards = 0;
  Host host;
  /// When it is due to start. Absent if that hangs on a job with no time limit.
  std::optional<Time> until;
};

struct CardRoom {
  /// Negative where a job that is leaving and one that will follow it are both counted.
  Bytes free;
  Slots slots = 0;
  int tenants = 0;
  /// The thousandths of its time that its shares are due.
  int time = 0;
  /// Those of its tenants that are vGPUs, and the size that all of them have.
  int vgpus = 0;
  Bytes of_each_vgpu;

  [[nodiscard]] bool has_room_for(const VgpuType& type) const {
    return tenants == 0 ||
           (tenants == vgpus && of_each_vgpu == type.memory && vgpus < type.most_on_a_card);
  }
};

/// As in `NodeRoom`.
Bytes memory_for_defaults_of(const Node& node);

/// What is left of one node.
///
/// For every card: its shares and outside use add up to no more than its usable memory, and its
/// shares to no more than its time; or its partitions do not overlap; or it has vGPUs of one size,
/// or one whole slice, and nothing else.
struct NodeRoom {
  const Node* node = nullptr;
  boost::container::small_vector<CardRoom, 8> cards;
  /// Those that take work.
  CardSet open = 0;
  /// Those that no outside process holds much of.
  CardSet undisturbed = 0;
  /// Those that no job is on.
  CardSet empty = 0;
  /// Those on which a share has asked for its time. On any other, memory runs out first.
  CardSet timed = 0;
  /// The partitions of paused jobs.
  std::vector<Use> pins;
  /// What slices divide among them by default. The rest is headroom for pausing.
  Bytes memory_for_defaults;
  Host free;
  Host held_without_gpu;
  /// What jobs with no GPU may hold together. One alone may have more, or it could never run.
  Host most_without_gpu;
  bool drained = false;
  std::vector<Keep> keeps;

  /// What is kept from a job that will be gone by then.
  [[nodiscard]] Keep kept_from(Time gone_by) const;
  /// Those of `among` that have room for one of the option's slices.
  [[nodiscard]] CardSet with_room(const Option& option, CardSet among) const;
  /// Those of the cards that it needs that have no room for it.
  [[nodiscard]] CardSet without_room(const Use& use) const;
  /// Where a partition would best begin, if anywhere. It takes a paused job's only if it must.
  [[nodiscard]] std::optional<int> start_for(std::size_t card, const MigProfile& profile,
                                             const MigGeometry* geometry = nullptr) const;
  /// How much more a slice needs than is free, of a card that has no room for it.
  [[nodiscard]] Bytes shortfall(std::size_t card, const Option& option) const;
  /// The `count` cards of `among` that are nearest to having room.
  [[nodiscard]] CardSet nearest_to_room(const Option& option, CardSet among) const;

  /// The CPUs that go with its slices. That is only a weight, so a job with a GPU holds just half,
  /// and jobs with none can start beside a full set of cards.
  [[nodiscard]] MilliCpus weight_of(const Option& option) const;
  /// What a job holds here if it can. Defaults are rounded down, so that slices which fit the cards
  /// fit the node.
  [[nodiscard]] Host full_host(const Shape& shape, const Option& option) const;
  /// A default gives way to what other jobs asked for, down to half, rather than leave a GPU idle.
  [[nodiscard]] Host least_host(const Shape& shape, const Option& option) const;
  [[nodiscard]] bool is_crowded_without_gpu(Host more) const;
  [[nodiscard]] bool is_crowded_without_gpu(const Shape& shape, const Option& option) const;
  /// What it gets of the host beside what is `kept`, if that is enough.
  [[nodiscard]] std::optional<Host> host_for(const Shape& shape, const Option& option,
                                             Host kept) const;

  void take(const Use& use);
  void release(const Use& use);
};

/// What is left of a cluster, and which nodes have changed.
class Room {
 public:
  /// A node's latest change. Changes are numbered in the order that they were made.
  struct Stamp {
    std::uint32_t node;
    std::uint32_t change;
    /// The node's, among those that have the kind of card whose changes these are.
    std::uint32_t place;
  };

  /// With no job in it. `cluster` must outlive it. Jobs with no GPU count against no quota, so
  /// together they get at most half of a node, unless `gpu_jobs_come_first` is false.
  Room(const NodeIndex& cluster, const Conditions& conditions, bool gpu_jobs_come_first = true);

  [[nodiscard]] const NodeIndex& cluster() const { return *cluster_; }
  [[nodiscard]] MilliGpus in_service() const;
  [[nodiscard]] const NodeRoom& operator[](std::size_t node) const { return nodes_[node]; }

  /// Those of the node's cards that are of the option's kind, have room, and are not `kept`.
  [[nodiscard]] CardSet cards_for(std::size_t node, const Option& option, CardSet kept) const {
    return nodes_[node].with_room(option, cluster_->cards_of(node, option.kind) & ~kept);
  }

  void take(const Use& use);
  void release(const Use& use);
  void keep(std::size_t node, const Keep& keep);
  /// Keeps that for no job, in place of what the last call did.
  void bar(std::size_t node, const Keep& keep);
  /// Lets no further job with no GPU onto the node.
  void close_to_jobs_without_gpu(std::size_t node);

  /// Every change to a node that has cards of that kind, beginning with one for each such node.
  [[nodiscard]] std::span<const Stamp> changes(std::size_t kind) const { return changes_[kind]; }
  [[nodiscard]] std::uint32_t last_change() const { return last_change_; }
  [[nodiscard]] std::uint32_t last_change_of(std::size_t node) const { return latest_[node]; }
  [[nodiscard]] bool is_latest(Stamp stamp) const { return latest_[stamp.node] == stamp.change; }

  [[nodiscard]] Spot spot_on(std::size_t node, const Option& option, CardSet cards,
                             Host host) const;
  [[nodiscard]] Grant grant_of(const Spot& spot) const;
  /// A slice of a card that has left the cluster takes nothing.
  [[nodiscard]] Use use_of(const Grant& grant) const;

 private:
  void note_change(std::size_t node);

  const NodeIndex* cluster_;
  std::vector<NodeRoom> nodes_;
  std::vector<std::vector<Stamp>> changes_;
  std::vector<std::uint32_t> latest_;
  std::uint32_t last_change_ = 0;
};

}  // namespace tranche
