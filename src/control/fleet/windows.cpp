#include "control/fleet/windows.h"

#include "control/round/snapshot.h"
#include "scheduler/reservations/gpu_reservations.h"
#include "scheduler/reservations/window_bars.h"

namespace tranche::control {
namespace {

/// For the pauses, so that the cards are free at the start.
constexpr Duration longest_clearing = std::chrono::seconds(30);
constexpr Duration one_week = std::chrono::weeks(1);

TimeZone zone_of(const Window& window, const Calendar& calendar) {
  return calendar.zone_named(window.zone).value_or(calendar.zone);
}

std::optional<Occurrence> occurrence_in(const TimeZone& zone, const Window& window, Time now) {
  auto start = window.start;
  // One week early, since a change of the clocks makes a week shorter or longer.
  auto weeks = std::max<std::int64_t>((now - window.duration - start) / one_week - 1, 0);
  while (window.is_weekly && start + window.duration <= now)
    start = zone.time_of(zone.local_of(window.start) + one_week * ++weeks);
  if (start + window.duration <= now) return std::nullopt;
  return Occurrence{start, start + window.duration};
}

Disturbance disturbance_of(const Job& job, const Grant& grant, const Closure& closure,
                           const SchedulerInput& input) {
  if (!concerns(closure, job) || ends_before(closure, job, input.now)) return Disturbance::none;
  if (job.is_instance_run() && !closure.window.project.empty()) return Disturbance::cannot_leave;
  if (job.status.stop) return Disturbance::none;
  const bool can_pause = can_pause_for(closure, job, input) && grant.partition() == nullptr;
  if (!can_pause && !job.policy().preemptible) return Disturbance::cannot_leave;
  if (job.is_paused()) return Disturbance::none;
  return can_pause ? Disturbance::paused : Disturbance::ended;
}

const Grant* place_of(const Job& job) {
  return job.is_instance_run() && !job.status.outcome ? &job.reserved_grant() : job.granted();
}

/// By a card's UUID: the worst that the window would do there, and to which job.
std::map<std::string, Disturbed> worst_by_card(const Closure& closure,
                                               const SchedulerInput& input) {
  std::map<std::string, Disturbed> worst;
  for (const auto& [id, job] : input.state.jobs) {
    const auto* grant = place_of(job);
    if (grant == nullptr) continue;
    const auto how = disturbance_of(job, *grant, closure, input);
    for (const auto& slice : grant->slices) {
      if (how > worst[slice.card].how) worst[slice.card] = {&job, how};
    }
  }
  return worst;
}

bool is_in_service(CardPlace place, const SchedulerInput& input) {
  const auto& node = input.cluster.nodes()[place.node];
  return !input.conditions.cards[input.cluster.number_of(place)].fault &&
         !input.state.maintenance_of(node.cards[place.card].uuid).drained &&
         !input.state.maintenance_of(subject_of_node(node)).drained;
}

/// Finds a reservation its cards, and says what the others are wanted for if there are too few.
class CardChoice {
 public:
  CardChoice(Window reservation, const SchedulerInput& input, const Calendar& calendar)
      : window_(std::move(reservation)), input_(input), calendar_(&calendar) {
    for (const auto& [name, other] : input.state.windows) {
      if (name == window_.name || !occurrence_of(other, calendar, input.now)) continue;
      const auto& closure =
          others_.emplace_back(closure_of(other, input.cluster, calendar, input.now));
      auto& use = ever_overlap(window_, other, calendar, input.now) ? clashes_ : shared_;
      for (const auto& [node, cards] : closure.cards) {
        for_each_card(
            cards, [&](std::size_t card) { use[input.cluster.number_of({node, card})] = &other; });
      }
    }
  }

  Result<Window> choose() && {
    const auto candidates = ranked();
    window_.cards.clear();
    for (const auto& [rank, uuid] : candidates) {
      if (std::ssize(window_.cards) == window_.gpus) break;
      window_.cards.push_back(uuid);
      if (leaves_flexible_gpus_room(input_.cluster.whole().index_of(uuid).value_or(0))) continue;
      window_.cards.pop_back();
      ++obstacles_["reserved for other projects' flexible GPUs or instances"];
    }
    std::ranges::sort(window_.cards);
    if (std::ssize(window_.cards) == window_.gpus) return std::move(window_);
    return refusal();
  }

 private:
  using Rank =
      std::tuple<Disturbance, bool, bool, bool, std::ptrdiff_t, std::size_t, std::ptrdiff_t>;

