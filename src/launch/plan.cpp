#include "launch/plan.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/text.h"
#include "launch/job_variables.h"
#include "launch/paths.h"

namespace tranche::launch {
namespace {

/// What a letter after % stands for in the name of an output file, as in Slurm.
std::optional<std::string> meaning_of(char letter, const Job& job) {
  const auto number = [](JobId id) { return std::to_string(static_cast<std::int64_t>(id)); };
  switch (letter) {
    case 'j':
      return number(job.parts().first);
    case 'n':
      return std::to_string(job.rank());
    case 'A':
      return number(job.batch().task ? job.batch().task->array.first : job.parts().first);
    case 'a':
      return std::to_string(job.batch().task ? job.batch().task->index : 0);
    case 'x':
      return job.spec.name.empty() ? job.known_as() : job.spec.name;
    case 'u':
      return job.spec.user;
    case '%':
      return "%";
    default:
      return std::nullopt;
  }
}

void add_output(LaunchSpec& spec, const Job& job) {
  bool is_shared = job.batch().task.has_value();
  bool has_rank = false;
  for (std::size_t at = 0; at < job.batch().output.size(); ++at) {
    // As in %3a, for 007.
    const auto end = std::min(job.batch().output.find_first_not_of("0123456789", at + 1),
                              job.batch().output.size());
    const char letter = job.batch().output[end];
    const auto meaning =
        job.batch().output[at] == '%' && end <= at + 3 ? meaning_of(letter, job) : std::nullopt;
    if (!meaning) {
      spec.output += job.batch().output[at];
      continue;
    }
    const auto width =
        parse_integer<int>(job.batch().output.substr(at + 1, end - at - 1)).value_or(0);
    spec.output += fmt::format("{:0>{}}", *meaning, width);
    if (letter == 'j' || letter == 'a') is_shared = false;
    has_rank = has_rank || letter == 'n';
    at = end;
  }
  // Appending from several nodes to one file on NFS loses lines.
  if (!spec.output.empty() && job.rank() > 0 && !has_rank)
    spec.output += fmt::format(".{}", job.rank());
  // `tranche retry` begins a new run, where any other attempt goes on with the last.
  const auto& earlier = job.status.earlier;
  spec.output_appends =
      is_shared || (!earlier.empty() && job.status.revived_at < earlier.back().outcome.at);
}

void describe_instance(LaunchSpec& spec, const Job& job, const ContainerSpec& container) {
  spec.is_instance = true;
  spec.ssh_keys = container.ssh_keys;
  // It outlasts the login, or the job, from which it was made.
  spec.unset.insert(spec.unset.end(), {"PWD", "OLDPWD", "SHLVL", "TERM", "TMUX", "TMUX_PANE", "STY",
                                       "SSH_TTY", "SSH_CLIENT", "SSH_CONNECTION", "TRANCHE_JOB_ID",
                                       "TRANCHE_JOB_PROJECT", "TRANCHE_ATTEMPT", "TRANCHE_PORT"});
  spec.variables.insert(spec.variables.begin(), container.variables.begin(),
                        container.variables.end());
  if (!container.image) spec.variables.insert(spec.variables.begin(), "HOME=" + job.spec.home);
}

/// The caller's variables go along, less those that name things on the host, and the image's win.
void describe_container(LaunchSpec& spec, const Job& job, const ContainerSpec& container,
                        const Image& image) {
  spec.in_container = true;
  spec.unset.insert(
      spec.unset.end(),
      {"LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX",
       "CONDA_DEFAULT_ENV", "CONDA_EXE", "CUDA_HOME", "SHELL", "TMPDIR", "PWD", "OLDPWD",
       "XDG_RUNTIME_DIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "BASH_ENV"});
  spec.entrypoint = job.entrypoint();
  if (container.uses_entrypoint && image.startup) spec.user = image.startup->user;
  std::vector<std::string> variables{
      "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"};
  // Only `init` can look another user up.
  spec.unset.insert(spec.unset.end(), {"USER", "LOGNAME"});
  if (spec.user.empty())
    variables.insert(variables.end(), {"HOME=/root", "USER=root", "LOGNAME=root"});
  std::ranges::copy_if(image.environment, std::back_inserter(variables),
                       [](const std::string& each) {
                         return !each.starts_with("CUDA_VISIBLE_DEVICES=") &&
                                !each.starts_with("NVIDIA_VISIBLE_DEVICES=");
                       });
  spec.variables.insert(spec.variables.begin(), variables.begin(), variables.end());

  auto& directory = spec.fallback.directory = image.directory;
  if (directory.empty()) directory = container.uses_entrypoint ? "/" : "/root";
  for (const auto& volume : container.volumes) {
    // An entry point's own words may be relative to the image's folder.
    if (!spec.is_instance && !container.uses_entrypoint &&
        (job.spec.directory + '/').starts_with(volume.source + '/'))
      directory = volume.target + job.spec.directory.substr(volume.source.size());
  }
}

}  // namespace

LaunchSpec plan_for(const Job& job) {
  const auto attempt = job.status.attempt.value_or(Attempt{});
  LaunchSpec spec{.fallback = {.command = job.spec.command.words(),
                               .directory = job.spec.directory,
                               .environment = {fmt::format("PATH={}", default_search_path),
                                               "HOME=" + job.spec.home, "USER=" + job.spec.user,
                                               "LOGNAME=" + job.spec.user, "LANG=C.UTF-8"}},
                  .variables = variables_naming(job, attempt),
                  .attached = job.batch().attached,
                  .port = attempt.port,
                  .threads = attempt.grant.whole_cpus(),
                  .stream = job.batch().stream};
  if (spec.stream && !spec.stream->term.empty())
    spec.variables.push_back("TERM=" + spec.stream->term);
  // A task may have submitted this job.
  if (!job.batch().task)
    spec.unset = {"TRANCHE_ARRAY_ID", "TRANCHE_ARRAY_TASK_ID", "TRANCHE_ARRAY_TASK_COUNT"};
  add_output(spec, job);
  if (const auto& container = job.spec.container) {
    if (!container->instance.empty()) describe_instance(spec, job, *container);
    if (container->image) describe_container(spec, job, *container, *container->image);
  }
  return spec;
}

}  // namespace tranche::launch
