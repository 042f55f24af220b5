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
    const auto verified = claims.value("email_verified", Json(true));
    if (verified != true && verified != "true") {
      return fail(Code::unauthenticated,
                  "the provider has not verified {}.\nVerify it there, and sign in again.",
                  printable(name));
    }
    name = lowercase(name);
  }
  if (name.find('@') == std::string::npos)
    name += '@' + TRY(http::Url::parse(settings.issuer)).address.host;
  TRY(check_account_name(name));
  // That is how a project's members name a group.
  if (name.starts_with('@')) return refuse("has a name that starts with @");
  return Person{name, texts_at(claims, settings.groups_claim)};
}

}  // namespace tranche::oidc
