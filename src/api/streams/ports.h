#pragma once

// An instance's web port is served at a host of its own, INSTANCE-PORT-MARK.DOMAIN, so that its
// scripts have an origin which is neither the console's nor any other port's. The console's link
// has a ticket, which the browser trades there for a cookie. The mark, the ticket and the cookie
// are all signed with the session's hash: nothing is stored, and all three end with the session.

#include "api/router/router.h"

namespace tranche::api {

/// For a request whose host `is_host_of_a_port`.
http::Response answer_for_port(const Backend& backend, const http::Request& request);

}  // namespace tranche::api
