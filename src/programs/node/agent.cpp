#include "programs/node/agent.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "device/monitor.h"
#include "http/server.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/process.h"
#include "os/signals.h"
#include "platform/kube/mirror/facts.h"
#include "platform/kube/mirror/mirror.h"
#include "programs/node/freezer.h"
#include "programs/node/kubelet.h"
#include "programs/node/metrics.h"
#include "programs/node/publisher.h"
#include "store/documents.h"

namespace tranche::node {
namespace {

using namespace std::chrono_literals;

constexpr Duration between_steps = 1s;
constexpr Duration between_scans = 400ms;
/// Changes come in bursts, and each step may write to the API server.
constexpr Duration shortest_rest = 50ms;

std::map<int, std::string> pods_of(const std::vector<int>& pids) {
  std::map<int, std::string> pods;
  for (const int pid : pids) {
    auto uid = pod_of_process(pid);
    if (!uid.empty()) pods[pid] = std::move(uid);
  }
  return pods;
}

device::Monitor monitor_for(const Equipment& equipment, NodeManager& manager) {
  std::vector<device::Partitioner> partitioners;
  std::vector<device::MigCard> cards;
  for (const auto& card : equipment.node().cards) {
    const auto& mig =
        cards.emplace_back(equipment.nvml().calls(), cards.size(), equipment.driver());
    partitioners.emplace_back(mig, card, equipment.driver().node_of(card), MigSetting{});
  }
  const auto deliver = [&manager, cards](Sample sample) {
    std::vector<bool> in_mig_mode;
    in_mig_mode.reserve(cards.size());
    for (const auto& card : cards) in_mig_mode.push_back(card.is_on().value_or(false));
    manager.observe(std::move(sample), std::move(in_mig_mode));
  };
  return {equipment.nvml(), std::move(partitioners), {pods_of, deliver}};
}

/// One step brings the cards, the kubelet and the API server up to what the others have said.
class Agent {
 public:
  Agent(const Settings& settings, const Equipment& equipment, NodeManager& manager,
        Volumes* volumes, kube::Api api)
      : settings_(&settings),
        manager_(&manager),
        volumes_(volumes),
        monitor_(monitor_for(equipment, manager)),
        publisher_(settings, std::move(api)),
        devices_(device_plugin(settings, manager)),
        claims_(claims_plugin(settings, manager)),
        mounts_(volumes != nullptr ? volume_plugin(settings, *volumes) : nullptr) {
    if (volumes != nullptr) freezer_.emplace(settings, equipment, manager.bell());
    monitor_.refresh();
  }

  void follow_orders(kube::Api api) {
    leases_.follow(std::move(api),
                   fmt::format("{}?fieldSelector=metadata.name%3D{}",
                               kube::lease_path(settings_->own_space), settings_->name),
                   manager_->bell());
  }

  void step() {
    manager_->check_driver();
    const auto asked_at = os::uptime();
    if (asked_at - scanned_at_ >= between_scans) {
      scanned_at_ = asked_at;
      manager_->note_processes(freezer_ ? freezer_->less_copies(scanner_.scan()) : scanner_.scan());
    }
    tell("list what pods hold", list_holders(*settings_).map([&](auto holders) {
      manager_->note_holders(std::move(holders), asked_at);
    }));
    if (volumes_ == nullptr || !freezer_) {
      tell("report", publisher_.publish_report(manager_->report()));
      return;
    }
    auto& freezer = *freezer_;
    // Long before the first pod: a kubelet that does not know it yet leaves that pod for a minute.
    if (settings_->has_dra) tell("register the DRA driver", claims_->keep_registered());
    take_orders();
    const auto known = manager_->knowledge();
    tend_cards(known);
    tell("register the CSI driver", mounts_->keep_registered());
    if (const auto orders = known.orders) {
      volumes_->obey(*orders);
      if (freezer.obey(known, *orders)) monitor_.hurry();
    }
    tell("report",
         publisher_.publish_report(freezer.added_to(volumes_->added_to(manager_->report()))));
  }

 private:
  /// Once for each new failure.
  void tell(const char* what, const Result<>& done) {
    const auto trouble = done ? "" : done.error().message;
    if (std::exchange(troubles_[what], trouble) != trouble && !done)
      log::warning("cannot {}: {}", what, trouble);
  }

  void take_orders() {
    const auto rival = rival_plugin(*settings_);
    manager_->note_obstacle(
        rival ? std::optional(
                    fmt::format("another device plugin serves NVIDIA's cards there ({})", *rival))
              : std::nullopt);
    leases_.update(lease_);
    // With no Lease it keeps the orders that it had, since its pods are still there.
    if (lease_.empty() || std::exchange(orders_, lease_.begin()->second.orders) == orders_) return;
    tell("read its orders", store::from_document<Orders>(orders_).map(
                                [&](Orders orders) { manager_->obey(std::move(orders)); }));
  }

