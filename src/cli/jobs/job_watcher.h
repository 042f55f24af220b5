#pragma once

#include <set>
#include <string>
#include <vector>

#include "cli/parser/session.h"
#include "core/quantity.h"

namespace tranche::cli {

/// Keeps up with a job, or an instance's run, for somebody who is attached to it. Keys and signals
/// wait for its calls, so a slow server is soon given up on.
class JobWatcher {
 public:
  JobWatcher(Session& session, std::string job) : session_(&session), job_(std::move(job)) {}

  /// Asks the server, and returns what has not been told yet.
  std::vector<std::string> news();
  /// The alerts among that.
  [[nodiscard]] const std::set<std::string>& told() const { return told_; }

  // As of the last news. One that sleeps was idle, and has not been woken.
  [[nodiscard]] bool is_paused() const { return is_paused_; }
  [[nodiscard]] bool was_idle() const { return was_idle_; }
  [[nodiscard]] bool sleeps() const { return sleeps_; }

  void wake();

 private:
  /// Not an object if there was no answer.
  Json ask(const char* method, const http::Target& target, Duration longest);

  Session* session_;
  std::string job_;
  std::set<std::string> told_;
  /// The first line of what it was last told of a pause.
  std::string notice_;
  bool is_paused_ = false;
  bool was_idle_ = false;
  bool sleeps_ = false;
};

}  // namespace tranche::cli
