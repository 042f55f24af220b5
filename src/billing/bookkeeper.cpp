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
Duration elapsed(const Tab& tab, const Moment& moment) {
  return tab.boot_id == moment.boot_id ? moment.uptime - tab.uptime : tab.seen_for;
}

/// Takes `part` of `whole` out of it.
Measured take_part(Measured& from, std::int64_t part, std::int64_t whole) {
  const auto take = [&](GpuTime& time) {
    const auto taken = part == whole ? time : time / whole * part;
    time -= taken;
    return taken;
  };
  return {take(from.used), take(from.busy), take(from.timed)};
}

/// Moves the tab on by that many seconds, and returns their charges.
std::vector<Entry> charge(Tab& tab, std::int64_t seconds, const Books& books) {
  constexpr std::int64_t seconds_in_hour = 3600;
  std::vector<Entry> entries;
  while (seconds > 0) {
    const auto day = books.calendar.day_of(tab.since);
    auto end = std::min(tab.since + Seconds(seconds),
                        next_change(books.state.prices, tab.terms, tab.since));
    if (books.calendar.day_of(end) != day)
      end = std::min(end, books.calendar.start_of(day + std::chrono::days(1)));
    const auto count = std::max<std::int64_t>(begun_seconds(end - tab.since), 1);
    const auto rate = rate_at(books.state.prices, tab.terms, tab.since);
    const auto owed = rate.count * count + tab.carry;
    entries.push_back({.at = tab.since,
                       .day = to_text(day),
                       .holder = tab.holder,
                       .terms = tab.terms,
                       .seconds = count,
                       .per_hour = rate,
                       .amount = {-(owed / seconds_in_hour)},
                       .measured = take_part(tab.measured, count, seconds)});
    tab.carry = owed % seconds_in_hour;
    tab.since += Seconds(count);
    tab.uptime += Seconds(count);
    tab.seen_for = std::max<Duration>(tab.seen_for - Seconds(count), 0s);
    seconds -= count;
  }
  return entries;
}

/// By holder.
std::map<std::string, Terms> terms_in(const State& state,
                                      const std::function<bool(const std::string&)>& is_halted) {
  std::map<std::string, Terms> held;
  for (const auto& [id, job] : state.jobs) {
    const auto* grant = job.granted();
    // An instance's run is metered by its flexible GPUs.
    if (grant == nullptr || grant->slices.empty() || job.claim) continue;
    auto& terms = held[job.attempt_id()] = terms_of(job, *grant);
    if (job.is_paused() || (job.attempt && !job.attempt->is_bound)) terms.use = Terms::Use::free;
  }
  for (const auto& [id, gpu] : state.gpus) {
    const auto unused = is_halted(gpu.project) ? Terms::Use::free : Terms::Use::reserved;
    held[id] = terms_of(gpu, user_of(gpu, state) != nullptr ? Terms::Use::active : unused, state);
  }
  return held;
}

}  // namespace

std::optional<Time> Books::end_of(const Tab& tab) const {
  const auto id = parse_job_id(std::string_view(tab.holder).substr(0, tab.holder.find('.')));
  const auto found = id ? state.jobs.find(*id) : state.jobs.end();
  if (found == state.jobs.end()) return std::nullopt;
  const auto& job = found->second;
  if (tab.holder != job.attempt_id()) return job.queued_at();
  if (job.outcome) return job.outcome->at;
  return exits.contains(job.id) ? std::optional(exits.at(job.id)) : std::nullopt;
}

std::int64_t Books::seconds_due(const Tab& tab) const {
  const auto held = elapsed(tab, moment);
  const auto end = end_of(tab);
  if (!end) return whole_seconds(held);
  return begun_seconds(std::min(held, std::max(held - (moment.now - *end), tab.seen_for)));
}

std::vector<Entry> Books::accrued(const Tab& tab) const {
  if (tab.terms.use == Terms::Use::free) return {};
  auto copy = tab;
  return charge(copy, seconds_due(tab), *this);
}

const Job* user_of(const FlexibleGpu& gpu, const State& state) {
  if (gpu.is_unused()) return nullptr;
  const auto& run = state.instances.at(gpu.instance).run;
  const auto job = run ? state.jobs.find(*run) : state.jobs.end();
  return job != state.jobs.end() && job->second.held() != nullptr ? &job->second : nullptr;
}

Purse& Bookkeeper::purse_of(const std::string& project) {
  if (!purses_.contains(project)) purses_.emplace(project, books_.state.purse_of(project));
  return purses_.at(project);
}

