#pragma once

#include <string>

#include "core/quantity.h"
#include "http/message.h"

namespace tranche::outscale {

/// What a request's Authorization header says, in AWS Signature V4 or Outscale's dialect of it.
/// Clients differ in all of it, so nothing is assumed: not the region, nor the service.
struct Signature {
  std::string access_key;
  /// "AWS4" or "OSC4".
  std::string dialect;
  /// DATE/REGION/SERVICE/END.
  std::string scope;
  std::string signed_headers;
  std::string hex;

  static Result<Signature> of(const http::Request& request);

  /// Fails unless `secret` signed just this request, within 15 minutes of `now`.
  [[nodiscard]] Result<> verify(const http::Request& request, const std::string& secret,
                                Time now) const;
};

/// The target with one slash in place of however many it begins with.
std::string path_of(const http::Request& request);

}  // namespace tranche::outscale
