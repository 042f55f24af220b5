#pragma once

// Who holds what, and what waiting jobs have been promised, as one scheduling pass goes on.

#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <boost/container/deque.hpp>
#include <boost/container/small_vector.hpp>

#include "model/projects/quota.h"
#include "scheduler/capacity/room.h"
#include "scheduler/explain/wait.h"
#include "scheduler/policy.h"

namespace tranche {

/// One limit, and what counts against it.
struct Meter {
  Scope scope = Scope::project;
  MilliGpus limit = no_limit;
  /// Of the model or the department.
  std::string_view name;
  MilliGpus held;
  /// The part of that whose jobs have been told to end.
  MilliGpus leaving;
  MilliGpus promised;
  /// The first job that was promised any, and when it is due. A job that is gone by then may use
  /// what is promised. Absent if it is not known.
  std::optional<Backfill> first_promise;

  [[nodiscard]] MilliGpus staying() const { return held - leaving; }
  [[nodiscard]] bool lets_ahead(Time gone_by) const {
    return first_promise && gone_by <= first_promise->until;
  }
  [[nodiscard]] bool admits(MilliGpus more, Time gone_by) const {
    return more == MilliGpus{} ||
           held + (lets_ahead(gone_by) ? MilliGpus{} : promised) + more <= limit;
  }
  [[nodiscard]] OverLimit refusal(MilliGpus more) const {
    return {scope, std::string(name), held, promised, more, limit};
  }
};

struct Account;

/// One user in one project.
struct MemberAccount {
  Account* project = nullptr;
  Meter meter{Scope::member};
  /// Their jobs that are ready to start: from the oldest, and once those are in order, by ticket.
  std::vector<std::pair<const Job*, const Shape*>> waiting;
};

struct DepartmentAccount {
  const Department* department = nullptr;
  Entitlement entitlement;
  Meter meter{Scope::department};
  std::vector<Account*> projects;
};

/// A running or paused job, or one that this pass has found a place for.
struct Tenant {
  const Job* job = nullptr;
  MemberAccount* member = nullptr;
  Use use;
  MilliGpus counts;
  /// The part of that which is for its CPUs or memory.
  MilliGpus beyond_slices;
  /// Null if it counts against no limit: it has no GPU, or is a paused job.
  const std::string* model = nullptr;
  /// When it will be gone. `never` if it has no time limit.
  Time gone_by = never;
  bool leaving = false;
  /// When it started. `never` if it is still to start, or cannot be preempted.
  Time preemptible_since = never;
  /// Of two that are otherwise equal, the later is evicted.
  Time seniority = never;
  /// It has been told to end, with longer to do so than an eviction allows.
  bool lingering = false;
  /// As `Shape::borrows_host`, or it has been paused by preemption.
  bool borrows_host = false;
  /// As in `Conditions::idle`.
  bool is_idle = false;
  /// Whether evicting it would cost it its work: it is paused already, or wants to be paused and
  /// cannot be. One with --no-pause looks after its own.
  bool would_lose_work = false;
  /// It counts on being paused, and has done more than a fair share may cost it.
  bool is_dear_to_end = false;
  /// What it is likely to keep of the host if it is evicted.
  Host kept_if_paused;

  /// What it gives back by leaving, if it is paused where it can be.
  [[nodiscard]] Use use_if_paused() const {
    auto paused = use;
    paused.stays = larger_of(use.stays, kept_if_paused);
    return paused;
  }
  /// What its project loses if it is evicted. A gang goes as a whole.
  [[nodiscard]] MilliGpus at_stake() const {
    return job->spec.gang ? counts * job->spec.gang->size : counts;
  }
};

struct Account {
  const Project* project = nullptr;
  Entitlement entitlement;
  DepartmentAccount* department = nullptr;
  Meter meter;
  Meter firm{Scope::firm};
  /// The limit of `firm` when every card is in service.
  MilliGpus usual_firm_limit = no_limit;
  std::map<std::string_view, Meter> models;
  std::map<std::uint32_t, MemberAccount> members;
  /// By node and card: what its slices there would count, where that could be more than 1.
  std::map<std::pair<std::size_t, std::size_t>, MilliGpus> partitions;
  std::vector<Tenant*> tenants;
  /// What its jobs that are ready to start need.
  MilliGpus wanted;
  /// The part of what it holds whose jobs have a place, and cannot start on it yet.
  MilliGpus awaited;
  double recent_use = 0;
  MilliGpus share;

