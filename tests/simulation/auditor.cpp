#include "tests/simulation/auditor.h"

#include <algorithm>

#include "model/projects/quota.h"

namespace tranche::simulation {
namespace {

MilliGpus limit_of(const Project& project) {
  return project.limit.value_or(project.quota.value_or(no_limit));
}

}  // namespace

void Auditor::note_committed(const Project& project) {
  auto& highest = highest_limits_[project.name];
  highest = std::max(highest, limit_of(project));
}

void Auditor::check_after_step() {
  const auto stored = disk_->load().value();
  latest_time_ = std::max(latest_time_, machine_->now());
  check_cards();
  check_limits(stored);
  check_ledger(stored);
  for (const auto& [subject, promise] : promises_)
    require(promise.is_kept(stored), "it was acknowledged that {}, and that is lost", promise.what);
}

void Auditor::check_after_round(Counts& counts) {
  const auto stored = disk_->load().value();
  const auto now = machine_->now();
  for (const auto& [name, window] : stored.windows) {
    if (now < window.start || now >= window.start + window.duration) continue;
    ++counts.open_windows;
    check_window(window, stored);
  }
  read_new_entries();
  for (const auto& [name, project] : stored.projects) {
    for (const auto& member : project.members) {
      if (!member.credits || spent_[{name, member.name}] < *member.credits) continue;
      ++counts.spent_budgets;
      check_spent_member({name, member.name}, stored);
    }
  }
}

bool Auditor::means_to_stay(const Job& job) const {
  if (job.held() == nullptr || job.status.stop || job.pause() != nullptr) return false;
  const auto sandbox = machine_->sandboxes().find(job.attempt_id());
  return sandbox != machine_->sandboxes().end() && !sandbox->second.exit;
}

void Auditor::check_window(const Window& window, const State& stored) const {
  for (const auto& [id, job] : stored.jobs) {
    if (job.spec.project == window.project || !means_to_stay(job)) continue;
    for (const auto& slice : job.held()->slices) {
      require(std::ranges::count(window.cards, slice.card) == 0, "{} is on {}, which {} keeps",
              to_text(id), slice.card, window.name);
    }
  }
}

void Auditor::check_spent_member(const MemberKey& member, const State& stored) const {
  for (const auto& [id, job] : stored.jobs) {
    require(MemberKey{job.spec.project, job.spec.user} != member || !means_to_stay(job) ||
                job.held()->slices.empty(),
            "{} runs, and {} has spent their credits in {}", to_text(id), member.second,
            member.first);
  }
}

std::optional<Job> Auditor::job(const State& stored, JobId id) const {
  if (stored.jobs.contains(id)) return stored.jobs.at(id);
  if (finished_.contains(id)) return finished_.at(id);
  auto found = disk_->find_job(id).value();
  if (found) finished_[id] = *found;
  return found;
}

void Auditor::check_cards() const {
  struct Taken {
    Bytes memory;
    Slots slots = 0;
    int time = 0;
  };
  std::map<std::string, Taken> cards;
  for (const auto& [attempt, sandbox] : machine_->sandboxes()) {
    if (sandbox.exit || !sandbox.is_on_its_cards) continue;
    for (const auto& slice : sandbox.grant.slices) {
      auto& taken = cards[slice.card];
      const Slots slots = slice.partition ? slice.partition->slots : 0;
      taken.memory += slice.memory;
      taken.time += slice.compute.value_or(0);
      require(taken.memory <= node_->cards.front().memory && taken.time <= 100 &&
                  (taken.slots & slots) == 0,
              "{} was given what another has of {}", attempt, slice.card);
      taken.slots |= slots;
    }
  }
}

/// A limit that is lowered ends nothing, so a project over it may stay so, and may not grow.
void Auditor::check_limits(const State& stored) {
  auto held = holdings(stored);
  for (const auto& [name, project] : stored.projects) {
    const auto now = held[name].total();
    const auto limit = std::exchange(highest_limits_[name], limit_of(project));
    require(now <= std::max(limit, std::exchange(held_before_[name], now)),
            "project {} has come to hold {} GPUs, over its limit of {}", name, to_text(now),
            to_text(limit));
  }
}

void Auditor::read_new_entries() {
  std::vector<Entry> entries;
  for (int limit = 1; entries.empty() || entries.back().number > last_entry_ + 1; limit *= 4) {
    entries = disk_->logs().entries({.limit = limit}).value();
    if (std::ssize(entries) < limit) break;
  }
  std::ranges::reverse(entries);
  for (const auto& entry : entries) {
    if (entry.number <= last_entry_) continue;
    last_entry_ = entry.number;
    auto& balance = balances_[entry.rate.project];
    if (entry.kind == Entry::Kind::grant) {
      require(++grants_[entry.note] == 1, "{} was entered twice", entry.note);
      balance = balance.value_or(Credits{});
    } else {
      auto& charges = charges_[entry.holder];
      charges.seconds += entry.seconds;
      charges.owed += entry.per_hour.count * entry.seconds;
      charges.paid -= entry.amount;
      spent_[{entry.rate.project, entry.rate.user}] -= entry.amount;
      require(charges.paid.count == charges.owed / 3600,
              "{} has not paid its seconds at their prices", entry.holder);
    }
    if (balance) *balance += entry.amount;
    require(entry.balance == balance, "entry {} does not follow from those before it",
            entry.number);
  }
}

void Auditor::check_ledger(const State& stored) {
  read_new_entries();
  for (const auto& [name, project] : stored.projects)
    require(stored.balance_of(name).credits == balances_[name],
            "the purse of {} is not what the ledger comes to", name);
  for (const auto& [member, spent] : spent_) {
    require(spent ==
                (stored.spending.contains(member) ? stored.spending.at(member).credits : Credits{}),
            "what {} has spent in {} is not what the ledger comes to", member.second, member.first);
  }
}

void Auditor::check_at_end() {
  const auto stored = disk_->load().value();
  require(stored.jobs.empty() && stored.open_charges.empty() && machine_->sandboxes().empty(),
          "{} jobs, {} open charges and {} sandboxes never end", stored.jobs.size(),
          stored.open_charges.size(), machine_->sandboxes().size());
  for (const auto& [attempt, life] : machine_->lives()) {
    const auto ended =
        job(stored, parse_job_id(attempt.substr(0, attempt.find('.'))).value_or(JobId{}));
    require(ended && ended->status.outcome, "{} is of no job that has finished", attempt);
    if (ended && ended->status.outcome && ended->attempt_id() == attempt && life.exit_code)
      require(ended->status.outcome->exit_code == life.exit_code, "the status of {} is lost",
              attempt);
    if (!life.is_plain || !life.began || !life.ended) continue;
    const auto ran = std::chrono::ceil<std::chrono::seconds>(*life.ended - *life.began).count();
    require(charges_[attempt].seconds == ran, "{} ran for {} s, and was charged for {}", attempt,
            ran, charges_[attempt].seconds);
  }
  Credits difference;
  for (const auto& [holder, charges] : charges_) difference += charges.paid;
  const auto rows = disk_->logs().usage({"1900-01-01", "2200-01-01"}).value();
  for (const auto& row : rows) difference -= row.active_credits + row.reserved_credits;
  require(difference == Credits{}, "the usage report is not what the ledger comes to");
}

}  // namespace tranche::simulation
