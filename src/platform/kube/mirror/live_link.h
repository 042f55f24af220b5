#pragma once

#include <memory>

#include "os/clock.h"
#include "platform/kube/mirror/cluster_link.h"
#include "platform/kube/mirror/mirror.h"

namespace tranche::kube {

/// The link to a real API server. It must last as long as the process.
class LiveLink final : public ClusterLink {
 public:
  /// Nothing is written while `may_write` is false.
  Result<> start(const Settings& settings, std::function<bool()> may_write);
  /// Sleeps until a look is due, `bell` is readable, or `longest` has passed.
  void wait(int bell, Duration longest);

  bool catch_up(ClusterCache& cache, bool is_first) override;
  void look_again() override { has_news_ = true; }
  void write(const std::vector<Write>& writes, std::vector<Call> events) override;
  void hold() override;
  std::optional<Result<>> outcome_of(const std::string& key) override {
    return writer_->outcome_of(key);
  }
  [[nodiscard]] bool is_in_touch() const override;
  [[nodiscard]] Duration uptime() const override { return os::uptime(); }

 private:
  struct Heard {
    Time renewed_at;
    Duration at{};
  };

  void listen_for_reports(ClusterCache& cache);

  std::unique_ptr<Writer> writer_;
  os::Bell bell_;
  Mirror<SpaceFacts> spaces_;
  Mirror<NodeFacts> nodes_;
  Mirror<LeaseFacts> leases_;
  Mirror<PodFacts> pods_;
  std::map<std::string, Heard> heard_;
  // By the machine's uptime.
  Duration looking_since_{};
  Duration not_before_{};
  Duration not_after_{};
  bool has_news_ = true;
};

}  // namespace tranche::kube
