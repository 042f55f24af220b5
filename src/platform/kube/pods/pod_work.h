#pragma once

// What runs in a pod of Tranche's own, as whom, and among which files.

#include "config/kube_settings.h"
#include "core/json_fwd.h"
#include "model/fleet/report.h"
#include "model/jobs/job.h"

namespace tranche::kube {

/// In Tranche's own image.
inline constexpr const char* installed_init = "/usr/lib/tranche/tranche-init";

/// `init` cannot be put before an entry point that only the nodes know.
bool is_led_by_init(const JobSpec& spec);
/// Whether its node keeps what it writes outside its volumes.
bool has_its_files_kept(const Job& job);

/// With no name.
Json volume_for(const VolumeOrder& order, bool is_read_only);

/// Empty where it is the image's own.
std::string starting_folder_of(const Job& job, const Settings& settings);

/// The name of the Secret that holds that context.
inline std::string secret_of(const std::string& context) {
  return "context-" + context;
}

/// The login with which its image is pulled is kept as a context of this name would be.
inline std::string login_context_of(const Job& job) {
  return "login-" + job.attempt_id();
}

/// Adds the image, the command, the user, the volumes and the init containers to a pod's `spec` and
/// its main `container`.
void add_work(Json& spec, Json& container, const Job& job, const Settings& settings);

}  // namespace tranche::kube
