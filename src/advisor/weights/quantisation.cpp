// What each quantiser writes in a config, and how it lays a matrix out.

#include "advisor/weights/quantisation.h"

#include <algorithm>
#include <map>

#include "core/json.h"
#include "core/text.h"

namespace tranche::advisor {
namespace {

using Rules = std::vector<Rule>;
using Texts = std::vector<std::string>;

constexpr std::size_t most_rules = 16;

constexpr Scheme fp8_tensor{.bits = 8, .group_outputs = 0, .group_bytes = 4};
constexpr Scheme by_channel{.bits = 8, .group_bytes = 4};
constexpr Scheme fp8_blocks{8, 128, 128, 4};
constexpr Scheme mxfp8{8, 32, 1, 1};
constexpr Scheme mxfp4{4, 32, 1, 1};
constexpr Scheme nvfp4{4, 16, 1, 1};

/// In lower case.
std::string word_at(const Json& object, const char* key) {
  const auto& value = at(object, key);
  return value.is_string() ? lowercase(value.get<std::string>()) : "";
}

Failure cannot_honour(std::string_view field, std::string_view what) {
  return fail(Code::invalid_argument,
              "its quantisation's {} {}, so the size of its weights is not known here.\nName "
              "its folder or its id, so that they are measured in their .safetensors files, or "
              "choose the nearest --dtype.",
              field, what);
}

Failure cannot_honour_at(const Json& object, const char* key) {
  const auto& value = at(object, key);
  if (value.is_null()) return cannot_honour(key, "is missing");
  return cannot_honour(key, "is " + printable(shortened(to_text(value), 100, "...")));
}

Result<int> count_at(const Json& object, const char* key, std::optional<int> usual, int most) {
  const auto& value = at(object, key);
  if (value.is_null() && usual) return *usual;
  if (value.is_number_unsigned() && value >= 1 && value <= most) return value.get<int>();
  return cannot_honour_at(object, key);
}

/// 0 for a whole row, which is written as -1.
Result<int> group_at(const Json& object, const char* key, std::optional<int> usual) {
  return at(object, key) == -1 ? 0 : count_at(object, key, usual, 1'000'000);
}

/// With a scale for each block of `[outputs, inputs]`.
Result<Scheme> in_blocks(Scheme scheme, const Json& object, const char* key) {
  const auto& block = at(object, key);
  const auto is_side = [](const Json& side) {
    return side.is_number_unsigned() && side >= 1 && side <= 1'000'000;
  };
  if (!block.is_array() || block.size() != 2 || !std::ranges::all_of(block, is_side))
    return cannot_honour_at(object, key);
  scheme.group_outputs = block[0];
  scheme.group_inputs = block[1];
  return scheme;
}

/// Of a list, or of a list of lists.
Result<Texts> texts_at(const Json& object, const char* key) {
  Texts texts;
  for (const auto& outer : at(object, key)) {
    for (const auto& each : outer) {
      if (!each.is_string()) return cannot_honour_at(object, key);
      texts.push_back(each);
    }
  }
  return texts;
}

Result<ModulePatterns> patterns_of(const Texts& texts, std::string_view field) {
  auto patterns = ModulePatterns::of(texts);
  if (patterns) return patterns;
  return cannot_honour(field, "has " + patterns.error().message);
}

Result<std::shared_ptr<const ModulePatterns>> skipped_in(const Json& config, Texts texts = {}) {
  std::string_view field = "dynamic";
  for (const auto* key : {"modules_to_not_convert", "ignored_layers", "llm_int8_skip_modules",
                          "ignore", "exclude_modules"}) {
    const auto more = TRY(texts_at(config, key));
    texts.insert(texts.end(), more.begin(), more.end());
    if (!more.empty()) field = key;
  }
  return std::make_shared<const ModulePatterns>(TRY(patterns_of(texts, field)));
}

Result<Rules> one_rule(const Json& config, Scheme scheme, Rule::Reach reach = Rule::layers) {
  return Rules{{scheme, reach, {}, TRY(skipped_in(config))}};
}

Result<Scheme> fp8_scheme(const Json& config) {
  if (at(config, "weight_block_size").is_null()) return fp8_tensor;
  return in_blocks(fp8_blocks, config, "weight_block_size");
}

/// A scale in 16 bits and a packed zero point for each group.
Result<Scheme> grouped_scheme(const Json& config, std::optional<int> bits, int group) {
  const auto weight_bits =
      TRY(count_at(config, config.contains("w_bit") ? "w_bit" : "bits", bits, 8));
  const auto* group_key = config.contains("q_group_size") ? "q_group_size" : "group_size";
  return Scheme{weight_bits, TRY(group_at(config, group_key, group)), 1, 2 + weight_bits / 8.0};
}

/// `dynamic` maps "-:" and an expression to nothing, and "+:" and one to other settings.
Result<Rules> gptq_rules(const Json& config) {
  const auto usual = TRY(grouped_scheme(config, std::nullopt, 128));
  Rules rules;
  Texts skipped;
  for (const auto& [key, settings] : at(config, "dynamic").items()) {
    const auto expression = "re:" + key.substr(key.find(':') == 1 ? 2 : 0);
    if (key.starts_with("-:")) {
      skipped.push_back(expression);
      continue;
    }
    if (rules.size() == most_rules) return cannot_honour_at(config, "dynamic");
    rules.push_back({TRY(grouped_scheme(settings, usual.bits, usual.group_inputs)), Rule::named,
                     TRY(patterns_of({expression}, "dynamic"))});
  }
  auto targets = TRY(texts_at(config, "modules_in_block_to_quantize"));
  const auto reach = targets.empty() ? Rule::text_layers : Rule::named;
  if (at(config, "lm_head") == true) targets.emplace_back("lm_head");
  rules.push_back({usual, reach, TRY(patterns_of(targets, "modules_in_block_to_quantize"))});
  const auto left = TRY(skipped_in(config, skipped));
  for (auto& rule : rules) {
    rule.scheme.input_bytes = 4;
    rule.skipped = left;
  }
  return rules;
}

/// Double quantisation keeps each scale in a byte, with a scale for every 256 of those.
Result<Rules> bitsandbytes_rules(const Json& config) {
  const auto is_set = [&](const std::string& key) {
    return at(config, key) == true || at(config, "_" + key) == true;
  };
  if (is_set("load_in_4bit"))
    return one_rule(config, {4, 64, 1, is_set("bnb_4bit_use_double_quant") ? 1 + 4.0 / 256 : 4});
  if (is_set("load_in_8bit")) return one_rule(config, by_channel);
  return cannot_honour_at(config, "load_in_4bit");
}

Result<Scheme> compressed_scheme(const Json& weights, const std::string& format) {
  const auto bits = TRY(count_at(weights, "num_bits", 8, 16));
  const bool is_float = word_at(weights, "type") == "float";
  const auto strategy = word_at(weights, "strategy");
  // The other formats give each weight a byte at least.
  const bool is_packed =
      format.empty() || format == "mixed-precision" || format.ends_with("pack-quantized");
  Scheme scheme{.bits = is_packed ? bits : std::max(bits, 8),
                .group_outputs = strategy == "tensor" ? 0 : 1,
                .group_bytes = (is_float && bits == 4) || format.starts_with("mx") ? 1.0 : 2.0};
  if (at(weights, "symmetric") == false) scheme.group_bytes += scheme.bits / 8.0;
  if (word_at(weights, "actorder") == "group") scheme.input_bytes = 4;
  if (strategy == "block") return in_blocks(scheme, weights, "block_structure");
  scheme.group_inputs = TRY(group_at(weights, "group_size", 0));
  return scheme;
}

Result<Rule> compressed_rule(const Json& group, const std::string& usual_format) {
  auto targets = TRY(texts_at(group, "targets"));
  const bool takes_all = std::erase(targets, "Linear") > 0;
  const auto is_class = [](const std::string& name) {
    return !name.empty() && std::isupper(static_cast<unsigned char>(name[0])) != 0;
  };
  if (std::ranges::any_of(targets, is_class)) return cannot_honour_at(group, "targets");
  const auto format = word_at(group, "format");
  return Rule{TRY(compressed_scheme(at(group, "weights"), format.empty() ? usual_format : format)),
              takes_all ? Rule::layers_and_output : Rule::named,
              TRY(patterns_of(targets, "targets"))};
}

Result<Rules> compressed_rules(const Json& config) {
  const auto sparse = word_at(at(config, "sparsity_config"), "format");
  if (!sparse.empty() && sparse != "dense") return cannot_honour_at(config, "sparsity_config");
  if (at(config, "config_groups").size() > most_rules)
    return cannot_honour_at(config, "config_groups");
  const auto format = word_at(config, "format");
  const auto skipped = TRY(skipped_in(config));
  Rules rules;
  for (const auto& group : at(config, "config_groups")) {
    if (!group.is_object()) return cannot_honour_at(config, "config_groups");
    if (at(group, "weights").is_null() || format == "dense" || format == "fakequant") continue;
    rules.push_back(TRY(compressed_rule(group, format)));
    rules.back().skipped = skipped;
  }
  if (rules.empty() && format != "dense" && format != "fakequant" &&
      at(config, "kv_cache_scheme").is_null())
    return cannot_honour_at(config, "config_groups");
  // A module's name comes before its class.
  std::ranges::stable_partition(rules, [](const Rule& rule) { return rule.reach == Rule::named; });
  return rules;
}

Result<Scheme> modelopt_scheme(const Json& settings) {
  constexpr Scheme awq{4, 128, 1, 4};
  static const std::map<std::string, Scheme> known{
      {"fp8", fp8_tensor},       {"fp8_per_channel_per_token", by_channel},
      {"fp8_pb_wo", fp8_blocks}, {"w8a8_sq_per_channel", by_channel},
      {"w8a16", by_channel},     {"mxfp8", mxfp8},
      {"mxfp4", mxfp4},          {"w4a8_mxfp4_fp8", mxfp4},
      {"nvfp4", nvfp4},          {"w4a16_nvfp4", nvfp4},
      {"nvfp4_awq", nvfp4},      {"w4a16_awq", awq},
      {"w4a8_awq", awq}};
  const auto found = known.find(word_at(settings, "quant_algo"));
  if (found == known.end()) return cannot_honour_at(settings, "quant_algo");
  auto scheme = found->second;
  if (scheme.bits == 4)
    scheme.group_inputs = TRY(group_at(settings, "group_size", scheme.group_inputs));
  return scheme;
}

Result<Rules> modelopt_rules(const Json& config) {
  if (word_at(config, "quant_algo") != "mixed_precision")
    return one_rule(config, TRY(modelopt_scheme(config)));
  std::map<Json, Texts> by_settings;
  for (const auto& [name, settings] : at(config, "quantized_layers").items())
    by_settings[settings].push_back(name);
  if (by_settings.empty() || by_settings.size() > most_rules)
    return cannot_honour_at(config, "quantized_layers");
  Rules rules;
  for (const auto& [settings, names] : by_settings) {
    rules.push_back(
        {TRY(modelopt_scheme(settings)), Rule::named, TRY(patterns_of(names, "quantized_layers"))});
  }
  // What it left alone was in FP8 already.
  if (word_at(config, "quant_method") == "fp8") rules.push_back({TRY(fp8_scheme(config))});
  return rules;
}

Result<Quantisation> by_method(const Json& config) {
  const auto method = word_at(config, "quant_method");
  if (const auto& name = at(config, "quant_algo"); name.is_string()) {
    auto rules = TRY(modelopt_rules(config));
    return Quantisation{name == "MIXED_PRECISION" ? "mixed precision" : name.get<std::string>(),
                        rules};
  }
  if (method == "fp8") return Quantisation{"FP8", TRY(one_rule(config, TRY(fp8_scheme(config))))};
  if (method == "fbgemm_fp8") return Quantisation{"FP8", TRY(one_rule(config, by_channel))};
  if (method == "mxfp4") return Quantisation{"MXFP4", TRY(one_rule(config, mxfp4, Rule::experts))};
  if (method == "gptq") return Quantisation{"GPTQ", TRY(gptq_rules(config))};
  if (method == "awq") {
    const auto scheme = TRY(grouped_scheme(config, 4, 128));
    return Quantisation{"AWQ", TRY(one_rule(config, scheme, Rule::text_layers))};
  }
  if (method == "bitsandbytes" || (method.empty() && config.contains("load_in_8bit")))
    return Quantisation{"bitsandbytes", TRY(bitsandbytes_rules(config))};
  if (method == "compressed-tensors") return Quantisation{method, TRY(compressed_rules(config))};
  return cannot_honour_at(config, "quant_method");
}

/// Under any of the names that it has had.
const Json& settings_in(const Json& config) {
  for (const auto* key : {"quantization_config", "compression_config", "quantization"}) {
    if (!at(config, key).empty()) return at(config, key);
  }
  return at(at(config, "text_config"), "quantization_config");
}

}  // namespace

Result<std::optional<Quantisation>> quantisation_in(const Json& config, const Json& beside) {
  const auto& outer = settings_in(config).empty() ? beside : settings_in(config);
  const auto& settings = outer.contains("quantization") ? at(outer, "quantization") : outer;
  // ModelOpt's config for a KV cache alone.
  if (settings.empty() || (settings.contains("quant_algo") && at(settings, "quant_algo").is_null()))
    return std::nullopt;
  auto found = TRY(by_method(settings));
  if (word_at(config, "expert_dtype") == "fp4" && !found.rules.empty())
    found.rules.insert(found.rules.end() - 1, {mxfp4, Rule::experts});
  found.has_cache_scales =
      !at(settings, "kv_cache_quant_algo").is_null() || !at(settings, "kv_cache_scheme").is_null();
  found.is_of_text = &outer == &at(at(config, "text_config"), "quantization_config");
  if (found.rules.empty()) return std::nullopt;
  return found;
}

std::optional<int> packed_bits_in(const Json& config) {
  const auto& settings = settings_in(config);
  std::set<int> bits{count_at(settings, "bits", 0, 8).value_or(0)};
  for (const auto& group : at(settings, "config_groups"))
    bits.insert(count_at(at(group, "weights"), "num_bits", 0, 8).value_or(0));
  bits.erase(0);
  return bits.size() == 1 ? std::optional(*bits.begin()) : std::nullopt;
}

}  // namespace tranche::advisor
