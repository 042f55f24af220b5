#pragma once

#include <span>
#include <vector>

#include "core/result.h"
#include "os/fd.h"
#include "os/files.h"

namespace tranche::os {

/// A socket's address takes 107 bytes. This leads to the same place by way of its folder's
/// descriptor, which makes any path short enough.
struct ShortPath {
  Fd folder;
  std::string text;

  static Result<ShortPath> to(const Path& path);
};

/// It is closed at an exec.
Fd make_socket(int family, int type);

// `type` is SOCK_STREAM or SOCK_SEQPACKET. Paths may be longer than a socket address.

/// Replaces what is at `path`.
Result<Fd> listen_at(const Path& path, int type, mode_t mode);

/// On failure, `errno` says why.
Result<Fd> connect_to(const Path& path, int type);

/// The two ends of a stream, each of which reads and writes.
Result<std::pair<Fd, Fd>> make_socket_pair();

struct Peer {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
};

/// Who the other end was when it connected.
Result<Peer> peer_of(int socket);

/// The kernel passes no more than this in one packet.
inline constexpr std::size_t most_descriptors = 253;

bool send_packet(int socket, std::span<const std::byte> bytes,
                 std::span<const int> descriptors = {});

/// False unless a packet of just that size arrived.
bool receive_packet(int socket, std::span<std::byte> bytes, std::vector<Fd>& descriptors);

}  // namespace tranche::os
