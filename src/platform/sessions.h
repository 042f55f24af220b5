#pragma once

#include <optional>
#include <string>

#include "launch/log_file.h"
#include "model/jobs/job.h"
#include "os/files.h"

namespace tranche::platform {

/// Where callers leave their environments for `init`. The server never reads one back.
class Contexts {
 public:
  virtual ~Contexts() = default;

  /// Keeps what a caller on another machine has sent, and returns its id.
  virtual Result<std::string> save(const Caller& caller, std::string_view bytes) = 0;
  /// False for any text that is not the id of one of that caller's.
  [[nodiscard]] virtual bool owns(const Caller& caller, const std::string& id) const = 0;
  virtual void discard(const std::string& id) = 0;
};

/// For callers who are on the machine, and hand `init` their own files and descriptors. It comes
/// with `Capability::local_callers`.
class LocalCallers {
 public:
  virtual ~LocalCallers() = default;

  /// Makes an empty context that only `owner` can open, and returns its id and its path.
  virtual Result<std::pair<std::string, os::Path>> stage(const UnixIdentity& owner) = 0;
  /// Where the `tranche run` of a running job hands over its descriptors.
  [[nodiscard]] virtual os::Path socket_of(const Job& job) const = 0;
  /// Where its owner runs further commands, with no help from the server.
  [[nodiscard]] virtual os::Path exec_socket_of(const Job& job) const = 0;
};

enum class VmChannel : std::uint8_t { console, vnc, ssh };

/// The ways into running work.
class Streams {
 public:
  virtual ~Streams() = default;

  /// A socket to its `init`, which speaks launch/frames.h. It fails as `unavailable` while that is
  /// still starting.
  virtual Result<os::Fd> open_stream(const Job& job) = 0;
  /// What `init` has had to say so far. May be empty.
  [[nodiscard]] virtual std::string messages_of(const Job& job) const = 0;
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
  /// Likewise, of all a job's parts as they wrote it, with a rank before each line.
  virtual Result<launch::LogPart> read_merged_log(const Job& first, std::optional<int> attempt,
                                                  std::uint64_t offset, std::size_t most) {
    return read_log(first, attempt, offset, most);
  }
  /// Where its command starts. Empty if only its image knows.
  [[nodiscard]] virtual std::string starting_folder(const Job& job) const = 0;
  /// Whether `init` stands above its command, and so can give it a stream and an environment.
  [[nodiscard]] virtual bool has_init(const JobSpec& /*spec*/) const { return true; }

  virtual Contexts& contexts() = 0;
  virtual Streams& streams() = 0;
  virtual LocalCallers* local_callers() { return nullptr; }
};

}  // namespace tranche::platform