  [[nodiscard]] std::string obstacle_on(std::size_t number, const Disturbed& worst) const {
    if (!is_in_service(input_.cluster.place_of(number), input_)) return "out of service";
    if (const auto clash = clashes_.find(number); clash != clashes_.end()) {
      return clash->second->is_drain()
                 ? "to be drained then"
                 : fmt::format("kept by reservation \"{}\"", clash->second->name);
    }
    if (worst.how != Disturbance::cannot_leave) return "";
    return fmt::format("held by {}, which will not make way", worst.job->known_as());
  }

  /// Besides the least harm, it keeps what it has, leaves the fewest cards under any window, and
  /// takes cards of one node and model where it can.
  std::map<Rank, std::string> ranked() {
    const auto& cluster = input_.cluster;
    auto worst = worst_by_card(closure_of(window_, cluster, *calendar_, input_.now), input_);
    std::map<Rank, std::string> candidates;
    for (std::size_t number = 0; number < cluster.card_count(); ++number) {
      const auto place = cluster.place_of(number);
      const auto& card = cluster.nodes()[place.node].cards[place.card];
      if (window_.gpu_model.value_or(card.model) != card.model) continue;
      if (const auto obstacle = obstacle_on(number, worst[card.uuid]); !obstacle.empty()) {
        ++obstacles_[obstacle];
        continue;
      }
      const auto alike = count_of(cluster.cards_of(place.node, cluster.kind_of(place)));
      candidates[{worst[card.uuid].how, std::ranges::count(window_.cards, card.uuid) == 0,
                  card.mig != nullptr, !shared_.contains(number), -alike, place.node,
                  -static_cast<std::ptrdiff_t>(place.card)}] = card.uuid;
    }
    return candidates;
  }

  [[nodiscard]] bool leaves_flexible_gpus_room(std::size_t newest) const {
    if (input_.state.gpus.empty()) return true;
    const auto& model = input_.cluster.whole().cards[newest].model;
    auto conditions = input_.conditions;
    conditions.closures = others_;
    const SchedulerInput with{input_.state,  input_.cluster, conditions, input_.workload_profile,
                              input_.policy, input_.now};
    // Where a card has failed, they may not fit as it is.
    if (!GpuReservations(with).fit(model)) return true;
    conditions.closures.push_back(closure_of(window_, input_.cluster, *calendar_, input_.now));
    return GpuReservations(with).fit(model);
  }

  [[nodiscard]] Failure refusal() const {
    constexpr std::size_t most_named = 8;
    std::vector<std::string> others;
    for (const auto& [what, count] : obstacles_) {
      if (others.size() < most_named)
        others.push_back(fmt::format("{} {} {}", count, count == 1 ? "is" : "are", what));
    }
    const auto card = window_.gpu_model ? *window_.gpu_model + " card" : "card";
    return at_field(
        "gpus", fail(Code::insufficient_capacity,
                     "reservation \"{}\" needs {}, and {} can be kept then{}{}.\nAsk for fewer{}",
                     window_.name, counted(static_cast<std::size_t>(window_.gpus), card),
                     window_.cards.size(), others.empty() ? "" : ": ", join(others, "; "),
                     others.empty() ? ", or see what there is: tranche status"
                                    : ", choose another time, or end what is in the way."));
  }

