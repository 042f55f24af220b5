#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/state.h"

namespace tranche::billing {

/// Now, by both clocks.
struct Moment {
  Time now;
  std::string boot_id;
  Duration uptime{};
};

/// All that a charge follows from.
struct Books {
  const State& state;
  const Calendar& calendar;
  Moment moment;
  /// When the jobs exited whose outcomes are still to be recorded.
  std::map<JobId, Time> exits;

  /// When its attempt ended, which may be long before a server that was down has noticed. Absent
  /// while it goes on.
  [[nodiscard]] std::optional<Time> end_of(const OpenCharge& open_charge) const;
  /// What has passed and is not yet in the ledger: whole seconds, and at its end the one begun.
  [[nodiscard]] std::int64_t seconds_due(const OpenCharge& open_charge) const;
  /// The charges for those.
  [[nodiscard]] std::vector<Entry> accrued(const OpenCharge& open_charge) const;
};

/// The run that has that flexible GPU's slice now. Null if none has.
const Job* user_of(const FlexibleGpu& gpu, const State& state);

/// Of the user whose attempt, instance or flexible GPU that is. Null if it has left the state.
const UnixIdentity* identity_behind(const std::string& holder, const State& state);

/// Makes entries, and with them the open charges and balances that they change. Committing all of
/// those or none is what charges each second once.
class Bookkeeper {
 public:
  struct Halts {
    using Test = std::function<bool(const std::string& project, const std::string& user)>;
    /// Out of credits or of GPU-hours. Flexible GPUs that are not in use are then free.
    Test is_halted;
    /// Disks are then free, since nothing stops them and the debt would have no end.
    Test lacks_credits;
  };

  explicit Bookkeeper(Books books) : books_(std::move(books)) {}

  /// Opens, posts and closes open charges so that they match who holds what. With `notes_presence`,
  /// each open charge records that its holder is still there.
  void meter(const Halts& halts, bool notes_presence);

  /// A negative amount takes credits back. The first grant opens the project's account.
  void grant(const std::string& project, Credits amount, const std::string& by,
             const std::string& note);
  /// Writes off what is left or owed. The project is then metered and never stopped for credits.
  void close_account(const std::string& project, const std::string& by);

  /// As it is to be.
  Balance& balance_of(const std::string& project);

  [[nodiscard]] std::vector<Change> changes() &&;

 private:
  void review(OpenCharge open_charge, const Rate* wanted, bool notes_presence);
  void post(OpenCharge& open_charge, std::int64_t seconds);
  void post_all(const std::string& project);
  void enter(Entry entry);
  void add_to_spending(const Entry& charge);
  [[nodiscard]] Entry entry_by(Entry::Kind kind, const std::string& project,
                               const std::string& user, Credits amount) const;

  Books books_;
  std::vector<Change> changes_;
  std::map<std::string, Balance> balances_;
  std::set<std::string> posted_;
  std::map<MemberKey, Spending> spending_;
};

}  // namespace tranche::billing
