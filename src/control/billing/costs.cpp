#include "control/billing/costs.h"

namespace tranche::control {
namespace {

std::optional<Credits> cost_to(const store::Payer& payer, const std::vector<std::string>& holders,
                               const Snapshot& snapshot, Time now) {
  // A database that is away would keep the caller, and the service's lock, waiting.
  if (snapshot.store_trouble()) return std::nullopt;
  auto cost = snapshot.store().charged_to(payer);
  if (!cost) return std::nullopt;
  const auto books = snapshot.books(now);
  const auto& open_charges = snapshot.state().open_charges;
  for (const auto& holder : holders) {
    if (!open_charges.contains(holder)) continue;
    for (const auto& entry : books.accrued(open_charges.at(holder))) *cost -= entry.amount;
  }
  return *cost;
}

}  // namespace

std::optional<Credits> cost_of(const Job& job, const Snapshot& snapshot, Time now) {
  if (!job.status.attempt && job.status.earlier.empty()) return Credits{};
  return cost_of(JobRange{job.id, job.id}, snapshot, now);
}

std::optional<Credits> cost_of(const JobRange& jobs, const Snapshot& snapshot, Time now) {
  std::vector<std::string> holders;
  for (const auto& job : snapshot.state().jobs_in(jobs)) {
    if (job.status.attempt) holders.push_back(job.attempt_id());
  }
  return cost_to(jobs, holders, snapshot, now);
}

std::optional<Credits> cost_of(const Instance& instance, const Snapshot& snapshot, Time now) {
  std::vector<std::string> holders;
  for (const auto& [holder, open_charge] : snapshot.state().open_charges) {
    if (open_charge.rate.instance == instance.id) holders.push_back(holder);
  }
  return cost_to(instance.id, holders, snapshot, now);
}

}  // namespace tranche::control
