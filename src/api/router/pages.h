#pragma once

#include <optional>

#include "http/message.h"

namespace tranche::api {

/// One of the console's files, which are open to anybody. Absent if the request is for none.
std::optional<http::Response> page_for(const http::Request& request);

}  // namespace tranche::api
