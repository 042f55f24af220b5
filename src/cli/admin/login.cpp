// `login`, `logout` and `whoami`.

#include <fcntl.h>

#include <thread>

#include "cli/output/print.h"
#include "cli/output/terminal.h"
#include "cli/parser/session.h"
#include "cli/parser/verbs.h"
#include "client/logins.h"
#include "core/text.h"
#include "os/process.h"

namespace tranche::cli {
namespace {

using client::Client;
using client::Login;
using client::Logins;

Result<http::Address> address_to_log_in_to(const std::string& typed, const Logins& logins) {
  if (logins.servers.contains(typed)) return http::Address::parse(logins.servers.at(typed).url);
  if (typed.starts_with("unix:"))
    return fail(Code::invalid_argument,
                "on a server's socket you need no login.\nGive its https:// address.");
  // As it is copied from the console, or typed from memory.
  auto url = typed.substr(0, typed.find('#'));
  if (url.find("://") == std::string::npos) url.insert(0, "https://");
  return http::Address::parse(url.substr(0, url.find('/', url.find("://") + 3)));
}

/// On the terminal itself, since standard input may have the token.
std::optional<bool> is_confirmed_at_terminal(std::string_view question) {
  const auto terminal = os::open_file("/dev/tty", O_RDWR);
  if (!terminal || isatty(STDERR_FILENO) == 0) return std::nullopt;
  os::write_all(terminal->get(), fmt::format("{} [y/N] ", question));
  std::string answer;
  for (char key = 0; read(terminal->get(), &key, 1) == 1 && key != '\n';) answer += key;
  return lowercase(trim(answer)) == "y" || lowercase(trim(answer)) == "yes";
}

Result<> check_is_vouched_for(const http::Certificate& top, const http::Address& address,
                              const std::optional<std::string>& expected) {
  if (expected) {
    const auto digits = letters_of(*expected);
    if (digits.ends_with(letters_of(top.fingerprint))) return {};
    return fail(
        Code::permission_denied,
        "its fingerprint is {}, and not the one that you gave.\nAsk an administrator. Somebody "
        "may be posing as the server.",
        top.fingerprint);
  }
  if (is_confirmed_at_terminal("Is that the fingerprint that your administrator gave you?") == true)
    return {};
  return fail(
      Code::permission_denied,
      "no authority that this machine trusts vouches for {0}.\nIf your administrator gave you "
      "that fingerprint, add: --fingerprint {1}",
      address.origin(), top.fingerprint);
}

/// The certificate to pin. Empty if the system's authorities vouch for the server. Nothing secret
/// is sent before this has returned.
Result<std::string> authority_of(http::Address address, const std::string& pinned_before,
                                 const std::optional<std::string>& expected) {
  const auto answers_with = [&](const std::string& pinned) {
    address.pinned = pinned;
    return Client::at(address, "").get({{"sign-in"}});
  };
  if (!expected && !pinned_before.empty() && answers_with(pinned_before)) return pinned_before;
  const auto trusted = answers_with("");
  if (!address.tls || (!trusted && trusted.error().code != Code::invalid_argument))
    return trusted.map([](const Json& /*ways*/) { return std::string(); });
  // What that variable vouches for is pinned, so that later commands need not have it.
  if (trusted && !expected && os::environment_variable("SSL_CERT_FILE").empty()) return "";
  const auto top = TRY(http::top_certificate_of(address, trusted.has_value()));
  if (!answers_with(top.pem)) {
    return fail(Code::invalid_argument,
                "its certificate has expired, or is not for \"{}\".\nUse the name that it was made "
                "for, or ask an administrator.",
                printable(address.host));
  }
  tell(fmt::format("its certificate is from a private authority{}: {}\nSHA-256 fingerprint {}",
                   pinned_before.empty() ? "" : ", and NOT the one that was pinned before",
                   printable(top.subject), top.fingerprint));
  if (expected || !trusted) TRY(check_is_vouched_for(top, address, expected));
  return top.pem;
}

Result<std::string> token_from_input() {
  const bool is_typed = isatty(STDIN_FILENO) != 0;
  if (is_typed) tell("paste the token, and press Enter.");
  const TerminalMode unseen(
      [](termios* settings) { settings->c_lflag &= ~static_cast<tcflag_t>(ECHO); });
  std::string text;
  for (char key = 0; text.size() < 4096 && read(STDIN_FILENO, &key, 1) == 1;) {
    if (key == '\n' && !trim(text).empty()) break;
    text += key;
  }
  std::string token(trim(text));
  if (!token.empty() && printable(token) == token) return token;
  return fail(Code::invalid_argument,
              "standard input has no token.\nMake one on the server, with: tranche token create");
}

void open_in_browser(const std::string& url) {
  const bool has_a_screen =
      os::is_present("/System/Library") ||
      !(os::environment_variable("DISPLAY") + os::environment_variable("WAYLAND_DISPLAY")).empty();
  const auto opener = os::find_program(os::is_present("/System/Library") ? "open" : "xdg-open");
  if (has_a_screen && opener && isatty(STDERR_FILENO) != 0 &&
      http::Url::parse(url.substr(0, url.find('#'))))
    (void)os::spawn({.arguments = {*opener, url}, .environment = os::own_environment()});
}

Result<std::string> token_from_browser(const http::Address& address) {
  auto server = Client::at(address, "");
  const auto begun = TRY(server.call("POST", {{"sign-in", "device"}},
                                     {{"machine", shortened(os::host_name(), 100, "")}}));
  tell(
      fmt::format("open {} and type the code {}", shown(begun.at("url")), shown(begun.at("code"))));
  open_in_browser(begun.at("url"));
  while (true) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    const auto answer =
        server.call("POST", {{"sign-in", "device", "token"}}, {{"secret", begun.at("secret")}});
    if (!answer && server.lost_contact()) continue;
    if (const auto token = TRY(answer).at("token"); !token.is_null())
      return token.at("token").get<std::string>();
  }
}

/// So that a token which only this machine had does not outlive its login.
Result<> revoke_token_of(const Login& login) {
  if (!login.is_own_token) return {};
  auto address = TRY(http::Address::parse(login.url));
  address.pinned = login.authority;
  auto server = Client::at(address, login.token);
  const auto caller = server.get({{"session"}});
  if (!caller && caller.error().code == Code::unauthenticated) return {};
  TRY(server.call("DELETE", {{"tokens", TRY(caller).at("token")}}));
  return {};
}

Json identity_view(const Json& caller, const std::string& server, const std::string& login) {
  return {{"user", caller.at("user")},
          {"administrator", caller.at("administrator")},
          {"project", caller.at("project")},
          {"server", server},
          {"name", text_or_null(login)}};
}

std::string identity_in_words(const Json& it) {
  return fmt::format("{}{} on {}{}\n", shown(it.at("user")),
                     it.at("administrator") == true ? ", an administrator," : "",
                     shown(it.at("server")),
                     it.at("name").is_null() ? "" : " (--server " + shown(it.at("name")) + ')');
}

Result<int> log_in_to_server(Session& session, const Arguments& typed) {
  auto logins = TRY(Logins::load());
  auto address = TRY(address_to_log_in_to(typed.name(), logins));
  const auto known =
      logins.find(logins.servers.contains(typed.name()) ? typed.name() : address.origin());
  const auto usual =
      logins.servers.contains(address.host) ? address.host + '-' + address.port : address.host;
  const auto name = typed.field("name").value_or(known.empty() ? usual : known);
  if (name.empty() || printable(name) != name || name.find('/') != std::string::npos ||
      name.starts_with("unix:"))
    return fail(Code::invalid_argument,
                "that cannot be a login's name.\nGive --name a plain word.");
  address.pinned =
      TRY(authority_of(address, known.empty() ? "" : logins.servers.at(known).authority,
                       typed.field("fingerprint")));
  const auto token = TRY(typed.has("token") ? token_from_input() : token_from_browser(address));
  const auto caller = TRY(Client::at(address, token).get({{"session"}}));
  // It may have changed while the browser was waited for.
  logins = TRY(Logins::load());
  const auto before = std::exchange(logins.servers[name],
                                    {address.origin(), token, address.pinned, !typed.has("token")});
  logins.current = name;
  TRY(logins.save());
  if (before.token != token) (void)revoke_token_of(before);
  session.present(identity_view(caller, address.origin(), name),
                  [](const Json& it) { return "logged in as " + identity_in_words(it); });
  for (const auto* variable : {"TRANCHE_SERVER", "TRANCHE_TOKEN"}) {
    if (!os::environment_variable(variable).empty())
      tell(fmt::format("{} is set, and wins over this login.", variable));
  }
  return 0;
}

Result<int> log_out_of_server(Session& session, const Arguments& /*typed*/) {
  auto logins = TRY(Logins::load());
  const auto login = logins.servers.extract(session.login());
  if (!login)
    return fail(Code::invalid_state,
                "you are not logged in to {}.\nSee where you are: tranche whoami",
                session.address());
  if (logins.current == login.key())
    logins.current = logins.servers.empty() ? "" : logins.servers.begin()->first;
  TRY(logins.save());
  const auto revoked = revoke_token_of(login.mapped());
  if (!revoked)
    tell(
        "its token could not be revoked, and is only forgotten here.\nRevoke it in the console, or "
        "with `tranche token revoke`.");
  session.present({{"name", login.key()},
                   {"server", login.mapped().url},
                   {"current", text_or_null(logins.current)}},
                  [](const Json& it) {
                    return fmt::format("logged out of {}{}\n", shown(it.at("name")),
                                       it.at("current").is_null()
                                           ? ""
                                           : ". Commands now go to " + shown(it.at("current")));
                  });
  return 0;
}

Result<int> tell_who(Session& session, const Arguments& /*typed*/) {
  auto view = identity_view(TRY(session.get({{"session"}})), session.address(), session.login());
  auto& others = view["others"] = Json::array();
  const auto logins = Logins::load().value_or(Logins());
  for (const auto& [name, login] : logins.servers) {
    if (name != session.login()) others.push_back(name);
  }
  session.present(view, [](const Json& it) {
    const auto names = it.at("others").get<Ids>();
    return identity_in_words(it) +
           (names.empty() ? "" : "Also logged in to: " + printable(join(names, ", ")) + '\n');
  });
  return 0;
}

}  // namespace

std::vector<Verb> login_verbs() {
  return {
      {"login",
       "Sign this machine in to a server, through the browser",
       log_in_to_server,
       {operand("URL", "The server's address, or the name of a login to renew"),
        {"--token", "Read a token from standard input, in place of the browser"},
        value("--name", "NAME", "What --server calls it (default: its host's name)"),
        value("--fingerprint", "SHA256", "Of its private authority, in place of the question")}},
      {"logout",
       "Forget a login, and revoke the token that the browser gave it",
       log_out_of_server,
       {}},
      {"whoami", "Say who you are, and on which server", tell_who, {}}};
}

}  // namespace tranche::cli
