#pragma once

#include "control/round/draft.h"

namespace tranche::control {

/// Gives a stopped instance that size, and deals with its GPUs by the table in
/// docs/guides/sizes.md.
Result<> apply_size(Draft& draft, Instance instance, const Size& size);

/// With `restart`, one that runs is stopped for it and started again. That is refused at once, and
/// with it left running, if it could not start on the new size.
Result<> resize_instance(Draft& draft, const Caller& caller, const std::string& name,
                         const Size& size, bool restart);

}  // namespace tranche::control
