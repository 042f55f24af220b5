#pragma once

#include <map>
#include <vector>

#include "scheduler/capacity/accounts.h"
#include "scheduler/conditions.h"
#include "scheduler/reservations/window_bars.h"

namespace tranche {

/// A job that only lacks room, or room under a limit.
struct Waiter {
  const Job* job = nullptr;
  const Shape* shape = nullptr;
  MemberAccount* owner = nullptr;
  /// Its place among other projects' jobs. A member's tickets are those of their waiting jobs,
  /// dealt out again by priority, so that a priority moves nobody else's job.
  JobId ticket{};
  /// The least that it counts as. For the first of a gang, that is of all its jobs.
  MilliGpus cost;
  /// Null unless it is the first of a gang. It then stands for all these, itself among them.
  const std::vector<Waiter>* gang = nullptr;
  /// Null unless it only stands for these jobs.
  const Backlog* backlog = nullptr;

  [[nodiscard]] Right right() const { return owner->project->stake().right_to(cost); }
};

/// The ticket that a job has brought to the queue.
inline JobId ticket_of(const Job& job) {
  return job.status.ticket.value_or(job.id);
}

/// Sorts out the jobs that wait for something other than their turn, and puts the rest in order.
class Queue {
 public:
  /// All must outlive it.
  Queue(const SchedulerInput& input, Accounts& accounts, Shapes& shapes, WindowBars& bars);

  /// Call it for each running job, and then `add` for each queued one from the oldest.
  void count_running(const Job& job);
  void add(const Job& job);
  /// Call these next, in this order.
  void close_gangs();
  void add(const Backlog& backlog);
  /// For a backlog's sample. Absent if it could never run.
  std::optional<Waiter> waiter_for(const Job& sample);

  /// One project's jobs. Each member's go by priority and then by age. Between members, the next is
  /// whoever would hold least if all before had started. It sets what the project wants.
  std::vector<Waiter> order_of(Account& account);

  /// The jobs that are in no order. They claim nothing, since their wait may have no end.
  std::vector<Wait>& held_back() { return held_back_; }
  /// When the first of those that wait for a time may begin.
  [[nodiscard]] Time next_begin() const { return next_begin_; }

  /// Whether the card could serve the job once every other job had left it.
  [[nodiscard]] bool could_serve(CardPlace card, const Option& option, const Job& job) const;

 private:
  struct ArrayUse {
    int running = 0;
    int ready = 0;
  };
  struct GangLine {
    int size = 0;
    int admitted = 0;
    /// How many wait for something other than room.
    int held_back = 0;
    std::vector<Waiter> ready;
  };
  /// A shape has usable cards for the jobs that were submitted before a time.
  struct Usable {
    Time before = Time::min();
    WaitCause otherwise;
  };

  [[nodiscard]] std::optional<WaitCause> obstacle_to(const Job& job, const Result<Shape>& shape,
                                                     MemberAccount& owner);
  std::optional<WaitCause> obstacle_on_cards(const Job& job, const Shape& shape);
  [[nodiscard]] Time usable_before(CardPlace card, const Option& option) const;
  [[nodiscard]] Usable usable_for(const Shape& shape) const;
  Waiter with_its_gang(const Job& job, const Shape& shape, MemberAccount& owner) const;
  std::vector<Waiter> order_of(MemberAccount& member, MilliGpus& firm);

  const State* state_;
  const NodeIndex* cluster_;
  const Conditions* conditions_;
  Accounts* accounts_;
  Shapes* shapes_;
  WindowBars* bars_;
  Time now_;
  Time next_begin_ = never;
  std::map<JobId, ArrayUse> arrays_;
  std::map<std::string, GangLine> gangs_;
  std::map<const MemberAccount*, Waiter> backlogs_;
  /// By `Shape::cards_id`.
  std::vector<std::optional<Usable>> usable_;
  std::vector<Wait> held_back_;
};

}  // namespace tranche
