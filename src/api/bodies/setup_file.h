#pragma once

#include "api/router/call.h"
#include "control/projects/setup.h"

namespace tranche::api {

/// The TOML in the call's body. A mistake is refused with its line. It asks NSS for the members, so
/// no lock must be held.
Result<control::Setup> setup_in(const Call& call);

}  // namespace tranche::api
