#include "advisor/model_config.h"

#include <algorithm>
#include <array>
#include <set>

#include "core/json.h"
#include "core/text.h"

namespace tranche::advisor {
namespace {

using Count = std::int64_t;

/// Reads a config's figures, and remembers the first that is wrong or missing.
class Figures {
 public:
  explicit Figures(const Json& config) : config_(&config) {}

  [[nodiscard]] bool has(const char* key) const {
    return config_->contains(key) && !config_->at(key).is_null();
  }

  /// A size of a layer. With no `usual` value, the config must have it.
  Count operator()(const char* key, std::optional<Count> usual = std::nullopt, Count least = 1) {
    constexpr Count most = 10'000'000;
    if (!has(key) && usual) return *usual;
    const auto* value = has(key) ? &config_->at(key) : nullptr;
    if (value != nullptr && value->is_number_integer() && *value >= least && *value <= most)
      return *value;
    if (trouble_.empty())
      trouble_ = value == nullptr
                     ? fmt::format("it has no {}", key)
                     : fmt::format("its {} is no whole number from {} to {}", key, least, most);
    return 1;
  }

  [[nodiscard]] bool flag(const char* key, bool usual) const {
    return has(key) && config_->at(key).is_boolean() ? config_->at(key).get<bool>() : usual;
  }

  [[nodiscard]] std::set<Count> numbers(const char* key) const {
    std::set<Count> found;
    if (!has(key) || !config_->at(key).is_array()) return found;
    for (const auto& each : config_->at(key)) {
      if (each.is_number_integer()) found.insert(each.get<Count>());
    }
    return found;
  }

  [[nodiscard]] const std::string& trouble() const { return trouble_; }

 private:
  const Json* config_;
  std::string trouble_;
};

/// Some layers. In floating point so that a config of nonsense cannot overflow; that is exact for
/// every count up to `most_parameters`.
struct Layers {
  double parameters = 0;
  double edges = 0;

