#include "scheduler/capacity/fair_share.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace tranche {
namespace {

/// Whoever has an odd grain keeps it until another's remainder is larger by this part of a grain.
/// Otherwise equals would take it from each other whenever their recent use crossed.
constexpr double holders_advantage = 0.1;

class Division {
 public:
  Division(MilliGpus total, std::span<const ShareDemand> claims, MilliGpus grain)
      : claims_(claims), total_(total), left_(total), grain_(grain) {
    for (const auto& claim : claims) {
      left_ = left_of(left_, shares_.emplace_back(std::min(claim.guarantee, claim.demand)));
    }
  }

  /// Those whom an offer satisfies drop out, and what they did not want is offered again.
  void serve(int priority) {
    while (left_ > MilliGpus{}) {
      const auto offers = make_offers(priority);
      bool satisfied_any = false;
      for (const auto& [claim, amount] : offers) {
        if (static_cast<double>(wants(claim).count) > amount) continue;
        give(claim, wants(claim));
        satisfied_any = true;
      }
      if (satisfied_any) continue;
      round_off(offers);
      return;
    }
  }

  std::vector<MilliGpus> shares() && { return std::move(shares_); }

 private:
  struct Offer {
    std::size_t claim;
    /// In thousandths of a GPU.
    double amount;
  };

  [[nodiscard]] MilliGpus wants(std::size_t claim) const {
    return claims_[claim].demand - shares_[claim];
  }

  void give(std::size_t claim, MilliGpus amount) {
    amount = std::min({amount, wants(claim), left_});
    shares_[claim] += amount;
    left_ -= amount;
  }

  [[nodiscard]] std::vector<Offer> make_offers(int priority) const {
    std::vector<Offer> offers;
    double weights = 0;
    for (std::size_t claim = 0; claim < claims_.size(); ++claim) {
      const auto weight = static_cast<double>(claims_[claim].weight);
      if (claims_[claim].priority != priority || wants(claim) == MilliGpus{} || weight == 0)
        continue;
      offers.push_back({claim, weight});
      weights += weight;
    }
    const auto shifted = [&](const Offer& offer) {
      const double due = offer.amount / weights;
      return std::max(due + (due - claims_[offer.claim].recent_use / in_gpus(total_)), 0.0);
    };
    double all_shifted = 0;
    for (const auto& offer : offers) all_shifted += shifted(offer);
    for (auto& offer : offers) {
      const double part = all_shifted > 0 ? shifted(offer) / all_shifted : offer.amount / weights;
      offer.amount = part * static_cast<double>(left_.count);
    }
    return offers;
  }

  void round_off(const std::vector<Offer>& offers) {
    // In millionths of a grain, so that a difference in a double's last place is a tie.
    constexpr std::int64_t fineness = 1'000'000;
    std::vector<std::pair<std::int64_t, std::size_t>> by_remainder;
    for (const auto& [claim, amount] : offers) {
      const auto exact = std::llround(amount / static_cast<double>(grain_.count) * fineness);
      give(claim, grain_ * (exact / fineness));
      const bool has_it = claims_[claim].held > shares_[claim];
      by_remainder.emplace_back(
          -(exact % fineness + (has_it ? std::llround(holders_advantage * fineness) : 0)), claim);
    }
    std::ranges::sort(by_remainder);
    for (const auto& [remainder, claim] : by_remainder) give(claim, grain_);
  }

  std::span<const ShareDemand> claims_;
  MilliGpus total_;
  MilliGpus left_;
  MilliGpus grain_;
  std::vector<MilliGpus> shares_;
};

}  // namespace

std::vector<MilliGpus> fair_shares(MilliGpus total, std::span<const ShareDemand> claims,
                                   MilliGpus grain) {
  std::set<int, std::greater<>> priorities;
  for (const auto& claim : claims) priorities.insert(claim.priority);
  Division division(total, claims, grain);
  for (const int priority : priorities) division.serve(priority);
  return std::move(division).shares();
}

}  // namespace tranche
