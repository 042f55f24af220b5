#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "api/routes/pulls.h"
#include "api/routes/uploads.h"
#include "api/streams/events.h"
#include "catalog/sizes.h"
#include "config/console_settings.h"
#include "control/round/service.h"
#include "http/server.h"
#include "model/fleet/check.h"
#include "platform/local/sandbox/bundle.h"
#include "platform/local/sandbox/spool.h"
#include "platform/local/storage/kept_files.h"

namespace tranche::api {

/// All that the API reaches. It must outlive the handler.
struct Backend {
  control::Service* service;
  /// Null on a cluster.
  const local::Spool* spool;
  const Catalog* catalog;
  const SizeCatalog* sizes;
  Pulls* pulls;
  /// Null on a cluster.
  Uploads* uploads = nullptr;
  /// Returns once the driver has been asked afresh.
  std::function<void()> look_at_cards;
  /// Where the sockets of a running job are. Empty on a cluster.
  std::function<local::Bundle(const Job&)> bundle_of;
  /// As `Spool::read_log`.
  std::function<Result<launch::LogPart>(const Job&, std::optional<int>, std::uint64_t, std::size_t)>
      read_log;
  /// On a cluster: the namespace and name of the pod of a job's attempt.
  std::function<Pod(const Job&)> pod_of;
  /// If `thorough`, it proves the guard again.
  std::function<std::vector<Check>(bool thorough)> examine;
  /// What this server cannot enforce.
  std::vector<std::string> notices;
  /// It may be called from any thread.
  std::function<bool()> simulated;
  const ConsoleSettings* console = nullptr;
  Events* events = nullptr;
  /// Where it listens on the network.
  std::optional<http::Address> address;
  /// Of each caller.
  int requests_per_second = 0;
  /// Null on a cluster.
  const local::KeptFiles* kept = nullptr;
  /// For something small, where the state folder is full. Empty on a cluster.
  std::function<void()> make_room;

  [[nodiscard]] bool is_cluster() const { return spool == nullptr; }
};

/// The native API, as openapi.json describes it, Outscale's, the console, and instances' web ports.
/// The server must relay the hosts of those, which `is_host_of_a_port` knows.
http::Handler make_handler(const Backend& backend);

bool is_host_of_a_port(std::string_view host);

}  // namespace tranche::api
