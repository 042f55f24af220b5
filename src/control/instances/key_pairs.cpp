#include "control/instances/key_pairs.h"

#include <algorithm>

#include "core/text.h"

namespace tranche::control {
namespace {

constexpr std::size_t most_key_pairs = 100;
constexpr std::size_t longest_key_pair_name = 255;
constexpr std::size_t longest_public_key = 4096;

bool is_plain_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

}  // namespace

Result<KeyPair> add_key_pair(Draft& draft, const Caller& caller, const std::string& name,
                             std::string_view public_key) {
  if (name.empty() || name.size() > longest_key_pair_name || !is_plain_ascii(name)) {
    return fail(Code::invalid_argument,
                "a key pair's name has 1 to {} printable ASCII characters.\nChoose another.",
                longest_key_pair_name);
  }
  const auto words = split(trim(public_key), ' ');
  const auto key = words.size() < 2 ? "" : fmt::format("{} {}", words[0], words[1]);
  if (key.empty() || !words[1].starts_with("AAAA") || !is_plain_ascii(key) ||
      key.size() > longest_public_key) {
    return fail(Code::invalid_argument,
                "that is not a public key in OpenSSH's form.\nSend a file such as "
                "~/.ssh/id_ed25519.pub, in base64.");
  }
  auto record = draft.state().record_of(caller);
  if (std::ranges::count(record.key_pairs, name, &KeyPair::name) > 0)
    return fail(Code::invalid_state, "you have a key pair \"{}\".\nChoose another name.", name);
  if (record.key_pairs.size() >= most_key_pairs)
    return fail(Code::quota_exceeded, "you have {} key pairs.\nDelete one first.", most_key_pairs);
  auto pair = record.key_pairs.emplace_back(KeyPair{draft.new_id("key"), name, key});
  draft.record(std::move(record));
  return pair;
}

void delete_key_pair(Draft& draft, const Caller& caller, const std::string& id) {
  auto record = draft.state().record_of(caller);
  std::erase_if(record.key_pairs, [&](const KeyPair& each) { return each.id == id; });
  draft.record(std::move(record));
}

}  // namespace tranche::control
