#pragma once

// What runs in a pod of Tranche's own, as whom, and among which files.

#include "config/kube_settings.h"
#include "core/json_fwd.h"
#include "model/jobs/job.h"

namespace tranche::kube {

inline constexpr const char* main_container = "main";

/// Only a node knows an image's entry point, so `init` cannot be put before one.
bool is_led_by_init(const JobSpec& spec);

/// Empty where it is the image's own.
std::string starting_folder_of(const Job& job, const Settings& settings);

/// The name of the Secret that holds that context.
inline std::string secret_of(const std::string& context) {
  return "context-" + context;
}

/// Adds the image, the command, the user, the volumes and the init containers to a pod's `spec` and
/// its main `container`.
void add_work(Json& spec, Json& container, const Job& job, const Settings& settings);

}  // namespace tranche::kube
