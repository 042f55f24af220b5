#pragma once

#include <optional>
#include <string>

#include "os/files.h"

namespace tranche::server {

/// The flags of `tranche serve`. They override the configuration.
struct Options {
  std::optional<os::Path> state_dir;
  std::optional<std::string> listen;
  os::Path config;
  /// Empty for the built-in demo.
  std::optional<os::Path> demo;
  std::optional<std::string> database;
  bool kubernetes = false;
};

/// Serves until SIGTERM or SIGINT, and then ends the process. Jobs go on without it.
/// It returns only if it cannot start.
Result<> serve(const Options& options);

/// The same, for the GPUs of a Kubernetes cluster.
Result<> serve_cluster(const Options& options);

/// What either does to its process first.
void prepare_process();

}  // namespace tranche::server
