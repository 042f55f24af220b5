#pragma once

#include <set>
#include <string>
#include <vector>

#include "cli/parser/session.h"
#include "core/quantity.h"

namespace tranche::cli {

/// Keeps up with a job, or an instance's run, for somebody who is attached to it. It has a line of
/// its own to the server, so another thread may be given it.
class JobWatcher {
 public:
  JobWatcher(Session session, std::string job)
      : session_(std::move(session)), job_(std::move(job)) {}

  /// Asks the server, and returns what has not been told yet.
  std::vector<std::string> news(const http::RequestLimits& limits);
  /// The alerts among that.
  [[nodiscard]] const std::set<std::string>& told() const { return told_; }

  // As of the last news. One that sleeps was idle, and has not been woken.
  [[nodiscard]] bool is_paused() const { return is_paused_; }
  [[nodiscard]] bool was_idle() const { return was_idle_; }
  [[nodiscard]] bool sleeps() const { return sleeps_; }

  void wake();
  [[nodiscard]] const std::string& job() const { return job_; }

 private:
  /// Not an object if there was no answer.
  Json ask(const char* method, const http::Target& target, const http::RequestLimits& limits);

  Session session_;
  std::string job_;
  std::set<std::string> told_;
  /// The first line of what it was last told of a pause.
  std::string notice_;
  bool is_paused_ = false;
  bool was_idle_ = false;
  bool sleeps_ = false;
};

}  // namespace tranche::cli
