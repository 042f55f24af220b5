#pragma once

#include "api/router/call.h"

namespace tranche::api {

/// Makes the token that the call's body asks for. Its view has its secret.
Result<Json> issue_token(const Call& call);

}  // namespace tranche::api
