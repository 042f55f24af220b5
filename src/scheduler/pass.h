#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "scheduler/capacity/accounts.h"
#include "scheduler/explain/shortages.h"
#include "scheduler/placement/node_groups.h"
#include "scheduler/placement/packer.h"
#include "scheduler/preemption/eviction_choice.h"
#include "scheduler/preemption/reclaim.h"
#include "scheduler/queue/queue.h"
#include "scheduler/reservations/window_bars.h"
#include "scheduler/scheduler.h"

namespace tranche {

/// The job that it was backfilled ahead of by a guess, while that waits.
std::optional<JobId> overrun_by(const Job& job, const State& state);

/// One run down the queue. Each job in its turn starts, has room cleared for it, or waits and keeps
/// what it waits for from the jobs behind it.
class Pass {
 public:
  /// What earlier passes have found too late. Each is by a gang's first job.
  struct ShortGangs {
    /// How many of its jobs there is room for, which is not all.
    std::map<JobId, std::size_t> with_room;
    /// The node groups in which room cannot be cleared for all its parts.
    std::set<std::pair<JobId, std::size_t>> tried_in_vain;

    [[nodiscard]] std::size_t size() const { return with_room.size() + tried_in_vain.size(); }
  };

  /// `jobs` go from the oldest. If it adds to `short_gangs`, its plan is void.
  Pass(const SchedulerInput& input, std::span<const Job* const> jobs, Detail detail,
       ShortGangs& short_gangs);

  Plan run() &&;

 private:
  /// Each costs a look at every node. A job further back gets its own as those ahead of it start.
  static constexpr int most_reservations = 16;

  /// What has been tried for one shape, and cannot succeed later in the pass.
  struct DeadEnds {
    /// All that would serve it has been kept for others.
    bool nothing_to_keep = false;
    /// No job that stays until then can be backfilled.
    Time too_late = never;
    /// No job that cannot be preempted can have a card without taking a reservation's.
    bool all_reserved = false;
  };

  DeadEnds& dead_ends_of(const Shape& shape);
  void add_explanations();
  void go_stale_at(std::optional<Time> time);
  void count_running(const Job& job);
  void weigh_loss(Tenant& tenant) const;
  void survey_lending();
  void take_turn(const Waiter& waiter);
  void decide(const Waiter& waiter);

  [[nodiscard]] bool waits_for_others(const Waiter& waiter) const;

  /// The answer lasts until the next call.
  template <typename Admits>
  Options options_where(const Waiter& waiter, Admits admits) {
    options_.clear();
    for (const auto& option : waiter.shape->options) {
      bool within = true;
      for_each_meter(*waiter.job, *waiter.owner, model_of(option),
                     [&](const Meter& meter) { within = within && admits(meter, option); });
      if (within) options_.push_back(&option);
    }
    return options_;
  }
  Options admitted(const Waiter& waiter, Time gone_by);

  bool start_in_turn(const Waiter& waiter);
  bool start_beside_own_partitions(const Waiter& waiter);
  /// Starts it, or clears room for it. If it can do neither, it changes nothing.
  bool find_room(const Waiter& waiter, Right right);
  bool reclaim(const Waiter& waiter, Right right);
  void wait(const Waiter& waiter);
  void wait_for_limit(const Waiter& waiter);
  void wait_for_room(const Waiter& waiter, Options options);
  /// Returns when the job is due.
  std::optional<Time> keep_room_for(const Waiter& waiter, Options options);
  void keep_on(std::size_t node, const Keep& keep);

  void start(const Waiter& waiter, Spot spot, std::optional<Backfill> constraints = std::nullopt);
  void spend_ticket(const Waiter& waiter);
  void settle_on(const Waiter& waiter, const Spot& spot);
  void promise(const Waiter& waiter, const Option& option, Scope widest, std::optional<Time> due);
  [[nodiscard]] const std::string& model_of(const Option& option) const;
  void add_wait(Wait wait);

  // In pass_backfill.cpp.
  bool backfill(const Waiter& waiter);
  /// Where a job that will be gone by then could start, and whom it would go ahead of.
  std::optional<std::pair<Spot, std::optional<Backfill>>> gap_for(const Waiter& waiter,
                                                                  Time gone_by);
  void note_guess(Tenant& tenant);
  /// Pauses the jobs that went ahead of it and have overrun, if it could start in their place.
  bool displace_overrunners(const Waiter& waiter);

  // In pass_gangs.cpp.
  void decide_for_gang(const Waiter& first);
  bool find_room_for_gang(const Waiter& first);
  /// False if it has changed nothing.
  bool find_room_for_member(const Waiter& waiter, Right right);
  /// The room that those were given stays unused until the rest of their gang has its own.
  void hold_back_starts(const Waiter& first, std::size_t from);
  void wait_as_gang(const Waiter& first, std::size_t with_room);

  // In pass_parts.cpp.
  struct GroupRoom;
  void decide_for_parts(const Waiter& first);
  [[nodiscard]] GroupRoom room_in(const NodeGroup& group, const Waiter& first) const;
  /// How many of the parts it has started, or cleared room for.
  std::size_t find_room_for_parts(const Waiter& first, const NodeGroup& group);
  void keep_room_for_parts(const Waiter& first, const NodeGroup& group, const WaitCause& cause);
  /// Bars all other nodes while it does that work, which may take more nodes out of `open_nodes_`.
  void confined_to(const NodeGroup& group, const std::function<void()>& work);

