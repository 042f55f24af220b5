#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "device/gpm_gauge.h"
#include "device/nvml_calls.h"
#include "model/fleet/node.h"
#include "model/fleet/sample.h"
#include "os/files.h"

namespace tranche::device {

/// The cards, as NVML reports them. Any call can hang when a card does.
class Nvml {
 public:
  /// Fails if there is no driver, or no card. `before` is the node as it was before some of its
  /// cards went to VMs, and it stands for the node while the driver lacks any.
  static Result<Nvml> open(const std::string& library, const Catalog& catalog,
                           const std::optional<Node>& before = std::nullopt);

  /// A card cannot leave the driver while a process has the library open. No other thread may be
  /// using it meanwhile, but through `time_by_process` and `minor_of`.
  void close();
  void reopen();
  /// Whether the driver lacks a card, as it does one that a VM has.
  [[nodiscard]] bool is_away(std::size_t card) const;
  [[nodiscard]] int minor_of(const Card& card) const;

  /// A node with only its cards and versions filled in.
  [[nodiscard]] const Node& node() const { return node_; }
  /// For each card that the driver counts but cannot describe, why. These are not in `node()`.
  [[nodiscard]] const std::vector<std::string>& left_out() const { return left_out_; }
  [[nodiscard]] const os::Path& library() const { return library_; }
  [[nodiscard]] std::shared_ptr<const nvml::Calls> calls() const;

  /// Memory and processes, with only what the driver knows of each. `since` is the last look.
  [[nodiscard]] CardSample sample(std::size_t card, Time since) const;
  /// By pid: the percentage of the card's time that each has had, of those that had any. It comes
  /// of a few looks a second, so one answer is rough. Absent if the driver does not say.
  [[nodiscard]] std::optional<std::map<int, int>> time_by_process(std::size_t card,
                                                                  Time since) const;
  /// `tensor_gauge` is the card's own, kept from one call to the next.
  [[nodiscard]] Vitals vitals(std::size_t card, GpmGauge& tensor_gauge) const;
  /// What the slower checks find wrong with the card.
  [[nodiscard]] std::optional<std::string> diagnose(std::size_t card) const;

 private:
  class Queries;

  std::shared_ptr<Queries> calls_;
  Node node_;
  std::vector<std::string> left_out_;
  os::Path library_;
};

}  // namespace tranche::device
