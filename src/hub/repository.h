#pragma once

#include "advisor/model_files.h"
#include "http/client.h"

namespace tranche::hub {

/// A model on Hugging Face's hub, or on a mirror of it. Only the bytes that are asked for are
/// fetched.
class Repository final : public advisor::ModelFiles {
 public:
  /// `token` may be empty. It is sent to `endpoint` alone, and never where that redirects to.
  Repository(http::Url endpoint, std::string token, std::string id, std::string revision)
      : endpoint_(std::move(endpoint)),
        token_(std::move(token)),
        id_(std::move(id)),
        revision_(std::move(revision)) {}

  Result<std::string> read(const std::string& name, std::uint64_t offset,
                           std::size_t length) override;
  Result<std::vector<std::string>> names() override;

 private:
  /// A success, or else a 416. `range` may be empty.
  [[nodiscard]] Result<http::Response> get(const std::vector<std::string>& path,
                                           const std::string& range,
                                           std::uint64_t most_bytes) const;
  [[nodiscard]] Failure refusal(unsigned status) const;

  http::Url endpoint_;
  std::string token_;
  std::string id_;
  std::string revision_;
};

}  // namespace tranche::hub
