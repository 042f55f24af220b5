#pragma once

#include <map>
#include <string>

#include "model/fleet/node.h"
#include "model/state.h"

namespace tranche {

/// More than any cluster has, and still safe to add up.
inline constexpr MilliGpus no_limit{std::int64_t{1} << 40};

/// guarantee <= quota <= limit.
struct Entitlement {
  /// What it is entitled to hold at once.
  MilliGpus quota;
  /// What it may never pass.
  MilliGpus limit;
  /// The quota, scaled down in proportion where quotas add up to more than is in service.
  MilliGpus guarantee;
};

/// What the quotas of a state come to on `capacity` GPUs.
class Entitlements {
 public:
  Entitlements(const State& state, MilliGpus capacity) : Entitlements(state, capacity, capacity) {}
  /// Guarantees are of the cards that take work. Quotas and limits stay as they are.
  Entitlements(const State& state, MilliGpus capacity, MilliGpus in_service);

  [[nodiscard]] Entitlement of(const Project& project) const;
  [[nodiscard]] Entitlement of(const Department& department) const;

  /// The quotas of the departments, and of the projects that are in none.
  [[nodiscard]] MilliGpus promised() const { return promised_; }
  /// The quotas of its projects.
  [[nodiscard]] MilliGpus promised_in(const Department& department) const;

 private:
  [[nodiscard]] MilliGpus quota_of(const Department& department) const;

  const State* state_;
  MilliGpus capacity_;
  MilliGpus in_service_;
  MilliGpus promised_;
  std::map<std::string_view, MilliGpus> promised_in_;
};

/// What one project holds. Its slices of one card never count as more than 1 together.
class Holding {
 public:
  void add(const Slice& slice);
  void add(MilliGpus beyond_slices) { beyond_slices_ += beyond_slices; }

  /// What counts against its quota.
  [[nodiscard]] MilliGpus total() const { return of_cards_ + beyond_slices_; }
  [[nodiscard]] MilliGpus of_cards() const { return of_cards_; }

 private:
  MilliGpus of_cards_;
  MilliGpus beyond_slices_;
  std::map<std::string, MilliGpus> by_card_;
};

/// By project, with what is reserved and unused. One that holds nothing is absent.
std::map<std::string, Holding> holdings(const State& state);

}  // namespace tranche
