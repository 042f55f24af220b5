#include "advisor/weights/weight_files.h"

#include <algorithm>
#include <set>

#include "core/text.h"

namespace tranche::advisor {
namespace {

constexpr std::string_view index_ending = ".safetensors.index.json";
constexpr std::size_t most_shards = 2000;

bool ends_in(const std::string& name, std::string_view ending) {
  return lowercase(name).ends_with(ending);
}

bool is_weights(const std::string& name) {
  return ends_in(name, ".safetensors") || ends_in(name, ".gguf");
}

/// With its slash.
std::string folder_of(const std::string& name) {
  return name.substr(0, name.rfind('/') + 1);
}

/// All the files of "model-00002-of-00004.gguf", or else the name alone.
FileNames shards_with(const std::string& name) {
  constexpr std::size_t length = std::string_view("00002-of-00004").size();
  const auto dot = name.rfind('.');
  const auto numbers =
      dot != std::string::npos && dot >= length ? name.substr(dot - length, length) : "";
  const auto count =
      numbers.find("-of-") == 5 ? parse_integer<std::size_t>(numbers.substr(9)) : std::nullopt;
  if (count.value_or(0) == 0) return {name};
  FileNames shards;
  while (shards.size() < count) {
    shards.push_back(fmt::format("{}{:05}{}", name.substr(0, dot - length), shards.size() + 1,
                                 name.substr(dot - length + 5)));
  }
  return shards;
}

Result<FileNames> shards_in_index(ModelFiles& files, const std::string& name) {
  const auto index =
      parse_json(TRY(about(printable(name), read_whole(files, name, largest_header))));
  const auto unsound = [&] {
    return about(printable(name), Result<FileNames>(bad_header("it is no index of shards")));
  };
  if (!index.is_object() || !index.contains("weight_map") || !index["weight_map"].is_object())
    return unsound();
  std::set<std::string> shards;
  for (const auto& shard : index["weight_map"]) {
    // A name could otherwise lead a hub's client to another repository.
    if (!shard.is_string() || shard.get<std::string>().find("..") != std::string::npos)
      return unsound();
    shards.insert(folder_of(name) + shard.get<std::string>());
  }
  return FileNames(shards.begin(), shards.end());
}

}  // namespace

bool is_gguf(const std::string& name) {
  return ends_in(name, ".gguf");
}

bool stands_for_weights(const std::string& name) {
  return is_weights(name) || ends_in(name, index_ending);
}

Result<FileNames> shards_of(ModelFiles& files, const std::string& name) {
  return is_weights(name) ? shards_with(name) : shards_in_index(files, name);
}

Result<FileNames> weight_files_in(ModelFiles& files, const FileNames& names) {
  if (const auto index = "model" + std::string(index_ending); std::ranges::count(names, index) > 0)
    return shards_in_index(files, index);
  if (std::ranges::count(names, "model.safetensors") > 0) return FileNames{"model.safetensors"};
  std::set<std::string> firsts;
  for (const auto& name : names) {
    // A GGUF model's tower for images is a file of its own.
    if (is_weights(name) && name.find("mmproj") == std::string::npos)
      firsts.insert(shards_with(name).front());
  }
  if (firsts.size() <= 1) return firsts.empty() ? FileNames{} : shards_with(*firsts.begin());
  const FileNames some(firsts.begin(),
                       std::next(firsts.begin(), std::min<std::ptrdiff_t>(std::ssize(firsts), 30)));
  return fail(Code::ambiguous_name,
              "it has {} sets of weights.\nAdd a slash and one of these to its name: {}",
              firsts.size(), printable(join(some, ", ")));
}

Result<Tensors> tensors_of(ModelFiles& files, const FileNames& names) {
  if (names.size() > most_shards)
    return fail(Code::too_large, "it has over {} shards.\nName its config.json instead.",
                most_shards);
  Tensors tensors;
  for (const auto& name : names) {
    TRY(about(printable(name), is_gguf(name) ? read_gguf(files, name, tensors)
                                             : read_safetensors(files, name, tensors)));
  }
  if (tensors.elements > 0) return tensors;
  return fail(Code::invalid_argument,
              "it holds no tensors.\nName the file that has the model's weights.");
}

Result<std::string> read_whole(ModelFiles& files, const std::string& name, std::uint64_t most) {
  auto text = TRY(files.read(name, 0, most + 1));
  if (text.size() <= most) return text;
  return fail(Code::too_large,
              "it is over {} MiB.\nName a model's folder, config.json, .safetensors or .gguf file.",
              most >> 20U);
}

}  // namespace tranche::advisor
