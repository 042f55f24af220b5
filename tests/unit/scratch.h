#pragma once

#include "os/files.h"
#include "os/secrets.h"

namespace tranche::test {

/// A folder that lasts as long as this does.
struct Scratch {
  Scratch() { std::filesystem::create_directory(path); }
  ~Scratch() { os::remove_tree(path); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  os::Path path = std::filesystem::temp_directory_path() / ("tranche-" + os::random_hex(8));
};

}  // namespace tranche::test
