#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tranche::os {

/// That many random bytes, in lower-case hexadecimal.
std::string random_hex(std::size_t bytes);

/// BLAKE2b-256, in hexadecimal. A fast hash is enough for secrets that are themselves random.
std::string hash_hex(std::string_view text);

/// HMAC-SHA-256, in hexadecimal.
std::string signature_hex(std::string_view key, std::string_view text);
/// In a time that does not tell where they differ.
bool are_same_secret(std::string_view one, std::string_view other);
/// In base64 for URLs, with no padding.
std::string sha256_base64url(std::string_view text);
std::optional<std::string> from_base64url(std::string_view text);

/// As OpenSSH keeps each in a file.
struct SshKey {
  std::string private_key;
  std::string public_key;
};

/// Of Ed25519.
SshKey new_ssh_key();

std::string base64(std::string_view bytes);
/// It passes over line breaks. Absent if it is not base64.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace tranche::os