  friend Layers operator+(Layers one, Layers other) {
    return {one.parameters + other.parameters, one.edges + other.edges};
  }
  friend Layers operator*(Layers layers, Count times) {
    return {layers.parameters * static_cast<double>(times),
            layers.edges * static_cast<double>(times)};
  }
};

/// Norms, biases and embeddings, which LoRA leaves alone.
Layers plain(Count parameters) {
  return {static_cast<double>(parameters)};
}

Layers linear(Count inputs, Count outputs, bool has_bias = false) {
  return {(plain(inputs) * outputs + plain(has_bias ? outputs : 0)).parameters,
          static_cast<double>(inputs + outputs)};
}

Layers gated_mlp(Count hidden, Count inner, bool has_bias = false) {
  return linear(hidden, inner, has_bias) * 2 + linear(inner, hidden, has_bias);
}

/// Each with its row of the router.
Layers experts(Count count, Count hidden, Count inner) {
  return (gated_mlp(hidden, inner) + plain(hidden)) * count;
}

struct Counted {
  Layers all;
  Layers cached_per_token;
  Count longest_context = 0;
  const char* caveat = nullptr;
};

/// How a family differs from Llama.
struct Variant {
  bool has_qkv_bias = false;
  bool has_head_norms = false;
  Count norms = 2;
  bool is_tied = false;
  /// Where transformers does not take it to be the hidden size over the heads.
  std::optional<Count> head_size;
};

Layers embeddings(Figures& figure, Count hidden, bool is_tied) {
  const Count copies = figure.flag("tie_word_embeddings", is_tied) ? 1 : 2;
  return plain(figure("vocab_size") * hidden) * copies + plain(hidden);
}

/// All but the feed-forward layers.
Counted decoder(Figures& figure, const Variant& variant) {
  const auto hidden = figure("hidden_size");
  const auto heads = figure("num_attention_heads");
  const auto kv_heads = figure("num_key_value_heads", heads);
  const auto head_size = figure("head_dim", variant.head_size.value_or(hidden / heads));
  const auto layers = figure("num_hidden_layers");
  const bool has_bias = figure.flag("attention_bias", false);
  const bool qkv_bias = has_bias || variant.has_qkv_bias;
  const auto layer = linear(hidden, heads * head_size, qkv_bias) +
                     linear(hidden, kv_heads * head_size, qkv_bias) * 2 +
                     linear(heads * head_size, hidden, has_bias) +
                     plain(variant.norms * hidden + (variant.has_head_norms ? 2 * head_size : 0));
  const bool slides = figure.has("sliding_window") && figure.flag("use_sliding_window", true);
  return {layer * layers + embeddings(figure, hidden, variant.is_tied),
          plain(2 * kv_heads * head_size) * layers, figure("max_position_embeddings", 0),
          slides ? "what an engine saves by trimming the KV cache to the sliding window" : nullptr};
}

Counted dense(Figures& figure, const Variant& variant) {
  auto counted = decoder(figure, variant);
  const auto mlp =
      gated_mlp(figure("hidden_size"), figure("intermediate_size"), figure.flag("mlp_bias", false));
  counted.all = counted.all + mlp * figure("num_hidden_layers");
  return counted;
}

Counted mixtral(Figures& figure) {
  auto counted = decoder(figure, {});
  const auto mlp =
      experts(figure("num_local_experts"), figure("hidden_size"), figure("intermediate_size"));
  counted.all = counted.all + mlp * figure("num_hidden_layers");
  return counted;
}

Counted qwen3_moe(Figures& figure) {
  auto counted = decoder(figure, {.has_head_norms = true});
  const auto hidden = figure("hidden_size");
  const auto layers = figure("num_hidden_layers");
  const auto step = figure("decoder_sparse_step", 1);
  auto sparse = layers / step;
  for (const auto layer : figure.numbers("mlp_only_layers")) {
    if (layer >= 0 && layer < layers && (layer + 1) % step == 0) --sparse;
  }
  const auto count = figure(figure.has("num_local_experts") ? "num_local_experts" : "num_experts");
  counted.all = counted.all + experts(count, hidden, figure("moe_intermediate_size")) * sparse;
  if (sparse < layers)
    counted.all = counted.all + gated_mlp(hidden, figure("intermediate_size")) * (layers - sparse);
  return counted;
}

Counted deepseek(Figures& figure) {
  const auto hidden = figure("hidden_size");
  const auto heads = figure("num_attention_heads");
  const auto layers = figure("num_hidden_layers");
  const auto latent = figure("kv_lora_rank");
  const auto rotated = figure("qk_rope_head_dim");
  const auto unrotated = figure("qk_nope_head_dim");
  const auto values = figure("v_head_dim");
  const auto rank = figure("q_lora_rank", 0, 0);
  const auto queries = heads * (rotated + unrotated);
  const auto attention = (rank == 0 ? linear(hidden, queries)
                                    : linear(hidden, rank) + plain(rank) + linear(rank, queries)) +
                         linear(hidden, latent + rotated) + plain(latent) +
                         linear(latent, heads * (unrotated + values)) +
                         linear(heads * values, hidden) + plain(2 * hidden);

  // Of the layers from the first that may be sparse, every so many is.
  const auto step = figure("moe_layer_freq", 1);
  const auto first = std::min(figure("first_k_dense_replace", 0, 0), layers);
  const auto sparse = (layers + step - 1) / step - (first + step - 1) / step;
  const auto inner = figure("moe_intermediate_size");
  const auto mixture = experts(figure("n_routed_experts"), hidden, inner) +
                       gated_mlp(hidden, inner) * figure("n_shared_experts", 0, 0);
  return {attention * layers + mixture * sparse +
              gated_mlp(hidden, figure("intermediate_size")) * (layers - sparse) +
              embeddings(figure, hidden, false),
          plain(latent + rotated) * layers, figure("max_position_embeddings", 0),
          "any multi-token layer, and the larger KV cache of an engine that does not keep it "
          "compressed"};
}

Counted gpt2(Figures& figure) {
  const auto hidden = figure("n_embd");
  const auto inner = figure("n_inner", 4 * hidden);
  const auto positions = figure("n_positions");
  const auto layers = figure("n_layer");
  const auto layer = linear(hidden, 3 * hidden, true) + linear(hidden, hidden, true) +
                     linear(hidden, inner, true) + linear(inner, hidden, true) + plain(4 * hidden);
  return {layer * layers + embeddings(figure, hidden, true) + plain((positions + 1) * hidden),
          plain(2 * hidden) * layers, positions};
}

Counted bert(Figures& figure) {
  const auto hidden = figure("hidden_size");
  const auto inner = figure("intermediate_size");
  const auto positions = figure("max_position_embeddings");
  const auto layer = linear(hidden, hidden, true) * 4 + linear(hidden, inner, true) +
                     linear(inner, hidden, true) + plain(4 * hidden);
  const auto rows = figure("vocab_size") + positions + figure("type_vocab_size", 2) + 2;
  return {layer * figure("num_hidden_layers") + plain(rows * hidden) + linear(hidden, hidden, true),
          {},
          positions,
          "any head for a task: this is the encoder and its pooler"};
}

struct Family {
  const char* model_type;
  /// How its classes' names begin, for a config so old that it has no `model_type`.
  const char* class_stem;
  Counted (*count)(Figures&);
};

constexpr std::array<Family, 11> families{{
    {"llama", "Llama", [](Figures& it) { return dense(it, {}); }},
    {"mistral", "Mistral", [](Figures& it) { return dense(it, {}); }},
    {"mixtral", "Mixtral", mixtral},
    {"qwen2", "Qwen2", [](Figures& it) { return dense(it, {.has_qkv_bias = true}); }},
    {"qwen3", "Qwen3",
     [](Figures& it) { return dense(it, {.has_head_norms = true, .head_size = 128}); }},
    {"qwen3_moe", "Qwen3Moe", qwen3_moe},
    {"gemma2", "Gemma2",
     [](Figures& it) { return dense(it, {.norms = 4, .is_tied = true, .head_size = 256}); }},
    {"deepseek_v2", "DeepseekV2", deepseek},
    {"deepseek_v3", "DeepseekV3", deepseek},
    {"gpt2", "GPT2", gpt2},
    {"bert", "Bert", bert},
}};

std::string architecture_in(const Json& config) {
  if (const auto type = config.find("model_type"); type != config.end() && type->is_string())
    return *type;
  const auto classes = config.find("architectures");
  if (classes == config.end() || !classes->is_array() || classes->empty() ||
      !classes->front().is_string())
    return "";
  std::string name = classes->front();
  for (const auto& family : families) {
    for (const std::string ending : {"For", "Model", "LMHeadModel"}) {
      if (name.starts_with(family.class_stem + ending)) return family.model_type;
    }
  }
  return name;
}

}  // namespace

Result<ModelConfig> read_model_config(std::string_view text) {
  const auto json = parse_json(text);
  if (!json.is_object()) {
    return fail(Code::invalid_argument,
                "it is no JSON object, or has been cut short.\nName a model's folder, config.json, "
                ".safetensors or .gguf file.");
  }
  ModelConfig config{.architecture = printable(architecture_in(json).substr(0, 100))};
  Figures figures(json);
  config.is_quantised = figures.has("quantization_config");
  const auto* family = std::ranges::find(families, config.architecture, &Family::model_type);
  if (family == families.end()) return config;

  const auto counted = family->count(figures);
  if (!figures.trouble().empty())
    return fail(Code::invalid_argument, "{}.\nGet the model's own config.json again.",
                figures.trouble());
  if (counted.all.parameters > most_parameters)
    return fail(Code::too_large,
                "it comes to more parameters than any model has.\nCheck its sizes.");
  auto& model = config.model.emplace(
      Model{.architecture = config.architecture,
            .parameters = static_cast<Count>(counted.all.parameters),
            .linear_edges = static_cast<Count>(counted.all.edges),
            .cached_per_token = static_cast<Count>(counted.cached_per_token.parameters)});
  if (counted.longest_context > 0) model.longest_context = counted.longest_context;
  if (counted.caveat != nullptr) model.caveats.emplace_back(counted.caveat);
  return config;
}

std::string known_architectures() {
  std::vector<std::string> names;
  names.reserve(families.size());
  for (const auto& family : families) names.emplace_back(family.model_type);
  return join(names, ", ");
}

}  // namespace tranche::advisor
