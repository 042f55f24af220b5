#pragma once

// A tunnel carries bytes both ways between a WebSocket and a stream socket, until either ends.

#include <functional>
#include <memory>
#include <string>

#include <boost/beast/http/message.hpp>
#include <boost/beast/http/string_body.hpp>

#include "http/carrier.h"
#include "http/message.h"
#include "http/stream.h"

namespace tranche::http {

using ParsedRequest = beast::http::request<beast::http::string_body>;

/// The server's side.
std::shared_ptr<Carrier> accept_tunnel(Stream stream, const ParsedRequest& upgrade, os::Fd local);

/// The client's side. `answered` is given the server's response, which has status 101 unless it is
/// a refusal.
void open_tunnel(Stream stream, const std::string& host, const Request& request, os::Fd local,
                 std::function<void(Result<Response>)> answered);

}  // namespace tranche::http
