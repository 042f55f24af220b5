#include "tests/simulation/guarantee.h"

#include <algorithm>

#include "model/projects/quota.h"

namespace tranche::simulation {
namespace {

using namespace std::chrono_literals;

/// The machine lets each signal and each step of a pause take effect only in some rounds.
constexpr int most_rounds_owed = 40;
constexpr Duration longest_owed = 10min;

bool is_leaving(const Job& job) {
  return job.status.stop || job.is_at(Pause::Step::pausing);
}

class Fleet {
 public:
  Fleet(const Node& node, const State& state, const Conditions& conditions, Time now)
      : node_(&node),
        state_(&state),
        conditions_(&conditions),
        now_(now),
        held_(holdings(state)),
        entitlements_(state, node.all_gpus(), conditions.in_service()) {}

  /// It asks for whole cards, is within its guarantee, and only borrowers are in its way.
  bool owes_a_start(const Job& job) {
    const auto& asked = job.resources();
    const bool is_plain = !asked.gpu_memory && !asked.mig && asked.gpus > 0 &&
                          job.policy().preemptible && job.batch().after.empty() &&
                          !job.batch().task && job.batch().begin <= now_ && !job.status.hold;
    return is_plain && !job.status.attempt && !job.is_instance_run() &&
           conditions_->check_funded(job) && is_within_guarantee(job.spec.project) &&
           !others_have_a_claim(job) && has_host_memory(job) && could_clear(asked.gpus);
  }

 private:
  MilliGpus guarantee_of(const std::string& project) {
    return entitlements_.of(state_->projects.at(project)).guarantee;
  }

  /// The most that it could count as.
  [[nodiscard]] MilliGpus cost_of(const Job& job) const {
    if (job.granted() != nullptr) return job.granted()->counts();
    const auto by_memory =
        node_->all_gpus() * job.resources().memory.value_or(Bytes{}).count / node_->memory.count;
    return job.resources().gpus == 0 ? MilliGpus{}
                                     : std::max(gpus(job.resources().gpus), by_memory);
  }

  static bool waits(const Job& job) {
    return !job.is_instance_run() && (!job.status.attempt || job.is_paused());
  }

  /// With all that it holds and waits for.
  bool is_within_guarantee(const std::string& project) {
    auto sum = held_[project].total();
    for (const auto& [id, job] : state_->jobs) {
      if (job.spec.project == project && waits(job)) sum += cost_of(job);
    }
    return sum <= guarantee_of(project);
  }

  /// Cards may be kept for an older job, or a paused one, of a project that has guarantee left.
  bool others_have_a_claim(const Job& job) {
    return std::ranges::any_of(state_->jobs, [&](const auto& entry) {
      const Job& other = entry.second;
      if (other.id == job.id || other.held() != nullptr) return false;
      const bool goes_first = other.is_paused() || other.status.cleared_node ||
                              other.status.ticket || job.status.ticket || other.id < job.id ||
                              other.spec.project == job.spec.project;
      return other.is_instance_run() ||
             (goes_first && held_[other.spec.project].total() < guarantee_of(other.spec.project));
    });
  }

  [[nodiscard]] bool has_host_memory(const Job& job) const {
    auto taken = job.resources().memory.value_or(Bytes{});
    for (const auto& [id, other] : state_->jobs) {
      if (other.status.attempt) taken += other.status.attempt->host_memory();
    }
    return taken <= node_->memory;
  }

  /// Each project must be over its guarantee until its last victim goes.
  bool may_all_go(const std::set<const Job*>& victims) {
    std::map<std::string, std::vector<MilliGpus>> by_project;
    for (const auto* job : victims) {
      if (!job->policy().preemptible) return false;
      by_project[job->spec.project].push_back(job->granted()->counts());
    }
    return std::ranges::all_of(by_project, [&](const auto& entry) {
      const auto& [project, sizes] = entry;
      auto left = held_[project].total() + std::ranges::min(sizes);
      for (const auto size : sizes) left -= size;
      return left > guarantee_of(project);
    });
  }

  bool could_clear(int count) {
    for (unsigned cards = 0; cards < 1U << node_->cards.size(); ++cards) {
      if (std::popcount(cards) != count) continue;
      std::set<const Job*> victims;
      bool serves = true;
      for_each_card(cards, [&](std::size_t card) {
        serves = serves && takes_whole_jobs(card);
        for (const auto& [id, job] : state_->jobs) {
          if (job.held() != nullptr &&
              std::ranges::count(job.held()->slices, node_->cards[card].uuid, &Slice::card) > 0)
            victims.insert(&job);
        }
      });
      if (serves && may_all_go(victims)) return true;
    }
    return false;
  }

  [[nodiscard]] bool takes_whole_jobs(std::size_t card) const {
    const auto& condition = conditions_->cards[card];
    return !node_->cards[card].mig && condition.takes_work() && condition.outside == Bytes{} &&
           std::ranges::none_of(conditions_->closures, [&](const Closure& closure) {
             return closure.cards.contains(0) && (closure.cards.at(0) & only_card(card)) != 0;
           });
  }

  const Node* node_;
  const State* state_;
  const Conditions* conditions_;
  Time now_;
  std::map<std::string, Holding> held_;
  Entitlements entitlements_;
};

}  // namespace

void GuaranteeCheck::check(const State& stored, const Conditions& conditions, Time now,
                           Counts& counts) {
  Fleet fleet(*node_, stored, conditions, now);
  const bool any_is_leaving =
      std::ranges::any_of(stored.jobs, [](const auto& entry) { return is_leaving(entry.second); });
  std::map<JobId, Debt> debts;
  for (const auto& [id, job] : stored.jobs) {
    if (!fleet.owes_a_start(job)) continue;
    ++counts.starts_owed;
    auto& debt = debts[id] = debts_.contains(id) ? debts_.at(id) : Debt{now};
    debt.idle_rounds = any_is_leaving ? 0 : debt.idle_rounds + 1;
    require(debt.idle_rounds < 2, "{} is within its guarantee, and nothing makes way for it",
            to_text(id));
    require(++debt.rounds <= most_rounds_owed || now - debt.since <= longest_owed,
            "{} is within its guarantee, and has waited too long", to_text(id));
  }
  debts_ = std::move(debts);
}

}  // namespace tranche::simulation
