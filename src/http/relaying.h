#pragma once

#include <memory>
#include <string_view>

#include "http/carrier.h"
#include "http/message.h"
#include "http/stream.h"

namespace tranche::http {

/// Carries out a Relay, and then closes the caller's connection. Nothing after that one request's
/// body is passed on unless the answer switches protocols: a proxy in front of this server may send
/// somebody else's request next.
///
/// `early` is what has been read from the caller beyond the header.
std::shared_ptr<Carrier> start_relaying(Stream caller, Relay relay, std::string_view early,
                                        std::uint64_t body_length);

}  // namespace tranche::http
