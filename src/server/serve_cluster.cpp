#include <array>
#include <csignal>

#include "api/auth/confirmer.h"
#include "api/router/router.h"
#include "launch/state_folder.h"
#include "os/log.h"
#include "os/process.h"
#include "os/signals.h"
#include "platform/kube/admission/admission_webhook.h"
#include "platform/kube/kube_platform.h"
#include "platform/kube/pods/pod_logs.h"
#include "platform/local/doctor.h"
#include "platform/local/host.h"
#include "platform/local/storage/disk_watch.h"
#include "server/leader_lease.h"
#include "server/serve.h"
#include "server/startup_gate.h"
#include "server/stores.h"
#include "server/webhook.h"

namespace tranche::server {

using namespace local;
using kube::AdmissionWebhook;
namespace {

constexpr std::chrono::seconds replica_tick{5};
constexpr int ticks_between_sweeps = 12;

/// All that a replica has before it leads. Threads use it until the process ends.
struct Replica {
  Config config;
  Catalog catalog;
  os::Path folder;
  os::Fd claim;
  std::optional<http::Address> address;
  /// Null with SQLite, which has one replica.
  std::unique_ptr<LeaderLease> lease;
  StartupGate gate;
  http::Server listener;
  AdmissionWebhook admission;
};

Result<> set_up_replica(Replica& it, const Options& options) {
  it.config = TRY(Config::load(options.config, false));
  it.catalog = TRY(Catalog::built_in());
  auto& config = it.config;
  config.settings.calendar = os::adopt_time_zone(config.time_zone);
  config.settings.policy.pause = false;
  config.kubernetes.own_pod = os::environment_variable("TRANCHE_POD");
  TRY(kube::Api::open(config.kubernetes.access));
  it.folder =
      options.state_dir.value_or(config.state_dir.value_or(launch::default_state_folder(false)));
  it.claim = TRY(launch::claim_state_folder(it.folder));
  if (const auto url = database_url(options.database)) it.lease = TRY(LeaderLease::open(*url));
  if (const auto listen = options.listen.value_or(config.listen); listen != "none") {
    it.address =
        TRY(it.listener.listen_on_network(TRY(http::Address::parse_listen(listen)), config.tls));
  }
  TRY(it.listener.listen_on_socket(it.folder / launch::socket_name, 0600));
  it.listener.start(std::cref(it.gate));
  if (!config.kubernetes.webhook) return {};
  return it.admission.start(*config.kubernetes.webhook, config.tls, config.kubernetes.access);
}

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

constexpr int jobs_to_recall = 10'000;

/// It returns only if it cannot start.
Result<> lead_cluster(Replica& it, store::Store& store, const os::Signals& signals) {
  TRY(check_has_no_local_work(store));
  TRY(os::make_own_folder(it.folder / "logs", 0700));
  const auto& config = it.config;
  const auto sizes = TRY(load_sizes(config, it.catalog));
  auto latest = TRY(store.find_jobs({.with_finished = true, .limit = jobs_to_recall}));
  const kube::ClusterCache blank{&config.kubernetes, &it.catalog, config.settings.only_watches};
  // From here on it never returns, since other threads keep using what is on this stack.
  const auto platform =
      TRY(kube::KubePlatform::start(blank, [&] { return !it.lease || it.lease->is_sure(); }));
  if (!platform->wait_until_listed(signals.fd())) _exit(0);
  platform->recall(std::exchange(latest, {}));
  const Node cluster{.name = config.name.value_or("Kubernetes cluster"),
                     .zone = "local",
                     .generation = "v5",
                     .is_cluster = true};
  control::Service service(
      control::Controller(cluster, config.settings, store, platform->runtime()));
  kube::PodLogs logs(blank, it.folder / "logs", config.log_size);
  auto hooks = platform->hooks();
  std::atomic<bool> simulated = false;
  api::Events events;
  std::optional<std::uint64_t> changes_of_jobs;
  hooks.settled = [&, act = hooks.settled](const control::Controller& controller) {
    simulated = controller.node().simulated;
    events.note(controller.revisions());
    act(controller);
    if (const auto changes = controller.revisions().changes.at(Change(Job{}).index());
        controller.is_loaded() && std::exchange(changes_of_jobs, changes) != changes)
      logs.keep_up_with(controller.state());
  };
  std::jthread deciding([&](const std::stop_token& stopped) { service.run(hooks, stopped); });
  (void)service.change([](control::Controller& /*each*/, Time /*now*/) { return Result<>(); });

  api::Pulls pulls(std::nullopt, service);
  const api::Backend backend{
      .service = &service,
      .catalog = &it.catalog,
      .sizes = &sizes,
      .pulls = &pulls,
      // Each node reports by itself.
      .look_at_cards = [] {},
      .read_log = std::bind_front(&kube::PodLogs::read, &logs),
      .pod_of = [&](const Job& job) { return blank.name_of_pod(job); },
      .examine =
          [&](bool /*thorough*/) {
            return service.read(std::bind_front(examine_cluster, platform->is_in_touch()));
          },
      .simulated = [&] { return simulated.load(); },
      .console = &config.console,
      .events = &events,
      .address = it.address,
      .requests_per_second = config.requests_per_second};
  it.gate.open(api::make_handler(backend));
  log::info("serving the cluster on unix:{}{}", (it.folder / launch::socket_name).native(),
            it.address ? " and " + it.address->text() : "");

  Webhook webhook(service, config.webhook);
  const api::Confirmer confirmer(service, config.console);
  for (int ticks = 0; !os::is_readable(signals.fd(), replica_tick);
       ticks = (ticks + 1) % ticks_between_sweeps) {
    webhook.deliver(signals.fd());
    if (ticks == 0)
      delete_old_logs(it.folder, {config.kubernetes.log_time, config.logs.size}, service);
  }
  log::info("stopping; pods go on");
  it.listener.stop();
  deciding.request_stop();
  deciding.join();
  if (it.lease) it.lease->end();
  _exit(0);
}

}  // namespace

Result<> serve_cluster(const Options& options) {
  prepare_process();
  const os::Signals signals(std::array{SIGTERM, SIGINT});
  // It is never destroyed, since threads that cannot be joined may have begun to use it.
  static auto& replica = *new Replica;
  TRY(set_up_replica(replica, options));
  const auto store =
      TRY(replica.lease ? replica.lease->begin(signals.fd()) : open_own_store(replica.folder));
  if (!store) _exit(0);
  return lead_cluster(replica, *store, signals);
}

}  // namespace tranche::server
