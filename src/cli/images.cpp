#include "cli/images.h"

#include <filesystem>
#include <thread>

#include "cli/print.h"
#include "cli/verbs.h"
#include "os/fd.h"

namespace tranche::cli {
namespace {

using namespace std::chrono_literals;

std::string images_screen(const Json& images) {
  std::vector<Row> rows{{"ID", "REFERENCE", "SIZE", "SHARES", "PULLED"}};
  for (const auto& image : images) {
    rows.push_back({shown(image.at("id")), shown(image.at("reference")),
                    shown_size(image.at("size_mib")),
                    image.at("holds_shares") == true ? "yes" : "no", shown(image.at("pulled_at"))});
  }
  return table(rows);
}

Result<int> pull(Session& session, const Arguments& typed) {
  session.present(TRY(pull_image(session, typed.name(), true)),
                  [](const Json& image) { return images_screen(Json::array({image})); });
  return 0;
}

Result<int> list_all(Session& session, const Arguments& /*typed*/) {
  session.present(TRY(session.get({{"images"}})), images_screen);
  return 0;
}

Result<int> remove(Session& session, const Arguments& typed) {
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

std::vector<std::string> absolute_volumes(std::vector<std::string> volumes) {
  std::error_code left_to_the_server;
  for (auto& volume : volumes) {
    if (!volume.empty() && !volume.starts_with('/') && !volume.starts_with(':'))
      volume = std::filesystem::current_path(left_to_the_server) / volume;
  }
  return volumes;
}

Noun image_noun() {
  return {"image",
          "The OCI images that the server has pulled",
          {{"list", "List them", list_all},
           {"pull",
            "Pull one, or its newest if the server has it",
            pull,
            {operand("REF", "Such as debian:12")}},
           {"delete",
            "Delete one that nothing is made of",
            remove,
            {operand("IMAGE", "Its id or reference")}}}};
}

}  // namespace tranche::cli
