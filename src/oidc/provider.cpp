#include "oidc/provider.h"

#include "core/json.h"
#include "core/text.h"
#include "http/client.h"
#include "os/clock.h"
#include "os/secrets.h"

namespace tranche::oidc {
namespace {

constexpr http::RequestLimits limits{.longest = std::chrono::seconds(10), .most_bytes = 1U << 20U};

std::string state_of(const std::string& verifier) {
  return os::signature_hex(verifier, "state");
}

std::string nonce_of(const std::string& verifier) {
  return os::signature_hex(verifier, "nonce");
}

Failure misbehaves(std::string_view how) {
  return fail(Code::unavailable,
              "the sign-in provider {}.\nTry again, or ask an administrator to check [oidc] in the "
              "configuration.",
              how);
}

Result<http::Url> protected_url(const std::string& text) {
  auto url = http::Url::parse(text);
  if (url && (url->address.tls || url->address.is_loopback())) return url;
  return misbehaves(fmt::format("names \"{}\", which is no https URL", printable(text)));
}

/// A JSON object.
Result<Json> ask(const std::string& endpoint, http::Request request) {
  const auto url = TRY(protected_url(endpoint));
  request.target = url.target;
  request.headers["accept"] = "application/json";
  const auto answered = http::exchange(url.address, request, limits);
  if (!answered) return misbehaves("cannot be reached: " + answered.error().message);
  const auto response = answered->value_or(http::Response{0});
  auto body = parse_shallow_json(response.body);
  if (response.status == 200 && body.is_object()) return body;
  if (text_at(body, "error") == "invalid_grant")
    return fail(Code::unauthenticated, "that sign-in has expired or been used.\nSign in again.");
  return misbehaves(fmt::format("answers {} with status {} {}", url.target, response.status,
                                printable(text_at(body, "error"))));
}

Result<Json> discover(const Settings& settings) {
  const auto* slash = settings.issuer.ends_with('/') ? "" : "/";
  auto described = TRY(ask(settings.issuer + slash + ".well-known/openid-configuration", {"GET"}));
  const auto issuer = text_at(described, "issuer");
  if (issuer == settings.issuer) return described;
  return misbehaves(
      fmt::format("calls itself \"{}\", and oidc.issuer must too", printable(issuer)));
}

http::Request request_for_tokens(const Settings& settings, http::Target form) {
  http::Request request{.method = "POST",
                        .headers = {{"content-type", "application/x-www-form-urlencoded"}}};
  if (settings.client_secret.empty()) {
    form.query["client_id"] = settings.client_id;
  } else {
    request.authorization = "Basic " + os::base64(http::percent_encoded(settings.client_id) + ':' +
                                                  http::percent_encoded(settings.client_secret));
  }
  request.body = form.encoded_query();
  return request;
}

/// Whom the provider gives tokens for, in exchange for that grant.
Result<Person> person_for(std::map<std::string, std::string> grant, const Settings& settings,
                          std::optional<std::string_view> nonce) {
  const auto described = TRY(discover(settings));
  const auto tokens = TRY(ask(text_at(described, "token_endpoint"),
                              request_for_tokens(settings, {{}, std::move(grant)})));
  // The answer to a refresh need have no ID token.
  auto claims = !nonce && !tokens.contains("id_token")
                    ? Json::object()
                    : TRY(claims_in(text_at(tokens, "id_token"), settings, nonce, os::now()));
  const auto endpoint = text_at(described, "userinfo_endpoint");
  const bool has_all = claims.contains(settings.user_claim) &&
                       claims.contains(settings.groups_claim) &&
                       (settings.user_claim != "email" || settings.trusts_email ||
                        claims.contains("email_verified") || claims.contains("xms_edov"));
  if (!endpoint.empty() && !has_all) {
    auto more = TRY(
        ask(endpoint, {.method = "GET",
                       .authorization = "Bearer " + printable(text_at(tokens, "access_token"))}));
    if (!claims.empty() && text_at(more, "sub") != text_at(claims, "sub"))
      return misbehaves("describes somebody else");
    more.update(claims);
    claims = std::move(more);
  }
  auto person = TRY(person_in(claims, settings));
  person.subject = text_at(claims, "sub");
  person.refresh_token = text_at(tokens, "refresh_token");
  return person;
}

}  // namespace

Result<std::string> begin_sign_in(const Settings& settings, const std::string& redirect_uri,
                                  const std::string& verifier) {
  const auto endpoint = text_at(TRY(discover(settings)), "authorization_endpoint");
  TRY(protected_url(endpoint));
  const http::Target asked{{},
                           {{"response_type", "code"},
                            {"client_id", settings.client_id},
                            {"redirect_uri", redirect_uri},
                            {"scope", join(settings.scopes, " ")},
                            {"state", state_of(verifier)},
                            {"nonce", nonce_of(verifier)},
                            {"code_challenge", os::sha256_base64url(verifier)},
                            {"code_challenge_method", "S256"}}};
  return endpoint + (endpoint.find('?') == std::string::npos ? '?' : '&') + asked.encoded_query();
}

Result<Person> finish_sign_in(const Settings& settings, const std::string& redirect_uri,
                              const Return& back) {
  if (back.verifier.empty() || back.state != state_of(back.verifier)) {
    return fail(Code::unauthenticated,
                "that sign-in was not begun in this tab.\nSign in again, from here.");
  }
  return person_for({{"grant_type", "authorization_code"},
                     {"code", back.code},
                     {"redirect_uri", redirect_uri},
                     {"code_verifier", back.verifier}},
                    settings, nonce_of(back.verifier));
}

Result<Person> ask_again(const Settings& settings, const std::string& refresh_token) {
  auto person = TRY(person_for({{"grant_type", "refresh_token"}, {"refresh_token", refresh_token}},
                               settings, std::nullopt));
  if (person.refresh_token.empty()) person.refresh_token = refresh_token;
  return person;
}

}  // namespace tranche::oidc
