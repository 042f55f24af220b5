#pragma once

#include <array>
#include <span>
#include <vector>

#include "store/store.h"

namespace tranche::control {

/// Counts that grow whenever something changes.
struct Revisions {
  /// By the kind of `Change`.
  std::array<std::uint64_t, std::variant_size_v<Change>> changes{};
};

/// The state, and the changes to it that the store does not have yet.
class StateJournal {
 public:
  /// `store` must outlive it.
  explicit StateJournal(store::Store& store) : store_(&store) {}

  /// Reads the state. Until that has succeeded, it is blank.
  Result<> load();
  /// Leaves the state blank, and returns what callers are told.
  Error note_unreadable(const Error& why);
  /// Takes effect now, and is on disk after the next `commit`.
  void record(Change change);
  /// After a failure the state is blank, since the store may have the changes or not.
  /// `before_failure` then gets the state that it had.
  Result<> commit(State& before_failure);
  /// Call it after a commit. It moves the finished jobs out of the state into `ended`, and returns
  /// the others that have attempts.
  std::vector<const Job*> sort_out_jobs(std::vector<Job>& ended);

  /// It is committed with the next change to that charge. No amount depends on it, so a crash loses
  /// only a minute of measurements.
  void add_measured(const std::string& holder, const Measured& measured);
  /// Likewise, with the next change to that job.
  void set_usage(JobId job, const ResourceUsage& usage);

  [[nodiscard]] const State& state() const { return state_; }
  [[nodiscard]] bool is_loaded() const { return is_loaded_; }
  [[nodiscard]] std::span<const Change> uncommitted() const { return uncommitted_; }
  [[nodiscard]] const Revisions& revisions() const { return revisions_; }
  [[nodiscard]] const std::optional<Error>& trouble() const { return trouble_; }
  [[nodiscard]] store::Lookup& store() const { return *store_; }

 private:
  store::Store* store_;
  State state_;
  bool is_loaded_ = false;
  std::vector<Change> uncommitted_;
  Revisions revisions_;
  std::optional<Error> trouble_;
};

}  // namespace tranche::control
