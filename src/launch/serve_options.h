#pragma once

#include <optional>
#include <string>

#include "os/files.h"

namespace tranche::launch {

/// The flags of `tranche serve`. They override the configuration.
struct ServeOptions {
  std::optional<os::Path> state_dir;
  std::optional<std::string> listen;
  os::Path config;
  /// Empty for the built-in demo.
  std::optional<os::Path> demo;
  std::optional<std::string> database;
  bool kubernetes = false;
};

}  // namespace tranche::launch
