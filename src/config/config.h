#pragma once

#include <optional>
#include <string>
#include <vector>

#include "catalog/sizes.h"
#include "config/console_settings.h"
#include "config/kube_settings.h"
#include "config/mail_settings.h"
#include "config/time_zone.h"
#include "control/round/settings.h"
#include "core/json_fwd.h"
#include "core/quantity.h"
#include "http/server.h"
#include "launch/old_logs.h"
#include "os/files.h"

namespace tranche {

/// A MIG setting for the cards that match all that is present.
struct CardRule {
  std::optional<int> index;
  std::optional<std::string> uuid;
  std::optional<std::string> model;
  MigSetting mig;
};

/// deploy/tranche.toml explains each setting.
struct Config {
  std::optional<os::Path> state_dir;
  std::string listen = "127.0.0.1:7447";
  std::optional<http::TlsFiles> tls;
  api::ConsoleSettings console;
  int requests_per_second = 500;
  /// Its own, and those that it names, for a backup.
  std::vector<os::Path> files;

  std::optional<std::string> name;
  std::optional<std::string> zone;
  std::optional<std::string> generation;
  std::optional<MilliCpus> cpus;
  std::optional<Bytes> memory;

  bool close_device_nodes = false;
  control::Settings settings{.calendar = local_calendar()};
  Duration pause_timeout = std::chrono::seconds(30);
  /// A later one overrides an earlier.
  std::vector<CardRule> cards;
  std::optional<std::string> nvml_library;

  std::optional<std::string> oci_runtime;
  std::string conmon = "conmon";
  std::optional<std::vector<os::Path>> trees;
  std::vector<os::Path> devices;
  Bytes log_size = mib(64);
  launch::LogRetention logs;

  std::optional<os::Path> sizes;
  std::vector<os::Path> local_disks;
  std::optional<int> first_container_id;

  /// With only what the operator decides.
  Hypervisor hypervisor;
  bool may_use_kvm = true;

  std::optional<http::Url> webhook;
  MailSettings mail;

  kube::Settings kubernetes;

  /// With no `file` it reads the system's, if that exists and this is to be the system's server.
  static Result<Config> load(const os::Path& file, bool demo);
  /// Every key that `load` reads, with its type and its default, for the reference.
  static Json describe();
  /// `catalog` must outlive them.
  [[nodiscard]] Result<SizeCatalog> load_sizes(const Catalog& catalog) const;
};

}  // namespace tranche
