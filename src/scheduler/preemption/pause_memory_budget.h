#pragma once

#include <set>
#include <vector>

#include "scheduler/scheduler.h"

namespace tranche {

/// The least host memory that a job may go on with after a pause. As at a start, a default gives
/// way down to half. It stays at twice what the job has used, which is `in_use` now.
Bytes least_memory_to_resume(const Job& job, Bytes in_use, const NodeRoom& room);

/// The room that there is for pausing jobs, once a plan has been carried out.
///
/// A job is paused only if there is host memory for the copy now, the work that it makes way for
/// still fits after, and every paused job could resume if the running ones ended.
class PauseMemoryBudget {
 public:
  PauseMemoryBudget() = default;
  /// The input's cluster must outlive it.
  PauseMemoryBudget(const SchedulerInput& input, const Plan& plan);

  /// Counts a running job as paused. If there is no room for that, it says why and changes nothing.
  Result<> take(const Job& job, const Footprint& footprint);

 private:
  /// Of one node's host memory.
  struct Memory {
    Bytes free_now;
    /// Once the jobs that are leaving have left, and those that wait for that have come.
    Bytes free_soon;
    Bytes not_paused;
    /// The most that any paused job needs, beyond what it has, to resume.
    Bytes most_to_resume;
    /// As `free_soon`. A paused pod keeps its CPUs too.
    MilliCpus cpus_soon;

    void count_paused(Bytes least_to_resume, Bytes size);
  };

  Memory& memory_for(const Grant& grant) { return nodes_[cluster_->node_named(grant.node)]; }
  [[nodiscard]] Bytes least_to_resume(const Job& job, const Footprint& footprint) const;
  void count(const Job& job, const Attempt& attempt);

  const NodeIndex* cluster_ = nullptr;
  std::vector<Memory> nodes_;
  std::set<JobId> evicted_;
  std::set<JobId> recut_;
};

}  // namespace tranche
