#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "device/driver.h"
#include "platform/local/sandbox/blueprint.h"
#include "platform/local/sandbox/cgroups.h"
#include "platform/local/sandbox/spool.h"

namespace tranche::local {

/// Makes and deletes sandboxes, with conmon and an OCI runtime. Safe to use from any thread.
class Launcher {
 public:
  /// It keeps its files in `folder`.
  static Result<Launcher> open(const os::Path& folder, SandboxOptions options, Spool spool);

  [[nodiscard]] os::Path attempts_folder() const { return folder_ / "attempts"; }
  [[nodiscard]] Bundle bundle_of(const std::string& attempt) const;
  [[nodiscard]] std::vector<Bundle> bundles() const;

  /// Returns a child, which exits once conmon has gone into the background. A `probe` is run with
  /// the job's command as its arguments, in place of `init`.
  ///
  /// A job with a container spec needs a thread of its own, which is left in other namespaces.
  [[nodiscard]] Result<pid_t> launch(const Job& job, const std::optional<os::Path>& probe) const;

  [[nodiscard]] os::Path folder_of(const std::string& instance) const {
    return options_.instances / instance;
  }
  [[nodiscard]] const SandboxOptions& options() const { return options_; }
  /// Lets a process that serves the sandbox outlive the server.
  void shelter(pid_t pid, const Bundle& bundle) const;
  /// Waits for the runtime.
  void destroy(const Bundle& bundle) const;

 private:
  Launcher(os::Path folder, SandboxOptions options, Spool spool)
      : folder_(std::move(folder)), options_(std::move(options)), spool_(std::move(spool)) {}

  [[nodiscard]] std::vector<std::string> conmon_arguments(const Bundle& bundle) const;

  os::Path folder_;
  SandboxOptions options_;
  Spool spool_;
};

}  // namespace tranche::local
