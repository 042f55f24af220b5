#pragma once

// openapi.json, which is both what the server publishes and what it routes and checks by.

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/json.h"
#include "core/result.h"

namespace valijson {
class Schema;
}  // namespace valijson

namespace tranche::api {

std::string_view description_text();

struct Operation {
  std::string id;
  std::string method;
  /// A segment in braces stands for any.
  std::vector<std::string> path;
  /// Whether it is open to anybody on loopback.
  bool is_public = false;
  /// Whether it is so everywhere, being a step of signing in.
  bool is_open = false;
  /// Whether its body is any bytes, and not JSON.
  bool takes_bytes = false;
  /// Null if it takes no body.
  std::shared_ptr<const valijson::Schema> body_schema;

  /// The keys that the body may have, with their schemas.
  Json keys;

  /// Null if it takes none.
  [[nodiscard]] Result<Json> read_body(std::string_view text) const;
};

std::vector<Operation> described_operations();

}  // namespace tranche::api
