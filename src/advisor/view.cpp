#include "advisor/view.h"

#include "core/json.h"

namespace tranche::advisor {

Json view_of(const Model& model, const Workload& workload, const Estimate& estimate) {
  const auto count = [](Bytes bytes) { return bytes.count; };
  auto by_dtype = Json::array();
  for (const auto& each : estimate.by_dtype) {
    by_dtype.push_back({{"dtype", each.dtype},
                        {"weights_bytes", each.weights.count},
                        {"inference_bytes", each.to_infer.count},
                        {"lora_bytes", or_null(each.with_lora, count)},
                        {"adam_bytes", or_null(each.with_adam, count)}});
  }
  auto fits = Json::array();
  auto per_gpu = Json::object();
  for (const auto& each : estimate.fits) {
    fits.push_back(each.size.name);
    per_gpu[each.size.name] = each.needed_of_each.count;
  }
  const auto& memory = estimate.memory;
  const bool serves = workload.use == Workload::inference;
  return {{"architecture", text_or_null(model.architecture)},
          {"counted_from", model.counted_from},
          {"parameters", model.parameters},
          {"quantisation", text_or_null(model.quantisation)},
          {"use", name_in(use_names, workload.use)},
          {"dtype", estimate.dtype},
          {"kv_dtype", serves ? Json(estimate.kv_dtype) : Json()},
          {"context", estimate.context},
          {"longest_context", or_null(model.longest_context)},
          {"batch", workload.batch},
          {"weights_bytes", memory.weights.count},
          {"quantiser_bytes", memory.quantiser.count},
          {"kv_cache_bytes", or_null(memory.kv_cache, count)},
          {"training_bytes", memory.training.count},
          {"activations_bytes", model.blueprint ? Json(memory.activations.count) : Json()},
          {"margin_bytes", memory.margin.count},
          {"total_bytes", memory.total().count},
          {"by_dtype", by_dtype},
          {"leaves_out", estimate.leaves_out},
          {"fits", fits},
          {"bytes_per_gpu", per_gpu}};
}

}  // namespace tranche::advisor
