// A device plugin is not told which pod it serves, so such a pod's grant is only a promise.

#include "platform/kube/pods/device_assignment.h"

#include <algorithm>
#include <unordered_map>

#include "control/jobs/review.h"
#include "scheduler/placement/shape.h"

namespace tranche::kube {
namespace {

/// One device of the plugin: a whole card, or a partition of a fixed layout.
struct Seat {
  const Card* card = nullptr;
  /// Null for a whole card.
  const Partition* partition = nullptr;
  /// The pod that the kubelet has given it to, as NAMESPACE/NAME. May be empty.
  std::string_view holder;
  bool is_open = true;
  const Job* taken_by = nullptr;
  const Job* promised_to = nullptr;

  [[nodiscard]] bool is_free() const { return holder.empty() && taken_by == nullptr; }
  [[nodiscard]] bool is(const Slice& slice) const {
    return slice.card == card->uuid &&
           (partition == nullptr ||
            (slice.partition && slice.partition->start == partition->start));
  }
  [[nodiscard]] bool is_like(const Slice& slice) const {
    return slice.model == card->model && slice.partition.has_value() == (partition != nullptr) &&
           (!slice.partition || slice.partition->profile == partition->profile);
  }
  [[nodiscard]] Slice slice() const {
    const auto* profile = partition != nullptr ? card->mig->named(partition->profile) : nullptr;
    if (profile == nullptr) return slice_of(*card, std::nullopt);
    return {card->uuid, card->model, SliceKind::mig, profile->memory, card->mig->part_of(*profile),
            *partition};
  }
};

using Seats = std::vector<Seat*>;

std::vector<Seat> seats_of(const Node& node, const Report& report) {
  std::vector<Seat> seats;
  for (const auto& seen : report.cards) {
    const auto index = node.index_of(seen.card.uuid);
    if (!index) continue;
    const auto& card = node.cards[*index];
    const auto add = [&](const Partition* partition, const std::string& place) {
      const auto holder = seen.holders.find(place);
      seats.push_back({&card, partition,
                       holder != seen.holders.end() ? holder->second : std::string_view(),
                       !seen.sample.fault});
    };
    if (!card.mig) add(nullptr, all_of_a_card);
    if (!card.mig || card.mig->profiles().size() > 1) continue;
    for (const auto& each : seen.sample.partitions)
      add(&each.partition, std::to_string(each.partition.start));
  }
  return seats;
}

class Seating {
 public:
  Seating(const ClusterCache& cache, std::span<const Node> nodes, Time now)
      : cache_(&cache), nodes_(nodes), now_(now) {
    for (const auto& node : nodes) {
      if (const auto* report = cache.report_of(node.name))
        seats_[node.name] = seats_of(node, *report);
    }
  }

  /// From the surest to the least sure, so that a guess never moves a fact.
  std::vector<Job> settle(const State& state) && {
    std::vector<Sitter> sitters;
    for (const auto& [id, job] : state.jobs) {
      const auto* grant = job.held();
      if (grant != nullptr && !grant->slices.empty())
        sitters.push_back({&job, grant, cache_->pod_of(job), cache_->goes_by_claim(job)});
    }
    std::erase_if(sitters, [&](const Sitter& each) { return sit_as_reported(each); });
    if (cache_->only_watches) return std::move(changed_);
    forget_former_holders();
    std::erase_if(sitters, [&](const Sitter& each) { return each.by_claim && sit_by_claim(each); });
    std::erase_if(sitters, [&](const Sitter& each) { return sit_as_granted(each); });
    for (const auto& each : sitters) {
      if (each.is_bound()) sit_anywhere_on_its_node(each);
    }
    for (const auto& each : sitters) {
      if (!each.is_bound()) keep_a_promise(each);
    }
    return std::move(changed_);
  }

 private:
  struct Sitter {
    const Job* job;
    const Grant* grant;
    const PodFacts* pod;
    bool by_claim;

