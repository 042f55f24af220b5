#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/result.h"

namespace tranche::http {

std::string percent_encoded(std::string_view text);

/// A request's path and query, decoded.
struct Target {
  std::vector<std::string> segments;
  std::map<std::string, std::string> query;

  static Result<Target> parse(std::string_view text);
  [[nodiscard]] std::string encoded() const;
  /// With no question mark, as a form's body has it.
  [[nodiscard]] std::string encoded_query() const;
};

/// Where a server listens.
struct Address {
  /// If this is not empty, the rest is unused.
  std::string socket;
  /// Without the brackets of an IPv6 address.
  std::string host;
  std::string port;
  bool tls = false;
  /// A certificate in PEM, which alone is trusted there. May be empty.
  std::string pinned;

  /// `unix:PATH`, `http://HOST:PORT` or `https://HOST:PORT`.
  static Result<Address> parse(std::string_view text);
  /// `HOST:PORT`.
  static Result<Address> parse_listen(std::string_view text);
  [[nodiscard]] std::string text() const;
  /// As a Host header has it: with no port if that is the usual one.
  [[nodiscard]] std::string authority() const;
  /// As an Origin header has it.
  [[nodiscard]] std::string origin() const { return (tls ? "https://" : "http://") + authority(); }
  [[nodiscard]] bool is_loopback() const {
    return host == "localhost" || host == "127.0.0.1" || host == "::1";
  }
};

/// Where something is on the web.
struct Url {
  Address address;
  /// The path and query, still encoded.
  std::string target;

  static Result<Url> parse(std::string_view text);
  /// Where a redirect from here leads.
  [[nodiscard]] Result<Url> follow(std::string_view location) const;
};

}  // namespace tranche::http