  void tend_cards(const kube::NodeState& known) {
    if (!known.orders || !known.holders) return;
    const auto tenants = known.tenants();
    const auto settings = known.settings();
    std::string gist;
    for (const auto& each : settings)
      gist += fmt::format("{} {} ", static_cast<int>(each.mode), each.profile);
    monitor_.set_layout(settings);
    monitor_.set_tenants(tenants);
    monitor_.set_watchful(!known.prepared.empty() || !known.holders->empty() ||
                          (!known.orders->cards.empty() && !known.is_set_up()));
    if (std::exchange(layout_, gist) != gist) monitor_.hurry();
    reboot_if_needed(known, tenants);

    // It stays registered when it leaves its pool, so that the kubelet hears that it has nothing.
    serves_ = !known.obstacle && (serves_ || known.is_set_up());
    if (serves_) tell("register the device plugin", devices_->keep_registered());
    const auto ready = known.ready();
    if (!settings_->has_dra || (ready.empty() && !serves_)) return;
    tell("publish its devices", publisher_.publish_devices(ready));
  }

  void reboot_if_needed(const kube::NodeState& known, const std::vector<CardTenants>& tenants) {
    const auto& command = settings_->reboot;
    if (command.empty() || has_rebooted_ || !std::ranges::all_of(tenants, &CardTenants::empty) ||
        std::ranges::none_of(known.sample, device::awaits_a_reset)) {
      return;
    }
    has_rebooted_ = true;
    log::warning("rebooting the node, so that its MIG mode can change");
    auto arguments = command;
    arguments.front() = os::find_program(command.front()).value_or(command.front());
    tell("reboot", os::run(arguments).and_then([](const os::Finished& end) -> Result<> {
      if (end.status == 0) return {};
      return fail(Code::unavailable, "{}", end.output);
    }));
  }

  const Settings* settings_;
  NodeManager* manager_;
  /// Null if it only watches.
  Volumes* volumes_;
  device::Monitor monitor_;
  /// Absent if it only watches.
  std::optional<Freezer> freezer_;
  Publisher publisher_;
  std::unique_ptr<Plugin> devices_;
  std::unique_ptr<Plugin> claims_;
  std::unique_ptr<Plugin> mounts_;
  kube::Mirror<kube::LeaseFacts> leases_;
  kube::Mirror<kube::LeaseFacts>::Map lease_;

  ProcessScanner scanner_;
  Duration scanned_at_{};

  // As they were last seen.
  std::string orders_;
  std::string layout_;
  std::map<std::string, std::string> troubles_;
  bool serves_ = false;
  bool has_rebooted_ = false;
};

}  // namespace

Result<> serve(const Settings& settings) {
  (void)signal(SIGPIPE, SIG_IGN);
  const os::Signals signals(std::array{SIGTERM, SIGINT});
  const auto catalog = TRY(Catalog::built_in());
  const auto equipment = TRY(Equipment::install(settings, catalog));
  const auto manager = TRY(NodeManager::open(settings, equipment));
  auto for_reports = TRY(kube::Api::open(settings.access));
  auto for_orders = TRY(kube::Api::open(settings.access));
  http::Server listener;
  if (settings.metrics)
    TRY(listener.listen_in_the_clear(TRY(http::Address::parse_listen(*settings.metrics))));

  const auto volumes =
      settings.only_watches
          ? nullptr
          : TRY(Volumes::open(settings, equipment.node().cards.size(), manager->bell()));

  // From here on it never returns, since other threads keep using what is on this stack.
  Agent agent(settings, equipment, *manager, volumes.get(), std::move(for_reports));
  agent.follow_orders(std::move(for_orders));
  listener.start([&](const http::Request& /*request*/, const http::Reply& reply) {
    reply([&] {
      return http::Response{200,
                            metrics_of(manager->knowledge(), manager->report()),
                            {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}};
    });
  });
  log::info("looking after {} cards of {}", equipment.node().cards.size(), settings.name);
  while (!os::is_readable(signals.fd(), shortest_rest)) {
    manager->bell().quiet();
    agent.step();
    std::array<pollfd, 2> bells{{{signals.fd(), POLLIN, 0}, {manager->bell().fd(), POLLIN, 0}}};
    poll(bells.data(), bells.size(), static_cast<int>(between_steps.count()));
  }
  log::info("stopping; pods go on");
  _exit(0);
}

}  // namespace tranche::node
