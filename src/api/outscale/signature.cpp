#include "api/outscale/signature.h"

#include <algorithm>
#include <array>
#include <ctime>

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "core/text.h"

namespace tranche::outscale {
namespace {

constexpr std::chrono::minutes most_skew{15};

using Digest = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(
      text.data());  // NOLINT(bugprone-suspicious-stringview-data-usage): with its size.
}

std::string to_hex(std::string_view bytes) {
  std::string hex;
  for (const char byte : bytes) hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return hex;
}

std::string sha256_hex(std::string_view text) {
  Digest digest{};
  SHA256(bytes_of(text), text.size(), digest.data());
  return to_hex(std::string(digest.begin(), digest.end()));
}

std::string hmac(std::string_view key, std::string_view text) {
  Digest digest{};
  HMAC(EVP_sha256(), bytes_of(key), static_cast<int>(key.size()), bytes_of(text), text.size(),
       digest.data(), nullptr);
  return {digest.begin(), digest.end()};
}

/// Runs of spaces count as one.
std::string header_of(const http::Request& request, std::string_view name) {
  const auto found = request.headers.find(std::string(name));
  if (found == request.headers.end()) return {};
  const auto words = split(trim(found->second), ' ');
  return join({words.begin(), words.end()}, " ");
}

std::optional<Time> parse_stamp(const std::string& stamp) {
  std::tm parts{};
  const char* rest = strptime(stamp.c_str(), "%Y%m%dT%H%M%SZ", &parts);
  if (rest == nullptr || *rest != '\0') return std::nullopt;
  return Time(std::chrono::seconds(timegm(&parts)));
}

Failure refused(std::string_view why) {
  return fail(Code::unauthenticated, "{}", why);
}

}  // namespace

std::string path_of(const http::Request& request) {
  return '/' + request.target.substr(
                   std::min(request.target.find_first_not_of('/'), request.target.size()));
}

Result<Signature> Signature::of(const http::Request& request) {
  constexpr std::string_view algorithm = "-HMAC-SHA256 ";
  const std::string_view header = request.authorization;
  Signature signature{.dialect = std::string(header.substr(0, 4))};
  if ((signature.dialect == "AWS4" || signature.dialect == "OSC4") &&
      header.substr(4).starts_with(algorithm)) {
    for (const auto part : split(header.substr(4 + algorithm.size()), ',')) {
      const auto name = trim(part.substr(0, part.find('=')));
      const auto value = trim(part.substr(part.find('=') + 1));
      if (name == "SignedHeaders") signature.signed_headers = value;
      if (name == "Signature") signature.hex = value;
      if (name != "Credential") continue;
      signature.access_key = value.substr(0, value.find('/'));
      signature.scope = value.substr(value.find('/') + 1);
    }
  }
  if (split(signature.scope, '/').size() == 4 && !signature.hex.empty()) return signature;
  return refused(
      "the request is not signed with AWS4-HMAC-SHA256 or OSC4-HMAC-SHA256.\nMake a key to sign it "
      "with: tranche access-key create");
}

Result<> Signature::verify(const http::Request& request, const std::string& secret,
                           Time now) const {
  const std::string_view date_header = dialect == "AWS4" ? "x-amz-date" : "x-osc-date";
  const auto names = split(signed_headers, ';');
  const auto stamp = header_of(request, date_header);
  const auto signed_at = parse_stamp(stamp);
  if (!signed_at || std::ranges::count(names, date_header) == 0 ||
      std::ranges::count(names, "host") == 0 || !scope.starts_with(stamp.substr(0, 8) + '/')) {
    return refused(
        fmt::format("the signature does not cover host and a valid {}.\nSign both.", date_header));
  }
  if (std::chrono::abs(now - *signed_at) > most_skew) {
    return refused(fmt::format(
        "the request is dated {}, and it is {}.\nCheck the clock: they may differ by 15 minutes.",
        stamp, to_text(now)));
  }
  auto key = dialect + secret;
  for (const auto part : split(scope, '/')) key = hmac(key, part);

  // The Python SDK signs the host without its port, and osc-cli a path with one slash fewer.
  const auto host = header_of(request, "host");
  const auto body = sha256_hex(request.body);
  for (const auto& signed_host : {host, host.substr(0, host.rfind(':'))}) {
    for (const auto& path : {request.target, path_of(request)}) {
      std::string headers;
      for (const auto name : names)
        headers +=
            fmt::format("{}:{}\n", name, name == "host" ? signed_host : header_of(request, name));
      const auto canonical =
          fmt::format("{}\n{}\n\n{}\n{}\n{}", request.method, path, headers, signed_headers, body);
      const auto expected = to_hex(hmac(key, fmt::format("{}-HMAC-SHA256\n{}\n{}\n{}", dialect,
                                                         stamp, scope, sha256_hex(canonical))));
      if (expected.size() == hex.size() &&
          CRYPTO_memcmp(expected.data(), hex.data(), hex.size()) == 0)
        return {};
    }
  }
  return refused(
      "the signature does not match.\nCheck the secret key, and that nothing on the way changes "
      "the request.");
}

}  // namespace tranche::outscale
