#include "os/unix_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <cstring>

namespace tranche::os {
namespace {

// Another thread may start a program at any moment, so these are used where the system has them.
#ifdef __linux__
constexpr int closed_at_once = SOCK_CLOEXEC;
constexpr int received_closed = MSG_CMSG_CLOEXEC;
#else
constexpr int closed_at_once = 0;
constexpr int received_closed = 0;
#endif

Result<Fd> socket_at(const Path& path, int type, decltype(&connect) attach) {
  const auto way = TRY(ShortPath::to(path));
  auto fd = make_socket(AF_UNIX, type);
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  way.text.copy(&address.sun_path[0], sizeof address.sun_path - 1);
  if (!fd || attach(fd.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    return cannot("reach {}", path.native());
  }
  return fd;
}

struct Envelope {
  iovec bytes{};
  msghdr header{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(most_descriptors * sizeof(int))> control{};

  Envelope(void* data, std::size_t size, std::size_t descriptors) : bytes{data, size} {
    header.msg_iov = &bytes;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = descriptors == 0 ? 0 : CMSG_SPACE(descriptors * sizeof(int));
  }
};

}  // namespace

Fd make_socket(int family, int type) {
  return closed_at_exec(socket(family, type | closed_at_once, 0));
}

Result<ShortPath> ShortPath::to(const Path& path) {
#ifdef __linux__
  Fd folder(open(path.has_parent_path() ? path.parent_path().c_str() : ".",
                 O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!folder) return cannot("reach {}", path.native());
  auto text = fmt::format("/proc/self/fd/{}/{}", folder.get(), path.filename().native());
  return ShortPath{std::move(folder), std::move(text)};
#else
  return ShortPath{{}, path};
#endif
}

Result<Fd> listen_at(const Path& path, int type, mode_t mode) {
  unlink(path.c_str());
  auto fd = TRY(socket_at(path, type, bind));
  if (chmod(path.c_str(), mode) != 0 || listen(fd.get(), SOMAXCONN) != 0) {
    return cannot("listen on {}", path.native());
  }
  return fd;
}

Result<Fd> connect_to(const Path& path, int type) {
  return socket_at(path, type, connect);
}

Result<std::pair<Fd, Fd>> make_socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | closed_at_once, 0, ends.data()) != 0)
    return cannot("make a pair of sockets");
  // As far as the system allows. A stream in bulk then wakes its reader far less often.
  const int room = 1 << 20;
  for (const int end : ends) setsockopt(end, SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
  return std::pair(closed_at_exec(ends[0]), closed_at_exec(ends[1]));
}

#ifdef __linux__
Result<Peer> peer_of(int socket) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0) {
    return cannot("tell who is calling");
  }
  // With no room, this only says how much it needs.
  size = 0;
  getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, &credentials, &size);
  std::vector<gid_t> groups(size / sizeof(gid_t));
  if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) {
    return cannot("tell the caller's groups");
  }
  return Peer{credentials.uid, credentials.gid, std::move(groups)};
}
#endif

bool send_packet(int socket, std::span<const std::byte> bytes, std::span<const int> descriptors) {
  if (descriptors.size() > most_descriptors) return false;
  Envelope envelope(const_cast<std::byte*>(bytes.data()), bytes.size(), descriptors.size());
  if (cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header)) {
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }
  return sendmsg(socket, &envelope.header, MSG_NOSIGNAL) == std::ssize(bytes);
}

bool receive_packet(int socket, std::span<std::byte> bytes, std::vector<Fd>& descriptors) {
  Envelope envelope(bytes.data(), bytes.size(), most_descriptors);
  auto length = recvmsg(socket, &envelope.header, received_closed);
  // A peer that leaves with a packet of ours unread is reported first, before what it had sent.
  if (length < 0 && errno == ECONNRESET)
    length = recvmsg(socket, &envelope.header, received_closed);
  if (length <= 0) return false;
  if (cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header)) {
    std::vector<int> received((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(received.data(), CMSG_DATA(rights), received.size() * sizeof(int));
    for (const int fd : received) descriptors.emplace_back(fd);
  }
  return length == std::ssize(bytes) && (envelope.header.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) == 0;
}

}  // namespace tranche::os
