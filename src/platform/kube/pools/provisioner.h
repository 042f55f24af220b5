#pragma once

#include <future>
#include <map>
#include <string>

#include "platform/kube/pools/fleet.h"

namespace tranche::kube {

/// Runs the operator's commands for the nodes that pools have ordered and let go. Each order is
/// committed before its command runs, and a new leader runs it again under the same name.
class Provisioner {
 public:
  /// `settings` must outlive it.
  explicit Provisioner(const Settings& settings) : settings_(&settings) {}

  /// Starts the commands that are due. Call it with a state that is committed.
  void run(const State& state, Time now);

  /// Notes in the pool how its commands have ended.
  void note_ends(Pool& pool, const Fleet& fleet, Time now);

 private:
  struct Command {
    std::future<Result<>> running;
    /// Present once it has ended.
    std::optional<Result<>> outcome;
    Time ended_at;
  };

  using Commands = std::map<std::string, Command>;

  static void keep_up(Commands& commands, const std::vector<std::string>& program,
                      std::map<std::string, Time> Pool::* wanted, const State& state, Time now);

  const Settings* settings_;
  /// By the name of the request or the node.
  Commands provisions_;
  Commands releases_;
};

}  // namespace tranche::kube
