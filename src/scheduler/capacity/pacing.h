#pragma once

#include <map>
#include <span>
#include <string>

#include "core/quantity.h"
#include "model/fleet/contender.h"

namespace tranche {

/// Holds the shares of one card to their parts of its time.
///
/// A card divides its time evenly among the processes that have work, and work that has been queued
/// cannot be taken back. So each share runs up a debt for the time that it gets beyond its due, and
/// is held back the longer the more it owes. The debt remembers all that is used, so neither a deep
/// queue nor the noise in one reading changes what a share gets in the end.
///
/// Holding is no use against a kernel that waits for its own frozen process, which reads as use for
/// ever. So a hold is bounded, and a share that was busy all through one is let off for a while.
class Pacing {
 public:
  /// Each step's moment is of a random length between these. In step with the driver's own looks, a
  /// hold would always be seen at the same point. Both are short enough that a shell still answers.
  static constexpr int shortest_moment_ms = 60;
  static constexpr int longest_moment_ms = 140;

  /// A whole hold outlasts its moment, or the job could fill its queue between two of them.
  static Duration length_of_hold(double part, Duration moment);
  /// By attempt: for what part of the next moment it is to be held, where that is any. `outside` is
  /// the part of the time that went to anything else.
  std::map<std::string, double> step(std::span<const Contender> contenders, double outside,
                                     Duration elapsed);

 private:
  /// Times are in seconds.
  struct Record {
    double mean_use = 0;
    double quiet_for = 0;
    double debt = 0;
    double held = 0;
    /// The most that it has had at work of late, and how long ago that was.
    int processes = 0;
    double processes_age = 0;
    /// Since the driver last saw it on the card.
    double unseen_for = 0;
    /// With no break.
    double stopped_for = 0;
    /// Until this runs out it is not held.
    double free_for = 0;
    /// The last time for which it was let off. The next is twice that.
    double respite = 0;

    void observe(const Contender& contender, double seconds, double weight_of_news);
    /// Sets `held` from the debt.
    void decide(double seconds);
  };

  [[nodiscard]] double claim_of(const Contender& contender, const Record& record) const;

  /// Whether the card's own even division already gives it no more than its due.
  [[nodiscard]] bool is_within_due(const Contender& contender, std::span<const Contender> all,
                                   std::span<const double> claims) const;

  std::map<std::string, Record> records_;
  double mean_idle_ = 0;
};

}  // namespace tranche
