#include "control/fleet/hardware_faults.h"

#include <algorithm>

#include <fmt/core.h>

#include "control/fleet/xids.h"

namespace tranche::control {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_alerts = 8;
constexpr int most_doublings = 8;
constexpr Duration strikes_last = 24h;

Time strike(Maintenance& card, Duration retest_after, Time now) {
  if (now - card.last_strike > strikes_last) card.strikes = 0;
  card.last_strike = now;
  return now + retest_after * (1 << std::min(card.strikes++, most_doublings));
}

}  // namespace

bool condemns(int xid) {
  return meaning_of_xid(xid).action == XidAction::take_card_out;
}

std::optional<Maintenance> after_xid(Maintenance card, int xid, Duration retest_after, Time now) {
  if (!condemns(xid)) return std::nullopt;
  card.heard_until = now;
  if (card.hardware_fault) {
    // One failure often raises several. The first names it, and the test waits for quiet.
    card.hardware_fault->test_at = std::max(card.hardware_fault->test_at, now + retest_after);
  } else {
    card.hardware_fault = {xid, now, strike(card, retest_after, now)};
  }
  return card;
}

std::optional<Maintenance> after_logged_xid(const Maintenance& card, int xid, Time at,
                                            Duration retest_after, Time now) {
  return at > card.heard_until ? after_xid(card, xid, retest_after, now) : std::nullopt;
}

Maintenance after_failed_cut(Maintenance card, Duration retest_after, Time now) {
  card.hardware_fault = {0, now, strike(card, retest_after, now)};
  return card;
}

Maintenance after_test(Maintenance card, bool passed, Duration retest_after, Time now) {
  if (passed) card.heard_until = now;
  if (passed) card.hardware_fault.reset();
  if (card.hardware_fault) card.hardware_fault->test_at = strike(card, retest_after, now);
  return card;
}

std::string in_words(const HardwareFault& hardware_fault) {
  if (hardware_fault.xid == 0)
    return "a partition could not be cut at " + to_text(hardware_fault.at);
  return fmt::format("Xid {} at {}: {}", hardware_fault.xid, to_text(hardware_fault.at),
                     meaning_of_xid(hardware_fault.xid).words);
}

std::string alert_for(std::size_t card, const std::string& fault) {
  return fmt::format(
      "card {} has a hardware fault ({}), and takes no new work.\nCheck the results of what ran on "
      "it. If that hangs, end it and start it again.",
      card, fault);
}

std::string alert_for(std::size_t card, int xid) {
  const auto known = meaning_of_xid(xid);
  const auto reported = fmt::format("card {} reported Xid {} ({})", card, xid, known.words);
  if (known.action == XidAction::take_card_out) {
    return alert_for(card, fmt::format("it reported Xid {}, {}", xid, known.words));
  }
  if (known.action == XidAction::restart_program) {
    return reported +
           ", which comes from a program on it, and stays in service.\nIf this job failed, look "
           "for a bad memory access in its kernels.";
  }
  return reported + ", which by itself leaves it in service.\nIf this job failed, run it again.";
}

bool concerns(const Xid& xid, const Job& job, const Card& card, const CardSample& sample) {
  const auto* grant = job.held();
  if (grant == nullptr || std::ranges::count(grant->slices, card.uuid, &Slice::card) == 0)
    return false;
  if (!xid.instance || grant->partition() == nullptr) return true;
  const auto partition =
      std::ranges::find(sample.partitions, *xid.instance, &PartitionSample::instance);
  return partition != sample.partitions.end() && partition->attempt == job.attempt_id();
}

std::optional<Job> alerted(const Job& job, const std::string& message, Time now) {
  if (std::ranges::count(job.status.alerts, message, &Alert::message) > 0) return std::nullopt;
  auto told = job;
  if (told.status.alerts.size() == most_alerts)
    told.status.alerts.erase(told.status.alerts.begin());
  told.status.alerts.push_back({message, now});
  return told;
}

}  // namespace tranche::control
