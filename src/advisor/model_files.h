#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/result.h"

namespace tranche::advisor {

/// A model's folder, wherever that is. Names are relative to it.
class ModelFiles {
 public:
  virtual ~ModelFiles() = default;

  /// Fewer bytes only at the file's end. It fails as `not_found` only if there is no such file.
  virtual Result<std::string> read(const std::string& name, std::uint64_t offset,
                                   std::size_t length) = 0;
  virtual Result<std::vector<std::string>> names() = 0;
};

}  // namespace tranche::advisor
