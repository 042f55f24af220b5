#pragma once

#include <memory>

#include "config/config.h"
#include "platform/platform.h"

namespace tranche::local {

/// This machine, or with `demo` its stand-in, which is the built-in one if that is empty. What is
/// most likely to be wrong is found out here, before anything is written. `config` and `catalog`
/// must outlive it.
Result<std::unique_ptr<platform::Platform>> open_platform(const Config& config,
                                                          const Catalog& catalog,
                                                          const os::Path& folder,
                                                          const std::optional<os::Path>& demo);

}  // namespace tranche::local
