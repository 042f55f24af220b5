#pragma once

#include "platform/kube/mirror/cluster_link.h"
#include "platform/kube/pools/node_state.h"
#include "tests/simulation/world.h"

namespace tranche::simulation {

/// An API server, its scheduler, and two nodes of two cards, each with a kubelet and the real
/// `NodeState`. Only the second has claims. Watches lag, writes fail, and the server may die on
/// either side of each.
class Kubernetes final : public kube::ClusterLink {
 public:
  static constexpr const char* model = "nvidia-a100-40gb";
  /// Of the project that people's pods belong to.
  static constexpr int most_gpus = 3;

  Kubernetes(Dice& dice, store::Store& store, std::function<void()> may_crash);

  bool catch_up(kube::ClusterCache& cache, bool is_first) override;
  void look_again() override {}
  void write(const std::vector<kube::Write>& writes, std::vector<kube::Call> events) override;
  void hold() override {}
  std::optional<Result<>> outcome_of(const std::string& key) override;
  [[nodiscard]] bool is_in_touch() const override { return true; }
  [[nodiscard]] Duration uptime() const override { return now.time_since_epoch(); }

  // What people do.
  void create_pods(int count);
  void delete_a_pod();

  /// Some of what the scheduler and the kubelets have to do gets done, and some pods end.
  void go_on();
  /// It knows of no write.
  void note_new_leader() { outcomes_.clear(); }

  /// People's, and Tranche's own, that have not ended.
  [[nodiscard]] std::size_t live_pods() const;
  /// By attempt: how each of Tranche's own pods exited by itself.
  [[nodiscard]] const std::map<std::string, int>& exits() const { return exits_; }
  [[nodiscard]] std::int64_t pods_run() const { return pods_run_; }
  [[nodiscard]] bool runs(const std::string& pod_uid) const;

  Time now{std::chrono::sys_days(std::chrono::year(2026) / 5 / 31)};
  bool is_unreliable = true;

 private:
  struct Machine {
    Json object;
    Json lease;
    kube::NodeState state;
  };

  void create(Json pod, const std::string& space);
  void make(const kube::Call& call);
  void check_was_admitted(const Json& pod);
  static void report(Machine& machine);
  bool start(Json& pod, Machine& machine);
  void end(Json& pod, int status);

  Dice* dice_;
  store::Store* store_;
  std::function<void()> may_crash_;
  std::map<std::string, Machine> machines_;
  /// By path.
  std::map<std::string, Json> pods_;
  std::set<std::string> claims_;
  std::set<std::string> ever_made_;
  std::map<std::string, int> exits_;
  std::map<std::string, Result<>> outcomes_;

  int serial_ = 0;
  std::int64_t pods_run_ = 0;
};

}  // namespace tranche::simulation