  // In pass_backlogs.cpp.
  void weigh_backlog(const Waiter& stand_in);
  /// Call it after each real job's turn, which `went_ahead` or else may have `held_up` others.
  void note_turn_after_backlogs(const Waiter& waiter, bool went_ahead, bool held_up);
  void finish_backlogs();

  // In pass_windows.cpp.
  /// Evicts what is in the way of a window that is about to begin, or has begun.
  void clear_windows();
  void set_bar(std::size_t node, const WindowBars::Bar& bar);
  void bar_as_class(std::size_t number);
  std::optional<Spot> place_with_foresight(const Waiter& waiter, Options options);
  [[nodiscard]] std::optional<WindowInWay> window_on_free_room(const Waiter& waiter) const;
  [[nodiscard]] Time next_turn_of_windows() const;

  // In pass_non_preemptible.cpp.
  void honour(const Job& job, const Grant& claim);
  [[nodiscard]] bool could_take_what_is_reserved(const Waiter& waiter,
                                                 const GpuReservations& holds) const;
  void decide_beside(GpuReservations& holds, const Waiter& waiter);
  void take_way(const Waiter& waiter, const Way& way);
  /// Evicts its victims, and takes its spot for when they have gone.
  void clear_way(const Waiter& waiter, const Way& way);
  void evict(std::span<Tenant* const> victims, const Job& job, MilliGpus needed);

  // In pass_paused.cpp.
  void note_paused(const Job& job, const Use& granted, MemberAccount& owner);
  /// A paused instance's cards are reserved for it, so it waits for no turn.
  void wake_instances();
  void put_paused_first(Account& account, std::vector<Waiter>& line);
  void decide_for_paused(const Job& job);
  bool waits_among_jobs_without_gpu(const Job& job);
  /// A job that was paused for being idle or for overrunning gets only what all others have left.
  void decide_for_idle(const Job& job);
  /// It has room now. Returns what it takes, with as much of its host memory as is free.
  Use resume(const Job& job, Use use);
  /// False if it must wait, and no room is being cleared for it.
  bool bring_back(const Job& job, Use use, Displaces displaces);
  /// What it would take by resuming on its own cards.
  [[nodiscard]] const Use& own_return(const Job& job) const;
  /// Where it would best resume: on its own cards, unless it can move and others serve it sooner.
  [[nodiscard]] Use best_return(const Job& job, Displaces displaces) const;
  [[nodiscard]] Spared spared_by(const Job& job, Displaces displaces) const;
  void wait_paused(const Job& job, WaitCause cause);
  [[nodiscard]] Spot clear_of_paused(const Spot& spot) const;
  [[nodiscard]] Bytes memory_beside_paused(const Shape& shape, const Spot& spot) const;
  /// Notes that the job will take at least `use`, once others have left.
  void await(const Job& job, const Use& use);

  SchedulerInput input_;
  std::span<const Job* const> jobs_;
  ShortGangs* short_gangs_;
  bool explained_;
  Room room_;
  Accounts accounts_;
  Shapes own_shapes_;
  WindowBars bars_;
  Queue queue_;
  Packer packer_;
  Shortages shortages_;
  /// False while nothing is lent and no job is ending.
  bool may_reclaim_ = false;
  /// Absent until it is needed, and again after any eviction that it has not seen.
  std::optional<Reclaimer> reclaimer_;
  /// Absent while there is no flexible GPU.
  std::optional<GpuReservations> reservations_;
  Plan plan_;

  MilliGpus grain_ = gpus(1);
  MilliGpus lent_;
  bool host_is_lent_ = false;
  bool any_has_a_pause_ = false;
  /// Whether anything is kept until a time that is known, so that a job could go ahead.
  bool any_is_due_ = false;
  std::optional<Time> protected_until_;
  int jobs_reserved_for_ = 0;
  std::vector<std::size_t> nodes_open_to_backfill_;
  /// The class whose bars the room has now.
  std::size_t barred_as_ = 0;
  /// By that class, and then by shape.
  std::vector<std::vector<DeadEnds>> dead_ends_;
  std::vector<const Option*> options_;
  /// By ticket: the jobs that have been left one in this pass.
  std::map<JobId, JobId> ticket_holders_;
  /// The paused jobs that want their GPUs back, from the oldest.
  std::vector<std::pair<const Job*, MemberAccount*>> returning_;
  std::vector<const Job*> idle_returning_;
  /// By node: the cards that paused jobs must go back to. Empty if none is paused.
  std::vector<CardSet> paused_on_;
  /// By id.
  std::vector<std::pair<JobId, Use>> uses_to_resume_;
  /// The jobs that were backfilled by a guess, and have run longer.
  std::vector<const Job*> overrunning_;
  /// The backlogs that have had their turn, each with whether its jobs could have held others up.
  std::vector<std::pair<Waiter, bool>> weighed_;
  /// How many times a job that waits has been given something that other projects could want.
  int hold_ups_ = 0;
  /// With no job in it. Absent until a gang needs it, and if the input has one.
  std::optional<Room> empty_room_;
  /// Present while a job's parts have their turn: the nodes that the next may have.
  std::optional<std::set<std::size_t>> open_nodes_;
  /// All but the first of each job's queued parts. They have no place of their own in the queue.
  std::set<JobId> further_parts_;
  int places_in_queue_ = 0;
};

}  // namespace tranche
