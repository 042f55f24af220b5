#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "device/driver.h"
#include "runtime/bundle.h"
#include "runtime/cgroups.h"
#include "runtime/spool.h"

namespace tranche::runtime {

/// The programs that a sandbox is made with, as absolute paths.
struct Tools {
  os::Path oci_runtime;
  os::Path conmon;
  os::Path init;
  os::Path guard;
};

struct SandboxOptions {
  Tools tools;
  Node node;
  device::Driver driver;
  /// Absent where the server is not root.
  std::optional<Cgroups> cgroups;
  /// Keeps the cgroups of two servers apart.
  std::string server_id;
  std::optional<std::vector<os::Path>> trees;
  /// Devices that every job gets, besides its cards.
  std::vector<os::Path> devices;
};

/// Makes and deletes sandboxes, with conmon and an OCI runtime. Safe to use from any thread.
class Launcher {
 public:
  /// It keeps its files in `folder`.
  static Result<Launcher> open(const os::Path& folder, SandboxOptions options, Spool spool);

  [[nodiscard]] Bundle bundle_of(const std::string& attempt) const;
  [[nodiscard]] std::vector<Bundle> bundles() const;

  /// Returns a child, which exits once conmon has gone into the background. A `probe` is run with
  /// the job's command as its arguments, in place of `init`.
  [[nodiscard]] Result<pid_t> launch(const Job& job, const std::optional<os::Path>& probe) const;

  /// Waits for the runtime.
  void destroy(const Bundle& bundle) const;

 private:
  Launcher(os::Path folder, SandboxOptions options, Spool spool)
      : folder_(std::move(folder)), options_(std::move(options)), spool_(std::move(spool)) {}

  [[nodiscard]] Result<> prepare(const Job& job, const Grant& grant, const Bundle& bundle,
                                 const std::optional<os::Path>& probe) const;
  [[nodiscard]] std::vector<std::string> conmon_arguments(const Bundle& bundle) const;

  os::Path folder_;
  SandboxOptions options_;
  Spool spool_;
};

}  // namespace tranche::runtime
