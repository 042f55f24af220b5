#pragma once

#include "core/result.h"
#include "launch/context.h"

namespace tranche::init {

/// What the caller saved at submission, with the launch spec's fallback for what they did not.
Result<launch::Context> read_context(const launch::LaunchSpec& spec);

}  // namespace tranche::init
