#include "scheduler/capacity/accounts.h"

#include <algorithm>

#include "scheduler/capacity/fair_share.h"

namespace tranche {
namespace {

ShareDemand claim_of(const Account& account) {
  const auto& project = *account.project;
  return {account.entitlement.guarantee,
          std::min(account.meter.held + account.wanted, account.entitlement.limit),
          project.weight,
          project.priority,
          account.recent_use,
          account.meter.staying()};
}

ShareDemand claim_of(const DepartmentAccount& department) {
  ShareDemand sum{.guarantee = department.entitlement.guarantee,
                  .weight = department.department->weight};
  for (const auto* account : department.projects) {
    const auto claim = claim_of(*account);
    sum.demand = std::min(sum.demand + claim.demand, department.entitlement.limit);
    sum.recent_use += claim.recent_use;
    sum.held += claim.held;
  }
  return sum;
}

Failure never_within(const Job& job, const Project& project, const Meter& meter, MilliGpus cost) {
  const auto limit = to_text(meter.limit);
  const auto* plural = meter.limit == gpus(1) ? "" : "s";
  switch (meter.scope) {
    case Scope::member:
      return fail(
          Code::quota_exceeded,
          "{0} may hold {1} GPU{2} in project \"{3}\", and this needs {4}.\nAsk for less, or "
          "ask an administrator for: tranche project add-member {3} {0} --limit {4}",
          job.spec.user, limit, plural, project.name, to_text(cost));
    case Scope::firm:
      return fail(
          Code::quota_exceeded,
          "project \"{}\" is guaranteed {} GPU{}, and this needs {}. Only a job that can be "
          "preempted may borrow.\nAsk for less, or leave --no-preempt out.",
          project.name, limit, plural, to_text(cost));
    case Scope::model:
      return fail(
          Code::quota_exceeded,
          "project \"{0}\" may hold {1} GPUs of model {2}, and this needs {3}.\nAsk for less, "
          "or ask an administrator for: tranche project set {0} --model-limit {2}={3}",
          project.name, limit, meter.name, to_text(cost));
    case Scope::department:
      return fail(
          Code::quota_exceeded,
          "department \"{0}\" may hold {1} GPU{2} at once, and this needs {3}.\nAsk for less, "
          "or ask an administrator for: tranche department set {0} --limit {3}",
          meter.name, limit, plural, to_text(cost));
    case Scope::project:
      break;
  }
  return fail(Code::quota_exceeded,
              "project \"{0}\" may hold {1} GPU{2} at once{3}, and this needs {4}.\nAsk for less, "
              "use another --project, or ask an administrator for: tranche project set {0} "
              "--limit {4}",
              project.name, limit, plural,
              project.quota || project.limit ? "" : " (what no other project is entitled to)",
              to_text(cost));
}

}  // namespace

Accounts::Accounts(const State& state, const NodeIndex& cluster, MilliGpus in_service,
                   bool any_asks_for_time)
    : by_node_(cluster.nodes().size()), any_asks_for_time_(any_asks_for_time) {
  const Entitlements entitlements(state, cluster.capacity(), in_service);
  const Entitlements usual(state, cluster.capacity());
  // A limit of all that there is can never be passed. There, it is the cards that are full.
  const auto binding = [&](MilliGpus limit) {
    return limit < cluster.capacity() ? limit : no_limit;
  };
  for (const auto& [name, department] : state.departments) {
    const auto entitlement = entitlements.of(department);
    departments_.push_back(
        {&department, entitlement, {Scope::department, binding(entitlement.limit), name}});
  }
  std::ranges::stable_sort(departments_, {},
                           [](const auto& each) { return each.department->created_at; });
  std::vector<const Project*> by_age;
  by_age.reserve(state.projects.size());
  for (const auto& [name, project] : state.projects) by_age.push_back(&project);
  std::ranges::stable_sort(by_age, {}, &Project::created_at);

  projects_.reserve(by_age.size());
  for (const auto* project : by_age) {
    auto& account = projects_.emplace_back(project, entitlements.of(*project));
    account.meter.limit = binding(account.entitlement.limit);
    account.usual_firm_limit = binding(usual.of(*project).guarantee);
    const auto guarantee = account.entitlement.guarantee;
    account.firm.limit = guarantee < in_service ? guarantee : account.usual_firm_limit;
    for (const auto& [model, limit] : project->model_limits) {
      account.models[model] = {Scope::model, limit, model};
    }
    for (auto& each : departments_) {
      if (project->department != each.department->name) continue;
      account.department = &each;
      each.projects.push_back(&account);
    }
    by_name_[project->name] = &account;
  }
}

MemberAccount& Accounts::owner_of(const Job& job) {
  auto* account = by_name_.at(job.spec.project);
  const auto [member, is_new] = account->members.try_emplace(job.spec.identity.uid, account);
  if (is_new)
    member->second.meter.limit =
        account->project->member_limit({job.spec.user, job.spec.identity}).value_or(no_limit);
  return member->second;
}

MilliGpus Accounts::capped(const Account& account, CardPlace card, MilliGpus counts) {
  const auto there = account.partitions.find({card.node, card.card});
  return there == account.partitions.end() ? counts
                                           : std::min(counts, left_of(gpus(1), there->second));
}

void Accounts::add(Tenant tenant) {
  auto& added = tenants_.emplace_back(tenant);
  auto& on_node = by_node_[added.use.node];
  on_node.insert(std::ranges::upper_bound(on_node, added.gone_by, {}, &Tenant::gone_by), &added);
  if (added.model == nullptr) return;

  auto& member = *added.member;
  auto& account = *member.project;
  if (account.tenants.empty()) account.tenants.reserve(32);
  account.tenants.push_back(&added);
  auto counts = added.counts;
  // What an instance waits for may still be its project's other work's, and then both count.
  const bool is_only_reserved = added.job->is_instance_run() && added.job->held() == nullptr;
  if (!is_only_reserved &&
      (added.use.slots != 0 || (any_asks_for_time_ && count_of(added.use.cards) == 1))) {
    const CardPlace card{added.use.node, first_of(added.use.cards)};
    counts = capped(account, card, counts - added.beyond_slices) + added.beyond_slices;
    account.partitions[{card.node, card.card}] += added.counts - added.beyond_slices;
  }
  for_each_meter(*added.job, member, *added.model, [&](Meter& meter) { meter.held += counts; });
  if (added.leaving) set_leaving(added, true);
}

void Accounts::count_unused(const State& state) {
  for (const auto& entry : state.gpus) {
    const auto& gpu = entry.second;
    if (!gpu.is_unused()) continue;
    const auto job = gpu.as_job();
    for_each_meter(job, owner_of(job), gpu.model, [&](Meter& meter) { meter.held += gpu.counts; });
  }
}

void Accounts::set_leaving(Tenant& tenant, bool leaving) {
  tenant.leaving = leaving;
  if (tenant.model == nullptr) return;
  for_each_meter(*tenant.job, *tenant.member, *tenant.model,
                 [&](Meter& meter) { meter.leaving += tenant.counts * (leaving ? 1 : -1); });
}

void Accounts::divide(MilliGpus total, MilliGpus grain) {
  std::vector<ShareDemand> claims;
  claims.reserve(departments_.size() + projects_.size());
  for (const auto& department : departments_) claims.push_back(claim_of(department));
  for (const auto& account : projects_) {
    if (account.department == nullptr) claims.push_back(claim_of(account));
  }
  const auto shares = fair_shares(total, claims, grain);
  auto share = shares.begin();
  for (const auto& department : departments_) {
    claims.clear();
    for (const auto* account : department.projects) claims.push_back(claim_of(*account));
    const auto within = fair_shares(*share++, claims, grain);
    for (std::size_t each = 0; each < within.size(); ++each) {
      department.projects[each]->share = within[each];
    }
  }
  for (auto& account : projects_) {
    if (account.department == nullptr) account.share = *share++;
  }
}

/// A long grace period is not counted on, since most jobs end at SIGTERM.
Time expected_end(const Job& job, Time started_at) {
  if (job.status.stop) return job.status.stop->kill_at;
  const auto& request = job.spec.request;
  if (!request.policy.time_limit) return never;
  return started_at + *request.policy.time_limit + std::min(request.policy.grace, usual_grace);
}

bool borrows_its_host(const Tenant& tenant) {
  if (!tenant.borrows_host || !tenant.use.is_paused) return tenant.borrows_host;
  const auto& account = *tenant.member->project;
  const auto counts = tenant.job->granted()->counts();
  return counts == MilliGpus{} || account.meter.staying() + counts > account.entitlement.guarantee;
}

bool is_borrower(const Tenant& tenant, MilliGpus leaving) {
  if (tenant.model == nullptr) return borrows_its_host(tenant);
  const auto& account = *tenant.member->project;
  return account.meter.staying() - leaving - account.awaited - tenant.at_stake() >=
         account.entitlement.guarantee;
}

bool is_over_its_guarantee(const Tenant& tenant, MilliGpus leaving) {
  if (tenant.model == nullptr) return borrows_its_host(tenant);
  const auto& account = *tenant.member->project;
  return account.meter.staying() - leaving - account.awaited > account.entitlement.guarantee;
}

Tenant tenant_of(const Job& job, const Use& granted, const Room& room, Accounts& accounts,
                 const Policy& policy, Time now) {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it has one or the other.
  const auto& grant = job.status.attempt ? job.status.attempt->grant : job.reserved_grant();
  const auto held_since = job.status.attempt ? job.status.attempt->held_since() : now;
  const auto run_time = job.status.attempt ? job.status.attempt->run_time(now) : Duration{};
  const bool lingering =
      job.status.stop && job.status.stop->kill_at > now + policy.longest_eviction_grace;
  const auto since = job.policy().preemptible ? held_since : never;
  const auto use = job.status.attempt ? taken_by(*job.status.attempt, granted) : granted;
  Tenant tenant{.job = &job,
                .member = &accounts.owner_of(job),
                .use = use,
                .counts = grant.counts(),
                .beyond_slices = grant.beyond_slices,
                .model = grant.slices.empty() ? nullptr : &grant.slices.front().model,
                .gone_by = expected_end(job, now - run_time),
                .leaving = job.status.stop && !lingering,
                .preemptible_since = since,
                .seniority = since,
                .lingering = lingering,
                .borrows_host = grant.slices.empty() && job.policy().preemptible &&
                                !room[use.node].most_without_gpu.covers(use.host)};
  if (job.status.stop) tenant.use.stays = {};
  if (job.is_at(Pause::Step::pausing) && !job.status.stop) {
    tenant.leaving = true;
    tenant.gone_by = now;
  }
  if (!job.is_paused()) return tenant;
  if (!job.status.stop) tenant.gone_by = never;
  // Or a project with nothing to pay with could keep others from the host's memory for good.
  tenant.borrows_host = job.pause()->cause == Pause::Cause::preempted ||
                        (job.pause()->cause == Pause::Cause::unfunded && job.policy().preemptible);
  // An instance's GPUs are reserved, and so count whether it uses them or not.
  if (!job.is_instance_run())
    std::tie(tenant.counts, tenant.model) = std::pair(MilliGpus{}, nullptr);
  return tenant;
}

Result<> check_within_limits(const Job& job, const Shape& shape, MemberAccount& owner,
                             const NodeIndex& cluster) {
  if (shape.borrows_host && !job.policy().preemptible) {
    return fail(
        Code::quota_exceeded,
        "a job with no GPU is guaranteed at most half of a server's CPUs and memory. Only a job "
        "that can be preempted may borrow more.\nAsk for less, or leave --no-preempt out.");
  }
  const Meter* nearest = nullptr;
  const Option* cheapest = nullptr;
  for (const auto& option : shape.options) {
    // The widest is named, since raising a narrower one would not be enough.
    const Meter* widest = nullptr;
    for_each_meter(job, owner, cluster.kinds()[option.kind].model, [&](const Meter& meter) {
      // Cards that are out of service come back, so a job waits for those.
      const auto limit = meter.scope == Scope::firm ? owner.project->usual_firm_limit : meter.limit;
      if (option.cost() * job.nodes() > limit) widest = &meter;
    });
    if (widest == nullptr) return {};
    if (cheapest == nullptr || option.cost() < cheapest->cost())
      std::tie(nearest, cheapest) = std::pair(widest, &option);
  }
  if (cheapest == nullptr) return {};
  auto refusal =
      never_within(job, *owner.project->project, *nearest, cheapest->cost() * job.nodes()).value();
  if (cheapest->beyond_slices > MilliGpus{}) {
    const auto& kind = cluster.kinds()[cheapest->kind];
    refusal.message.insert(
        refusal.message.find('\n'),
        fmt::format(" It counts by its CPUs or memory: a card comes with {} CPUs and {}.",
                    to_text(kind.cpus_of_a_card),
                    to_text(mib(in_mib(kind.host_memory_of_a_card)))));
  }
  return Failure(std::move(refusal));
}

}  // namespace tranche
