#pragma once

// When reservations and planned drains are, and which cards they keep.

#include "control/round/round.h"
#include "core/calendar.h"
#include "scheduler/scheduler.h"

namespace tranche::control {

struct Occurrence {
  Time start;
  Time end;
};

/// The one that is under way, or else the next. Absent once it is over for good.
std::optional<Occurrence> occurrence_of(const Window& window, const Calendar& calendar, Time now);

/// Whether the two are ever open at once, from `now` on.
bool ever_overlap(const Window& one, const Window& other, const Calendar& calendar, Time now);

/// For a window that is not over.
Closure closure_of(const Window& window, const NodeIndex& cluster, const Calendar& calendar,
                   Time now);

/// Fills in the closures, and drains what a drain that is under way is of.
void judge_windows(const State& state, const NodeIndex& cluster, const Calendar& calendar, Time now,
                   Conditions& conditions);

/// What becomes of work that is on a window's cards, from the least harm.
enum class Disturbance : std::uint8_t { none, paused, ended, cannot_leave };

struct Disturbed {
  const Job* job = nullptr;
  Disturbance how = Disturbance::none;
};

/// The work that is on a card, or has a claim to one, or with no `card` on the node.
std::vector<Disturbed> disturbed_on(std::size_t node, std::optional<std::size_t> card,
                                    const Closure& closure, const SchedulerInput& input);

/// The reservation with the cards that disturb least, of those that no other window has then.
Result<Window> with_cards(Window reservation, const SchedulerInput& input,
                          const Calendar& calendar);

/// Forgets the windows that are over, and moves reservations off cards that have failed or are
/// taken, where there are better ones.
void review_windows(const Round& round);

}  // namespace tranche::control
