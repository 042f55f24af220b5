#include "api/outscale/signature.h"

#include <gtest/gtest.h>

#include "core/json.h"
#include "core/text.h"
#include "embedded/signed_requests.h"

namespace tranche::outscale {
namespace {

using namespace std::chrono_literals;

/// All six were captured within seconds of this, from real clients with made-up keys.
constexpr Time captured_at = std::chrono::sys_days(2026y / 12 / 25) + 16h + 13min + 34s;

http::Request parse(std::string_view raw) {
  const auto end = raw.find("\r\n\r\n");
  const auto lines = split(raw.substr(0, end), '\n');
  const auto words = split(lines.at(0), ' ');
  http::Request request{std::string(words.at(0)), std::string(words.at(1)),
                        std::string(raw.substr(end + 4))};
  for (const auto line : lines)
    request.headers[lowercase(line.substr(0, line.find(':')))] =
        trim(line.substr(line.find(':') + 1));
  request.authorization = request.headers["authorization"];
  return request;
}

bool verifies(const http::Request& request, Time now = captured_at) {
  const auto keys = parse_json(embedded::signed_requests);
  const auto signature = Signature::of(request);
  return signature && keys.at("access_key") == signature->access_key &&
         signature->verify(request, keys.at("secret_key"), now);
}

TEST(Signature, EachClientsIsTakenWhileItIsFresh) {
  const auto requests = parse_json(embedded::signed_requests).at("requests");
  EXPECT_EQ(requests.size(), 6);
  for (const auto& each : requests.items()) {
    const auto request = parse(each.value().get<std::string>());
    EXPECT_TRUE(verifies(request)) << each.key();
    EXPECT_FALSE(verifies(request, captured_at + 20min)) << each.key();
    EXPECT_FALSE(verifies(request, captured_at - 20min)) << each.key();
  }
}

TEST(Signature, NoneIsTakenWithOneByteChanged) {
  for (const std::string raw : Json(parse_json(embedded::signed_requests).at("requests"))) {
    auto request = parse(raw);
    auto& date =
        request.headers[request.authorization.starts_with("AWS4") ? "x-amz-date" : "x-osc-date"];
    auto& host = request.headers["host"];
    for (const auto part :
         std::initializer_list<std::span<char>>{request.body, request.target, request.authorization,
                                                date, std::span(host).first(host.find(':'))}) {
      for (char& byte : part) {
        const char before = std::exchange(byte, static_cast<char>(byte + 1));
        EXPECT_FALSE(verifies(request)) << std::string(part.begin(), part.end());
        byte = before;
      }
    }
  }
}

}  // namespace
}  // namespace tranche::outscale
