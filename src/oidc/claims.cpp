#include "oidc/claims.h"

#include <algorithm>

#include "core/json.h"
#include "core/text.h"
#include "http/url.h"
#include "model/projects/people.h"
#include "os/secrets.h"

namespace tranche::oidc {
namespace {

constexpr std::chrono::minutes clocks_may_differ{2};

/// A claim that has one value may be given with no list around it.
std::vector<std::string> texts_at(const Json& claims, const std::string& key) {
  std::vector<std::string> texts;
  if (!claims.contains(key)) return texts;
  for (const auto& each : claims.at(key)) {
    if (each.is_string()) texts.push_back(each.get<std::string>());
  }
  return texts;
}

Failure refuse(std::string_view what) {
  return fail(Code::unauthenticated,
              "the provider's ID token {}.\nSign in again, or ask an administrator to check [oidc] "
              "in the configuration.",
              what);
}

/// An email that nobody vouches for may be one that its user has typed in, as Entra's can be.
/// `xms_edov` is Entra's word that the owner of its domain has been verified.
Result<> check_is_verified(const std::string& email, const Json& claims, const Settings& settings) {
  const auto said = claims.value("email_verified", claims.value("xms_edov", Json()));
  if (said == true || said == "true" || said == "1" || (said.is_null() && settings.trusts_email))
    return {};
  if (!said.is_null()) {
    return fail(Code::unauthenticated,
                "the provider has not verified {}.\nVerify it there, and sign in again.",
                printable(email));
  }
  return fail(Code::unauthenticated,
              "the provider does not say whether it has verified {}.\nAsk an administrator to have "
              "it send email_verified (or on Entra xms_edov), or to set oidc.trust_email.",
              printable(email));
}

Result<std::vector<std::string>> groups_in(const Json& claims, const Settings& settings) {
  // To take that for no groups would remove them from their projects.
  if (!claims.contains(settings.groups_claim) &&
      (at(claims, "_claim_names").contains(settings.groups_claim) ||
       at(claims, "hasgroups") == true)) {
    return fail(
        Code::unauthenticated,
        "you are in more groups than the provider will list, so it gave none.\nAsk an "
        "administrator to have it send only the groups that are assigned to this application.");
  }
  auto groups = texts_at(claims, settings.groups_claim);
  // Keycloak gives paths. "/lab/vision" is "lab/vision" too, and never another parent's "vision".
  for (const auto& group : std::vector(groups)) {
    if (group.starts_with('/')) groups.push_back(group.substr(1));
  }
  return groups;
}

}  // namespace

std::string text_at(const Json& object, const std::string& key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

Result<Json> claims_in(std::string_view id_token, const Settings& settings,
                       std::optional<std::string_view> nonce, Time now) {
  const auto parts = split(id_token, '.');
  const auto payload = parts.size() == 3 ? os::from_base64url(parts[1]) : std::nullopt;
  auto claims = parse_shallow_json(payload.value_or(""));
  if (text_at(claims, "sub").empty()) return refuse("is no signed JWT with a subject");
  if (text_at(claims, "iss") != settings.issuer) return refuse("names another issuer");
  const auto audience = texts_at(claims, "aud");
  if (std::ranges::count(audience, settings.client_id) == 0 ||
      ((audience.size() > 1 || claims.contains("azp")) &&
       text_at(claims, "azp") != settings.client_id))
    return refuse("is for another client");
  if (nonce && text_at(claims, "nonce") != *nonce) return refuse("is for another sign-in");
  const auto expiry = claims.value("exp", Json());
  if (!expiry.is_number() ||
      std::chrono::duration<double>(expiry.get<double>()) + clocks_may_differ <
          now.time_since_epoch())
    return refuse("has expired, or a clock is wrong");
  return claims;
}

Result<Person> person_in(const Json& claims, const Settings& settings) {
  auto name = text_at(claims, settings.user_claim);
  if (name.empty()) {
    return fail(Code::unauthenticated,
                "the provider did not give your \"{}\".\nAsk an administrator to check "
                "oidc.user_claim and oidc.scopes.",
                settings.user_claim);
  }
  if (settings.user_claim == "email") {
    TRY(check_is_verified(name, claims, settings));
    name = lowercase(name);
  }
  if (name.find('@') == std::string::npos)
    name += '@' + TRY(http::Url::parse(settings.issuer)).address.host;
  TRY(check_account_name(name));
  // That is how a project's members name a group.
  if (name.starts_with('@')) return refuse("has a name that starts with @");
  return Person{name, TRY(groups_in(claims, settings))};
}

}  // namespace tranche::oidc
