#include "launch/job_variables.h"

#include <algorithm>

namespace tranche::launch {

std::vector<std::string> variables_naming(const Job& job, const Attempt& attempt) {
  const auto cpus = std::to_string(attempt.grant.whole_cpus());
  if (job.is_instance_run()) {
    return {fmt::format("TRANCHE_INSTANCE_ID={}", job.instance()),
            "TRANCHE_INSTANCE_NAME=" + job.known_as(),
            "TRANCHE_INSTANCE_PROJECT=" + job.spec.project, "TRANCHE_INSTANCE_CPUS=" + cpus};
  }
  std::vector variables{"TRANCHE_JOB_ID=" + job.known_as(),
                        "TRANCHE_JOB_PROJECT=" + job.spec.project, "TRANCHE_JOB_CPUS=" + cpus,
                        fmt::format("TRANCHE_ATTEMPT={}", attempt.number)};
  if (const auto& task = job.batch().task) {
    variables.insert(variables.end(),
                     {"TRANCHE_ARRAY_ID=" + array_id(task->array.first),
                      fmt::format("TRANCHE_ARRAY_TASK_ID={}", task->index),
                      fmt::format("TRANCHE_ARRAY_TASK_COUNT={}", task->array.size()),
                      // So that a script written for Slurm needs no change.
                      fmt::format("SLURM_ARRAY_TASK_ID={}", task->index)});
  }
  if (const auto nodes = job.placement().nodes) {
    variables.insert(
        variables.end(),
        {fmt::format("TRANCHE_NODES={}", *nodes), fmt::format("TRANCHE_NODE_RANK={}", job.rank()),
         // torchrun reads each of its flags from such a variable.
         fmt::format("PET_NNODES={}", *nodes), fmt::format("PET_NODE_RANK={}", job.rank()),
         fmt::format("PET_NPROC_PER_NODE={}", std::max(job.resources().gpus, 1))});
    if (*nodes == 1)
      std::ranges::move(variables_naming("127.0.0.1"), std::back_inserter(variables));
  }
  return variables;
}

std::vector<std::string> variables_naming(const std::string& hosts) {
  const auto first = hosts.substr(0, hosts.find(','));
  return {"TRANCHE_HOSTS=" + hosts, "MASTER_ADDR=" + first, "PET_MASTER_ADDR=" + first};
}

}  // namespace tranche::launch
