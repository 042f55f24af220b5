#pragma once

// Who a request is from.

#include "api/router/call.h"

namespace tranche::api {

/// Fills in the call's caller, from the socket, a bearer token or a browser's session.
Result<> authenticate(Call& call);
/// False once the token or the session that it came with has ended.
bool is_still_signed_in(Call call);

Result<Token> token_of(const Backend& backend, std::string_view secret);
/// With the rights that it has now. It may ask NSS, so no lock must be held.
Result<Caller> caller_of(const Backend& backend, const BrowserSession& session);
/// The same holds.
std::string home_of(const Caller& caller);

/// Where the browser that sent it believes the console to be.
Result<http::Address> own_origin(const http::Request& request, const ConsoleSettings& settings);
/// On loopback, and not by way of a proxy that the console is behind.
bool is_from_this_machine(const Call& call);
/// Refuses what a browser sends for a page that is not the console's.
Result<> check_origin(const Call& call);

/// A browser sends a host's cookies to all of its ports, where on a shared server anybody may
/// listen. So a session has a second secret, its key, which the page keeps where only its origin
/// can read it. Neither is of use alone.
std::string hash_of_session(std::string_view cookie, std::string_view key);
/// Servers on one host have different ones.
std::string name_of_cookie(const http::Request& request);
/// What precedes the dot of a link's secret, or of a cookie's.
std::string_view id_in(std::string_view secret);

/// For a request on loopback that needs no token: whose token it has anyway, or else the person
/// whose program sent it. Absent for one of the system's own accounts, such as Prometheus'.
Result<std::optional<Caller>> person_on_loopback(Call call);

/// Those under it are the system's.
inline constexpr std::uint32_t first_uid_of_people = 1000;

}  // namespace tranche::api
