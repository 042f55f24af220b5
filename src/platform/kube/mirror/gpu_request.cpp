#include "platform/kube/mirror/gpu_request.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "platform/kube/client/names.h"
#include "platform/kube/client/values.h"
#include "scheduler/capacity/node_index.h"

namespace tranche::kube {
namespace {

constexpr std::string_view mig_prefix = "nvidia.com/mig-";
constexpr std::string_view memory_resource = "nvidia.com/gpumem";
constexpr std::string_view percent_resource = "nvidia.com/gpumem-percentage";
constexpr std::string_view cores_resource = "nvidia.com/gpucores";
constexpr int most_mib = 1 << 20;

bool is_for_gpus(std::string_view resource) {
  return resource == gpu_resource || resource == memory_resource || resource == percent_resource ||
         resource == cores_resource || resource.starts_with(mig_prefix);
}

Result<int> count_in(std::string_view name, const Json& value, int most) {
  const auto number = quantity_of(value);
  if (number >= 1 && number <= most && number == std::floor(number))
    return static_cast<int>(number);
  return fail(Code::invalid_argument, "{} is {}.\nWrite a whole number from 1 to {}{}.", name,
              printable(to_text(value)), most, most == most_mib ? ", of MiB and with no unit" : "");
}

Result<> read_limit(GpuRequest& ask, const std::string& resource, const Json& value) {
  if (resource == gpu_resource) {
    ask.gpus = TRY(count_in(resource, value, most_cards_in_a_node));
  } else if (resource == memory_resource) {
    ask.memory = mib(TRY(count_in(resource, value, most_mib)));
  } else if (resource == percent_resource) {
    ask.part = TRY(count_in(resource, value, 100)) * 10;
  } else if (resource == cores_resource) {
    ask.compute = TRY(count_in(resource, value, 100));
  } else if (ask.mig || quantity_of(value) != 1) {
    return fail(Code::invalid_argument,
                "a container gets one MIG partition.\nAsk for one of a larger profile.");
  } else {
    // A resource's name cannot have the + of 1g.5gb+me.
    auto profile = resource.substr(mig_prefix.size());
    if (const auto dot = profile.find("gb."); dot != std::string::npos) profile[dot + 2] = '+';
    ask.mig = profile;
  }
  return {};
}

Result<GpuRequest> ask_of_container(const Json& container, bool may_pause) {
  GpuRequest ask{.container = text_of(at(container, "name"))};
  for (const auto& [resource, value] : at(container, "resources", "limits").items()) {
    // A limit of 0 is HAMi's way to set none.
    if (is_for_gpus(resource) && quantity_of(value) != 0) TRY(read_limit(ask, resource, value));
  }
  ask.may_pause = may_pause && (ask.gpus > 0 || ask.needs_a_claim());
  return ask;
}

Result<GpuRequest> ask_of_containers(const Json& spec, bool may_pause) {
  GpuRequest all;
  int asking = 0;
  int at_start = 0;
  for (const auto* list : {"containers", "initContainers"}) {
    for (const auto& container : at(spec, list)) {
      auto ask = TRY(ask_of_container(container, may_pause));
      if (ask.gpus == 0 && !ask.needs_a_claim()) continue;
      ++asking;
      if (ask.needs_a_claim()) {
        all = std::move(ask);
      } else if (list[0] == 'i' && at(container, "restartPolicy") != "Always") {
        // It has ended before the others start, and they get its devices.
        at_start = std::max(at_start, ask.gpus);
      } else {
        all.gpus += ask.gpus;
      }
    }
  }
  if (all.needs_a_claim() && asking > 1) {
    return fail(Code::invalid_argument,
                "a share, a partition or a card that may be paused is for one container, and {} "
                "ask for GPUs.\nPut each in a "
                "pod of its own.",
                asking);
  }
  all.gpus = std::max(all.gpus, at_start);
  return all;
}

/// KAI's have no prefix.
Result<> read_annotations(GpuRequest& ask, const Json& annotations) {
  const auto find = [&](const char* kai, const char* ours) -> const Json& {
    const auto& found = at(annotations, std::string("tranche.dev/") + ours);
    return found.is_null() && kai != nullptr ? at(annotations, kai) : found;
  };
  if (const auto& value = find("gpu-memory", "gpu-memory"); !value.is_null())
    ask.memory = mib(TRY(count_in("gpu-memory", value, most_mib)));
  if (const auto& value = find("gpu-fraction", "gpu-fraction"); !value.is_null()) {
    const auto part = quantity_of(value);
    if (part < 0.001 || part > 1) {
      return fail(Code::invalid_argument,
                  "gpu-fraction is {}.\nWrite a part of 1, such as \"0.5\".",
                  printable(to_text(value)));
    }
    ask.part = static_cast<int>(std::lround(part * 1000));
  }
  if (const auto& value = find(nullptr, "gpu-compute"); !value.is_null())
    ask.compute = TRY(count_in("gpu-compute", value, 100));
  if (const auto& value = find(nullptr, "mig"); !value.is_null())
    ask.mig = profile_name(text_of(value));
  if (const auto& value = find("gpu-fraction-num-devices", "gpus"); !value.is_null())
    ask.gpus = TRY(count_in("the number of devices", value, most_cards_in_a_node));
  if (const auto& value = find("gpu-fraction-container-name", "container"); !value.is_null())
    ask.container = text_of(value);
  return {};
}

Result<> complete(GpuRequest& ask, const Json& spec) {
  ask.gpus = std::max(ask.gpus, 1);
  if (ask.mig && (ask.memory || ask.part || ask.compute || ask.gpus > 1)) {
    return fail(Code::invalid_argument,
                "a MIG partition has the size of its profile, and a pod gets one.\nLeave the "
                "other GPU resources out.");
  }
  if (ask.memory && ask.part) {
    return fail(
        Code::invalid_argument,
        "a share has a size in MiB or a part of a card, and this has both.\nLeave one out.");
  }
  for (const auto* list : {"containers", "initContainers"}) {
    for (const auto& container : at(spec, list)) {
      if (ask.container.empty()) ask.container = text_of(at(container, "name"));
      if (at(container, "name") == ask.container) return {};
    }
  }
  return fail(Code::invalid_argument,
              "there is no container \"{}\" to give the share to.\nName one of the pod's.",
              printable(ask.container));
}

}  // namespace

Result<GpuRequest> gpu_request_of(const Json& pod) {
  const auto& spec = at(pod, "spec");
  const auto& annotations = at(pod, "metadata", "annotations");
  const bool may_pause = at(annotations, pause_annotation) == "true";
  auto ask = TRY(ask_of_containers(spec, may_pause));
  // Annotations can be changed later, so they never make a pod count for less than its limits.
  if (ask.gpus == 0 && !ask.needs_a_claim()) {
    TRY(read_annotations(ask, annotations));
    ask.may_pause = may_pause && (ask.gpus > 0 || ask.needs_a_claim());
    if (!ask.needs_a_claim()) return GpuRequest{};
  }
  if (ask.needs_a_claim()) TRY(complete(ask, spec));
  return ask;
}

void restate(Json& pod, const GpuRequest& ask) {
  for (const auto* list : {"containers", "initContainers"}) {
    if (!pod["spec"].contains(list)) continue;
    for (auto& container : pod["spec"][list]) {
      for (const auto* side : {"limits", "requests"}) {
        if (!at(container, "resources", side).is_object()) continue;
        std::erase_if(container["resources"][side].get_ref<Json::object_t&>(),
                      [](const auto& entry) { return is_for_gpus(entry.first); });
      }
    }
  }
  auto& annotations = pod["metadata"]["annotations"];
  annotations["tranche.dev/gpus"] = std::to_string(ask.gpus);
  annotations["tranche.dev/container"] = ask.container;
  if (ask.memory) annotations["tranche.dev/gpu-memory"] = std::to_string(in_mib(*ask.memory));
  if (ask.part) annotations["tranche.dev/gpu-fraction"] = fmt::format("{}", *ask.part / 1000.0);
  if (ask.compute) annotations["tranche.dev/gpu-compute"] = std::to_string(*ask.compute);
  if (ask.mig) annotations["tranche.dev/mig"] = *ask.mig;
}

}  // namespace tranche::kube
