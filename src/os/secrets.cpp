#include "os/secrets.h"

#include <sodium.h>

#include <cstdlib>
#include <span>
#include <vector>

#include <fmt/core.h>

namespace tranche::os {
namespace {

std::vector<unsigned char> buffer_of(std::size_t bytes) {
  // Going on without a source of randomness would make guessable tokens.
  static const int initialised = sodium_init();
  if (initialised < 0) std::abort();
  return std::vector<unsigned char>(bytes);
}

std::string to_hex(const std::vector<unsigned char>& bytes) {
  std::string hex(bytes.size() * 2, '\0');
  sodium_bin2hex(hex.data(), hex.size() + 1, bytes.data(), bytes.size());
  return hex;
}

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string encoded(std::span<const unsigned char> bytes, int variant) {
  std::string text(sodium_base64_encoded_len(bytes.size(), variant), '\0');
  sodium_bin2base64(text.data(), text.size(), bytes.data(), bytes.size(), variant);
  text.pop_back();
  return text;
}

std::optional<std::string> decoded(std::string_view text, int variant) {
  std::string bytes(text.size(), '\0');
  std::size_t size = 0;
  if (sodium_base642bin(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size(), text.begin(),
                        text.size(), "\r\n", &size, nullptr, variant) != 0) {
    return std::nullopt;
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace

std::string random_hex(std::size_t bytes) {
  auto random = buffer_of(bytes);
  randombytes_buf(random.data(), random.size());
  return to_hex(random);
}

std::string hash_hex(std::string_view text) {
  auto hash = buffer_of(crypto_generichash_BYTES);
  crypto_generichash(hash.data(), hash.size(), bytes_of(text), text.size(), nullptr, 0);
  return to_hex(hash);
}

std::string signature_hex(std::string_view key, std::string_view text) {
  auto signature = buffer_of(crypto_auth_hmacsha256_BYTES);
  crypto_auth_hmacsha256_state state;
  crypto_auth_hmacsha256_init(&state, bytes_of(key), key.size());
  crypto_auth_hmacsha256_update(&state, bytes_of(text), text.size());
  crypto_auth_hmacsha256_final(&state, signature.data());
  return to_hex(signature);
}

bool are_same_secret(std::string_view one, std::string_view other) {
  return one.size() == other.size() && sodium_memcmp(one.data(), other.data(), one.size()) == 0;
}

std::string sha256_base64url(std::string_view text) {
  auto hash = buffer_of(crypto_hash_sha256_BYTES);
  crypto_hash_sha256(hash.data(), bytes_of(text), text.size());
  return encoded(hash, sodium_base64_VARIANT_URLSAFE_NO_PADDING);
}

std::optional<std::string> from_base64url(std::string_view text) {
  return decoded(text, sodium_base64_VARIANT_URLSAFE_NO_PADDING);
}

std::string base64(std::string_view bytes) {
  return encoded({bytes_of(bytes), bytes.size()}, sodium_base64_VARIANT_ORIGINAL);
}

std::optional<std::string> from_base64(std::string_view text) {
  return decoded(text, sodium_base64_VARIANT_ORIGINAL);
}

SshKey new_ssh_key() {
  std::string key(crypto_sign_SECRETKEYBYTES, '\0');
  std::string shown(crypto_sign_PUBLICKEYBYTES, '\0');
  crypto_sign_keypair(reinterpret_cast<unsigned char*>(shown.data()),
                      reinterpret_cast<unsigned char*>(key.data()));
  // All of its numbers are small.
  const auto number = [](std::size_t it) { return std::string(3, '\0') + static_cast<char>(it); };
  const auto sized = [&](const std::string& it) { return number(it.size()) + it; };
  const auto public_part = sized("ssh-ed25519") + sized(shown);
  auto private_part = number(0) + number(0) + public_part + sized(key) + sized("");
  for (char pad = 1; private_part.size() % 8 != 0; ++pad) private_part += pad;
  const auto bytes = std::string("openssh-key-v1") + '\0' + sized("none") + sized("none") +
                     sized("") + number(1) + sized(public_part) + sized(private_part);
  return {fmt::format("-----BEGIN {0}-----\n{1}\n-----END {0}-----\n", "OPENSSH PRIVATE KEY",
                      base64(bytes)),
          "ssh-ed25519 " + base64(public_part)};
}

}  // namespace tranche::os
