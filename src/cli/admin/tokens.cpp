#include "cli/output/print.h"
#include "cli/output/screens.h"
#include "cli/parser/commands.h"
#include "cli/parser/session.h"

namespace tranche::cli {

Result<int> create_token(Session& session, const Fields& fields, bool administrator) {
  auto wanted = body_of(fields);
  wanted["administrator"] = administrator;
  const auto token = TRY(session.call("POST", {{"tokens"}}, wanted));
  if (session.wants_json()) {
    print_json(token);
    return 0;
  }
  print(shown(token.at("token")) + '\n');
  tell(fmt::format(
      "this is {}, for {}{}. It is not shown again.{}", shown(token.at("id")),
      shown(token.at("user")),
      token.at("expires_at").is_null() ? "" : ", until " + shown(token.at("expires_at")),
      token.at("uid").is_null() ? "\nIts jobs must name an --image, since its user is root or "
                                  "has no account on the server."
                                : ""));
  return 0;
}

Result<int> list_tokens(Session& session) {
  session.present(TRY(session.get({{"tokens"}})), tokens_screen);
  return 0;
}

Result<int> revoke_token(Session& session, const std::string& id) {
  session.present(TRY(session.call("DELETE", {{"tokens", id}})), [](const Json& revoked) {
    return fmt::format("revoked {}\n", shown(revoked.at("id")));
  });
  return 0;
}

}  // namespace tranche::cli
