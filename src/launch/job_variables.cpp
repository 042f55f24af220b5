#include "launch/job_variables.h"

namespace tranche::launch {

std::vector<std::string> variables_naming(const Job& job, const Attempt& attempt) {
  const auto cpus = std::to_string(attempt.grant.whole_cpus());
  if (job.is_instance_run()) {
    return {fmt::format("TRANCHE_INSTANCE_ID={}", job.instance()),
            "TRANCHE_INSTANCE_NAME=" + job.known_as(),
            "TRANCHE_INSTANCE_PROJECT=" + job.spec.project, "TRANCHE_INSTANCE_CPUS=" + cpus};
  }
  std::vector variables{"TRANCHE_JOB_ID=" + to_text(job.id),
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
  return variables;
}

}  // namespace tranche::launch
