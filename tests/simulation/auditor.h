#pragma once

#include <functional>

#include "model/fleet/node.h"
#include "tests/simulation/world.h"

namespace tranche::simulation {

/// Checks the promises against the disk and the machine, and never against the server's memory.
/// Each check throws a Violation.
class Auditor {
 public:
  /// What a caller was told. It is given the stored state, and says whether that still holds.
  struct Promise {
    std::string what;
    std::function<bool(const State&)> is_kept;
  };

  Auditor(const Node& node, Disk& disk, const Machine& machine)
      : node_(&node), disk_(&disk), machine_(&machine) {}

  /// A later one of the same subject replaces it.
  void promise(const std::string& subject, Promise promise) {
    promises_[subject] = std::move(promise);
  }
  /// Call it before a command that may end what was promised, whether or not that is acknowledged.
  void release(const std::string& subject) { promises_.erase(subject); }

  void note_committed(const Project& project);
  void check_after_step();
  /// What holds only once a round has been committed, since a server that is down stops nothing.
  void check_after_round(Counts& counts);
  /// Once all the work has ended.
  void check_at_end();

  /// The clock may since have been set back.
  [[nodiscard]] Time latest_time() const { return latest_time_; }
  /// From its row, if it has left the state.
  [[nodiscard]] std::optional<Job> job(const State& stored, JobId id) const;
  [[nodiscard]] int grants_noted(const std::string& note) const {
    return grants_.contains(note) ? grants_.at(note) : 0;
  }

 private:
  struct Charges {
    std::int64_t seconds = 0;
    /// In 3600ths of a millionth of a credit.
    std::int64_t owed = 0;
    Credits paid;
  };

  void check_cards() const;
  void check_limits(const State& stored);
  void read_new_entries();
  void check_ledger(const State& stored);
  /// Whether it really runs, and has not been told to give up its slices.
  [[nodiscard]] bool means_to_stay(const Job& job) const;
  void check_window(const Window& window, const State& stored) const;
  void check_spent_member(const MemberKey& member, const State& stored) const;

  const Node* node_;
  Disk* disk_;
  const Machine* machine_;
  std::map<std::string, Promise> promises_;
  std::map<std::string, MilliGpus> held_before_;
  /// Since the last check: a limit may have been lowered just after it was used.
  std::map<std::string, MilliGpus> highest_limits_;
  std::int64_t last_entry_ = 0;
  std::map<std::string, std::optional<Credits>> balances_;
  std::map<std::string, Charges> charges_;
  std::map<std::string, int> grants_;
  std::map<MemberKey, Credits> spent_;
  Time latest_time_;
  /// Jobs that have been seen to finish, which nothing changes again.
  mutable std::map<JobId, Job> finished_;
};

}  // namespace tranche::simulation
