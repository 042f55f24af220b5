#include "server/serve.h"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "api/auth/group_refresher.h"
#include "api/router/router.h"
#include "api/streams/kept_terminals.h"
#include "control/round/controller.h"
#include "core/text.h"
#include "http/server.h"
#include "launch/state_folder.h"
#include "os/log.h"
#include "os/signals.h"
#include "platform/kube/kube_platform.h"
#include "platform/local/local_platform.h"
#include "server/backup/archive.h"
#include "server/courier.h"
#include "server/leader_lease.h"
#include "server/service_manager.h"
#include "server/startup_gate.h"
#include "server/stores.h"
#include "server/webhook.h"

namespace tranche::server {

namespace {

void prepare_process() {
  umask(022);
  for (const int ignored : {SIGPIPE, SIGXFSZ}) (void)signal(ignored, SIG_IGN);
  // Whoever started it may have left this ignored, and the server reaps its own children.
  (void)signal(SIGCHLD, SIG_DFL);
  // Each arena keeps what its largest report once took, and glibc makes eight for each core.
  mallopt(M_ARENA_MAX, 2);
  // Each waiting caller and each running job takes a descriptor.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

/// The store, the controller and the API, over one platform. It is never destroyed, since threads
/// that cannot be joined use it.
class Server {
 public:
  /// Finds out what is most likely to be wrong, and only then writes anything.
  Result<> open(const launch::ServeOptions& options) {
    config_ = TRY(Config::load(options.config, options.demo.has_value()));
    catalog_ = TRY(Catalog::built_in());
    std::error_code unreadable;
    folder_ = options.state_dir.value_or(
        config_.state_dir.value_or(launch::default_state_folder(options.demo.has_value())));
    folder_ = weakly_canonical(absolute(folder_, unreadable), unreadable);
    if (unreadable) {
      return fail(Code::invalid_argument,
                  "cannot use the state folder: {}.\nChoose another --state-dir.",
                  unreadable.message());
    }
    TRY(launch::check_unclaimed(folder_));
    platform_ =
        TRY(options.kubernetes ? kube::open_platform(config_, catalog_, folder_)
                               : local::open_platform(config_, catalog_, folder_, options.demo));
    listener_.relay_if(api::is_host_of_a_port);
    if (const auto listen = options.listen.value_or(config_.listen); listen != "none")
      address_ =
          TRY(listener_.listen_on_network(TRY(http::Address::parse_listen(listen)), config_.tls));
    TRY(config_.load_sizes(catalog_));
    claim_ = TRY(launch::claim_state_folder(folder_));
    const auto database = database_url(options.database);
    if (database && os::is_present(folder_ / launch::store_name)) {
      return fail(Code::invalid_state,
                  "{0} has a SQLite store, which --database would leave behind.\nMove it first: "
                  "tranche store move --state-dir {0} --database URL",
                  folder_.native());
    }
    // Before the store is made, since this is what marks that as a demo's.
    if (options.demo) TRY(os::make_own_folder(folder_ / "demo", 0755));
    if (database) {
      lease_ = TRY(LeaderLease::open(*database));
    } else {
      store_ = TRY(open_own_store(folder_));
    }
    may_wait_long_ = lease_ || options.kubernetes;
    TRY(platform_->prepare());
    note_configuration(folder_, config_.files, options.demo.value_or(""));
    const auto& fleet = platform_->inventory().fleet();
    const bool has_other_users = fleet.can(Capability::local_callers) && !fleet.only_uid;
    return listener_.listen_on_socket(folder_ / launch::socket_name, has_other_users ? 0666 : 0600);
  }

  /// It returns only if it cannot start.
  Result<> run(const os::Signals& signals) {
    if (may_wait_long_) listener_.start(std::cref(gate_));
    if (lease_) store_ = TRY(lease_->begin(signals.fd()));
    if (!store_) _exit(0);
    const auto sizes = TRY(config_.load_sizes(catalog_));
    control::Controller controller(platform_->inventory().fleet(), config_.settings, *store_,
                                   platform_->executor());
    control::Service service(controller, *platform_);
    service.after_each_round([this](const control::Snapshot& snapshot) {
      events_.note(snapshot.revisions());
      is_simulated_ = snapshot.node().simulated;
    });
    Courier courier(service, config_);
    std::jthread deciding;
    const auto start_rounds = [&] {
      deciding = std::jthread(std::bind_front(&control::Service::run, &service));
      (void)service.change([](const auto&... /*any*/) { return std::vector<Change>(); });
    };
    const auto is_sure = [this] { return !lease_ || lease_->is_sure(); };
    if (!TRY(platform_->lead(
            {store_.get(), lease_ != nullptr, is_sure, signals.fd(), &service, start_rounds})))
      _exit(0);

    // From here on it never returns, since other threads keep using what is on this stack.
    api::Pulls pulls(platform_->storage(), service);
    api::KeptTerminals terminals;
    const api::Backend backend{.service = &service,
                               .platform = platform_.get(),
                               .catalog = &catalog_,
                               .sizes = &sizes,
                               .pulls = &pulls,
                               .simulated = [this] { return is_simulated_.load(); },
                               .console = &config_.console,
                               .events = &events_,
                               .terminals = &terminals,
                               .address = address_,
                               .requests_per_second = config_.requests_per_second};
    gate_.open(api::make_handler(backend));
    if (!may_wait_long_) listener_.start(std::cref(gate_));
    announce(service.snapshot()->node());
    manager_.report_ready();
    courier.start();
    const api::GroupRefresher refresher(service, config_.console);
    for (Webhook webhook(service, config_.webhook); !os::is_readable(signals.fd(), tick);) {
      webhook.deliver(signals.fd());
      platform_->keep_up();
    }

    log::info("stopping; running jobs go on");
    os::remove_tree(folder_ / launch::socket_name);
    listener_.stop();
    courier.stop();
    deciding = {};
    platform_->close();
    give_up_lead();
    _exit(0);
  }

  void give_up_lead() {
    if (lease_) lease_->end();
  }

 private:
  static constexpr std::chrono::seconds tick{5};

  void announce(const Node& node) const {
    log::info("serving {} ({}) on unix:{}{}",
              counted(node.cards.size(), node.simulated ? "simulated card" : "card"),
              node.cards.empty() ? node.name : join(node.models(), ", "),
              (folder_ / launch::socket_name).native(), address_ ? " and " + address_->text() : "");
  }

  ServiceManager manager_;
  Config config_;
  Catalog catalog_;
  os::Path folder_;
  os::Fd claim_;
  std::unique_ptr<platform::Platform> platform_;
  /// Null with SQLite, which has one server.
  std::unique_ptr<LeaderLease> lease_;
  std::unique_ptr<store::Store> store_;
  std::optional<http::Address> address_;
  /// For the lead or for an API server. Callers are then told so, and otherwise wait a moment.
  bool may_wait_long_ = false;
  StartupGate gate_;
  http::Server listener_;
  api::Events events_;
  std::atomic<bool> is_simulated_ = false;
};

}  // namespace

Result<> serve(const launch::ServeOptions& options) {
  prepare_process();
  const os::Signals signals(std::array{SIGTERM, SIGINT});
  static auto& server = *new Server;
  TRY(server.open(options));
  auto failure = server.run(signals);
  server.give_up_lead();
  return failure;
}

}  // namespace tranche::server
