#include <algorithm>

#include "advisor/describe.h"
#include "advisor/view.h"
#include "api/routes/offered_sizes.h"
#include "hub/find_model.h"
#include "os/concurrency_limit.h"

namespace tranche::api {
namespace {

constexpr const char* config_name = "config.json";

/// The configs that came with a request.
class SentFiles final : public advisor::ModelFiles {
 public:
  explicit SentFiles(const Json& body) : texts_{{config_name, body.at("config")}} {
    if (body.contains("quant_config")) texts_.emplace("hf_quant_config.json", body["quant_config"]);
  }

  Result<std::string> read(const std::string& name, std::uint64_t offset,
                           std::size_t length) override {
    const auto found = texts_.find(name);
    if (found == texts_.end()) return fail(Code::not_found, "there is no {}", name);
    return found->second.substr(std::min(offset, found->second.size()), length);
  }
  Result<std::vector<std::string>> names() override {
    return std::vector<std::string>{config_name};
  }

 private:
  std::map<std::string, std::string> texts_;
};

Result<advisor::Model> model_in(const Call& call) {
  if (call.body.contains("config") == call.body.contains("model")) {
    return fail(Code::invalid_argument,
                "an estimate is of one model.\nGive its id, or its config.");
  }
  if (call.body.contains("config")) {
    SentFiles files(call.body);
    return advisor::describe(files, config_name);
  }
  const auto& hub = call.backend->console->hub;
  if (!hub) {
    return fail(Code::invalid_state,
                "this server asks no hub for models.\nGive the model's config.json.");
  }
  return hub::find_public_model(*hub, call.body["model"].get<std::string>());
}

/// A vGPU is left out, since only a VM can use one.
Result<std::vector<advisor::Candidate>> candidates_for(const Call& call) {
  std::vector<advisor::Candidate> candidates;
  for (const auto& each :
       TRY(offered_sizes(call, optional_at<std::string>(call.body, "project")))) {
    const auto& [size, facts] = each.listed;
    if (!each.may_run || (size.gpu.vgpu && !size.gpu.memory)) continue;
    candidates.push_back(
        {size.name, size.gpus, facts.memory_per_gpu, each.per_hour.value_or(Credits{})});
  }
  return candidates;
}

Result<http::Response> estimate_model(const Call& call) {
  const auto& body = call.body;
  const advisor::Workload workload{
      .use = value_in(advisor::use_names, body.value("use", ""))
                 .value_or(advisor::Workload::inference),
      .dtype = optional_at<std::string>(body, "dtype"),
      .context = optional_at<std::int64_t>(body, "context"),
      .batch = body.value("batch", 1),
      .kv_dtype = optional_at<std::string>(body, "kv_dtype"),
      .prefill_chunk = optional_at<std::int64_t>(body, "prefill_chunk"),
      .lora_rank = body.value("lora_rank", advisor::usual_lora_rank),
      .gradient_checkpointing = body.value("gradient_checkpointing", false),
      .gradient_accumulation = body.value("gradient_accumulation", false)};
  // Each blocks a worker while the hub answers, or while a large config is worked through.
  static const os::ConcurrencyLimit limit("estimates", 2, 4);
  const auto permit = TRY(limit.take(call.caller.name));
  const auto model = TRY(model_in(call));
  const auto candidates = TRY(candidates_for(call));
  return json_response(
      view_of(model, workload, TRY(advisor::estimate(model, workload, candidates))));
}

}  // namespace

std::vector<Route> estimate_routes() {
  return {{"estimateModel", estimate_model}};
}

}  // namespace tranche::api
