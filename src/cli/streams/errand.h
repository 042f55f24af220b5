#pragma once

#include "cli/streams/stream_line.h"

namespace tranche::cli {

/// A running job, or an instance's run, that the caller may enter.
struct Entry {
  std::string job;
  int attempt = 1;
  bool in_container = false;
  /// The caller's own on the server.
  std::string shell;
  /// Empty unless descriptors can be handed to it there.
  std::string socket;

  /// A new command in it.
  [[nodiscard]] Joining for_command(std::vector<std::string> command) const;
};

struct Work {
  /// "jobs" or "instances".
  const char* kind = "";
  /// Or is paused. If not, only what it has left can be had.
  bool runs = false;
  /// As the API gives it.
  Json view;
};

/// The job of that name or id, or else the instance. One that runs comes before one that does not.
Result<Work> find_work(Session& session, const std::string& name);

/// `kind` is "jobs" or "instances". It wakes an instance that sleeps, and waits for that.
Result<Entry> enter(Session& session, const char* kind, const std::string& name);

/// Has `talk` speak with one of `init`'s errands, on a socket that is its input and output. What
/// the errand writes as an error is the failure. Ctrl-C cuts both short, and is a failure too.
Result<> run_errand(Session& session, Joining joining,
                    const std::function<Result<>(int socket)>& talk);

}  // namespace tranche::cli
