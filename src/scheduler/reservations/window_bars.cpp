#include "scheduler/reservations/window_bars.h"

namespace tranche {
namespace {

enum class Barred : char { nowhere = '-', on_partitions = 'p', everywhere = 'e' };
/// In place of those, for a window in which the job may be on any card, to be preempted later.
constexpr char its_own = 'o';

CardSet cards_in(const Closure& closure, std::size_t node) {
  const auto there = closure.cards.find(node);
  return there == closure.cards.end() ? 0 : there->second;
}

Barred how_barred(const Closure& closure, const Job& job, const SchedulerInput& input,
                  bool is_wary = false) {
  if (!concerns(closure, job) || ends_before(closure, job, input.now)) return Barred::nowhere;
  return input.now < closure.clear_at && !is_wary && can_pause_for(closure, job, input)
             ? Barred::on_partitions
             : Barred::everywhere;
}

std::optional<CardSet> cards_barred(Barred how, const Closure& closure, std::size_t node,
                                    const Job& job, const SchedulerInput& input) {
  if (how == Barred::nowhere || !closure.cards.contains(node)) return std::nullopt;
  auto cards = closure.cards.at(node);
  if (!closure.window.project.empty() && input.now < closure.clear_at && job.policy().preemptible)
    cards &= ~cards_open_to(job.spec.project, node, input);
  if (how == Barred::everywhere) return cards;
  CardSet cut = 0;
  for_each_card(cards, [&](std::size_t card) {
    if (input.cluster.nodes()[node].cards[card].mig) cut |= only_card(card);
  });
  return cut != 0 ? std::optional(cut) : std::nullopt;
}

}  // namespace

bool can_pause_for(const Closure& closure, const Job& job, const SchedulerInput& input) {
  const bool may_leave =
      job.policy().preemptible || (job.is_instance_run() && closure.window.project.empty());
  if (!may_leave || !input.policy.pause || !job.policy().may_pause || job.is_vm()) return false;
  return is_sure_of_pausing(input.cluster.whole(), static_cast<std::size_t>(job.resources().gpus));
}

bool ends_before(const Closure& closure, const Job& job, Time now) {
  const auto& policy = job.policy();
  if (now >= closure.start) return false;
  // As a rule, an instance's GPUs are reserved for it whether it runs or not.
  if (job.is_instance_run() && !closure.window.project.empty())
    return job.leaves_at().value_or(never) < closure.start;
  if (!policy.time_limit) return false;
  const auto spent = job.status.attempt ? job.status.attempt->run_time(now) : Duration{};
  return now + *policy.time_limit - spent + policy.grace <= closure.start;
}

bool concerns(const Closure& closure, const Job& job) {
  return closure.window.project != job.spec.project &&
         (closure.is_of_whole_node || job.resources().gpus > 0);
}

bool is_open_to(const Closure& closure, std::string_view project, Time now) {
  return closure.window.project == project && now >= closure.clear_at;
}

CardSet cards_open_to(std::string_view project, std::size_t node, const SchedulerInput& input) {
  CardSet cards = 0;
  for (const auto& closure : input.conditions.closures) {
    if (is_open_to(closure, project, input.now)) cards |= cards_in(closure, node);
  }
  return cards;
}

std::optional<Time> next_reserved(const Grant& grant, std::string_view project,
                                  const SchedulerInput& input) {
  const auto node = input.cluster.node_named(grant.node);
  CardSet cards = 0;
  for (const auto& slice : grant.slices) {
    if (const auto card = input.cluster.nodes()[node].index_of(slice.card))
      cards |= only_card(*card);
  }
  for (const auto& closure : input.conditions.closures) {
    const auto& owner = closure.window.project;
    if (!owner.empty() && owner != project && (cards_in(closure, node) & cards) != 0)
      return closure.start;
  }
  return std::nullopt;
}

const Closure* closure_on(std::size_t node, CardSet cards, const Job& job,
                          const SchedulerInput& input) {
  for (const auto& closure : input.conditions.closures) {
    const auto how = how_barred(closure, job, input);
    const auto barred = cards_barred(how, closure, node, job, input);
    if (barred &&
        ((*barred & cards) != 0 || (closure.is_of_whole_node && how == Barred::everywhere)))
      return &closure;
  }
  return nullptr;
}

WindowInWay in_the_way(const Closure& closure, const Job& job, const SchedulerInput& input) {
  const auto now = input.now;
  auto window = closure.window;
  const auto spent = job.status.attempt ? job.status.attempt->run_time(now) : Duration{};
  const auto left = closure.start - now - job.policy().grace;
  // With a little to spare, so that it still holds when it has been typed.
  const Duration rounded = std::chrono::floor<std::chrono::minutes>(left - std::chrono::minutes(1));
  if (left >= std::chrono::seconds(2))
    window.time_left =
        spent +
        (rounded > Duration{} ? rounded : std::chrono::floor<std::chrono::seconds>(left / 2));
  const auto between = std::chrono::weeks(1) - (closure.end - closure.start) - job.policy().grace;
  const bool fits_between = job.policy().time_limit && *job.policy().time_limit - spent <= between;
  const bool waits_only_while_it_lasts =
      now >= closure.clear_at && can_pause_for(closure, job, input);
  window.is_for_good = closure.is_weekly && !fits_between && !waits_only_while_it_lasts;
  return window;
}

std::size_t WindowBars::class_of(const Job& job, bool is_wary) {
  const auto& closures = input_.conditions.closures;
  std::string letters;
  for (const auto& closure : closures) {
    letters += job.policy().preemptible && is_open_to(closure, job.spec.project, input_.now)
                   ? its_own
                   : static_cast<char>(how_barred(closure, job, input_, is_wary));
  }
  const auto [known, is_new] = numbers_.try_emplace(letters, 0);
  if (!is_new) return known->second;
  Bars bars;
  for (const auto& closure : closures) {
    const auto how = how_barred(closure, job, input_, is_wary);
    for (const auto& [node, all] : closure.cards) {
      const auto cards = cards_barred(how, closure, node, job, input_);
      if (!cards) continue;
      auto& bar = bars.try_emplace(node, Bar{.closure = &closure}).first->second;
      bar.cards |= *cards;
      bar.is_whole_node |= closure.is_of_whole_node && how == Barred::everywhere;
    }
  }
  if (bars.empty()) return 0;
  classes_.push_back(std::move(bars));
  return known->second = classes_.size() - 1;
}

std::optional<WindowInWay> WindowBars::obstacle_to(const Job& job, const Shape& shape) {
  const auto number = input_.conditions.closures.empty() ? 0 : class_of(job);
  if (number == 0) return std::nullopt;
  const auto look = [&]() -> const Closure* {
    const Closure* first = nullptr;
    for (const auto& option : shape.options) {
      for (const auto node : input_.cluster.kinds()[option.kind].nodes) {
        const auto cards = input_.cluster.cards_of(node, option.kind);
        // A cluster's first node is a placeholder, on which nothing starts.
        if (count_of(cards) < option.count || input_.cluster.nodes()[node].cpus == MilliCpus{})
          continue;
        const auto bar = classes_[number].find(node);
        if (bar == classes_[number].end() ||
            (!bar->second.is_whole_node && count_of(cards & ~bar->second.cards) >= option.count))
          return nullptr;
        if (first == nullptr) first = bar->second.closure;
      }
    }
    return first;
  };
  const auto [known, is_new] = obstacles_.try_emplace({number, shape.cards_id}, nullptr);
  if (is_new) known->second = look();
  if (known->second == nullptr) return std::nullopt;
  return in_the_way(*known->second, job, input_);
}

}  // namespace tranche
