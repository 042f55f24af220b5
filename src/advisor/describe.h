#pragma once

#include "advisor/model.h"
#include "advisor/model_files.h"

namespace tranche::advisor {

/// Describes the model in a folder, or the one that a `file` of it stands for: a config, an index
/// of shards, or weights, with the other shards of those.
///
/// A known architecture is counted from its config, and any other from its tensors. Quantised
/// weights are measured in their files where those are there.
Result<Model> describe(ModelFiles& files, const std::string& file = {});

}  // namespace tranche::advisor
