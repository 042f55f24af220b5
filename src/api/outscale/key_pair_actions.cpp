#include <array>

#include <openssl/evp.h>

#include "api/outscale/exchange.h"
#include "control/instances/key_pairs.h"
#include "core/text.h"
#include "os/secrets.h"

namespace tranche::outscale {
namespace {

/// As in RFC 4716.
std::string fingerprint_of(const KeyPair& pair) {
  const auto bytes =
      os::from_base64(pair.public_key.substr(pair.public_key.find(' ') + 1)).value_or("");
  std::array<unsigned char, 16> digest{};
  EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, EVP_md5(), nullptr);
  std::vector<std::string> octets;
  octets.reserve(digest.size());
  for (const auto octet : digest) octets.push_back(fmt::format("{:02x}", octet));
  return join(octets, ":");
}

Json key_pair_view(const KeyPair& pair) {
  return {{"KeypairId", pair.id},
          {"KeypairName", pair.name},
          {"KeypairType", pair.public_key.substr(0, pair.public_key.find(' '))},
          {"KeypairFingerprint", fingerprint_of(pair)},
          {"Tags", tags_view(pair.tags, pair.id)}};
}

Result<Json> create_key_pair(Exchange& call) {
  const auto given = call.text("PublicKey");
  const auto key = given ? os::SshKey{"", os::from_base64(*given).value_or("")} : os::new_ssh_key();
  return call.change([&](control::Draft& draft) -> Result<Json> {
    auto view = key_pair_view(
        TRY(control::add_key_pair(draft, call.caller, call.body["KeypairName"], key.public_key)));
    // It is kept nowhere.
    if (!given) view["PrivateKey"] = key.private_key;
    return Json{{"Keypair", view}};
  });
}

Result<Json> read_key_pairs(Exchange& call) {
  constexpr std::array filters{Filter{list_of("KeypairIds"), "/KeypairId"},
                               Filter{list_of("KeypairNames"), "/KeypairName"},
                               Filter{list_of("KeypairTypes"), "/KeypairType"},
                               Filter{list_of("KeypairFingerprints"), "/KeypairFingerprint"},
                               Filter{list_of("TagKeys")},
                               Filter{list_of("TagValues")},
                               Filter{list_of("Tags")}};
  const auto record = call.backend->service->snapshot()->state().record_of(call.caller);
  auto views = Json::array();
  for (const auto& pair : record.key_pairs) views.push_back(key_pair_view(pair));
  return call.page("Keypairs", TRY(call.filtered(views, filters)), "KeypairId");
}

Result<Json> delete_key_pair(Exchange& call) {
  const auto id = call.text("KeypairId");
  const auto name = call.text("KeypairName");
  if (id.has_value() == name.has_value())
    return call.refuse(faults::missing, "give one of KeypairId and KeypairName.");
  return call.change([&](control::Draft& draft) -> Result<Json> {
    const auto pair = TRY(call.find_key_pair(draft.state(), id ? &KeyPair::id : &KeyPair::name,
                                             id.value_or(name.value_or(""))));
    control::delete_key_pair(draft, call.caller, pair.id);
    return Json::object();
  });
}

}  // namespace

std::vector<Action> key_pair_actions() {
  return {{"CreateKeypair", create_key_pair, {required("KeypairName"), {"PublicKey"}}},
          {"ReadKeypairs", read_key_pairs, paged()},
          {"DeleteKeypair", delete_key_pair, {{"KeypairId"}, {"KeypairName"}}}};
}

}  // namespace tranche::outscale
