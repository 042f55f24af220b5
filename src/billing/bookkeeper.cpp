// No command opens or closes a charge: each round makes them match the state. An entry is committed
// with the charge that it moves on and the balance that it changes, so a crash leaves each second
// in one or the other, and never in both or neither.

#include "billing/bookkeeper.h"

#include <algorithm>

#include "billing/prices.h"

namespace tranche::billing {
namespace {

using namespace std::chrono_literals;
using Seconds = std::chrono::seconds;

constexpr Duration between_posts = 1h;
/// The two clocks are not read at one instant.
constexpr Duration least_step = 2s;
/// The longest period, with room for days that a clock ran ahead to.
constexpr std::size_t days_remembered = 40;

std::int64_t whole_seconds(Duration length) {
  return std::max<std::int64_t>(std::chrono::floor<Seconds>(length).count(), 0);
}

std::int64_t begun_seconds(Duration length) {
  return std::max<std::int64_t>(std::chrono::ceil<Seconds>(length).count(), 0);
}

/// Negative within a second that has been charged as begun.
Duration elapsed(const OpenCharge& open_charge, const Moment& moment) {
  return open_charge.boot_id == moment.boot_id ? moment.uptime - open_charge.uptime
                                               : open_charge.seen_for;
}

/// Takes `part` of `whole` out of it.
Measured take_part(Measured& from, std::int64_t part, std::int64_t whole) {
  const auto take = [&](GpuTime& time) {
    const auto taken = part == whole ? time : time / whole * part;
    time -= taken;
    return taken;
  };
  return {take(from.used), take(from.busy), take(from.timed),
          from.memory ? std::optional(take(*from.memory)) : std::nullopt};
}

void count_by_day(std::map<std::string, GpuTime>& by_day, const Entry& entry) {
  if (entry.seconds > 0 && entry.rate.use == Rate::Use::active) by_day[entry.day] += entry.held();
  if (by_day.size() > days_remembered) by_day.erase(by_day.begin());
}

/// Moves the open charge on by that many seconds, and returns their charges.
std::vector<Entry> charge(OpenCharge& open_charge, std::int64_t seconds, const Books& books) {
  constexpr std::int64_t seconds_in_hour = 3600;
  std::vector<Entry> entries;
  while (seconds > 0) {
    const auto day = books.calendar.day_of(open_charge.since);
    auto end = std::min(open_charge.since + Seconds(seconds),
                        next_change(books.state.prices, open_charge.rate, open_charge.since));
    if (books.calendar.day_of(end) != day)
      end = std::min(end, books.calendar.start_of(day + std::chrono::days(1)));
    const auto count = std::max<std::int64_t>(begun_seconds(end - open_charge.since), 1);
    const auto rate = rate_at(books.state.prices, open_charge.rate, open_charge.since);
    const auto owed = rate.count * count + open_charge.carry;
    entries.push_back({.at = open_charge.since,
                       .day = to_text(day),
                       .holder = open_charge.holder,
                       .rate = open_charge.rate,
                       .seconds = count,
                       .per_hour = rate,
                       .amount = {-(owed / seconds_in_hour)},
                       .measured = take_part(open_charge.measured, count, seconds)});
    open_charge.carry = owed % seconds_in_hour;
    open_charge.since += Seconds(count);
    open_charge.uptime += Seconds(count);
    open_charge.seen_for = std::max<Duration>(open_charge.seen_for - Seconds(count), 0s);
    seconds -= count;
  }
  return entries;
}

Rate payable(Rate rate, const Bookkeeper::Halts& halts) {
  if (rate.disk > Bytes{} && halts.lacks_credits(rate.project, rate.user)) rate.disk = {};
  return rate;
}

bool uses_nothing(const Job& job) {
  return job.is_paused() || (job.status.attempt && !job.status.attempt->is_bound);
}

/// By holder.
std::map<std::string, Rate> terms_in(const State& state, const Bookkeeper::Halts& halts) {
  std::map<std::string, Rate> held;
  const bool meters_hosts = has_host_prices(state.prices);
  for (const auto* job : state.active_jobs()) {
    const auto* grant = job->granted();
    // An instance's run is metered by the instance and its flexible GPUs.
    if (grant == nullptr || (grant->slices.empty() && !meters_hosts) || job->is_instance_run())
      continue;
    const auto own = payable(rate_of(*job, *grant), halts);
    auto& rate = held[job->whole_attempt_id()];
    rate = job->rank() == 0 ? own : with_part(rate, own);
    if (uses_nothing(*job)) rate.use = Rate::Use::free;
  }
  for (const auto& [id, instance] : state.instances) {
    if (!meters_hosts || instance.state == InstanceState::terminated) continue;
    const auto run = instance.run ? state.jobs.find(*instance.run) : state.jobs.end();
    const bool is_running = run != state.jobs.end() && run->second.held() != nullptr;
    auto& rate = held[id] = payable(rate_of(instance, state.gpus_of(instance), is_running), halts);
    if (!is_running && rate.disk == Bytes{}) rate.use = Rate::Use::free;
  }
  for (const auto& [id, gpu] : state.gpus) {
    const auto unused =
        halts.is_halted(gpu.project, gpu.user) ? Rate::Use::free : Rate::Use::reserved;
    held[id] = rate_of(gpu, user_of(gpu, state) != nullptr ? Rate::Use::active : unused, state);
  }
  return held;
}

}  // namespace

std::optional<Time> Books::end_of(const OpenCharge& open_charge) const {
  const auto id = job_of_attempt(open_charge.holder);
  const auto found = id ? state.jobs.find(*id) : state.jobs.end();
  if (found == state.jobs.end()) return std::nullopt;
  const auto& job = found->second;
  if (open_charge.holder != job.attempt_id()) return job.queued_at();
  if (job.status.outcome) return job.status.outcome->at;
  return exits.contains(job.id) ? std::optional(exits.at(job.id)) : std::nullopt;
}

std::int64_t Books::seconds_due(const OpenCharge& open_charge) const {
  const auto held = elapsed(open_charge, moment);
  const auto end = end_of(open_charge);
  if (!end) return whole_seconds(held);
  return begun_seconds(std::min(held, std::max(held - (moment.now - *end), open_charge.seen_for)));
}

std::vector<Entry> Books::accrued(const OpenCharge& open_charge) const {
  if (open_charge.rate.use == Rate::Use::free) return {};
  auto copy = open_charge;
  return charge(copy, seconds_due(open_charge), *this);
}

const Job* user_of(const FlexibleGpu& gpu, const State& state) {
  if (gpu.is_unused()) return nullptr;
  const auto& run = state.instances.at(gpu.instance).run;
  const auto job = run ? state.jobs.find(*run) : state.jobs.end();
  return job != state.jobs.end() && job->second.held() != nullptr ? &job->second : nullptr;
}

const UnixIdentity* identity_behind(const std::string& holder, const State& state) {
  if (const auto gpu = state.gpus.find(holder); gpu != state.gpus.end())
    return &gpu->second.identity;
  if (const auto instance = state.instances.find(holder); instance != state.instances.end())
    return &instance->second.identity;
  const auto job = state.jobs.find(job_of_attempt(holder).value_or(JobId{}));
  return job != state.jobs.end() ? &job->second.spec.identity : nullptr;
}

Balance& Bookkeeper::balance_of(const std::string& project) {
  if (!balances_.contains(project)) balances_.emplace(project, books_.state.balance_of(project));
  return balances_.at(project);
}

void Bookkeeper::add_to_spending(const Entry& charge) {
  const MemberKey key{charge.rate.project, charge.rate.user};
  const auto& before = books_.state.spending;
  auto& spent =
      spending_
          .try_emplace(key, before.contains(key) ? before.at(key) : Spending{key.first, key.second})
          .first->second;
  if (const auto* identity = identity_behind(charge.holder, books_.state))
    spent.identity = *identity;
  spent.credits -= charge.amount;
  count_by_day(spent.by_day, charge);
}

void Bookkeeper::enter(Entry entry) {
  // A project can be deleted in the round that releases its last GPU.
  if (entry.kind != Entry::Kind::charge || books_.state.projects.contains(entry.rate.project)) {
    auto& balance = balance_of(entry.rate.project);
    if (balance.credits) entry.balance = *balance.credits += entry.amount;
    count_by_day(balance.by_day, entry);
    if (entry.kind == Entry::Kind::charge) add_to_spending(entry);
  }
  changes_.emplace_back(std::move(entry));
}

void Bookkeeper::post(OpenCharge& open_charge, std::int64_t seconds) {
  if (open_charge.rate.use == Rate::Use::free) return;
  for (auto& entry : charge(open_charge, seconds, books_)) enter(std::move(entry));
}

void Bookkeeper::review(OpenCharge open_charge, const Rate* wanted, bool notes_presence) {
  const auto& moment = books_.moment;
  const bool has_rebooted = open_charge.boot_id != moment.boot_id;
  const bool is_free = open_charge.rate.use == Rate::Use::free;
  const auto held = elapsed(open_charge, moment);
  const bool has_ended = books_.end_of(open_charge).has_value();
  if (wanted == nullptr) {
    post(open_charge, has_ended ? books_.seconds_due(open_charge) : begun_seconds(held));
    changes_.emplace_back(ClosedCharge{open_charge.holder});
    return;
  }
  if (has_ended) return;
  const bool has_stepped = abs(moment.now - open_charge.since - held) > least_step;
  if (has_rebooted || *wanted != open_charge.rate) {
    post(open_charge, begun_seconds(held));
  } else if (!is_free && (has_stepped || held >= between_posts)) {
    post(open_charge, whole_seconds(held));
  } else if (is_free || !notes_presence) {
    return;
  }
  // Otherwise the next terms begin where the last second that was charged ends.
  const bool starts_afresh = has_rebooted || (is_free && held > 0s);
  if (starts_afresh) open_charge.uptime = moment.uptime;
  if (starts_afresh || has_stepped)
    open_charge.since = moment.now - (moment.uptime - open_charge.uptime);
  open_charge.seen_for = std::max<Duration>(moment.uptime - open_charge.uptime, 0s);
  open_charge.boot_id = moment.boot_id;
  open_charge.rate = *wanted;
  changes_.emplace_back(std::move(open_charge));
}

void Bookkeeper::meter(const Halts& halts, bool notes_presence) {
  const auto& open_charges = books_.state.open_charges;
  const auto& [now, boot_id, uptime] = books_.moment;
  const auto held = terms_in(books_.state, halts);
  for (const auto& [holder, open_charge] : open_charges)
    review(open_charge, held.contains(holder) ? &held.at(holder) : nullptr, notes_presence);
  for (const auto& [holder, rate] : held) {
    if (!open_charges.contains(holder))
      changes_.emplace_back(OpenCharge{holder, rate, boot_id, now, uptime});
  }
}

/// So that what was used before an account is opened or closed falls on the right side of that.
void Bookkeeper::post_all(const std::string& project) {
  if (!posted_.insert(project).second) return;
  for (const auto& [holder, before] : books_.state.open_charges) {
    if (before.rate.project != project) continue;
    auto open_charge = before;
    post(open_charge, books_.seconds_due(open_charge));
    changes_.emplace_back(std::move(open_charge));
  }
}

Entry Bookkeeper::entry_by(Entry::Kind kind, const std::string& project, const std::string& user,
                           Credits amount) const {
  return {.kind = kind,
          .at = books_.moment.now,
          .day = to_text(books_.calendar.day_of(books_.moment.now)),
          .rate = {project, user},
          .amount = amount};
}

void Bookkeeper::grant(const std::string& project, Credits amount, const std::string& by,
                       const std::string& note) {
  post_all(project);
  auto& balance = balance_of(project);
  balance.credits = balance.credits.value_or(Credits{});
  balance.warned.erase("credits");
  auto entry = entry_by(Entry::Kind::grant, project, by, amount);
  entry.note = note;
  enter(std::move(entry));
}

void Bookkeeper::close_account(const std::string& project, const std::string& by) {
  post_all(project);
  auto& balance = balance_of(project);
  if (!balance.credits) return;
  enter(entry_by(Entry::Kind::closing, project, by, Credits{} - *balance.credits));
  balance.credits.reset();
}

std::vector<Change> Bookkeeper::changes() && {
  for (auto& [project, balance] : balances_) changes_.emplace_back(std::move(balance));
  for (auto& [key, spent] : spending_) changes_.emplace_back(std::move(spent));
  return std::move(changes_);
}

}  // namespace tranche::billing