    [[nodiscard]] bool is_bound() const { return pod != nullptr && !pod->node.empty(); }
    /// Whether nothing has come of its admission yet.
    [[nodiscard]] bool is_still_held() const {
      return !job->status.stop && !job->is_instance_run() &&
             (job->is_pod() ? pod != nullptr && pod->is_gated : by_claim && pod == nullptr);
    }
  };

  template <typename Suits>
  Seats on(const std::string& node, Suits suits) {
    Seats found;
    const auto seats = seats_.find(node);
    if (seats == seats_.end()) return found;
    for (auto& seat : seats->second) {
      if (suits(seat)) found.push_back(&seat);
    }
    return found;
  }

  Seats granted_to(const Sitter& sitter) {
    return on(sitter.grant->node, [&](const Seat& seat) {
      return std::ranges::any_of(sitter.grant->slices,
                                 [&](const Slice& it) { return seat.is(it); });
    });
  }

  void move(const Sitter& sitter, const std::string& node, std::vector<Slice> slices) {
    auto& job = changed_.emplace_back(*sitter.job);
    if (!job.status.attempt) return;
    job.status.attempt->grant.node = node;
    job.status.attempt->grant.slices = std::move(slices);
  }

  /// A part cannot go back to the queue alone, and its peers' pods may be on their way.
  void take_back_admission(const Job& job) {
    auto& status = changed_.emplace_back(job).status;
    if (!job.is_part()) {
      status.attempt.reset();
      return;
    }
    status.stop = {EndReason::lost, "its cards were lost before it had them.", now_,
                   PartFailure{{}, now_, control::may_start_once_more(job)}};
  }

  /// Kubernetes has given its card to another pod, so its node will not restore it there.
  void pause_again(const Job& job) {
    auto& attempt = changed_.emplace_back(job).status.attempt;
    if (!attempt || !attempt->pause) return;
    attempt->pause->step = Pause::Step::pausing;
    ++attempt->pause_steps;
  }

  void take(const Sitter& sitter, const std::string& node, const Seats& seats) {
    for (auto* seat : seats) seat->taken_by = sitter.job;
    const bool learns_its_uuid = sitter.is_bound() && sitter.grant->awaits_cutting();
    if (node == sitter.grant->node && seats == granted_to(sitter) && !learns_its_uuid) return;
    std::vector<Slice> slices;
    for (const auto* seat : seats) slices.push_back(seat->slice());
    move(sitter, node, std::move(slices));
  }

  bool sit_as_reported(const Sitter& sitter) {
    if (!sitter.is_bound() || sitter.by_claim) return false;
    const auto name = sitter.pod->full_name();
    const auto seats = on(sitter.pod->node, [&](const Seat& seat) { return seat.holder == name; });
    // While it only watches, another plugin may be sharing the card out.
    const bool is_whole = sitter.grant->slices.front().kind == SliceKind::whole;
    if (seats.size() != sitter.grant->slices.size() || (cache_->only_watches && !is_whole))
      return false;
    take(sitter, sitter.pod->node, seats);
    return true;
  }

  /// A report may be older than the end of a pod.
  void forget_former_holders() {
    std::set<std::string, std::less<>> absent;
    for (const auto& [node, seats] : seats_) {
      for (const auto& seat : seats) {
        if (seat.taken_by == nullptr && !seat.holder.empty()) absent.emplace(seat.holder);
      }
    }
    if (absent.empty()) return;
    for (const auto& [uid, pod] : cache_->pods) {
      if (pod.demand && !pod.ending && !pod.node.empty()) absent.erase(pod.full_name());
    }
    for (auto& [node, seats] : seats_) {
      for (auto& seat : seats) {
        if (absent.contains(seat.holder)) seat.holder = {};
      }
    }
  }

