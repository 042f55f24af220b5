#pragma once

// Which files of a folder are a model's weights.

#include "advisor/weights/tensors.h"

namespace tranche::advisor {

using FileNames = std::vector<std::string>;

bool is_gguf(const std::string& name);
/// Of weights, or of an index of their shards.
bool stands_for_weights(const std::string& name);

/// All the shards that such a file stands for.
Result<FileNames> shards_of(ModelFiles& files, const std::string& name);
/// Of the folder whose files have those `names`. None if it has no weights that can be read.
Result<FileNames> weight_files_in(ModelFiles& files, const FileNames& names);

Result<Tensors> tensors_of(ModelFiles& files, const FileNames& names);

/// Refuses a file of over `most` bytes.
Result<std::string> read_whole(ModelFiles& files, const std::string& name, std::uint64_t most);

}  // namespace tranche::advisor
