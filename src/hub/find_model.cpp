#include "hub/find_model.h"

#include <algorithm>

#include "advisor/describe.h"
#include "core/text.h"
#include "hub/folder.h"
#include "hub/repository.h"
#include "os/process.h"

namespace tranche::hub {
namespace {

constexpr std::string_view the_hub = "https://huggingface.co";

struct ModelName {
  std::string id;
  std::string revision = "main";
  std::string file;
};

std::string variable_or(const char* name, const std::string& usual) {
  const auto value = os::environment_variable(name);
  return value.empty() ? usual : value;
}

os::Path home_of_library() {
  return variable_or(
      "HF_HOME",
      variable_or("XDG_CACHE_HOME", os::environment_variable("HOME") + "/.cache") + "/huggingface");
}

bool is_a_name(std::string_view part) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  return !part.empty() && part.size() <= 96 && part.front() != '.' &&
         std::ranges::all_of(part, is_plain);
}

bool names_a_file(std::string_view part) {
  const auto name = lowercase(part);
  return name.ends_with(".json") || name.ends_with(".gguf") || name.ends_with(".safetensors");
}

/// Absent if it can only be meant as a path.
std::optional<ModelName> parse_model_name(std::string_view typed) {
  const bool is_url = typed.starts_with(the_hub) && typed.substr(the_hub.size()).starts_with('/');
  if (is_url) typed = typed.substr(0, typed.find('?')).substr(the_hub.size() + 1);
  auto parts = split(typed, '/');
  if (parts.empty() || typed.starts_with('/') || std::ranges::count(parts, "..") > 0)
    return std::nullopt;
  ModelName name;
  auto rest = parts.begin() + (parts.size() > 1 ? 2 : 1);
  auto& last = *(rest - 1);
  if (const auto at = last.find('@'); at != std::string_view::npos) {
    name.revision = last.substr(at + 1);
    last = last.substr(0, at);
  }
  if (!std::all_of(parts.begin(), rest, is_a_name) || (names_a_file(last) && !is_url))
    return std::nullopt;
  name.id = join({parts.begin(), rest}, "/");
  if (is_url && parts.end() - rest >= 2) {
    // After "tree", "blob" or "resolve".
    name.revision = rest[1];
    rest += 2;
  }
  name.file = join({rest, parts.end()}, "/");
  if (!is_a_name(name.revision) || (!name.file.empty() && !names_a_file(name.file)))
    return std::nullopt;
  return name;
}

/// It may not exist.
os::Path cached_folder_of(const ModelName& name) {
  std::string folder = "models";
  for (const auto part : split(name.id, '/')) folder += fmt::format("--{}", part);
  const auto model = os::Path(variable_or("HF_HUB_CACHE", home_of_library() / "hub")) / folder;
  return model / "snapshots" /
         trim(os::read_file(model / "refs" / name.revision).value_or(name.revision));
}

/// ModelOpt says how it quantised in a file of its own, which transformers does not download.
bool may_lack_its_quantisation(const ModelName& name) {
  const auto id = lowercase(name.id);
  return id.find("fp8") != std::string::npos || id.find("fp4") != std::string::npos;
}

Result<advisor::Model> from_the_hub(const ModelName& name) {
  const auto offline = lowercase(os::environment_variable("HF_HUB_OFFLINE"));
  if (offline == "1" || offline == "true" || offline == "yes" || offline == "on") {
    return fail(
        Code::not_found,
        "it is no path here, the local cache lacks all or some of it, and HF_HUB_OFFLINE is "
        "set.\nCheck the name, or unset that.");
  }
  const auto token_file = variable_or("HF_TOKEN_PATH", home_of_library() / "token");
  const std::string token(trim(variable_or("HF_TOKEN", os::read_file(token_file).value_or(""))));
  if (printable(token) != token)
    return fail(Code::invalid_argument,
                "HF_TOKEN has a control character in it.\nSet it to the token alone.");
  Repository repository(
      TRY(about("HF_ENDPOINT", http::Url::parse(variable_or("HF_ENDPOINT", std::string(the_hub))))),
      token, name.id, name.revision);
  return advisor::describe(repository, name.file);
}

Result<advisor::Model> find(const std::string& typed) {
  if (std::error_code unreadable; os::is_present(typed)) {
    const os::Path path = typed;
    const bool is_folder = is_directory(path, unreadable);
    Folder folder(is_folder ? path : "." / path.parent_path());
    return advisor::describe(folder, is_folder ? "" : path.filename());
  }
  const auto name = parse_model_name(typed);
  if (!name) {
    return fail(Code::not_found,
                "there is no such file or folder.\nCheck the path, or write a model's id, such as "
                "Qwen/Qwen2.5-7B.");
  }
  Folder cached(cached_folder_of(*name));
  // The cache may have only some of a model's files.
  auto model = advisor::describe(cached, name->file);
  if (model && (model->quantised_size || !may_lack_its_quantisation(*name))) return model;
  return from_the_hub(*name);
}

}  // namespace

Result<advisor::Model> find_public_model(const http::Url& hub, const std::string& typed) {
  const auto name = parse_model_name(trim(typed));
  if (!name) {
    return fail(Code::invalid_argument,
                "\"{}\" is no model's id.\nWrite it like Qwen/Qwen2.5-7B, or give its config.json.",
                printable(typed));
  }
  Repository repository(hub, "", name->id, name->revision);
  return about(name->id, advisor::describe(repository, name->file));
}

Result<advisor::Model> find_model(const std::string& typed) {
  auto model = find(typed);
  // A file that was named has been named again already.
  const auto file = printable(os::Path(typed).filename().native());
  if (!model && model.error().message.starts_with(file + ": ")) return model;
  return about(printable(typed), std::move(model));
}

}  // namespace tranche::hub
