#include "control/health.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

namespace tranche::control {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_alerts = 8;
constexpr int most_doublings = 8;
constexpr Duration strikes_last = 24h;

enum class Blame : std::uint8_t { program, nobody, card };

struct KnownXid {
  int code;
  Blame blame;
  const char* meaning;
};

// After NVIDIA's Xid catalogue, but for 109: it advises a reset, and any program can cause one.
constexpr std::array<KnownXid, 19> known_xids{{
    {13, Blame::program, "graphics engine exception"},
    {31, Blame::program, "memory page fault"},
    {43, Blame::program, "GPU stopped processing"},
    {45, Blame::program, "clean-up after an earlier error"},
    {48, Blame::card, "double-bit memory error"},
    {63, Blame::nobody, "a row of memory is to be remapped"},
    {64, Blame::card, "a row of memory could not be remapped"},
    {68, Blame::program, "video decoder exception"},
    {74, Blame::card, "NVLink error"},
    {79, Blame::card, "it fell off the bus"},
    {92, Blame::nobody, "many corrected memory errors"},
    {94, Blame::nobody, "a memory error that ended only the program that met it"},
    {95, Blame::card, "uncontained memory error"},
    {109, Blame::program, "context switch timeout"},
    {119, Blame::card, "GSP timeout"},
    {120, Blame::card, "GSP error"},
    {123, Blame::card, "SPI PMU write failure"},
    {140, Blame::card, "unrecovered memory error"},
    {143, Blame::card, "initialisation error"},
}};

KnownXid look_up(int xid) {
  const auto* found = std::ranges::find(known_xids, xid, &KnownXid::code);
  return found != known_xids.end() ? *found : KnownXid{xid, Blame::card, "see dmesg"};
}

Time strike(Upkeep& card, Duration retest_after, Time now) {
  if (now - card.last_strike > strikes_last) card.strikes = 0;
  card.last_strike = now;
  return now + retest_after * (1 << std::min(card.strikes++, most_doublings));
}

}  // namespace

bool condemns(int xid) {
  return look_up(xid).blame == Blame::card;
}

std::optional<Upkeep> after_xid(Upkeep card, int xid, Duration retest_after, Time now) {
  if (!condemns(xid)) return std::nullopt;
  if (card.verdict) {
    // One failure often raises several. The first names it, and the test waits for quiet.
    card.verdict->test_at = std::max(card.verdict->test_at, now + retest_after);
  } else {
    card.verdict = {xid, now, strike(card, retest_after, now)};
  }
  return card;
}

Upkeep after_failed_cut(Upkeep card, Duration retest_after, Time now) {
  card.verdict = {0, now, strike(card, retest_after, now)};
  return card;
}

Upkeep after_test(Upkeep card, bool passed, Duration retest_after, Time now) {
  if (passed) card.verdict.reset();
  if (card.verdict) card.verdict->test_at = strike(card, retest_after, now);
  return card;
}

std::string in_words(const Verdict& verdict) {
  if (verdict.xid == 0) return "a partition could not be cut at " + to_text(verdict.at);
  return fmt::format("Xid {} at {}: {}", verdict.xid, to_text(verdict.at),
                     look_up(verdict.xid).meaning);
}

std::string alert_for(std::size_t card, const std::string& fault) {
  return fmt::format(
      "card {} has a hardware fault ({}), and takes no new work.\nCheck this job's results. If it "
      "hangs, cancel it and run it again.",
      card, fault);
}

std::string alert_for(std::size_t card, int xid) {
  const auto known = look_up(xid);
  const auto reported = fmt::format("card {} reported Xid {} ({})", card, xid, known.meaning);
  if (known.blame == Blame::card) {
    return alert_for(card, fmt::format("it reported Xid {}, {}", xid, known.meaning));
  }
  if (known.blame == Blame::program) {
    return reported +
           ", which comes from a program on it, and stays in service.\nIf this job failed, look "
           "for a bad memory access in its kernels.";
  }
  return reported + ", which does not condemn it by itself.\nIf this job failed, run it again.";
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
  if (std::ranges::count(job.alerts, message, &Alert::message) > 0) return std::nullopt;
  auto told = job;
  if (told.alerts.size() == most_alerts) told.alerts.erase(told.alerts.begin());
  told.alerts.push_back({message, now});
  return told;
}

}  // namespace tranche::control