void Bookkeeper::enter(Entry entry) {
  // A project can be deleted in the round that releases its last GPU.
  if (entry.kind != Entry::Kind::charge || books_.state.projects.contains(entry.terms.project)) {
    auto& purse = purse_of(entry.terms.project);
    if (purse.balance) entry.balance = *purse.balance += entry.amount;
    if (entry.seconds > 0 && entry.terms.use == Terms::Use::active)
      purse.by_day[entry.day] += entry.held();
    if (purse.by_day.size() > days_remembered) purse.by_day.erase(purse.by_day.begin());
  }
  changes_.emplace_back(std::move(entry));
}

void Bookkeeper::post(Tab& tab, std::int64_t seconds) {
  if (tab.terms.use == Terms::Use::free) return;
  for (auto& entry : charge(tab, seconds, books_)) enter(std::move(entry));
}

void Bookkeeper::review(Tab tab, const Terms* wanted, bool notes_presence) {
  const auto& moment = books_.moment;
  const bool has_rebooted = tab.boot_id != moment.boot_id;
  const bool is_free = tab.terms.use == Terms::Use::free;
  const auto held = elapsed(tab, moment);
  const bool has_ended = books_.end_of(tab).has_value();
  if (wanted == nullptr) {
    post(tab, has_ended ? books_.seconds_due(tab) : begun_seconds(held));
    changes_.emplace_back(ClosedTab{tab.holder});
    return;
  }
  if (has_ended) return;
  const bool has_stepped = abs(moment.now - tab.since - held) > least_step;
  if (has_rebooted || *wanted != tab.terms) {
    post(tab, begun_seconds(held));
  } else if (!is_free && (has_stepped || held >= between_posts)) {
    post(tab, whole_seconds(held));
  } else if (is_free || !notes_presence) {
    return;
  }
  // Otherwise the next terms begin where the last second that was charged ends.
  const bool starts_afresh = has_rebooted || (is_free && held > 0s);
  if (starts_afresh) tab.uptime = moment.uptime;
  if (starts_afresh || has_stepped) tab.since = moment.now - (moment.uptime - tab.uptime);
  tab.seen_for = std::max<Duration>(moment.uptime - tab.uptime, 0s);
  tab.boot_id = moment.boot_id;
  tab.terms = *wanted;
  changes_.emplace_back(std::move(tab));
}

void Bookkeeper::meter(const std::function<bool(const std::string&)>& is_halted,
                       bool notes_presence) {
  const auto& tabs = books_.state.tabs;
  const auto& [now, boot_id, uptime] = books_.moment;
  const auto held = terms_in(books_.state, is_halted);
  for (const auto& [holder, tab] : tabs)
    review(tab, held.contains(holder) ? &held.at(holder) : nullptr, notes_presence);
  for (const auto& [holder, terms] : held) {
    if (!tabs.contains(holder)) changes_.emplace_back(Tab{holder, terms, boot_id, now, uptime});
  }
}

/// So that what was used before an account is opened or closed falls on the right side of that.
void Bookkeeper::post_all(const std::string& project) {
  if (!posted_.insert(project).second) return;
  for (const auto& [holder, before] : books_.state.tabs) {
    if (before.terms.project != project) continue;
    auto tab = before;
    post(tab, books_.seconds_due(tab));
    changes_.emplace_back(std::move(tab));
  }
}

Entry Bookkeeper::entry_by(Entry::Kind kind, const std::string& project, const std::string& user,
                           Credits amount) const {
  return {.kind = kind,
          .at = books_.moment.now,
          .day = to_text(books_.calendar.day_of(books_.moment.now)),
          .terms = {project, user},
          .amount = amount};
}

void Bookkeeper::grant(const std::string& project, Credits amount, const std::string& by,
                       const std::string& note) {
  post_all(project);
  auto& purse = purse_of(project);
  purse.balance = purse.balance.value_or(Credits{});
  purse.warned.erase("credits");
  auto entry = entry_by(Entry::Kind::grant, project, by, amount);
  entry.note = note;
  enter(std::move(entry));
}

void Bookkeeper::close_account(const std::string& project, const std::string& by) {
  post_all(project);
  auto& purse = purse_of(project);
  if (!purse.balance) return;
  enter(entry_by(Entry::Kind::closing, project, by, Credits{} - *purse.balance));
  purse.balance.reset();
}

std::vector<Change> Bookkeeper::changes() && {
  for (auto& [project, purse] : purses_) changes_.emplace_back(std::move(purse));
  return std::move(changes_);
}

}  // namespace tranche::billing
