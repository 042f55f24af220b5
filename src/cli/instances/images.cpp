#include "cli/instances/images.h"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>
#include <thread>

#include "cli/output/print.h"
#include "cli/output/progress_bar.h"
#include "cli/output/screens.h"
#include "cli/parser/verbs.h"
#include "core/text.h"
#include "os/files.h"

namespace tranche::cli {
namespace {

using namespace std::chrono_literals;

std::string images_screen(const Json& images) {
  std::vector<Row> rows{{"ID", "REFERENCE", "SIZE", "SHARES", "PULLED", "RUNS"}};
  for (const auto& image : images) {
    rows.push_back({shown(image.at("id")), shown(image.at("reference")),
                    shown_size(image.at("size_mib")),
                    image.at("holds_shares") == true ? "yes" : "no", shown(image.at("pulled_at")),
                    image.contains("os") ? "a VM with " + shown(image.at("os")) : "a container"});
  }
  return table(rows);
}

Result<int> pull(Session& session, const Arguments& typed) {
  session.present(TRY(pull_image(session, typed.name(), true)),
                  [](const Json& image) { return images_screen(Json::array({image})); });
  return 0;
}

/// Full, unless the file ends.
Result<std::string> next_part(const os::Fd& file) {
  std::string part(http::largest_request_body, '\0');
  std::size_t size = 0;
  for (ssize_t count = 1; count > 0 && size < part.size();
       size += static_cast<std::size_t>(count)) {
    count = read(file.get(), &part[size], part.size() - size);
    if (count < 0) return os::cannot("read it");
  }
  part.resize(size);
  return part;
}

Result<int> add(Session& session, const Arguments& typed) {
  const auto unreadable = [&](const Error& error) {
    return Error{Code::invalid_argument, error.message + ".\nName the image's file."};
  };
  const auto file = TRY(os::open_file(typed.operands.at(1), O_RDONLY).map_error(unreadable));
  auto part = TRY(next_part(file).map_error(unreadable));
  auto body = body_of(typed.fields);
  body.update({{"name", typed.name()}, {"drivers", Json::array()}});
  for (const auto& each : typed.all("driver")) {
    for (const auto driver : split(each, ',')) body["drivers"].push_back(driver);
  }
  const std::string id = TRY(session.call("POST", {{"uploads"}}, body)).at("id");
  std::error_code is_a_pipe;
  const auto length = std::filesystem::file_size(typed.operands.at(1), is_a_pipe);
  std::size_t sent = 0;
  for (ProgressBar bar; !part.empty(); part = TRY(next_part(file).map_error(unreadable))) {
    const http::Target place{{"uploads", id}, {{"offset", std::to_string(sent)}}};
    if (sent == 0 || part.find_first_not_of('\0') != std::string::npos)
      TRY(session.upload("PUT", place, part));
    sent += part.size();
    if (!is_a_pipe && sent < length) bar(sent / part.size(), length / part.size());
  }
  session.present(TRY(session.call("POST", {{"uploads", id, "finish"}}, {{"bytes", sent}})),
                  [](const Json& image) { return images_screen(Json::array({image})); });
  return 0;
}

/// From the terminal, unseen, or else from standard input. So it is in no command line.
Result<std::string> password_for(const std::string& registry) {
  if (isatty(STDIN_FILENO) != 0) {
    const char* typed = getpass(fmt::format("Password or token for {}: ", registry).c_str());
    return typed != nullptr ? typed : "";
  }
  return std::string(trim(TRY(os::read_to_end(STDIN_FILENO, "the password"))));
}

http::Target login_at(const Arguments& typed) {
  auto query = typed.fields;
  query.erase("username");
  return {{"logins", typed.name()}, query};
}

std::string logins_screen(const Json& logins) {
  return columns_of(logins, {"REGISTRY", "USERNAME", "USER", "PROJECT", "CREATED"},
                    {"registry", "username", "user", "project", "created_at"});
}

Result<int> log_in(Session& session, const Arguments& typed) {
  auto username = typed.field("username").value_or("");
  if (username.empty() && isatty(STDIN_FILENO) != 0) {
    os::write_all(STDERR_FILENO, "Username: ");
    for (char c = 0; read(STDIN_FILENO, &c, 1) == 1 && c != '\n';) username += c;
  }
  const auto password = username.empty() ? "" : TRY(password_for(typed.name()));
  if (password.empty()) {
    return fail(Code::invalid_argument,
                "a login has a name and a password.\nGive --username, and the password or token on "
                "standard input.");
  }
  session.present(
      TRY(session.call("PUT", login_at(typed), {{"username", username}, {"password", password}})),
      [](const Json& login) { return logins_screen(Json::array({login})); });
  return 0;
}

Result<int> log_out(Session& session, const Arguments& typed) {
  session.present(TRY(session.call("DELETE", login_at(typed))), [](const Json& login) {
    return fmt::format("logged out of {}\n", shown(login.at("registry")));
  });
  return 0;
}

Result<int> list_logins(Session& session, const Arguments& /*typed*/) {
  session.present(TRY(session.get({{"logins"}})), logins_screen);
  return 0;
}

Result<int> list_images(Session& session, const Arguments& /*typed*/) {
  session.present(TRY(session.get({{"images"}})), images_screen);
  return 0;
}

Result<int> delete_image(Session& session, const Arguments& typed) {
  session.present(TRY(session.call("DELETE", {{"images", typed.name()}})), [](const Json& gone) {
    return fmt::format("deleted {}\n", shown(gone.at("id")));
  });
  return 0;
}

}  // namespace

Result<Json> pull_image(Session& session, const std::string& typed, bool again) {
  auto pull =
      Result<Json>(TRY(session.call("POST", {{"pulls"}}, {{"image", typed}, {"again", again}})));
  if (!pull->at("image").is_null()) return pull->at("image");
  tell(fmt::format("pulling {}.", typed));
  const bool on_terminal = isatty(STDERR_FILENO) != 0;
  auto next_line = std::chrono::steady_clock::now() + 2s;
  while (pull && pull->at("image").is_null()) {
    const auto line = fmt::format("{} fetched. {:.50}", shown_size(pull->at("downloaded_mib")),
                                  shown(pull->at("step")));
    if (on_terminal) {
      os::write_all(STDERR_FILENO, fmt::format("\r{}\033[K", line));
    } else if (std::chrono::steady_clock::now() >= next_line) {
      tell(line);
      next_line += 10s;
    }
    std::this_thread::sleep_for(100ms);
    pull = session.get({{"pulls", typed}});
  }
  if (on_terminal) os::write_all(STDERR_FILENO, "\r\033[K");
  return TRY(std::move(pull)).at("image");
}

Result<bool> is_vm_image(Session& session, const std::string& typed) {
  return std::ranges::any_of(TRY(session.get({{"images"}})), [&](const Json& image) {
    return image.contains("os") &&
           (image.at("id") == typed ||
            lowercase(image.at("reference").get<std::string>()) == lowercase(trim(typed)));
  });
}

std::vector<std::string> absolute_volumes(std::vector<std::string> volumes) {
  std::error_code left_to_the_server;
  for (auto& volume : volumes) {
    if (!volume.empty() && !volume.starts_with('/') && !volume.starts_with(':'))
      volume = std::filesystem::current_path(left_to_the_server) / volume;
  }
  return volumes;
}

Noun image_noun() {
  constexpr auto registry = operand("REGISTRY", "Such as ghcr.io");
  constexpr auto project = value("--project", "NAME", "That project's, in place of your own");
  return {"image",
          "Images for containers and VMs",
          {{"list", "List the images that you can use", list_images},
           {"add",
            "Upload a disk image for VMs",
            add,
            {operand("NAME", "What to call it"), operand("FILE", "A qcow2 or raw image of a disk"),
             required_value("--os", "OS", R"(Such as "Ubuntu 24.04" or "Windows Server 2016")"),
             list("--driver", "NAME", "One that it has: datacenter, grid or sriov"),
             value("--firmware", "NAME", "bios, or uefi (the default for Windows)")}},
           {"pull",
            "Pull a container image, or its newest version",
            pull,
            {operand("REF", "Such as debian:12")}},
           {"login",
            "Log in to a private registry; the password is asked for, or is standard input",
            log_in,
            {registry,
             value("--username", "NAME", "Yours at the registry"),
             {"--password-stdin", "As for docker login; that is the default in a pipe"},
             project}},
           {"logout", "Forget a login", log_out, {registry, project}},
           {"logins", "List the logins that you can use", list_logins},
           {"delete",
            "Delete an image that no job or instance uses",
            delete_image,
            {operand("IMAGE", "Its id or reference")}}}};
}

}  // namespace tranche::cli
