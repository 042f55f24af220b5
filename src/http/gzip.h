#pragma once

#include "http/message.h"

namespace tranche::http {

bool takes_gzip(const Request& request);

/// Compresses its body, if that is long enough to gain by it.
void gzip(Response& response);

}  // namespace tranche::http