  Window window_;
  SchedulerInput input_;
  const Calendar* calendar_;
  std::vector<Closure> others_;
  // By card's number: another window that has it, at the same time or at other times.
  std::map<std::size_t, const Window*> clashes_;
  std::map<std::size_t, const Window*> shared_;
  std::map<std::string, int> obstacles_;
};

/// On a cluster it is the kubelet that chooses a pod's card, so one can land on any.
bool could_do_better(const Window& reservation, const Closure& closure,
                     const SchedulerInput& input) {
  auto worst = worst_by_card(closure, input);
  return std::ranges::any_of(reservation.cards, [&](const std::string& uuid) {
    const auto number = input.cluster.whole().index_of(uuid);
    const auto bearable = input.now < closure.clear_at ? Disturbance::paused : Disturbance::none;
    return !number || !is_in_service(input.cluster.place_of(*number), input) ||
           worst[uuid].how > bearable;
  });
}

}  // namespace

std::optional<Occurrence> occurrence_of(const Window& window, const Calendar& calendar, Time now) {
  return occurrence_in(zone_of(window, calendar), window, now);
}

bool ever_overlap(const Window& one, const Window& other, const Calendar& calendar, Time now) {
  const auto first = std::max({now, one.start, other.start});
  const auto its_zone = zone_of(one, calendar);
  const auto others_zone = zone_of(other, calendar);
  // Two zones may change their clocks on different days, and a year has all such days.
  for (auto from = first; from < first + one_week * 54;) {
    const auto its = occurrence_in(its_zone, one, from);
    const auto others = occurrence_in(others_zone, other, from);
    if (!its || !others) return false;
    if (its->start < others->end && others->start < its->end) return true;
    from = std::min(its->end, others->end);
  }
  return false;
}

Closure closure_of(const Window& window, const NodeIndex& cluster, const Calendar& calendar,
                   Time now) {
  const auto zone = zone_of(window, calendar);
  const auto [start, end] = occurrence_in(zone, window, now).value_or(Occurrence{now, now});
  Closure closure{
      .window = {window.name, window.project,
                 fmt::format("from {} until {}", to_text(zone.local_of(start)), to_text(end, zone)),
                 printable(window.reason)},
      .start = start,
      .end = end,
      .clear_at =
          start - std::clamp((start - window.created_at) / 10, Duration{}, longest_clearing),
      .is_of_whole_node = window.is_drain() && !window.card,
      .is_weekly = window.is_weekly};
  for (const auto& uuid : window.cards) {
    const auto number = cluster.whole().index_of(uuid);
    if (!number) continue;
    const auto [node, card] = cluster.place_of(*number);
    closure.cards[node] |= only_card(card);
  }
  const auto node = cluster.node_named(window.node);
  if (closure.is_of_whole_node && (node != 0 || !cluster.whole().can(Capability::multi_node))) {
    auto& cards = closure.cards[node];
    for (const auto kind : cluster.kinds_in(node)) cards |= cluster.cards_of(node, kind);
  }
  return closure;
}

void judge_windows(const State& state, const NodeIndex& cluster, const Calendar& calendar, Time now,
                   Conditions& conditions) {
  conditions.closures.clear();
  for (const auto& [name, window] : state.windows) {
    const auto closure = closure_of(window, cluster, calendar, now);
    if (closure.end <= now) continue;
    conditions.closures.push_back(closure);
    if (!window.is_drain() || now < closure.start) continue;
    const auto why = fmt::format("drained by {} {}{}{}", window.created_by, closure.window.when,
                                 window.reason.empty() ? "" : ": ", printable(window.reason));
    for (const auto& [node, cards] : closure.cards) {
      if (closure.is_of_whole_node) conditions.drained_nodes.try_emplace(node, why);
      for_each_card(cards, [&](std::size_t card) {
        auto& drained = conditions.cards[cluster.number_of({node, card})].drained;
        drained = drained.value_or(why);
      });
    }
  }
  std::ranges::stable_sort(conditions.closures, {}, &Closure::start);
}

std::vector<Disturbed> disturbed_on(std::size_t node, std::optional<std::size_t> card,
                                    const Closure& closure, const SchedulerInput& input) {
  std::vector<Disturbed> found;
  for (const auto& [id, job] : input.state.jobs) {
    const auto* grant = place_of(job);
    if (grant == nullptr || input.cluster.node_named(grant->node) != node ||
        (card && std::ranges::count(grant->slices, input.cluster.nodes()[node].cards[*card].uuid,
                                    &Slice::card) == 0))
      continue;
    if (const auto how = disturbance_of(job, *grant, closure, input); how != Disturbance::none)
      found.push_back({&job, how});
  }
  return found;
}

Result<Window> with_cards(Window reservation, const SchedulerInput& input,
                          const Calendar& calendar) {
  return CardChoice(std::move(reservation), input, calendar).choose();
}

void review_windows(const Round& round) {
  const auto& calendar = round.view.settings().calendar;
  const auto input = round.view.scheduler_input(round.now);
  // A copy, since it changes meanwhile.
  for (const auto windows = round.state.windows; const auto& [name, window] : windows) {
    const auto closure = closure_of(window, input.cluster, calendar, round.now);
    if (closure.end <= round.now) {
      round.record(DeletedWindow{name});
    } else if (!window.is_drain() && could_do_better(window, closure, input)) {
      if (auto moved = with_cards(window, input, calendar); moved && moved->cards != window.cards)
        round.record(std::move(*moved));
    }
  }
}

}  // namespace tranche::control
