#include "scheduler/scheduler.h"

#include <algorithm>

#include "model/quota.h"
#include "scheduler/options.h"
#include "scheduler/room.h"

namespace tranche {
namespace {

/// What a project holds, and what its waiting jobs have claimed, during one pass.
struct Account {
  Holding held;
  MilliGpus promised;
  std::map<std::string, MilliGpus> promised_of_model;
};

class Pass {
 public:
  Pass(const State& state, const Node& node, const Conditions& conditions)
      : state_(&state),
        node_(&node),
        conditions_(&conditions),
        room_(node, conditions.cards, conditions.outside_tolerance, state) {
    for (auto& [project, held] : holdings(state)) accounts_[project].held = std::move(held);
  }

  tl::expected<Grant, WaitCause> decide(const Job& job) {
    auto possible = options_for(job, *state_, *node_);
    if (!possible) return tl::unexpected<WaitCause>(Impossible{possible.error()});
    if (job.request.gpu_memory && conditions_->shares_refused) {
      return tl::unexpected<WaitCause>(Impossible{*conditions_->shares_refused});
    }
    // A job that waits for a repair or for an outsider keeps nothing: that may take for ever.
    auto options = room_.usable(job, std::move(*possible));
    if (!options) return tl::unexpected(options.error());

    auto& account = accounts_[job.project];
    if (auto over = keep_admitted(job, *options)) return tl::unexpected<WaitCause>(*over);

    auto grant = room_.place(job.request, *options);
    if (grant && job.request.gpu_memory && conditions_->guard_unproved) {
      grant = tl::unexpected<WaitCause>(GuardUnproved{});
    }
    if (grant) {
      room_.take(*grant);
      for (const auto& slice : grant->slices) account.held.add(slice);
    } else {
      room_.keep_for(job, *options);
      const auto& cheapest = *std::ranges::min_element(*options, {}, &Option::cost);
      account.promised += cheapest.cost;
      account.promised_of_model[cheapest.model] += cheapest.cost;
    }
    return grant;
  }

 private:
  std::optional<OverLimit> over_limit(const Project& project, const Option& option) {
    if (option.cost == MilliGpus{}) return std::nullopt;
    auto& account = accounts_[project.name];
    const auto exceeds = [](const OverLimit& sum) {
      return sum.held + sum.promised + sum.needed > sum.limit;
    };
    if (const auto limit = project.model_limits.find(option.model);
        limit != project.model_limits.end()) {
      OverLimit sum{option.model, account.held.of_model(option.model),
                    account.promised_of_model[option.model], option.cost, limit->second};
      if (exceeds(sum)) return sum;
    }
    OverLimit sum{std::nullopt, account.held.total(), account.promised, option.cost,
                  entitlement_of(project, *state_, *node_).limit};
    // A limit of the whole node can never be passed. There, it is the cards that are full.
    if (sum.limit < node_->all_gpus() && exceeds(sum)) return sum;
    return std::nullopt;
  }

  /// Drops the options that the project cannot afford now. If that is all of them, it claims the
  /// job's part of the limit, which delays the project's later jobs and no other project's.
  std::optional<OverLimit> keep_admitted(const Job& job, std::vector<Option>& options) {
    const auto& project = state_->projects.at(job.project);
    std::optional<OverLimit> nearest;
    std::erase_if(options, [&](const Option& option) {
      const auto over = over_limit(project, option);
      if (over && (!nearest || over->needed < nearest->needed)) nearest = over;
      return over.has_value();
    });
    if (!options.empty() || !nearest) return std::nullopt;
    auto& account = accounts_[job.project];
    (nearest->model ? account.promised_of_model[*nearest->model] : account.promised) +=
        nearest->needed;
    return nearest;
  }

  const State* state_;
  const Node* node_;
  const Conditions* conditions_;
  Room room_;
  std::map<std::string, Account> accounts_;
};

}  // namespace

Plan schedule(const State& state, const Node& node, const Conditions& conditions,
              const Job* newcomer) {
  Pass pass(state, node, conditions);
  Plan plan;
  const auto consider = [&](const Job& job) {
    if (auto grant = pass.decide(job)) {
      plan.starts.push_back({job.id, std::move(*grant)});
    } else {
      const int position = static_cast<int>(plan.waits.size()) + 1;
      plan.waits.emplace(job.id, Wait{std::move(grant.error()), position});
    }
  };
  for (const auto& [id, job] : state.jobs) {
    if (job.state() == JobState::queued) consider(job);
  }
  if (newcomer != nullptr) consider(*newcomer);
  return plan;
}

}  // namespace tranche
