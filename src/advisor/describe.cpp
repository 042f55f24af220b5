#include "advisor/describe.h"

#include <algorithm>
#include <array>
#include <set>

#include "advisor/model_config.h"
#include "advisor/tensors.h"
#include "core/json.h"
#include "core/text.h"

namespace tranche::advisor {
namespace {

using Names = std::vector<std::string>;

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

Result<std::string> read_whole(ModelFiles& files, const std::string& name, std::uint64_t most) {
  auto text = TRY(files.read(name, 0, most + 1));
  if (text.size() <= most) return text;
  return fail(Code::too_large,
              "it is over {} MiB.\nName a model's folder, config.json, .safetensors or .gguf file.",
              most >> 20U);
}

/// Absent if there is no such file.
Result<std::optional<ModelConfig>> config_in(ModelFiles& files, const std::string& name) {
  constexpr std::uint64_t largest_config = std::uint64_t{8} << 20U;
  const auto text = read_whole(files, name, largest_config);
  if (!text && text.error().code == Code::not_found) return std::nullopt;
  return TRY(about(printable(name), text.and_then(read_model_config)));
}

/// All the files of "model-00002-of-00004.gguf", or else the name alone.
Names shards_with(const std::string& name) {
  constexpr std::size_t length = std::string_view("00002-of-00004").size();
  const auto dot = name.rfind('.');
  const auto numbers =
      dot != std::string::npos && dot >= length ? name.substr(dot - length, length) : "";
  const auto count =
      numbers.find("-of-") == 5 ? parse_integer<std::size_t>(numbers.substr(9)) : std::nullopt;
  if (count.value_or(0) == 0) return {name};
  Names shards;
  while (shards.size() < count) {
    shards.push_back(fmt::format("{}{:05}{}", name.substr(0, dot - length), shards.size() + 1,
                                 name.substr(dot - length + 5)));
  }
  return shards;
}

Result<Names> shards_in_index(ModelFiles& files, const std::string& name) {
  const auto index =
      parse_json(TRY(about(printable(name), read_whole(files, name, largest_header))));
  const auto unsound = [&] {
    return about(printable(name), Result<Names>(bad_header("it is no index of shards")));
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
  return Names(shards.begin(), shards.end());
}

/// None if it has no weights that can be read.
Result<Names> weight_files_in(ModelFiles& files) {
  const auto names = TRY(files.names());
  if (const auto index = "model" + std::string(index_ending); std::ranges::count(names, index) > 0)
    return shards_in_index(files, index);
  if (std::ranges::count(names, "model.safetensors") > 0) return Names{"model.safetensors"};
  std::set<std::string> firsts;
  for (const auto& name : names) {
    if (is_weights(name)) firsts.insert(shards_with(name).front());
  }
  if (firsts.size() <= 1) return firsts.empty() ? Names{} : shards_with(*firsts.begin());
  const Names some(firsts.begin(),
                   std::next(firsts.begin(), std::min<std::ptrdiff_t>(std::ssize(firsts), 30)));
  return fail(Code::ambiguous_name,
              "it has {} sets of weights.\nAdd a slash and one of these to its name: {}",
              firsts.size(), printable(join(some, ", ")));
}

Result<Tensors> tensors_of(ModelFiles& files, const Names& names) {
  if (names.size() > most_shards)
    return fail(Code::too_large, "it has over {} shards.\nName its config.json instead.",
                most_shards);
  Tensors tensors;
  for (const auto& name : names) {
    TRY(about(printable(name), ends_in(name, ".gguf") ? read_gguf(files, name, tensors)
                                                      : read_safetensors(files, name, tensors)));
  }
  if (tensors.elements > 0) return tensors;
  return fail(Code::invalid_argument,
              "it holds no tensors.\nName the file that has the model's weights.");
}

/// Only for those whose every layer has the usual attention.
void add_cache_of_gguf(const Tensors& tensors, Model& model) {
  constexpr std::array known{"llama", "qwen2",  "qwen2moe", "qwen3", "qwen3moe",
                             "gemma", "gemma2", "phi3",     "gpt2"};
  constexpr std::uint64_t most = 100'000;
  const auto figure = [&](const char* key, std::uint64_t usual = 0) {
    const auto found = tensors.figures.find(key);
    return found == tensors.figures.end() ? usual : found->second;
  };
  if (const auto longest = figure("context_length"); longest > 0 && longest <= most * most)
    model.longest_context = longest;
  if (model.architecture == "bert") model.cached_per_token = 0;
  const auto heads = figure("attention.head_count");
  if (std::ranges::count(known, model.architecture) == 0 || heads == 0) return;
  const auto head_size = figure("embedding_length") / heads;
  const std::array parts{figure("block_count"), figure("attention.head_count_kv", heads),
                         figure("attention.key_length", head_size),
                         figure("attention.value_length", head_size)};
  if (std::ranges::all_of(parts, [](std::uint64_t each) { return each > 0 && each <= most; }))
    model.cached_per_token = parts[0] * parts[1] * (parts[2] + parts[3]);
}

Model model_of(const Tensors& tensors, bool is_gguf, const std::optional<ModelConfig>& config) {
  const bool is_quantised = tensors.quantised * 2 > tensors.size;
  auto model =
      config ? config->model.value_or(Model{config->architecture}) : Model{tensors.architecture};
  if (is_quantised) model.quantised_size = tensors.size;
  // Safetensors has no type for a number of 4 bits, so several share an element.
  const bool may_be_packed = is_quantised && !is_gguf;
  if (may_be_packed && config && config->model) return model;
  model.counted_from = "tensors";
  model.parameters = tensors.elements;
  model.linear_edges = tensors.linear_edges;
  if (may_be_packed)
    model.caveats.emplace_back(
        "any parameters that are packed several to an element, so only the stored size is sure");
  if (is_gguf) add_cache_of_gguf(tensors, model);
  return model;
}

Failure cannot_count(const std::optional<ModelConfig>& config) {
  if (!config) {
    return fail(
        Code::not_found,
        "it has no config.json, .safetensors or .gguf file.\nName the folder that has those. "
        "PyTorch's .bin and .pt files are programs, and are not read.");
  }
  return fail(
      Code::invalid_argument,
      "{}, so it can be counted only from .safetensors or .gguf files.\nName a folder that has "
      "those, or a model of one of: {}.",
      config->architecture.empty()
          ? "it names no architecture"
          : fmt::format("its architecture, {}, is not known here", config->architecture),
      known_architectures());
}

Result<Model> describe_weights(ModelFiles& files, const std::string& file) {
  const bool is_gguf = ends_in(file, ".gguf");
  const auto tensors = TRY(
      tensors_of(files, is_weights(file) ? shards_with(file) : TRY(shards_in_index(files, file))));
  // One that cannot be read may be of something else in that folder.
  return model_of(tensors, is_gguf,
                  is_gguf
                      ? std::nullopt
                      : config_in(files, folder_of(file) + "config.json").value_or(std::nullopt));
}

}  // namespace

Result<Model> describe(ModelFiles& files, const std::string& file) {
  if (is_weights(file) || ends_in(file, index_ending)) return describe_weights(files, file);
  const auto config = TRY(config_in(files, file.empty() ? "config.json" : file));
  if (!config && !file.empty())
    return fail(Code::not_found, "there is no {} in it.\nCheck the name.", printable(file));
  if (config && config->model && !config->is_quantised) return *config->model;

  // Only a config that has the usual name speaks for the weights beside it.
  const auto weights =
      file.empty() || file == "config.json" ? TRY(weight_files_in(files)) : Names{};
  if (!weights.empty()) {
    const bool is_gguf = ends_in(weights.front(), ".gguf");
    return model_of(TRY(tensors_of(files, weights)), is_gguf, is_gguf ? std::nullopt : config);
  }
  if (!config || !config->model) return cannot_count(config);
  auto model = *config->model;
  model.caveats.emplace_back("the quantisation that its config names: choose the nearest --dtype");
  return model;
}

}  // namespace tranche::advisor
