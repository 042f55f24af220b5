#pragma once

// The packets between `tranche run` and a job's `init`, on a socket of that job:
//
//   run  -> init   Hello, with the caller's descriptors
//   init -> run    started, with the terminal's master if the job has one
//   run  -> init   signal, any number of times
//   init -> run    stopped, any number of times; told, if `init` was told to end; then exited
//
// If `run` goes away first, the command gets SIGHUP.
//
// `tranche exec` does the same on the job's other socket, after an Exec.

#include <array>
#include <cstdint>
#include <span>

#include "os/unix_socket.h"

namespace tranche::launch {

struct Hello {
  /// Standard input and output are both a terminal, so the job gets one of its own.
  bool interactive = false;
  /// The terminal's settings are the ones that a command should start with.
  bool in_foreground = false;
  /// The number that each descriptor sent has in the caller. The first three are 0, 1 and 2.
  std::array<std::int32_t, os::most_descriptors> numbers{};
};

/// With one descriptor: a file that holds a Context, of which the command and variables are used.
struct Exec {
  std::uint8_t version = 1;
};

/// In place of an Exec, with one descriptor: a stream socket that speaks frames.h. It is known by
/// its size.
struct Door {
  std::uint16_t version = 1;
};

struct Notice {
  enum class Kind : std::uint8_t { started, signal, stopped, exited, told };
  Kind kind = Kind::started;
  /// A signal, or the exit status.
  std::int32_t value = 0;
};

template <typename Packet>
bool send(int socket, const Packet& packet, std::span<const int> descriptors = {}) {
  return os::send_packet(socket, std::as_bytes(std::span(&packet, 1)), descriptors);
}

template <typename Packet>
bool receive(int socket, Packet& packet, std::vector<os::Fd>& descriptors) {
  return os::receive_packet(socket, std::as_writable_bytes(std::span(&packet, 1)), descriptors);
}

}  // namespace tranche::launch
