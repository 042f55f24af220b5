#include "scheduler/options.h"

#include <algorithm>

#include "core/text.h"
#include "model/quota.h"

namespace tranche {
namespace {

Result<> check_host(const Request& request, const Node& node) {
  if (request.cpus && *request.cpus > node.cpus) {
    return fail(
        Code::insufficient_capacity,
        "this needs {0} CPUs, and the server has {1} for jobs.\nAsk for --cpus {1} or fewer.",
        to_text(*request.cpus), to_text(node.cpus));
  }
  if (request.memory && *request.memory > node.memory) {
    return fail(Code::insufficient_capacity,
                "this needs {} of host memory, and the server has {} for jobs.\nAsk for less with "
                "--memory.",
                to_text(*request.memory), to_text(node.memory));
  }
  return {};
}

/// The cards that could each serve one slice of the request, grouped by model and size.
Result<std::vector<Option>> group_suitable_cards(const Request& request, const Node& node) {
  std::vector<Option> groups;
  std::optional<Bytes> largest;
  for (std::size_t index = 0; index < node.cards.size(); ++index) {
    const auto& card = node.cards[index];
    if (request.gpu_model && *request.gpu_model != card.model) continue;
    largest = std::max(largest.value_or(Bytes{}), card.usable_memory);
    if (request.gpu_memory && *request.gpu_memory > card.usable_memory) continue;
    const auto alike = std::ranges::find_if(groups, [&](const Option& group) {
      return group.model == card.model && node.cards[group.cards.front()].memory == card.memory;
    });
    if (alike != groups.end()) {
      alike->cards.push_back(index);
    } else {
      groups.push_back({card.model, {index}, slice_of(card, request).counts * request.gpus});
    }
  }
  if (!largest) {
    return fail(Code::insufficient_capacity,
                "this server has no {} card.\nChoose from those that it has: {}.",
                request.gpu_model.value_or("GPU"), join(node.models(), ", "));
  }
  if (groups.empty()) {
    return fail(Code::insufficient_capacity,
                "no {} can hold {}: the largest share is {} ({}MiB).\nAsk for less, or for whole "
                "cards with --gpus N and no --gpu-memory.",
                request.gpu_model.value_or("card"), to_text(request.gpu_memory.value_or(Bytes{})),
                to_text(*largest), in_mib(*largest));
  }
  return groups;
}

Result<> keep_large_enough(std::vector<Option>& options, int count) {
  std::size_t most = 0;
  for (const auto& option : options) most = std::max(most, option.cards.size());
  std::erase_if(options, [&](const Option& option) { return std::ssize(option.cards) < count; });
  if (!options.empty()) return {};
  return fail(Code::insufficient_capacity,
              "this needs {0} cards of one model, and the server has at most {1} that suit.\nAsk "
              "for --gpus {1} or fewer.",
              count, most);
}

Result<> keep_within_limits(std::vector<Option>& options, const Project& project, MilliGpus limit) {
  const auto cheapest = std::ranges::min(options, {}, &Option::cost);
  std::erase_if(options, [&](const Option& option) {
    const auto of_model = project.model_limits.find(option.model);
    return option.cost > limit ||
           (of_model != project.model_limits.end() && option.cost > of_model->second);
  });
  if (!options.empty()) return {};
  if (cheapest.cost <= limit) {
    return fail(
        Code::quota_exceeded,
        "project \"{0}\" may hold {1} GPUs of model {2}, and this needs {3}.\nAsk for less, "
        "or ask an administrator for: tranche project set {0} --model-limit {2}={3}",
        project.name, to_text(project.model_limits.at(cheapest.model)), cheapest.model,
        to_text(cheapest.cost));
  }
  return fail(Code::quota_exceeded,
              "project \"{0}\" may hold {1} GPU{2} at once{3}, and this needs {4}.\nAsk for less, "
              "use another --project, or ask an administrator for: tranche project set {0} "
              "--limit {4}",
              project.name, to_text(limit), limit == gpus(1) ? "" : "s",
              project.quota || project.limit ? "" : " (what no other project is entitled to)",
              to_text(cheapest.cost));
}

}  // namespace

Result<std::vector<Option>> options_for(const Job& job, const State& state, const Node& node) {
  TRY(check_host(job.request, node));
  if (job.request.gpus == 0) return std::vector<Option>(1);

  auto options = TRY(group_suitable_cards(job.request, node));
  TRY(keep_large_enough(options, job.request.gpus));
  const auto& project = state.projects.at(job.project);
  TRY(keep_within_limits(options, project, entitlement_of(project, state, node).limit));
  std::ranges::sort(options, {}, [&](const Option& option) {
    return std::pair(node.cards[option.cards.front()].memory, option.cards.front());
  });
  return options;
}

}  // namespace tranche
