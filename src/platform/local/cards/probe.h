#pragma once

#include <mutex>
#include <optional>

#include "platform/local/sandbox/launcher.h"

namespace tranche::local {

/// Runs tranche-probe on a card, in a sandbox like a job's. One runs at a time.
class Probe {
 public:
  /// `launcher` is its own, apart from that of the jobs.
  Probe(Launcher launcher, Spool spool)
      : launcher_(std::move(launcher)), spool_(std::move(spool)) {}

  /// With a `share` it proves the guard. With none it tests the card.
  Result<> run(const Card& card, std::optional<Bytes> share);

 private:
  Launcher launcher_;
  Spool spool_;
  std::mutex mutex_;
};

}  // namespace tranche::local
