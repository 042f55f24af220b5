#pragma once

#include <functional>
#include <optional>
#include <string>

#include "launch/exec.h"
#include "launch/log_file.h"
#include "model/jobs/job.h"
#include "os/files.h"

namespace tranche::platform {

/// The files in which callers leave their environments for `init`. The server never reads one.
/// It comes with `Capability::local_callers`.
class Contexts {
 public:
  virtual ~Contexts() = default;

  /// Makes an empty one that only `owner` can open, and returns its id and its path.
  virtual Result<std::pair<std::string, os::Path>> stage(const UnixIdentity& owner) = 0;
  /// False for any text that is not the id of one of that user's.
  [[nodiscard]] virtual bool owns(std::uint32_t uid, const std::string& id) const = 0;
  virtual void discard(const std::string& id) = 0;
  /// Where the `tranche run` of a running job hands over its descriptors.
  [[nodiscard]] virtual os::Path socket_of(const Job& job) const = 0;
};

enum class VmChannel : std::uint8_t { console, vnc, ssh };

/// The ways into running work. It comes with `Capability::exec`.
class Streams {
 public:
  virtual ~Streams() = default;

  /// Where its owner runs further commands, with no help from the server.
  [[nodiscard]] virtual os::Path exec_socket_of(const Job& job) const = 0;
  /// What `init` has had to say so far. May be empty.
  [[nodiscard]] virtual std::string messages_of(const Job& job) const = 0;
  /// Runs a command at a terminal whose bytes are on `stream`, until it or the caller has gone.
  virtual void serve_terminal(const Job& job, const launch::ExecOrder& order, const os::Fd& stream,
                              const std::function<void()>& note_typing) = 0;
  /// Empty if nothing answers on that TCP port.
  virtual os::Fd dial(const Job& run, int port) = 0;
  virtual Result<os::Fd> open(const Job& run, VmChannel channel) = 0;
};

/// Bytes to and from work, which are no part of the state. Any thread may use it.
class Sessions {
 public:
  virtual ~Sessions() = default;

  /// Of one attempt, or else of all, one after another. Empty for a job that has not started.
  virtual Result<launch::LogPart> read_log(const Job& job, std::optional<int> attempt,
                                           std::uint64_t offset, std::size_t most) = 0;
  /// What its owner types, before "-- COMMAND", to run something in it.
  [[nodiscard]] virtual std::string exec_command(const Job& job) const = 0;

  virtual Contexts* contexts() { return nullptr; }
  virtual Streams* streams() { return nullptr; }
};

}  // namespace tranche::platform
