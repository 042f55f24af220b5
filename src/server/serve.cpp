#include "server/serve.h"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "api/auth/confirmer.h"
#include "api/router/router.h"
#include "core/text.h"
#include "device/driver_files.h"
#include "device/monitor.h"
#include "device/nodes.h"
#include "launch/state_folder.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/secrets.h"
#include "os/signals.h"
#include "platform/local/cards/card_tests.h"
#include "platform/local/cards/guard_proof.h"
#include "platform/local/cards/pacer.h"
#include "platform/local/doctor.h"
#include "platform/local/host.h"
#include "platform/local/sandbox/sandboxes.h"
#include "platform/local/storage/disk_watch.h"
#include "platform/local/vm/loans.h"
#include "platform/local/vm/vm_doctor.h"
#include "server/backup/backups.h"
#include "server/leader_lease.h"
#include "server/startup_gate.h"
#include "server/stores.h"
#include "server/webhook.h"

namespace tranche::server {

using namespace local;
namespace {

constexpr std::chrono::seconds tick{5};

/// All that a server starts from. What is most likely to be wrong is found out first, before
/// anything is written.
struct Setup {
  Config config;
  Catalog catalog;
  os::Path folder;
  os::Fd claim;
  std::optional<http::Address> address;
  device::Nvml nvml;
  local::SandboxOptions sandbox;
  /// One of these two is null, until the lead has been taken.
  std::unique_ptr<LeaderLease> lease;
  std::unique_ptr<store::Store> store;
  std::vector<device::Partitioner> partitioners;
};

Result<> open_store(Setup& setup, const std::optional<std::string>& database, bool demo) {
  const auto& folder = setup.folder;
  const bool has_own = os::is_present(folder / launch::store_name);
  // So that simulated jobs can never be taken for real ones, nor the reverse.
  if (has_own && os::is_present(folder / "demo") != demo) {
    return fail(Code::invalid_state,
                "{} holds the state of {}.\nServe it {} --demo, or choose another --state-dir.",
                folder.native(), demo ? "real cards" : "a demo", demo ? "without" : "with");
  }
  if (has_own && database) {
    return fail(Code::invalid_state,
                "{0} has a SQLite store, which --database would leave behind.\nMove it first: "
                "tranche store move --state-dir {0} --database URL",
                folder.native());
  }
  if (demo) TRY(os::make_own_folder(folder / "demo", 0755));
  if (database) {
    setup.lease = TRY(LeaderLease::open(*database));
  } else {
    setup.store = TRY(open_own_store(folder));
  }
  return {};
}

Result<Setup> set_up(const Options& options, http::Server& listener) {
  Setup setup{TRY(Config::load(options.config, options.demo.has_value())),
              TRY(Catalog::built_in())};
  const auto& config = setup.config;
  setup.config.settings.calendar = os::adopt_time_zone(config.time_zone);
  auto& driver = setup.sandbox.driver;

  std::optional<device::Demo> demo;
  if (options.demo) demo = TRY(device::Demo::load(*options.demo, setup.catalog));
  std::error_code unreadable;
  setup.folder =
      options.state_dir.value_or(config.state_dir.value_or(launch::default_state_folder(!!demo)));
  setup.folder = weakly_canonical(absolute(setup.folder, unreadable), unreadable);
  if (unreadable) {
    return fail(Code::invalid_argument,
                "cannot use the state folder: {}.\nChoose another --state-dir.",
                unreadable.message());
  }
  TRY(launch::check_unclaimed(setup.folder));
  if (!demo) {
    setup.nvml = TRY(device::Nvml::open(config.nvml_library.value_or(driver.nvml_library),
                                        setup.catalog, Loans::node_before(setup.folder)));
    device::find_driver_files(driver, "/", absolute(setup.nvml.library()));
  }
  for (const auto& check : examine_host(config)) {
    if (check.status == Check::Status::failed) return fail(Code::unavailable, "{}", check.message);
  }
  if (config.close_device_nodes && geteuid() != 0) {
    return fail(Code::permission_denied,
                "only root can close the device nodes.\nServe as root, or "
                "remove gpus.close_device_nodes.");
  }
  if (const auto listen = options.listen.value_or(config.listen); listen != "none") {
    setup.address =
        TRY(listener.listen_on_network(TRY(http::Address::parse_listen(listen)), config.tls));
  }

  TRY(load_sizes(config, setup.catalog));
  setup.claim = TRY(launch::claim_state_folder(setup.folder));
  TRY(open_store(setup, database_url(options.database), demo.has_value()));
  note_configuration(setup.folder, config.files, options.demo.value_or(""));
  if (demo) {
    driver = TRY(demo->install(helpers_folder() / "sim", setup.folder / "demo"));
    setup.nvml = TRY(
        device::Nvml::open(driver.nvml_library, setup.catalog, Loans::node_before(setup.folder)));
  }
  driver.minor_of = std::bind_front(&device::Nvml::minor_of, setup.nvml);
  setup.partitioners = TRY(partitioners_for(setup.nvml, driver, config, demo, setup.catalog));
  setup.sandbox.tools = TRY(find_tools(config));
  setup.sandbox.cgroups = TRY(find_cgroups());
  setup.sandbox.node = describe_node(setup.nvml.node(), config, demo);
  if (demo) TRY(demo->survey(setup.sandbox.node.cards, setup.folder / "demo"));
  if (!demo) survey_real_cards(setup.sandbox.node);
  setup.sandbox.node.local_disks = TRY(find_local_disks(config, demo));
  setup.sandbox.instances = setup.folder / "instances";
  setup.sandbox.layers = local::Images(setup.folder / "images").layers_folder();
  setup.sandbox.vm_images = setup.folder / "vm-images";
  setup.sandbox.server_id = os::hash_hex(setup.folder.native()).substr(0, 8);
  setup.sandbox.trees = config.trees;
  setup.sandbox.devices = config.devices;
  const auto cuda = setup.nvml.library().parent_path() / "libcuda.so.1";
  setup.sandbox.cuda_library = os::is_present(cuda) ? cuda : cuda.filename();
  setup.sandbox.pause_timeout = config.pause_timeout;
  return setup;
}

/// Nodes that the server closed are opened again once the setting is gone, and no others.
Result<> keep_device_nodes(const Setup& setup) {
  const auto marker = setup.folder / "device-nodes-are-closed";
  const bool close = setup.config.close_device_nodes;
  if (!os::is_present(marker)) {
    if (!close) return {};
    TRY(os::write_file(marker, ""));
  }
  TRY(set_nodes_closed(setup.sandbox.driver, setup.sandbox.node, close));
  if (!close) os::remove_tree(marker);
  return {};
}

Result<local::Launcher> launcher_for_probe(const Setup& setup, const local::Spool& spool) {
  auto options = setup.sandbox;
  // The probe has no user's environment in which to find a driver that is in an unusual place.
  if (options.driver.search_first.empty()) {
    options.driver.search_first = {"LD_LIBRARY_PATH=" +
                                   setup.nvml.library().parent_path().native()};
  }
  return local::Launcher::open(setup.folder / "probe", std::move(options), spool);
}

std::vector<Check> examine(const Setup& setup, control::Service& service) {
  std::vector<Check> checks;
  for (const auto& group :
       {examine_driver(setup.nvml),
        service.read(examine_service),
        examine_host(setup.config),
        {examine_device_nodes(setup.sandbox.driver), examine_state_folder(setup.folder)}}) {
    checks.insert(checks.end(), group.begin(), group.end());
  }
  return checks;
}

/// With what matters only to some servers, and so is not logged at each start.
std::vector<Check> examine_all(const Setup& setup, control::Service& service) {
  const auto& node = setup.sandbox.node;
  auto checks = examine(setup, service);
  if (auto encoding = examine_video_encoding(node)) checks.push_back(std::move(*encoding));
  std::ranges::move(examine_vms(node, setup.sandbox.driver.sysfs), std::back_inserter(checks));
  return checks;
}

void announce(const Setup& setup, control::Service& service) {
  const auto& node = setup.sandbox.node;
  for (const auto& check : examine(setup, service)) {
    if (check.status != Check::Status::ok) log::warning("{}: {}", check.name, check.message);
  }
  log::info("serving {} ({}) on unix:{}{}",
            counted(node.cards.size(), node.simulated ? "simulated card" : "card"),
            join(node.models(), ", "), (setup.folder / launch::socket_name).native(),
            setup.address ? " and " + setup.address->text() : "");
}

api::Backend backend_of(const Setup& setup, const local::Spool& spool,
                        const local::Launcher& launcher) {
  const auto& node = setup.sandbox.node;
  return {.spool = &spool,
          .catalog = &setup.catalog,
          .bundle_of = [&](const Job& job) { return launcher.bundle_of(job.attempt_id()); },
          .read_log = std::bind_front(&local::Spool::read_log, &spool),
          .notices = std::vector<std::string>(node.only_uid ? 1 : 0, rootless_notice),
          .simulated = [&] { return node.simulated; },
          .console = &setup.config.console,
          .address = setup.address,
          .requests_per_second = setup.config.requests_per_second};
}

/// What is done now and then, outside the rounds.
void keep_up_until_told(Setup& setup, const os::Signals& signals, control::Service& service,
                        api::Uploads& uploads, GuardProof& proof, Probe& probe, Loans& loans) {
  Webhook webhook(service, setup.config.webhook);
  while (!os::is_readable(signals.fd(), tick)) {
    uploads.drop_stale();
    webhook.deliver(signals.fd());
    proof.keep_trying();
    test_condemned_cards(service, probe);
    loans.take_back_strays(service);
    if (const auto kept = keep_device_nodes(setup); !kept) log::warning("{}", kept.error().message);
  }
}

/// It returns only if it cannot start.
Result<> lead(Setup& setup, const os::Signals& signals, http::Server& listener,
              const std::function<void(http::Handler)>& open) {
  const auto& node = setup.sandbox.node;
  const auto sizes = TRY(load_sizes(setup.config, setup.catalog));
  const auto spool = TRY(local::Spool::open(setup.folder, setup.config.log_size));
  Loans loans(setup.folder, node, setup.sandbox.driver);
  setup.sandbox.lender = &loans;
  const auto launcher = TRY(local::Launcher::open(setup.folder / "run", setup.sandbox, spool));
  auto sandboxes = std::make_unique<local::Sandboxes>(launcher, spool);
  if (setup.lease && !TRY(is_first_to_serve(*setup.store, setup.sandbox.server_id)))
    sandboxes->tell_apart_by(setup.sandbox.server_id);
  control::Controller controller(node, setup.config.settings, *setup.store, *sandboxes);
  control::Service service(std::move(controller));
  withhold_local_disks_after_a_restore(service, node);
  condemn_by_kernel_log(service, setup.sandbox.driver.kernel_log, node);
  Probe probe(TRY(launcher_for_probe(setup, spool)), spool);
  GuardProof proof(
      service, probe,
      os::hash_hex(node.driver_version + TRY(os::read_file(setup.sandbox.tools.guard))));
  TRY(keep_device_nodes(setup));

  // From here on it never returns, since the monitor's thread keeps using what is on this stack.
  const device::Monitor monitor(
      setup.nvml, setup.partitioners,
      {[&](const auto& /*pids*/) { return local::owners_of_processes(launcher); },
       [&](Sample sample) { service.observe(std::move(sample)); },
       std::bind_front(&Loans::fault_of, &loans)});
  loans.work_with(monitor);
  monitor.refresh();
  const Pacer pacer(setup.nvml, launcher);
  api::Events events;
  SpaceReserve reserve(setup.folder);
  const control::Service::Hooks hooks{
      [&](int bell, Duration longest) { sandboxes->wait(bell, longest); },
      [&](const control::Controller& each) {
        events.note(each.revisions());
        monitor.set_watchful(each.needs_fresh_samples());
        if (each.awaits_a_sample()) monitor.hurry();
        if (auto tenants = each.tenants()) monitor.set_tenants(std::move(*tenants));
        pacer.set_shares(control::shares_to_pace(each.state(), each.node(), each.settings()));
      },
      [&](control::Controller& /*each*/, Time /*now*/) { reserve.give_if_needed(); }};
  std::jthread deciding([&](const std::stop_token& stopped) { service.run(hooks, stopped); });
  // One round, so that the state is loaded, and one look, so that the cards are cut to suit it.
  (void)service.change([](control::Controller& /*each*/, Time /*now*/) { return Result<>(); });
  monitor.refresh();
  proof.keep_trying();

  const DiskWatch disk_watch(setup.folder, setup.config, launcher, reserve, service);
  const local::KeptFiles kept_files(setup.folder);
  api::Pulls pulls(local::Images(setup.folder / "images"), service);
  auto backend = backend_of(setup, spool, launcher);
  backend.service = &service;
  backend.sizes = &sizes;
  backend.kept = &kept_files;
  backend.make_room = [&] { reserve.give_if_needed(); };
  backend.events = &events;
  backend.pulls = &pulls;
  api::Uploads uploads(setup.sandbox.vm_images, service);
  backend.uploads = &uploads;
  backend.look_at_cards = [&] { monitor.refresh(); };
  backend.examine = [&](bool thorough) {
    if (thorough) proof.prove_again();
    monitor.refresh();
    return examine_all(setup, service);
  };
  open(api::make_handler(backend));
  announce(setup, service);

  const api::Confirmer confirmer(service, setup.config.console);
  keep_up_until_told(setup, signals, service, uploads, proof, probe, loans);
  log::info("stopping; running jobs go on");
  os::remove_tree(setup.folder / launch::socket_name);
  listener.stop();
  deciding.request_stop();
  deciding.join();
  sandboxes.reset();
  setup.lease.reset();
  _exit(0);
}

}  // namespace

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

Result<> serve(const Options& options) {
  prepare_process();
  const os::Signals signals(std::array{SIGTERM, SIGINT});
  StartupGate gate;
  http::Server listener;
  listener.relay_if(api::is_host_of_a_port);
  auto setup = TRY(set_up(options, listener));
  TRY(listener.listen_on_socket(setup.folder / launch::socket_name,
                                setup.sandbox.node.only_uid ? 0600 : 0666));
  if (!setup.lease) {
    return lead(setup, signals, listener,
                [&](http::Handler handler) { listener.start(std::move(handler)); });
  }
  listener.start(std::cref(gate));
  setup.store = TRY(setup.lease->begin(signals.fd()));
  if (!setup.store) _exit(0);
  return lead(setup, signals, listener,
              [&](http::Handler handler) { gate.open(std::move(handler)); });
}

}  // namespace tranche::server