  bool sit_by_claim(const Sitter& sitter) {
    const auto seats = granted_to(sitter);
    const auto& node = sitter.grant->node;
    const bool is_lost =
        !seats_.contains(node) || cache_->silent.contains(node) ||
        std::ranges::any_of(seats, [](Seat* it) { return !it->holder.empty() || !it->is_open; });
    if (is_lost && sitter.is_still_held() && !cache_->is_claim_ready(*sitter.job)) {
      take_back_admission(*sitter.job);
      return true;
    }
    const auto is_anothers = [](Seat* it) { return !it->holder.empty() || !it->is_open; };
    if (sitter.job->is_at(Pause::Step::resuming) && !sitter.job->status.stop &&
        std::ranges::any_of(seats, is_anothers)) {
      pause_again(*sitter.job);
      return true;
    }
    for (auto* seat : seats) seat->taken_by = sitter.job;
    if (sitter.grant->awaits_cutting() && cache_->is_claim_ready(*sitter.job))
      note_partition(sitter);
    return true;
  }

  void note_partition(const Sitter& sitter) {
    auto slice = sitter.grant->slices.front();
    for (const auto& card : cache_->report_of(sitter.grant->node)->cards) {
      for (const auto& each : card.sample.partitions) {
        if (card.card.uuid != slice.card || !each.partition.is_cut() || !slice.partition ||
            each.partition.slots != slice.partition->slots) {
          continue;
        }
        slice.partition = each.partition;
        move(sitter, sitter.grant->node, {slice});
      }
    }
  }

  /// Returns whether that settles it. A promise may still be taken away.
  bool sit_as_granted(const Sitter& sitter) {
    const auto seats = granted_to(sitter);
    if (seats.size() != sitter.grant->slices.size() || !std::ranges::all_of(seats, &Seat::is_free))
      return false;
    if (!sitter.is_bound()) {
      for (auto* seat : seats) seat->promised_to = sitter.job;
      return false;
    }
    if (sitter.pod->node != sitter.grant->node) return false;
    take(sitter, sitter.grant->node, seats);
    return true;
  }

  void sit_anywhere_on_its_node(const Sitter& sitter) {
    const auto& node = sitter.pod->node;
    const auto count = sitter.grant->slices.size();
    auto seats = on(node, [](const Seat& seat) { return seat.is_free(); });
    if (seats.size() >= count && sitter.grant->slices.front().kind != SliceKind::share) {
      std::ranges::stable_sort(seats, {}, [](const Seat* seat) {
        return std::pair(!seat->is_open, seat->promised_to != nullptr);
      });
      seats.resize(count);
      take(sitter, node, seats);
    } else if (node != sitter.grant->node) {
      // It counts and is charged as it was admitted, and is on none of the cards that are known.
      auto slices = sitter.grant->slices;
      for (int index = 0; auto& slice : slices)
        slice.card = fmt::format("{}/{}", sitter.pod->uid, index++);
      move(sitter, node, std::move(slices));
    }
  }

  void keep_a_promise(const Sitter& sitter) {
    const auto count = sitter.grant->slices.size();
    const auto is_for_it = [&](const Seat& seat) {
      return seat.is_free() && seat.is_open && seat.is_like(sitter.grant->slices.front()) &&
             (seat.promised_to == nullptr || seat.promised_to == sitter.job);
    };
    const auto take_on = [&](const std::string& node, Seats seats) {
      std::erase_if(seats, [&](const Seat* seat) { return !is_for_it(*seat); });
      if (seats.size() < count) return false;
      seats.resize(count);
      take(sitter, node, seats);
      return true;
    };
    const auto& own = sitter.grant->node;
    if (take_on(own, granted_to(sitter)) || take_on(own, on(own, is_for_it))) return;
    if (sitter.is_still_held()) {
      take_back_admission(*sitter.job);
      return;
    }
    // Tranche's own pods are tied to their nodes.
    if (!sitter.job->is_pod()) return;
    // It only keeps room from others: where its pod goes is now up to Kubernetes.
    for (const auto& node : nodes_) {
      if (take_on(node.name, on(node.name, is_for_it))) return;
    }
  }

  const ClusterCache* cache_;
  std::span<const Node> nodes_;
  Time now_;
  /// By node.
  std::unordered_map<std::string, std::vector<Seat>> seats_;
  std::vector<Job> changed_;
};

}  // namespace

std::vector<Job> reseat(const ClusterCache& cache, std::span<const Node> nodes, const State& state,
                        Time now) {
  return Seating(cache, nodes, now).settle(state);
}

}  // namespace tranche::kube
