#include "model/instances/instance.h"

namespace tranche {

Request FlexibleGpu::request(int count) const {
  return {.gpus = count,
          .gpu_model = model,
          .gpu_memory = kind == SliceKind::share ? std::optional(memory) : std::nullopt,
          .mig = kind == SliceKind::mig ? profile : std::nullopt,
          .preemptible = false,
          .requeue = false,
          .vgpu = kind == SliceKind::vgpu ? profile : std::nullopt};
}

Job FlexibleGpu::as_job() const {
  return {.project = project, .user = user, .identity = identity, .request = request(1)};
}

}  // namespace tranche
