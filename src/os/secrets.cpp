#include "os/secrets.h"

#include <sodium.h>

#include <cstdlib>
#include <vector>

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

}  // namespace

std::string random_hex(std::size_t bytes) {
  auto random = buffer_of(bytes);
  randombytes_buf(random.data(), random.size());
  return to_hex(random);
}

std::string hash_hex(std::string_view text) {
  auto hash = buffer_of(crypto_generichash_BYTES);
  crypto_generichash(hash.data(), hash.size(), reinterpret_cast<const unsigned char*>(text.data()),
                     text.size(), nullptr, 0);
  return to_hex(hash);
}

std::string base64(std::string_view bytes) {
  constexpr int variant = sodium_base64_VARIANT_ORIGINAL;
  std::string text(sodium_base64_encoded_len(bytes.size(), variant), '\0');
  sodium_bin2base64(text.data(), text.size(), reinterpret_cast<const unsigned char*>(bytes.data()),
                    bytes.size(), variant);
  text.pop_back();
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  std::size_t size = 0;
  if (sodium_base642bin(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size(), text.begin(),
                        text.size(), "\r\n", &size, nullptr, sodium_base64_VARIANT_ORIGINAL) != 0) {
    return std::nullopt;
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace tranche::os
