#pragma once

#include <optional>
#include <span>
#include <vector>

#include <tl/expected.hpp>

#include "model/node.h"
#include "model/state.h"
#include "scheduler/options.h"
#include "scheduler/wait.h"

namespace tranche {

/// What is left of a node as a scheduling pass goes down the queue.
///
/// For every card: shares + outside <= usable memory, or it has one whole slice and nothing else.
class Room {
 public:
  /// `node` and `conditions` must outlive it. A whole card is still given out while processes
  /// outside Tranche hold no more than `outside_tolerance` of it.
  Room(const Node& node, std::span<const CardCondition> conditions, Bytes outside_tolerance,
       const State& state);

  /// The options that could serve if every job ended, or what stands in the way of them all.
  [[nodiscard]] tl::expected<std::vector<Option>, WaitCause> usable(
      const Job& job, std::vector<Option> options) const;

  /// Where the request can start now.
  [[nodiscard]] tl::expected<Grant, WaitCause> place(const Request& request,
                                                     std::span<const Option> options) const;

  void take(const Grant& grant);

  /// Keeps later jobs off what `job` waits for, so that it cannot be starved. It picks the cards
  /// that are nearest to having room. Those only get emptier, so the wait ends.
  void keep_for(const Job& job, std::span<const Option> options);

 private:
  struct CardUse {
    Bytes allocated;
    std::optional<JobId> kept_for;
  };
  using Cards = std::vector<std::size_t>;

  [[nodiscard]] Bytes free_on(std::size_t card) const;
  [[nodiscard]] bool is_idle(std::size_t card) const;
  [[nodiscard]] bool has_room(std::size_t card, const Request& request) const;
  [[nodiscard]] std::optional<Cards> choose_cards(const Request& request,
                                                  std::span<const Option> options) const;
  [[nodiscard]] Cards best_linked(const Cards& candidates, std::size_t count) const;
  [[nodiscard]] CardsBusy describe_cards(const Request& request,
                                         std::span<const Option> options) const;
  [[nodiscard]] std::optional<WaitCause> crowds_out_gpu_jobs(const Grant& grant) const;
  [[nodiscard]] Grant full_grant(const Request& request, const Cards& cards) const;

  const Node* node_;
  std::span<const CardCondition> conditions_;
  Bytes outside_tolerance_;
  std::vector<CardUse> cards_;
  MilliCpus free_cpus_;
  Bytes free_memory_;
  /// What jobs with no GPU hold or wait for.
  Grant without_gpu_;
};

}  // namespace tranche
