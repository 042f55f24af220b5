#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/quantity.h"

namespace tranche {

/// An OCI image that has been pulled.
struct Image {
  /// "ami-" and the start of `digest`, with its reference mixed in.
  std::string id;
  /// In full: "docker.io/library/debian:12".
  std::string reference;
  std::string digest;
  /// Folders in the server's store of images, from the top one down.
  std::vector<std::string> layers;
  /// NAME=VALUE.
  std::vector<std::string> environment;
  std::string directory;
  /// The N of its glibc 2.N. Absent if it has none.
  std::optional<int> glibc;
  Bytes size;
  Time pulled_at;
};

/// A folder of the host that a container sees.
struct Volume {
  std::string source;
  std::string target;
  bool read_only = false;
};

/// A TCP port of the host that leads to one of an instance's.
struct PublishedPort {
  std::string address;
  int host_port = 0;
  int port = 0;
};

/// Each is for one second, in each direction. 0 is no limit.
struct NetworkLimits {
  std::int64_t megabits = 0;
  std::int64_t packets = 0;

  [[nodiscard]] bool any() const { return megabits > 0 || packets > 0; }
};

/// How many of the host's uids, and gids, stand for those in one owner's containers.
inline constexpr std::uint32_t ids_of_an_owner = 65'536;

/// What an instance, or a job in a container, has around it that a plain job has not.
struct Enclosure {
  /// Absent for a sandbox.
  std::optional<Image> image;
  /// The first of its owner's `ids_of_an_owner`.
  std::uint32_t first_id = 0;
  /// Whether it runs as `first_id` and not as its owner, who is root or has no account.
  bool stands_in = false;
  std::vector<Volume> volumes;
  /// The size of a container's own disk.
  Bytes disk;

  // The rest is empty for a job.
  std::string instance;
  std::string hostname;
  std::vector<PublishedPort> ports;
  NetworkLimits limits;
  /// The host's paths for them.
  std::vector<std::string> local_disks;
  /// As in authorized_keys.
  std::string ssh_keys;
};

}  // namespace tranche
