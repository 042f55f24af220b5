#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/result.h"

namespace tranche::http {

/// A request's path and query, decoded.
struct Target {
  std::vector<std::string> segments;
  std::map<std::string, std::string> query;

  static Result<Target> parse(std::string_view text);
  [[nodiscard]] std::string encoded() const;
};

/// Where a server listens.
struct Address {
  /// If this is not empty, the rest is unused.
  std::string socket;
  /// Without the brackets of an IPv6 address.
  std::string host;
  std::string port;
  bool tls = false;

  /// `unix:PATH`, `http://HOST:PORT` or `https://HOST:PORT`.
  static Result<Address> parse(std::string_view text);
  /// `HOST:PORT`.
  static Result<Address> parse_listen(std::string_view text);
  [[nodiscard]] std::string text() const;
  /// As a Host header has it: with no port if that is the usual one.
  [[nodiscard]] std::string authority() const;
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