  [[nodiscard]] Stake stake() const {
    return {meter.staying(), meter.promised, entitlement.guarantee, share};
  }
};

/// Calls `visit` with each meter that the job counts against on cards of `model`, from the
/// narrowest.
template <typename Visit>
void for_each_meter(const Job& job, MemberAccount& member, const std::string& model, Visit visit) {
  auto& account = *member.project;
  visit(member.meter);
  if (!job.policy().preemptible) visit(account.firm);
  if (!account.models.empty()) {
    if (const auto found = account.models.find(model); found != account.models.end()) {
      visit(found->second);
    }
  }
  visit(account.meter);
  if (account.department != nullptr) visit(account.department->meter);
}

class Accounts {
 public:
  /// With no job counted yet. `state` must outlive it.
  /// `any_asks_for_time` may be false, which is faster, if no job has a --gpu-compute.
  Accounts(const State& state, const NodeIndex& cluster, MilliGpus in_service,
           bool any_asks_for_time = true);
  Accounts(const Accounts&) = delete;
  Accounts& operator=(const Accounts&) = delete;
  ~Accounts() = default;

  /// From the oldest project.
  std::vector<Account>& projects() { return projects_; }
  [[nodiscard]] const std::vector<Account>& projects() const { return projects_; }
  MemberAccount& owner_of(const Job& job);
  /// From the one that will be gone first.
  [[nodiscard]] std::span<Tenant* const> tenants_on(std::size_t node) const {
    return {by_node_[node].data(), by_node_[node].size()};
  }

  void add(Tenant tenant);
  /// Counts the flexible GPUs that no run has against their limits. They take no room.
  void count_unused(const State& state);
  /// Counts it as leaving, or as staying after all.
  static void set_leaving(Tenant& tenant, bool leaving);

  /// What a slice would add to the project on that card, given Q7's cap of 1 for a card.
  static MilliGpus capped(const Account& account, CardPlace card, MilliGpus counts);

  /// Sets each project's fair share, once all the jobs are counted.
  void divide(MilliGpus total, MilliGpus grain);

 private:
  std::vector<DepartmentAccount> departments_;
  std::vector<Account> projects_;
  std::unordered_map<std::string_view, Account*> by_name_;
  /// A pass makes hundreds, and a std::deque would allocate for every second one.
  boost::container::deque<Tenant, void,
                          boost::container::deque_options_t<boost::container::block_size<64>>>
      tenants_;
  std::vector<boost::container::small_vector<Tenant*, 12>> by_node_;
  /// Shares of a card come to more than 1 only if some ask for their time.
  bool any_asks_for_time_ = false;
};

/// When a job that has run since then without a pause will be gone. `never` if it has no time
/// limit.
Time expected_end(const Job& job, Time started_at);

/// Whether a tenant that counts against no limit has only borrowed what it takes of its node.
bool borrows_its_host(const Tenant& tenant);

/// Whether its project has more than its guarantee, less `leaving`, and would keep that without it.
bool is_borrower(const Tenant& tenant, MilliGpus leaving = {});
/// Whether its project has more than its guarantee, even if only by a part of this tenant.
bool is_over_its_guarantee(const Tenant& tenant, MilliGpus leaving = {});

/// For a job that runs, is paused, or has a claim. `granted` is the use of that grant or claim.
Tenant tenant_of(const Job& job, const Use& granted, const Room& room, Accounts& accounts,
                 const Policy& policy, Time now);

/// Why the job could never start under its limits, if it could not.
Result<> check_within_limits(const Job& job, const Shape& shape, MemberAccount& owner,
                             const NodeIndex& cluster);

}  // namespace tranche
