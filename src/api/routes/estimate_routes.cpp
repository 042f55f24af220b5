#include "advisor/describe.h"
#include "advisor/view.h"
#include "api/router/call.h"
#include "control/billing/quotes.h"
#include "hub/find_model.h"
#include "os/clock.h"
#include "os/concurrency_limit.h"

namespace tranche::api {
namespace {

constexpr const char* config_name = "config.json";

class LoneConfig final : public advisor::ModelFiles {
 public:
  explicit LoneConfig(std::string text) : text_(std::move(text)) {}

  Result<std::string> read(const std::string& name, std::uint64_t offset,
                           std::size_t length) override {
    if (name != config_name) return fail(Code::not_found, "there is no {}", name);
    return text_.substr(std::min(offset, text_.size()), length);
  }
  Result<std::vector<std::string>> names() override {
    return std::vector<std::string>{config_name};
  }

 private:
  std::string text_;
};

Result<advisor::Model> model_in(const Call& call) {
  if (call.body.contains("config") == call.body.contains("model")) {
    return fail(Code::invalid_argument,
                "an estimate is of one model.\nGive its id, or its config.");
  }
  if (call.body.contains("config")) {
    LoneConfig files(call.body["config"].get<std::string>());
    return advisor::describe(files, config_name);
  }
  const auto& hub = call.backend->console->hub;
  if (!hub) {
    return fail(Code::invalid_state,
                "this server asks no hub for models.\nGive the model's config.json.");
  }
  // Each blocks a worker while the hub answers.
  static const os::ConcurrencyLimit limit("estimates", 2, 4);
  const auto permit = TRY(limit.take(call.caller.name));
  return hub::find_public_model(*hub, call.body["model"].get<std::string>());
}

/// The sizes with GPUs that some card here could serve to a job or a container.
std::vector<advisor::Candidate> candidates_in(const control::Snapshot& snapshot,
                                              const SizeCatalog& sizes) {
  std::vector<advisor::Candidate> candidates;
  const auto input = snapshot.scheduler_input(os::now());
  for (const auto& [size, facts] : sizes.all(snapshot.nodes())) {
    const auto request = control::request_for(size);
    if (size.gpus == 0 || request.resources.vgpu ||
        !control::counts_of(request, snapshot.cluster()))
      continue;
    candidates.push_back({size.name, size.gpus, facts.memory_per_gpu,
                          control::quote(size, input).value_or(Credits{})});
  }
  return candidates;
}

Result<http::Response> estimate_model(const Call& call) {
  const auto& body = call.body;
  const auto use = body.value("use", "inference");
  const advisor::Workload workload{
      .dtype = optional_at<std::string>(body, "dtype"),
      .context = optional_at<std::int64_t>(body, "context"),
      .batch = body.value("batch", 1),
      .trains = use != "inference",
      .lora_rank = use == "lora" ? std::optional(advisor::usual_lora_rank) : std::nullopt};
  const auto model = TRY(model_in(call));
  const auto estimate = TRY(advisor::estimate(model, workload));
  const auto candidates = candidates_in(*call.snapshot(), *call.backend->sizes);
  return json_response(
      view_of(model, workload, estimate, advisor::that_fit(estimate.total(), candidates)));
}

}  // namespace

std::vector<Route> estimate_routes() {
  return {{"estimateModel", estimate_model}};
}

}  // namespace tranche::api
