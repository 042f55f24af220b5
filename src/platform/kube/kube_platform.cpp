#include "platform/kube/kube_platform.h"

#include <algorithm>

#include "os/log.h"
#include "os/process.h"
#include "platform/kube/admission/admission_webhook.h"
#include "platform/kube/kube_inventory.h"
#include "platform/kube/mirror/live_link.h"
#include "platform/kube/pod_source.h"
#include "platform/kube/pods/pod_executor.h"
#include "platform/kube/pods/pod_sessions.h"
#include "platform/kube/pods/pod_work.h"
#include "platform/kube/storage/kube_storage.h"

namespace tranche::kube {

namespace {

/// Its jobs would be taken for pods that have been deleted, and its instances' disks left behind.
Result<> check_has_no_local_work(store::Store& store) {
  constexpr const char* mark = "is_of_a_cluster";
  const auto state = TRY(store.load());
  if (state.settings.contains(mark)) return {};
  const auto exists = [](const auto& entry) {
    return entry.second.state != InstanceState::terminated;
  };
  if (!state.jobs.empty() || !state.gpus.empty() || std::ranges::any_of(state.instances, exists)) {
    return fail(
        Code::invalid_state,
        "the store has jobs, instances or flexible GPUs of one server, which cannot move to "
        "a cluster.\nServe it there again, and finish or delete those first.");
  }
  return store.commit(std::vector<Change>{Setting{mark, "true"}});
}

class KubePlatform final : public platform::Platform {
 public:
  KubePlatform(const Config& config, const Catalog& catalog, const os::Path& folder)
      : config_(&config),
        folder_(folder),
        blank_{&config.kubernetes, &catalog, config.settings.only_watches,
               config.settings.share_time, config.pause_timeout},
        inventory_(look_, config.name.value_or("Kubernetes cluster")),
        logs_(blank_, folder / "logs", config.log_size) {}

  Result<> prepare() override {
    TRY(os::make_own_folder(folder_ / "logs", 0700));
    const auto& settings = config_->kubernetes;
    return settings.webhook ? admission_.start(*settings.webhook, config_->tls, settings)
                            : Result<>();
  }

  Result<bool> lead(const platform::Leadership& leadership) override {
    TRY(check_has_no_local_work(*leadership.store));
    TRY(link_.start(config_->kubernetes, leadership.is_sure));
    while (!link_.is_in_touch()) {
      if (os::is_readable(leadership.interrupt, std::chrono::milliseconds(20))) return false;
    }
    // A round that reads the store only at its second try has taken no look, and would take the
    // pods of an empty cache for deleted.
    link_.catch_up(look_.cache, true);
    service_ = leadership.service;
    inventory_.report_on(*service_);
    service_->after_each_round(
        [this, seen = std::optional<std::uint64_t>()](const control::Snapshot& it) mutable {
          const auto changes = it.revisions().changes.at(Change(Job{}).index());
          if (it.is_loaded() && std::exchange(seen, changes) != changes)
            logs_.keep_up_with(it.state());
        });
    leadership.start_rounds();
    return true;
  }

  void wait(int bell, Duration longest) override { link_.wait(bell, longest); }

  void keep_up() override {
    if (os::uptime() < next_sweep_) return;
    next_sweep_ = os::uptime() + std::chrono::minutes(1);
    const launch::LiveJobs live(service_->snapshot()->state());
    launch::delete_old_logs(folder_, {config_->kubernetes.log_time, config_->logs.size}, live,
                            os::now());
    sweep_objects();
  }

  platform::Inventory& inventory() override { return inventory_; }
  platform::Executor& executor() override { return executor_; }
  platform::Sessions& sessions() override { return sessions_; }
  platform::Storage& storage() override { return storage_; }
  platform::WorkloadSource* workload_source() override { return &source_; }

 private:
  void sweep_objects() {
    std::set<std::string> in_use;
    const bool is_known = service_->read([&](const control::Snapshot& it) {
      for (const auto& [id, job] : it.state().jobs) {
        in_use.insert(job.spec.context);
        if (job.has_image() && job.status.attempt) in_use.insert(login_context_of(job));
      }
      for (const auto& [id, instance] : it.state().instances) {
        if (instance.state != InstanceState::terminated) in_use.insert(instance.context);
      }
      return it.is_loaded() && !it.settings().only_watches;
    });
    if (!is_known) return;
    if (const auto swept = sessions_.sweep_contexts(in_use); !swept)
      log::warning("cannot delete the environments of finished jobs: {}", swept.error().message);
    if (const auto swept = storage_.sweep_readers(); !swept)
      log::warning("cannot delete the pods that read files: {}", swept.error().message);
  }

  const Config* config_;
  os::Path folder_;
  /// For other threads, which need only its settings.
  ClusterCache blank_;
  LiveLink link_;
  Look look_{&link_, blank_};
  KubeInventory inventory_;
  PodSource source_{look_};
  PodExecutor executor_{look_};
  PodLogs logs_;
  PodSessions sessions_{blank_, logs_};
  KubeStorage storage_{config_->kubernetes};
  AdmissionWebhook admission_;
  control::Service* service_ = nullptr;
  Duration next_sweep_{};
};

}  // namespace

Result<std::unique_ptr<platform::Platform>> open_platform(Config& config, const Catalog& catalog,
                                                          const os::Path& folder) {
  config.kubernetes.own_pod = os::environment_variable("TRANCHE_POD");
  TRY(Api::open(config.kubernetes.access));
  return std::make_unique<KubePlatform>(config, catalog, folder);
}

}  // namespace tranche::kube
