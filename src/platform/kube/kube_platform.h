#pragma once

#include <memory>

#include "config/config.h"
#include "platform/platform.h"

namespace tranche::kube {

/// The GPUs of a Kubernetes cluster. It adds to `config` what follows from that. That and `catalog`
/// must outlive it.
Result<std::unique_ptr<platform::Platform>> open_platform(Config& config, const Catalog& catalog,
                                                          const os::Path& folder);

}  // namespace tranche::kube
