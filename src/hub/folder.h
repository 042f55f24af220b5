#pragma once

#include "advisor/model_files.h"
#include "os/files.h"

namespace tranche::hub {

/// A model on this machine.
class Folder final : public advisor::ModelFiles {
 public:
  explicit Folder(os::Path path) : path_(std::move(path)) {}

  Result<std::string> read(const std::string& name, std::uint64_t offset,
                           std::size_t length) override;
  Result<std::vector<std::string>> names() override { return os::names_in(path_); }

 private:
  os::Path path_;
};

}  // namespace tranche::hub
