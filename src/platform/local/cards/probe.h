#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "platform/local/sandbox/sandboxes.h"

namespace tranche::local {

/// Runs tranche-probe on a card, in a sandbox like a job's. One runs at a time.
class Probe {
 public:
  /// `launcher` is its own, apart from that of the jobs.
  Probe(Launcher launcher, Spool spool)
      : launcher_(std::move(launcher)), spool_(std::move(spool)) {}

  /// With a `share` it proves the guard. With none it tests the card.
  Result<> run(const Card& card, std::optional<Bytes> share);
  /// Pauses a program on one card and resumes it on the other, just as a job would be.
  Result<> move(const Card& from, const Card& to);

 private:
  using Meanwhile = std::function<Result<>(Sandboxes&, Job&)>;

  Result<> run(const Slice& slice, Command arguments, const Meanwhile& meanwhile);

  Launcher launcher_;
  Spool spool_;
  std::mutex mutex_;
};

}  // namespace tranche::local
