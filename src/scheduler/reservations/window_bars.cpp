#include "scheduler/reservations/window_bars.h"

namespace tranche {
namespace {

enum class Barred : char { nowhere = '-', on_partitions = 'p', everywhere = 'e' };

Barred how_barred(const Closure& closure, const Job& job, const SchedulerInput& input,
                  bool is_wary = false) {
  if (!concerns(closure, job)) return Barred::nowhere;
  // An instance's GPUs are reserved for it whether it runs or not.
  if (job.is_instance_run() && !closure.window.project.empty()) return Barred::everywhere;
  if (ends_before(closure, job, input.now)) return Barred::nowhere;
  return input.now < closure.clear_at && !is_wary && can_pause_for(closure, job, input)
             ? Barred::on_partitions
             : Barred::everywhere;
}

std::optional<CardSet> cards_barred(Barred how, const Closure& closure, std::size_t node,
                                    const NodeIndex& cluster) {
  const auto there = closure.cards.find(node);
  if (how == Barred::nowhere || there == closure.cards.end()) return std::nullopt;
  if (how == Barred::everywhere) return there->second;
  CardSet cut = 0;
  for_each_card(there->second, [&](std::size_t card) {
    if (cluster.nodes()[node].cards[card].mig) cut |= only_card(card);
  });
  return cut != 0 ? std::optional(cut) : std::nullopt;
}

}  // namespace

bool can_pause_for(const Closure& closure, const Job& job, const SchedulerInput& input) {
  const bool may_leave =
      job.policy().preemptible || (job.is_instance_run() && closure.window.project.empty());
  if (!may_leave || !input.policy.pause || !job.policy().may_pause || job.is_vm()) return false;
  const auto& node = input.cluster.whole();
  const auto cards = static_cast<std::size_t>(job.resources().gpus);
  return node.can(Capability::pause) && (cards == 0 || !obstacle_to_checkpoints(node, cards));
}

bool ends_before(const Closure& closure, const Job& job, Time now) {
  const auto& policy = job.policy();
  if (!policy.time_limit || now >= closure.start) return false;
  const auto spent = job.status.attempt ? job.status.attempt->run_time(now) : Duration{};
  return now + *policy.time_limit - spent + policy.grace <= closure.start;
}

bool concerns(const Closure& closure, const Job& job) {
  return closure.window.project != job.spec.project &&
         (closure.is_of_whole_node || job.resources().gpus > 0);
}

std::optional<CardSet> barred_by(const Closure& closure, std::size_t node, const Job& job,
                                 const SchedulerInput& input) {
  return cards_barred(how_barred(closure, job, input), closure, node, input.cluster);
}

const Closure* closure_on(std::size_t node, CardSet cards, const Job& job,
                          const SchedulerInput& input) {
  for (const auto& closure : input.conditions.closures) {
    const auto how = how_barred(closure, job, input);
    const auto barred = cards_barred(how, closure, node, input.cluster);
    if (barred &&
        ((*barred & cards) != 0 || (closure.is_of_whole_node && how == Barred::everywhere)))
      return &closure;
  }
  return nullptr;
}

WindowInWay in_the_way(const Closure& closure, const Job& job, Time now) {
  auto window = closure.window;
  const auto spent = job.status.attempt ? job.status.attempt->run_time(now) : Duration{};
  const auto left = closure.start - now - job.policy().grace;
  // With a little to spare, so that it still holds when it has been typed.
  const Duration rounded = std::chrono::floor<std::chrono::minutes>(left - std::chrono::minutes(1));
  if (left >= std::chrono::seconds(2))
    window.time_left =
        spent +
        (rounded > Duration{} ? rounded : std::chrono::floor<std::chrono::seconds>(left / 2));
  return window;
}

std::size_t WindowBars::class_of(const Job& job, bool is_wary) {
  const auto& closures = input_.conditions.closures;
  std::string letters;
  for (const auto& closure : closures)
    letters += static_cast<char>(how_barred(closure, job, input_, is_wary));
  const auto [known, is_new] = numbers_.try_emplace(letters, 0);
  if (!is_new) return known->second;
  Bars bars;
  for (auto letter = letters.begin(); const auto& closure : closures) {
    const auto how = static_cast<Barred>(*letter++);
    for (const auto& [node, all] : closure.cards) {
      const auto cards = cards_barred(how, closure, node, input_.cluster);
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
  return in_the_way(*known->second, job, input_.now);
}

}  // namespace tranche
