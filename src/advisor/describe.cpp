#include "advisor/describe.h"

#include <algorithm>
#include <cmath>

#include "advisor/architecture/model_config.h"
#include "advisor/weights/quantisation.h"
#include "advisor/weights/weight_files.h"
#include "core/text.h"

namespace tranche::advisor {
namespace {

constexpr std::string_view config_name = "config.json";

/// Absent if there is no such file.
Result<std::optional<std::string>> config_text(ModelFiles& files, const std::string& name) {
  constexpr std::uint64_t largest_config = std::uint64_t{8} << 20U;
  auto text = read_whole(files, name, largest_config);
  if (!text && text.error().code == Code::not_found) return std::nullopt;
  return TRY(about(printable(name), std::move(text)));
}

/// What a config says by itself.
struct Described {
  /// With no parameters where its blueprint is not known.
  Model model;
  std::optional<int> packed_bits;
};

/// Null if there is none. Its name ends as the config's does.
Result<Json> modelopt_config_beside(ModelFiles& files, const std::string& config) {
  if (!config.ends_with(config_name)) return Json();
  const auto name = config.substr(0, config.size() - config_name.size()) + "hf_quant_config.json";
  const auto text = TRY(config_text(files, name));
  return text ? about(printable(name), parse_config(*text)) : Json();
}

void add_quantisation(Model& model, const Result<std::optional<Quantisation>>& found,
                      const Result<Structure>& structure) {
  if (!found) model.quantised_size = Failure(found.error());
  if (!found || !found->has_value()) return;
  const auto quantisation = found->value_or(Quantisation{});
  model.quantisation = quantisation.name;
  model.quantised_size =
      structure.and_then([&](const Structure& each) { return stored_bytes(each, quantisation); })
          .map([](double bytes) { return Bytes{std::llround(bytes)}; });
  model.has_cache_scales = quantisation.has_cache_scales;
}

Result<std::optional<Described>> config_in(ModelFiles& files, const std::string& name) {
  const auto text = TRY(config_text(files, name));
  if (!text) return std::nullopt;
  const auto config = TRY(about(printable(name), read_model_config(*text)));
  const auto structure =
      config.blueprint.and_then([](const Blueprint& blueprint) { return build(blueprint); });
  Model model{.architecture = config.architecture, .blueprint = config.blueprint};
  if (structure) {
    model.uncounted = std::llround(structure->uncounted);
    model.parameters = std::llround(structure->total(&Layer::parameters)) - model.uncounted;
    model.longest_context = structure->longest_context;
  } else {
    model.blueprint = Failure(structure.error());
  }
  const auto beside = TRY(modelopt_config_beside(files, name));
  add_quantisation(model, quantisation_in(*config.json, beside), structure);
  return Described{std::move(model), packed_bits_in(*config.json)};
}

Model gguf_model(Tensors tensors) {
  Model model{.architecture = tensors.header.at("model_type"),
              .counted_from = "tensors",
              .parameters = tensors.elements,
              .is_gguf = true};
  const auto is_quantised = [](const auto& each) { return each.second.type.block > 1; };
  if (std::ranges::any_of(tensors.by_name, is_quantised)) {
    model.quantised_size = tensors.size;
    model.quantisation = "GGUF";
  }
  const auto longest = tensors.header.value("context_length", Json());
  if (longest.is_number() && longest >= 1 && longest <= 1'000'000'000)
    model.longest_context = longest;
  const Blueprint blueprint{"gguf", std::make_shared<const Json>(std::move(tensors.header))};
  const auto structure = build(blueprint);
  model.blueprint = structure ? Result<Blueprint>(blueprint) : Failure(structure.error());
  return model;
}

/// A checkpoint may repeat a tied embedding, add layers that transformers skips, or lack a tower.
bool is_about(std::int64_t found, const Model& described) {
  const auto expected = described.parameters + described.uncounted;
  return found * 10 >= expected * 7 && found * 10 <= expected * 15;
}

/// `counts_tensors` is for weights that were named themselves.
Model safetensors_model(const Tensors& tensors, const std::optional<Described>& config,
                        bool counts_tensors) {
  const auto found = unpack(tensors, config ? config->packed_bits : std::nullopt);
  const Model alone{
      .blueprint =
          fail(Code::not_found, "there is no config.json beside it.\nPut the model's there.")};
  auto model = config ? config->model : alone;
  const bool is_known = found.unknown.empty();
  if (model.blueprint && is_known && !is_about(found.parameters, model)) {
    model = {.blueprint =
                 fail(Code::invalid_argument,
                      "its tensors have {} parameters, and the config.json beside them describes "
                      "{}.\nPut the config of these weights there.",
                      found.parameters, model.parameters)};
  }
  model.quantised_size.reset();
  if (found.is_quantised) model.quantised_size = tensors.size;
  if (!found.is_quantised) model.quantisation.clear();
  if (model.blueprint && (!counts_tensors || !is_known)) return model;
  model.counted_from = "tensors";
  model.parameters = found.parameters;
  model.uncounted = 0;
  if (!is_known) {
    model.caveats.push_back(
        fmt::format("how {} is packed, which its header does not say. It is taken as 4 bits, so "
                    "only the stored size is sure",
                    printable(found.unknown)));
  }
  return model;
}

Result<Model> describe_weights(ModelFiles& files, const std::string& file) {
  auto tensors = TRY(tensors_of(files, TRY(shards_of(files, file))));
  if (is_gguf(file)) return gguf_model(std::move(tensors));
  // One that cannot be read may be of something else in that folder.
  const auto config = config_in(files, file.substr(0, file.rfind('/') + 1).append(config_name));
  return safetensors_model(tensors, config.value_or(std::nullopt), true);
}

/// A repository of GGUF files often has the config of the model that they were made from.
bool has_only_gguf(const FileNames& names) {
  return std::ranges::any_of(names, is_gguf) && std::ranges::none_of(names, [](const auto& name) {
           return name.ends_with(".safetensors") || name.ends_with(".bin");
         });
}

/// Whether the weights are worth reading in full for a config that names no quantisation. One shard
/// of many tells if they are quantised all the same, which spares a hub a request for each.
bool may_differ_from_plain(ModelFiles& files, const FileNames& weights) {
  constexpr std::size_t few = 8;
  if (weights.size() <= few) return true;
  const auto middle = tensors_of(files, {weights[weights.size() / 2]});
  return middle && unpack(*middle, std::nullopt).is_quantised;
}

/// A config that is known stands unless the weights beside it say otherwise, since they may be
/// partly downloaded, or only git's pointers.
Model checked_against_weights(ModelFiles& files, const FileNames& names, const Described& config) {
  const auto& described = config.model;
  const bool is_plain = !described.quantised_size;
  const auto weights = weight_files_in(files, names).value_or(FileNames{});
  if (weights.empty() || is_gguf(weights.front()) ||
      (is_plain && !may_differ_from_plain(files, weights)))
    return described;
  const auto tensors = tensors_of(files, weights);
  if (!tensors) return described;
  auto found = safetensors_model(*tensors, config, false);
  const bool is_a_part =
      is_plain && !found.quantised_size && found.parameters < described.parameters;
  return is_a_part ? described : found;
}

/// `is_named_whole` is false where its config.json was named.
Result<Model> describe_folder(ModelFiles& files, const std::optional<Described>& config,
                              bool is_named_whole) {
  const bool is_known = config && config->model.blueprint;
  const auto listed = files.names();
  if (is_known && !(is_named_whole && has_only_gguf(listed.value_or(FileNames{}))))
    return checked_against_weights(files, listed.value_or(FileNames{}), *config);
  const auto names = TRY(listed);
  if (!config && std::ranges::count(names, "adapter_config.json") > 0) {
    return fail(Code::invalid_argument,
                "it holds adapters, and not the model that they adapt.\nName the model that "
                "adapter_config.json gives as base_model_name_or_path.");
  }
  const auto weights = TRY(weight_files_in(files, names));
  if (weights.empty() && config) return config->model;
  if (weights.empty()) {
    return fail(
        Code::not_found,
        "it has no config.json, .safetensors or .gguf file.\nName the folder that has those. "
        "PyTorch's .bin and .pt files are programs, and are not read.");
  }
  auto tensors = TRY(tensors_of(files, weights));
  return is_gguf(weights.front()) ? gguf_model(std::move(tensors))
                                  : safetensors_model(tensors, config, false);
}

}  // namespace

Result<Model> describe(ModelFiles& files, const std::string& file) {
  if (stands_for_weights(file)) return describe_weights(files, file);
  const auto name = file.empty() ? std::string(config_name) : file;
  const auto config = TRY(config_in(files, name));
  if (!config && !file.empty())
    return fail(Code::not_found, "there is no {} in it.\nCheck the name.", printable(file));
  // Only a config that has the usual name speaks for the weights beside it.
  auto model = config && name != config_name ? config->model
                                             : TRY(describe_folder(files, config, file.empty()));
  if (model.blueprint || model.counted_from == std::string_view("tensors")) return model;
  return about(printable(name), Result<Model>(Failure(model.blueprint.error())));
}

}  // namespace tranche::advisor
