#include "advisor/architecture/model_config.h"

#include <algorithm>

#include <re2/re2.h>

#include "advisor/architecture/definitions.h"
#include "core/json.h"
#include "core/text.h"

namespace tranche::advisor {
namespace {

std::string text_in(const Json& json) {
  return json.is_string() ? printable(json.get<std::string>().substr(0, 100)) : "";
}

std::string class_in(const Json& config) {
  const auto classes = config.find("architectures");
  if (classes == config.end()) return "";
  return text_in(classes->is_array() && !classes->empty() ? classes->front() : *classes);
}

/// What follows the family's name in the class's. Absent if the class is not of that family.
std::optional<std::string> head_of(const std::string& class_name, const Block& family) {
  static const RE2 any_head("(For|Model|LMHead|WithLMHead|EncoderModel).*");
  for (const auto stem : family.class_stems) {
    if (!lowercase(class_name).starts_with(lowercase(stem))) continue;
    if (auto head = class_name.substr(stem.size()); RE2::FullMatch(head, any_head)) return head;
  }
  return std::nullopt;
}

/// For a config so old that it has no `model_type`.
std::string architecture_of(const std::string& class_name, const Definitions& definitions) {
  for (const auto& [name, block] : definitions.blocks) {
    if (!block.class_stems.empty() && letters_of(name) == letters_of(block.class_stems.front()) &&
        head_of(class_name, {.class_stems = {block.class_stems.front()}}))
      return std::string(name);
  }
  return class_name;
}

Result<Blueprint> blueprint_of(const ModelConfig& config, const Definitions& definitions) {
  if (config.architecture.empty()) {
    return fail(Code::invalid_argument,
                "it has neither model_type nor architectures.\nName the config.json of a model of "
                "transformers, or the .safetensors or .gguf file of its weights.");
  }
  const auto* family = definitions.family(config.architecture);
  if (family == nullptr) return Value{config.architecture, "model_type"}.refusal();
  const auto class_name = class_in(*config.json);
  const auto head = class_name.empty() ? "" : head_of(class_name, *family);
  if (!head) return Value{class_name, "architectures"}.refusal();
  return Blueprint{config.architecture, config.json, class_name, *head};
}

/// Empty if its start is sound, which is as far as it is read.
std::string where_it_breaks(std::string_view text) {
  constexpr std::size_t most = std::size_t{256} << 10U;
  try {
    std::ignore = Json::parse(text.substr(0, most));
  } catch (const Json::parse_error& error) {
    if (error.byte > most) return "";
    if (error.byte > text.size()) return ": it is empty, or has been cut short";
    return fmt::format(": line {} has \"{}\" where JSON allows none",
                       std::ranges::count(text.substr(0, error.byte - 1), '\n') + 1,
                       printable(text.substr(error.byte - 1, 1)));
  } catch (const Json::out_of_range&) {
    return ": it has a number that is too large";
  }
  return "";
}

}  // namespace

Result<Json> parse_config(std::string_view text) {
  static const RE2 not_a_number(R"(([\[:,]\s*)-?(?:Infinity|NaN)\b)");
  std::string strict(text);
  RE2::GlobalReplace(&strict, not_a_number, R"(\1null)");
  auto json = parse_shallow_json(strict);
  if (json.is_object()) return json;
  return fail(Code::invalid_argument,
              "it is no JSON object{}.\nCorrect it, or name a model's folder, config.json, "
              ".safetensors or .gguf file.",
              where_it_breaks(strict));
}

Result<ModelConfig> read_model_config(std::string_view text) {
  const auto& definitions = *TRY(built_in_definitions());
  ModelConfig config{std::make_shared<const Json>(TRY(parse_config(text)))};
  config.architecture = text_in(config.json->value("model_type", Json()));
  if (config.architecture.empty())
    config.architecture = architecture_of(class_in(*config.json), definitions);
  config.blueprint = blueprint_of(config, definitions);
  return config;
}

}  // namespace tranche::advisor
