#include "billing/funds.h"

#include <algorithm>
#include <cmath>

#include "billing/prices.h"
#include "core/text.h"

namespace tranche::billing {
namespace {

using namespace std::chrono_literals;

/// One of the two things that a project can run out of.
struct Shortage {
  bool is_of_credits = true;
  Duration left{};
  /// The least of `warn_at` that it is within, or zero once it has run out.
  Duration within{};
};

/// In whole seconds, as they are charged.
std::optional<Duration> time_to_spend(std::int64_t left, std::int64_t per_hour) {
  constexpr double ten_years = 3.2e8;
  if (left <= 0) return 0s;
  if (per_hour <= 0) return std::nullopt;
  const auto seconds = std::ceil(static_cast<double>(left) * 3600 / static_cast<double>(per_hour));
  return std::chrono::seconds(std::llround(std::min(seconds, ten_years)));
}

/// The nearer first.
std::vector<Shortage> shortages_in(const Funds& funds, std::span<const Duration> warn_at) {
  std::vector<Shortage> shortages;
  for (const bool is_of_credits : {true, false}) {
    const auto left = is_of_credits ? funds.credits_last : funds.hours_last;
    if (!left) continue;
    auto within = *left == 0s ? Duration{} : Duration::max();
    for (const auto each : warn_at) {
      if (*left <= each) within = std::min(within, each);
    }
    if (within != Duration::max()) shortages.push_back({is_of_credits, *left, within});
  }
  if (shortages.size() == 2 && shortages[1].left < shortages[0].left)
    std::swap(shortages[0], shortages[1]);
  return shortages;
}

std::string of_a_member(const std::string& project, const Funds& funds, const Shortage& shortage) {
  const auto [hours, period] = funds.budget.value_or(Budget{});
  const auto unit = name_in(period_names, period);
  const auto budget = shortage.is_of_credits
                          ? fmt::format("their {} credits", to_text(funds.allowance))
                          : fmt::format("their {} GPU-hours for the {}", to_text(hours), unit);
  const auto advice = fmt::format(
      "{}Ask one of its managers for more: tranche project add-member {} {} {}",
      shortage.is_of_credits ? ""
                             : fmt::format("The next {} begins at {}. ", unit, funds.turns_when),
      project, funds.member,
      shortage.is_of_credits ? "--credits TOTAL" : fmt::format("--gpu-hours N/{}", unit));
  if (shortage.left == 0s) {
    return fmt::format("{} has spent {} in project \"{}\".\n{}", funds.member, budget, project,
                       advice);
  }
  return fmt::format(
      "{} will have spent {} in project \"{}\" within {}, and their GPU work will stop.\nThey last "
      "{} at this rate. {}",
      funds.member, budget, project, to_text(shortage.within), to_text(shortage.left), advice);
}

std::string in_words(const std::string& project, const Funds& funds, const Shortage& shortage) {
  if (!funds.member.empty()) return of_a_member(project, funds, shortage);
  if (shortage.is_of_credits) {
    const auto advice =
        fmt::format("Ask an administrator for more: tranche credits grant {} AMOUNT", project);
    if (shortage.left == 0s)
      return fmt::format("project \"{}\" has run out of credits.\n{}", project, advice);
    return fmt::format(
        "project \"{}\" will run out of credits within {}, and its GPU work will stop.\nIt has {}, "
        "which lasts {} at {} an hour. {}",
        project, to_text(shortage.within), to_text(funds.balance.value_or(Credits{})),
        to_text(shortage.left), to_text(funds.per_hour), advice);
  }
  const auto [hours, period] = funds.budget.value_or(Budget{});
  const auto budget =
      fmt::format("its {} GPU-hours for the {}", to_text(hours), name_in(period_names, period));
  const auto advice = fmt::format(
      "The next {} begins at {}. For more before then, ask an administrator: tranche project set "
      "{} --gpu-hours N/{}",
      name_in(period_names, period), funds.turns_when, project, name_in(period_names, period));
  if (shortage.left == 0s)
    return fmt::format("project \"{}\" has spent {}.\n{}", project, budget, advice);
  return fmt::format(
      "project \"{}\" will have spent {} within {}, and its GPU work will stop.\nThey last {} at "
      "this rate. {}",
      project, budget, to_text(shortage.within), to_text(shortage.left), advice);
}

void count_hours(Funds& funds, const std::string& day, GpuTime held, Day today) {
  if (!funds.budget) return;
  const auto period = funds.budget->period;
  if (day >= to_text(first_day_of(period, today)) && day < to_text(first_day_after(period, today)))
    funds.spent += held;
}

void count_hours(Funds& funds, const std::map<std::string, GpuTime>& by_day, Day today) {
  if (!funds.budget) return;
  const auto end = to_text(first_day_after(funds.budget->period, today));
  for (auto day = by_day.lower_bound(to_text(first_day_of(funds.budget->period, today)));
       day != by_day.end() && day->first < end; ++day)
    funds.spent += day->second;
}

/// Each who may have a budget there, with the identity that their work last had.
std::map<MemberKey, UnixIdentity> payers_in(const Project& project, const State& state) {
  std::map<MemberKey, UnixIdentity> payers;
  for (const auto& member : project.members) {
    // No account has it.
    constexpr std::uint32_t no_id = 0xFFFF'FFFE;
    if (!member.is_group())
      payers[{project.name, member.name}] = {member.id.value_or(no_id), no_id};
  }
  for (auto spent = state.spending.lower_bound({project.name, ""});
       spent != state.spending.end() && spent->first.first == project.name; ++spent)
    payers[spent->first] = spent->second.identity;
  for (const auto& [holder, open_charge] : state.open_charges) {
    if (open_charge.rate.project != project.name) continue;
    if (const auto* identity = identity_behind(holder, state))
      payers[{project.name, open_charge.rate.user}] = *identity;
  }
  return payers;
}

void count_open_charge(Funds& funds, const OpenCharge& open_charge, const Books& books, Day today) {
  const bool is_active = open_charge.rate.use == Rate::Use::active;
  if (!books.end_of(open_charge)) {
    funds.per_hour += rate_at(books.state.prices, open_charge.rate, books.moment.now);
    if (is_active) funds.active += open_charge.rate.counts;
  }
  if (!funds.balance && !funds.budget) return;
  Credits charged;
  for (const auto& entry : books.accrued(open_charge)) {
    charged -= entry.amount;
    if (is_active) count_hours(funds, entry.day, entry.held(), today);
  }
  if (funds.balance) *funds.balance -= charged;
}

void look_ahead(Funds& funds, const Books& books, Day today) {
  funds.credits_last = credits_last_with(funds, {});
  if (!funds.budget) return;
  const auto [hours, period] = *funds.budget;
  funds.turns_at = books.calendar.start_of(first_day_after(period, today));
  funds.turns_when = to_text(funds.turns_at, books.calendar.zone);
  const auto left = time_to_spend((hours - funds.spent).count, gpu_time(funds.active, 1h).count);
  if (left && books.moment.now + *left < funds.turns_at) funds.hours_last = left;
}

}  // namespace

FundsByProject funds_in(const Books& books) {
  const auto& state = books.state;
  const auto today = books.calendar.day_of(books.moment.now);
  FundsByProject all;
  for (const auto& [name, project] : state.projects) {
    auto& funds = all[name] = {.budget = project.budget};
    const auto balance = state.balances.find(name);
    if (balance == state.balances.end()) continue;
    funds.balance = balance->second.credits;
    count_hours(funds, balance->second.by_day, today);
  }
  for (const auto& [holder, open_charge] : state.open_charges) {
    if (const auto funds = all.find(open_charge.rate.project); funds != all.end())
      count_open_charge(funds->second, open_charge, books, today);
  }
  for (auto& [name, funds] : all) look_ahead(funds, books, today);
  return all;
}

FundsByMember members_funds_in(const Books& books) {
  const auto& state = books.state;
  const auto today = books.calendar.day_of(books.moment.now);
  FundsByMember all;
  for (const auto& [name, project] : state.projects) {
    if (!project.has_member_budgets()) continue;
    for (const auto& [key, identity] : payers_in(project, state)) {
      const Caller payer{key.second, identity};
      Funds funds{.balance = project.member_credits(payer),
                  .budget = project.member_budget(payer),
                  .member = key.second};
      if (!funds.balance && !funds.budget) continue;
      funds.allowance = funds.balance.value_or(Credits{});
      if (const auto spent = state.spending.find(key); spent != state.spending.end()) {
        if (funds.balance) *funds.balance -= spent->second.credits;
        count_hours(funds, spent->second.by_day, today);
      }
      all[key] = std::move(funds);
    }
  }
  if (all.empty()) return all;
  for (const auto& [holder, open_charge] : state.open_charges) {
    if (const auto funds = all.find({open_charge.rate.project, open_charge.rate.user});
        funds != all.end())
      count_open_charge(funds->second, open_charge, books, today);
  }
  for (auto& [key, funds] : all) look_ahead(funds, books, today);
  return all;
}

std::optional<Duration> credits_last_with(const Funds& funds, Credits more_per_hour) {
  if (!funds.balance) return std::nullopt;
  return time_to_spend(funds.balance->count, (funds.per_hour + more_per_hour).count);
}

std::optional<Error> halt_of(const std::string& project, const Funds& funds) {
  const auto spent = shortages_in(funds, {});
  if (spent.empty()) return std::nullopt;
  return Error{spent.front().is_of_credits ? Code::insufficient_credits : Code::quota_exceeded,
               in_words(project, funds, spent.front())};
}

std::string warning_about(const std::string& project, const Funds& funds,
                          std::span<const Duration> warn_at) {
  const auto shortages = shortages_in(funds, warn_at);
  return shortages.empty() ? "" : in_words(project, funds, shortages.front());
}

std::vector<Change> notices_due(const State& state, const FundsByProject& funds,
                                std::span<const Duration> warn_at, Time now) {
  std::vector<Change> changes;
  for (const auto& [project, each] : funds) {
    std::optional<Balance> balance;
    // A grant forgets the warnings about credits. A new period or budget has a new key.
    const auto hours_key = each.budget ? fmt::format("{} until {}", to_text(each.budget->hours),
                                                     to_text(each.turns_at))
                                       : "";
    for (const auto& shortage : shortages_in(each, warn_at)) {
      auto told = balance.value_or(state.balance_of(project));
      const auto key = shortage.is_of_credits ? "credits" : hours_key;
      if (told.warned.contains(key) && told.warned.at(key) <= shortage.within) continue;
      told.warned[key] = shortage.within;
      std::erase_if(told.warned, [&](const auto& entry) {
        return entry.first != "credits" && entry.first != hours_key;
      });
      balance = std::move(told);
      const auto event = fmt::format("{}-{}", shortage.is_of_credits ? "credits" : "gpu-hours",
                                     shortage.left == 0s ? "spent" : "low");
      changes.emplace_back(Notice{fmt::format("{}/{}/{}", to_text(now), project, event), project,
                                  event, in_words(project, each, shortage), shortage.left, now});
    }
    if (balance) changes.emplace_back(std::move(*balance));
  }
  return changes;
}

Time next_event(const Funds& funds, std::span<const Duration> warn_at, Time now) {
  auto next = funds.turns_at;
  for (const auto left : {funds.credits_last.value_or(0s), funds.hours_last.value_or(0s)}) {
    if (left == 0s) continue;
    next = std::min(next, now + left);
    for (const auto ahead : warn_at) {
      if (ahead < left) next = std::min(next, now + left - ahead);
    }
  }
  return next;
}

Result<Budget> parse_budget(std::string_view text) {
  const auto lower = lowercase(text);
  if (const auto parts = split(lower, '/'); parts.size() == 2) {
    auto number = trim(parts[0]);
    if (number.ends_with('h')) number.remove_suffix(1);
    const auto hours = parse_thousandths(number);
    const auto period = value_in(period_names, trim(parts[1]));
    if (hours && period) return Budget{gpu_time({*hours}, 1h), *period};
  }
  return fail(Code::invalid_argument,
              "\"{}\" is not a budget.\nWrite GPU-hours, with at most three decimals, and a day, "
              "week or month: 100/week.",
              printable(text));
}

}  // namespace tranche::billing
