#include "model/instances/instance.h"

namespace tranche {

Request FlexibleGpu::request(int count) const {
  return {
      .resources = {.gpus = count,
                    .gpu_memory = kind == SliceKind::share ? std::optional(memory) : std::nullopt,
                    .mig = kind == SliceKind::mig ? profile : std::nullopt,
                    .vgpu = kind == SliceKind::vgpu ? profile : std::nullopt},
      .placement = {.gpu_model = model},
      .policy = {.preemptible = false, .requeue = false}};
}

Job FlexibleGpu::as_job() const {
  return {.spec = {.project = project, .user = user, .identity = identity, .request = request(1)}};
}

}  // namespace tranche
