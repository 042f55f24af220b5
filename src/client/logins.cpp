#include "client/logins.h"

#include "core/json.h"
#include "http/url.h"
#include "os/process.h"

namespace tranche::client {

os::Path Logins::file() {
  const os::Path folder = os::environment_variable("XDG_CONFIG_HOME");
  return (folder.is_absolute() ? folder : os::Path(os::environment_variable("HOME")) / ".config") /
         "tranche/servers.json";
}

Result<Logins> Logins::load() {
  Logins logins;
  if (!file().is_absolute() || !os::is_present(file())) return logins;
  try {
    const auto saved = Json::parse(TRY(os::read_named_file(file())));
    logins.current = saved.value("current", "");
    for (const auto& [name, it] : saved.at("servers").items()) {
      logins.servers[name] = {it.at("url"), it.at("token"), it.value("authority", ""),
                              it.value("is_own_token", false)};
    }
  } catch (const Json::exception&) {
    return fail(Code::invalid_argument,
                "{} is not as `tranche login` wrote it.\nDelete it, and log in again.",
                file().native());
  }
  return logins;
}

Result<> Logins::save() const {
  if (!file().is_absolute())
    return fail(Code::invalid_state,
                "there is no folder to keep it in.\nSet HOME or XDG_CONFIG_HOME.");
  Json saved{{"current", current}, {"servers", Json::object()}};
  for (const auto& [name, it] : servers) {
    saved["servers"][name] = {{"url", it.url},
                              {"token", it.token},
                              {"authority", it.authority},
                              {"is_own_token", it.is_own_token}};
  }
  std::error_code shows_below;
  create_directories(file().parent_path(), shows_below);
  return os::replace_file(file(), to_text(saved, 2) + '\n', 0600).map_error([](Error error) {
    error.message += ".\nSet XDG_CONFIG_HOME to a folder that you can write.";
    return error;
  });
}

std::string Logins::find(const std::string& name_or_url) const {
  if (servers.contains(name_or_url)) return name_or_url;
  const auto address = http::Address::parse(name_or_url);
  const auto is_there = [&](const std::string& name) {
    return address && servers.contains(name) && servers.at(name).url == address->origin();
  };
  if (is_there(current)) return current;
  for (const auto& [name, login] : servers) {
    if (is_there(name)) return name;
  }
  return "";
}

}  // namespace tranche::client
