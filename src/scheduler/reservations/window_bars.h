#pragma once

#include <deque>

// Which work a reservation or a planned drain keeps off its cards.

#include "scheduler/scheduler.h"

namespace tranche {

/// Whether the job could be paused when the window comes, as far as can be told beforehand.
bool can_pause_for(const Closure& closure, const Job& job, const SchedulerInput& input);

/// Whether the job's time limit ends, with its grace period, before the window begins.
bool ends_before(const Closure& closure, const Job& job, Time now);

/// Whether the window is for others than the job, and closes anything that such a job could use.
bool concerns(const Closure& closure, const Job& job);

/// Whether it is that project's reservation, and others have made way for it.
bool is_open_to(const Closure& closure, std::string_view project, Time now);

/// The cards in `node` of the reservations that are open to that project. Other projects' may have
/// them later, which must not keep the project's own work off them now.
CardSet cards_open_to(std::string_view project, std::size_t node, const SchedulerInput& input);

/// When the first reservation of another project begins on the grant's cards.
std::optional<Time> next_reserved(const Grant& grant, std::string_view project,
                                  const SchedulerInput& input);

/// The first window that keeps the job off those cards of that node. Null if none does.
const Closure* closure_on(std::size_t node, CardSet cards, const Job& job,
                          const SchedulerInput& input);

/// As the cause of that job's wait.
WindowInWay in_the_way(const Closure& closure, const Job& job, const SchedulerInput& input);

/// Sorts jobs into the few classes that the windows treat alike.
class WindowBars {
 public:
  struct Bar {
    CardSet cards = 0;
    bool is_whole_node = false;
    /// The first of those that it comes of.
    const Closure* closure = nullptr;
  };
  /// By node.
  using Bars = std::map<std::size_t, Bar>;

  /// All that the input refers to must outlive it.
  explicit WindowBars(const SchedulerInput& input) : input_(input) {}

  /// Class 0 has no bars. `is_wary` leaves out what the job would have to be paused off.
  std::size_t class_of(const Job& job, bool is_wary = false);
  [[nodiscard]] const Bars& bars_of(std::size_t number) const { return classes_[number]; }

  /// Present if the job could not start even if all other work ended.
  std::optional<WindowInWay> obstacle_to(const Job& job, const Shape& shape);

 private:
  SchedulerInput input_;
  std::deque<Bars> classes_{1};
  /// By a letter for each window.
  std::map<std::string, std::size_t> numbers_;
  /// By class and `Shape::cards_id`. Null where there is a way.
  std::map<std::pair<std::size_t, std::size_t>, const Closure*> obstacles_;
};

}  // namespace tranche
