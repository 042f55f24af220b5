#pragma once

#include <map>
#include <span>
#include <string>

#include "core/quantity.h"

namespace tranche {

/// A share, and what it has of its card's time.
struct Contender {
  std::string attempt;
  /// The part of the time that it is due, from 0 to 1.
  double weight = 0;
  /// Whether it may have no more than that, even of an idle card.
  bool strict = false;
  /// The part that it has had of late, by the driver's rough figure.
  double use = 0;
};

/// Holds the shares of one card to their parts of its time.
///
/// A card divides its time evenly among the processes that have work, and work that has been queued
/// cannot be taken back. So each share runs up a debt for the time that it gets beyond its due, and
/// is held back the longer the more it owes. The debt remembers all that is used, so neither a deep
/// queue nor the noise in one reading changes what a share gets in the end.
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
  };

  [[nodiscard]] double claim_of(const Contender& contender, const Record& record) const;

  std::map<std::string, Record> records_;
  double mean_idle_ = 0;
};

}  // namespace tranche
