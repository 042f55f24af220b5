#include "cli/jobs/variables.h"
#include "cli/parser/verbs.h"

namespace tranche::cli {

Verb run_verb() {
  return {
      "run",
      "Run a command on a slice of a GPU",
      run_job,
      {value("--gpus", "N", "Cards, or shares on that many cards; 0 for none (default 1)"),
       value("--nodes", "N", "Run it once on each of N nodes, with all these resources on each"),
       value("--gpu-memory", "SIZE", "A share of this size, in place of a whole card"),
       value("--gpu-compute", "PERCENT",
             "A share's part of a busy card's time (default: its part of the memory)"),
       {"--strict-compute", "No more than that part, even of an idle card"},
       value("--gpu-model", "MODEL", "Only this model, or any of a list; see `tranche status`"),
       value("--mig", "PROFILE", "One MIG partition, such as 1g.10gb"),
       value("--cpus", "N", "At most this many CPUs (default: a weight that follows the slice)"),
       value("--memory", "SIZE", "Host memory (default: follows the slice)"),
       value("--size", "TYPE", "The GPUs, CPUs and memory of one of `tranche sizes`"),
       value("--image", "REF",
             "Run it in a container of this OCI image; with no command, the image's own"),
       {"--entrypoint", "Give the command to that image's entry point, as its arguments"},
       value("--disk", "SIZE", "What that container may write (default 50GiB)"),
       list("--volume", "DIR[:TARGET][:ro]", "Let that container see this folder of yours"),
       value("--directory", "DIR", "Start there (default: here, or over the network your home)"),
       {"--sync", "Send this folder, less what git ignores, and start in the copy"},
       env_flag,
       env_file_flag,
       value("--time", "DURATION", "End it after this long: 90s, 1h30m, 01:30:00"),
       value("--grace", "DURATION", "From SIGTERM to SIGKILL when it is ended (default 10s)"),
       value("--name", "NAME", "A name to use in place of its id"),
       value("--project", "NAME", "The project that it counts against (default: your first)"),
       value("--priority", "N", "Among your own waiting jobs, the higher goes first (default 0)"),
       value("--array", "TASKS",
             "One job for each, with TRANCHE_ARRAY_TASK_ID set: 0-99, or 0-99%8 for 8 at a time"),
       value("-o,--output", "FILE",
             "Write its output here; %j is its number, %A and %a its array and task, %n its rank"),
       list("--after", "ID", "Start once that job or array has succeeded"),
       list("--after-any", "ID", "Start once that job or array has ended, in any way"),
       value("--begin", "TIME", R"(Start no earlier: "2027-01-15 09:00", "tomorrow 9:00", +2h)"),
       value("--retries", "N", "Run it again, up to this many times, if it fails"),
       value("--notify", "EVENTS",
             "Tell you of any of end,fail,preempt, or `none` (default: see `tranche user set`)"),
       value("--notify-to", "ADDRESS", "Where: a mail address, or a webhook's URL"),
       {"--no-preempt", "Never preempt it; it must fit its project's quota"},
       {"--no-pause", "If it is preempted, start it again rather than pause it"},
       {"--no-requeue", "If it is preempted, fail rather than pause or start again"},
       {"--pause", "With --no-requeue: fail only if it cannot be paused"},
       {"-d,--detach", "Print its id and return at once"},
       {"--no-wait", "Refuse it rather than queue it"}},
      true};
}

std::string unknown_run_flag(const std::string& typed) {
  static const std::map<std::string, std::string> ours{{"--gres", "--gpus"},
                                                       {"--gpu", "--gpus"},
                                                       {"-G", "--gpus"},
                                                       {"-N", "--nodes"},
                                                       {"--nnodes", "--nodes"},
                                                       {"--gpus-per-node", "--gpus"},
                                                       {"--gpu-mem", "--gpu-memory"},
                                                       {"--mem", "--memory"},
                                                       {"--cpus-per-task", "--cpus"},
                                                       {"-c", "--cpus"},
                                                       {"-t", "--time"},
                                                       {"--job-name", "--name"},
                                                       {"-J", "--name"},
                                                       {"--account", "--project"},
                                                       {"-A", "--project"},
                                                       {"--dependency", "--after"},
                                                       {"--nice", "--priority"},
                                                       {"-a", "--array"},
                                                       {"--chdir", "--directory"},
                                                       {"-D", "--directory"},
                                                       {"--error", "--output"},
                                                       {"--export", "--env"},
                                                       {"--mail-type", "--notify"},
                                                       {"--mail-user", "--notify-to"}};
  const auto found = ours.find(typed.substr(0, typed.find('=')));
  return fmt::format("`tranche run` takes no \"{}\"{}", typed,
                     found == ours.end() ? "" : ". Use " + found->second);
}

}  // namespace tranche::cli
