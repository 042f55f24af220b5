#include "cli/output/print.h"
#include "cli/parser/session.h"
#include "cli/parser/verbs.h"
#include "os/process.h"

namespace tranche::cli {
namespace {

Result<int> sign_out(Session& session, const Fields& whose) {
  session.present(TRY(session.call("DELETE", {{"session"}, whose})), [](const Json& done) {
    return fmt::format("ended {} sessions and links\n", shown(done.at("ended")));
  });
  return 0;
}

Result<int> print_link(Session& session, const Arguments& typed) {
  auto whose = typed.fields;
  const auto before_sudo = os::environment_variable("SUDO_USER");
  const bool is_by_sudo =
      whose.empty() && geteuid() == 0 && session.is_local() && !before_sudo.empty();
  if (is_by_sudo) whose["user"] = before_sudo;
  if (typed.has("sign_out")) return sign_out(session, whose);
  auto wanted = body_of(whose);
  wanted["administrator"] = is_by_sudo || typed.has("admin");
  const auto link = TRY(session.call("POST", {{"sign-in-links"}}, wanted));
  if (session.wants_json()) {
    print_json(link);
    return 0;
  }
  print(shown(link.at("url")) + '\n');
  tell(fmt::format("this signs one browser in as {}{}, within 15 minutes.", shown(link.at("user")),
                   link.at("administrator") == true ? ", an administrator" : ""));
  return 0;
}

}  // namespace

Verb console_verb() {
  return {"console",
          "Print a link that signs a browser in to the web console",
          print_link,
          {value("--user", "USER", "Whom it signs in (default: you, also under sudo)"),
           {"--admin", "Give that user an administrator's rights"},
           {"--sign-out", "End all the user's sessions and links instead"}}};
}

}  // namespace tranche::cli
