#pragma once

// What the driver's errors mean for a card, and how it comes back.

#include <optional>
#include <string>

#include "model/fleet/sample.h"
#include "model/state.h"

namespace tranche::control {

/// Whether it speaks of the card rather than of a program.
bool condemns(int xid);

/// The card's record once it has reported that Xid, if that changes it.
std::optional<Maintenance> after_xid(Maintenance card, int xid, Duration retest_after, Time now);

/// The same for one that is found in the kernel's log, which may have been dealt with.
std::optional<Maintenance> after_logged_xid(const Maintenance& card, int xid, Time at,
                                            Duration retest_after, Time now);

/// The same once a job has failed for want of its partition.
Maintenance after_failed_cut(Maintenance card, Duration retest_after, Time now);

/// The same once a condemned card has been tested.
Maintenance after_test(Maintenance card, bool passed, Duration retest_after, Time now);

/// Why it takes no work.
std::string in_words(const HardwareFault& hardware_fault);

/// What the owner of a job on that card is told.
std::string alert_for(std::size_t card, int xid);
std::string alert_for(std::size_t card, const std::string& fault);

/// Whether the job holds a slice of the card that the Xid may concern.
bool concerns(const Xid& xid, const Job& job, const Card& card, const CardSample& sample);

/// The job with the alert, unless it has had that one.
std::optional<Job> alerted(const Job& job, const std::string& message, Time now);

}  // namespace tranche::control
