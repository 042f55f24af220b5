#include "cli/output/print.h"
#include "cli/parser/session.h"
#include "cli/parser/verbs.h"

namespace tranche::cli {
namespace {

Result<int> create_access_key(Session& session, const Arguments& typed) {
  const auto key = TRY(session.call("POST", {{"access-keys"}}, body_of(typed.fields)));
  if (session.wants_json()) {
    print_json(key);
    return 0;
  }
  print(fmt::format("export OSC_ACCESS_KEY={}\nexport OSC_SECRET_KEY={}\n",
                    shown(key.at("access_key")), shown(key.at("secret_key"))));
  tell(fmt::format("this key acts as {} in project \"{}\". Its secret is not shown again.",
                   shown(key.at("user")), shown(key.at("project"))));
  return 0;
}

Result<int> list_access_keys(Session& session, const Arguments& typed) {
  session.present(TRY(session.get({{"access-keys"}, typed.fields})), [](const Json& keys) {
    std::vector<Row> rows{{"ACCESS KEY", "USER", "PROJECT", "CREATED"}};
    for (const auto& key : keys)
      rows.push_back({shown(key.at("access_key")), shown(key.at("user")), shown(key.at("project")),
                      shown(key.at("created_at"))});
    return table(rows);
  });
  return 0;
}

Result<int> revoke(Session& session, const Arguments& typed) {
  session.present(
      TRY(session.call("DELETE", {{"access-keys", typed.name()}})),
      [](const Json& gone) { return fmt::format("revoked {}\n", shown(gone.at("id"))); });
  return 0;
}

}  // namespace

Noun access_key_noun() {
  return {
      "access-key",
      "Keys that sign requests to Outscale's API",
      {{"create",
        "Make a key, and print its secret once",
        create_access_key,
        {value("--project", "NAME", "The one project that it reaches (default: the user's first)"),
         value("--user", "USER", "Who it acts as (default: you)")}},
       {"list",
        "List your keys",
        list_access_keys,
        {value("--project", "NAME", "Only this project's")}},
       {"revoke",
        "Revoke a key",
        revoke,
        {operand("ACCESS_KEY", "From `tranche access-key list`")}}}};
}

}  // namespace tranche::cli
