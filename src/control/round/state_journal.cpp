#include "control/round/state_journal.h"

#include <utility>

namespace tranche::control {

Result<> StateJournal::load() {
  state_ = TRY(store_->load());
  is_loaded_ = true;
  return {};
}

Error StateJournal::note_unreadable(const Error& why) {
  state_ = {};
  is_loaded_ = false;
  return trouble_.emplace(Error{
      Code::unavailable, fmt::format("the server cannot read its store ({}).\nAsk an administrator "
                                     "to check its disk or database.",
                                     why.message)});
}

void StateJournal::record(Change change) {
  state_.apply(change);
  ++revisions_.changes.at(change.index());
  uncommitted_.push_back(std::move(change));
}

Result<> StateJournal::commit(State& before_failure) {
  const auto committed =
      uncommitted_.empty() ? Result<>() : store_->commit(std::exchange(uncommitted_, {}));
  trouble_.reset();
  if (committed) return {};
  before_failure = std::exchange(state_, {});
  is_loaded_ = false;
  return Failure(trouble_.emplace(
      Error{Code::unavailable,
            fmt::format("the server cannot write to its store ({}), so nothing was "
                        "changed.\nAsk an administrator to check its disk or database.",
                        committed.error().message)}));
}

std::vector<const Job*> StateJournal::sort_out_jobs(std::vector<Job>& ended) {
  std::vector<const Job*> started;
  for (const auto* job : state_.active_jobs()) {
    if (job->status.outcome) {
      state_.active.erase(job->id);
      ended.push_back(std::move(state_.jobs.extract(job->id).mapped()));
    } else if (job->status.attempt) {
      started.push_back(job);
    }
  }
  return started;
}

void StateJournal::set_usage(JobId job, const ResourceUsage& usage) {
  if (auto& attempt = state_.jobs.at(job).status.attempt) attempt->usage = usage;
}

void StateJournal::add_measured(const std::string& holder, const Measured& measured) {
  const auto charge = state_.open_charges.find(holder);
  if (charge != state_.open_charges.end() && charge->second.rate.use == Rate::Use::active)
    charge->second.measured += measured;
}

}  // namespace tranche::control
