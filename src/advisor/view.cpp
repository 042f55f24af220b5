#include "advisor/view.h"

#include "core/json.h"

namespace tranche::advisor {

Json view_of(const Model& model, const Workload& workload, const Estimate& estimate,
             std::span<const Candidate> fitting) {
  const auto count = [](Bytes bytes) { return bytes.count; };
  auto by_dtype = Json::array();
  for (const auto& each : estimate.by_dtype) {
    by_dtype.push_back({{"dtype", each.dtype},
                        {"weights_bytes", each.weights.count},
                        {"inference_bytes", each.to_infer.count},
                        {"lora_bytes", each.with_lora.count},
                        {"adam_bytes", or_null(each.with_adam, count)}});
  }
  auto fits = Json::array();
  for (const auto& each : fitting) fits.push_back(each.name);
  const auto* training = workload.lora_rank ? "lora" : "adam";
  return {{"architecture", model.architecture.empty() ? Json() : Json(model.architecture)},
          {"counted_from", model.counted_from},
          {"parameters", model.parameters},
          {"use", workload.trains ? training : "inference"},
          {"dtype", estimate.dtype},
          {"context", estimate.context},
          {"longest_context", or_null(model.longest_context)},
          {"batch", workload.batch},
          {"weights_bytes", estimate.weights.count},
          {"kv_cache_bytes", or_null(estimate.kv_cache, count)},
          {"training_bytes", estimate.training.count},
          {"margin_bytes", estimate.margin.count},
          {"total_bytes", estimate.total().count},
          {"by_dtype", by_dtype},
          {"leaves_out", estimate.leaves_out},
          {"fits", fits}};
}

}  // namespace tranche::advisor
