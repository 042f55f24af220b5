#include "cli/parser/local_commands.h"

#include "core/text.h"
#include "scheduler/capacity/node_index.h"

namespace tranche::cli {

namespace {

/// What a trace does not say of its cluster and its jobs.
void add_assumptions(CLI::App& replay, SimulateOptions& it) {
  replay.add_option("--node-cpus", it.node_cpus, "CPUs in each node (default 12 for each card)")
      ->type_name("N");
  replay
      .add_option("--node-memory", it.node_memory,
                  "Host memory in each node (default 128GiB for each card)")
      ->type_name("SIZE");
  replay.add_option("--gpu-memory", it.card_memory, "Memory of each card (default 40GiB)")
      ->type_name("SIZE");
  replay
      .add_option("--shards-per-gpu", it.shards_of_a_card,
                  "How many of Slurm's shards a card has, for jobs with gres/shard")
      ->type_name("N")
      ->check(CLI::Range(1, 1000).description(""));
  replay.add_flag_callback(
      "--no-pause", [&it] { it.pauses = false; }, "End borrowers, and do not pause them");
  replay
      .add_option("--pause-up-to", it.most_cards_paused,
                  "End jobs with more cards, as the server ends those with several ranks (default: "
                  "pause any job of one node)")
      ->type_name("CARDS")
      ->check(CLI::Range(1, most_cards_in_a_node).description(""));
  replay.add_flag("--move-paused", it.moves_paused,
                  "Let a paused job resume on any cards of its node, as from driver 580");
  replay
      .add_option("--memory-used", it.percent_of_memory_used,
                  "How much of its host memory a paused job keeps (default 25)")
      ->type_name("PERCENT")
      ->check(CLI::Range(0, 100).description(""));
  replay
      .add_option("--checkpoint-every", it.checkpoint_every,
                  "Jobs save their work this often, and an ended one goes on from there (default: "
                  "never)")
      ->type_name("DURATION");
}

}  // namespace

CLI::App& LocalCommands::add_simulation(CLI::App& group, const char* name, const char* help,
                                        decltype(&simulate_pack) simulation,
                                        const std::vector<std::string>& policies) {
  auto& app = *group.add_subcommand(name, help);
  app.add_flag_callback("--json", [this] { common_->json = true; }, "Print one JSON value");
  app.add_option("--policy", simulate_.policy,
                 "How to choose a node: " + join(policies, ", ") + " (default tranche)")
      ->type_name("NAME")
      ->transform(CLI::IsMember(policies, CLI::ignore_case).description(""));
  app.add_option("--report", simulate_.report, "Write a page with charts")->type_name("OUT.html");
  app.callback([this, simulation] {
    *action_ = [this, simulation] {
      const auto done = simulation(simulate_, common_->json);
      return done ? 0 : refuse(*common_, done.error(), failed);
    };
  });
  return app;
}

void LocalCommands::add_simulations(CLI::App& group) {
  auto& it = simulate_;
  auto& pack =
      add_simulation(group, "pack", "Place pods one by one, and say how much gets allocated",
                     simulate_pack, {"tranche", "fgd", "best-fit"});
  pack.add_option("--nodes", it.nodes, "sn, cpu_milli, memory_mib, gpu, model")
      ->type_name("NODES.csv")
      ->required();
  pack.add_option("--pods", it.pods, "name, cpu_milli, memory_mib, num_gpu, gpu_milli, gpu_spec")
      ->type_name("PODS.csv")
      ->required();
  pack.add_option("--placements", it.placements, "Write where each pod went")->type_name("OUT.csv");
  pack.add_option("--inflate", it.inflate,
                  "Shuffle, and add or drop pods until they ask for this much of the GPUs")
      ->type_name("PERCENT")
      ->check(CLI::Range(1, 1000).description(""));
  pack.add_option("--seed", it.seed, "For --inflate, and for the baselines' ties (default 0)")
      ->type_name("N");

  auto& replay =
      add_simulation(group, "replay", "Run a job trace under a quota plan, and say who waits",
                     simulate_replay, {"tranche", "best-fit"});
  replay.add_option("--jobs", it.jobs, "Philly's CSV, or the output of sacct --parsable2")
      ->type_name("JOBS.csv")
      ->required();
  replay.add_option("--gpus", it.gpus, "Cards in the cluster")
      ->type_name("N")
      ->required()
      ->check(CLI::Range(1, 100'000).description(""));
  replay.add_option("--node-gpus", it.node_gpus, "Cards in each node (default 8)")
      ->type_name("N")
      ->check(CLI::Range(1, most_cards_in_a_node).description(""));
  replay
      .add_option("--projects", it.projects,
                  "A table of project, quota, limit, weight, priority and department (default: "
                  "quotas in proportion to use, and no limits)")
      ->type_name("FILE");
  replay.add_flag_callback("--lend", [this] { simulate_.lending = true; }, "Take every limit away");
  replay.add_flag_callback(
      "--no-lend", [this] { simulate_.lending = false; }, "Make every limit its quota");
  replay.add_option("--min-run-time", it.min_run_time, "As scheduler.min_run_time (default 10m)")
      ->type_name("DURATION");
  replay.add_option("--half-life", it.half_life, "As scheduler.half_life (default 7d)")
      ->type_name("DURATION");
  replay
      .add_option("--queue-depth", it.queue_depth,
                  "How many of each user's waiting jobs the scheduler is shown before it asks for "
                  "more. Every value gives the same result, and the default is the fastest")
      ->type_name("N");
  add_assumptions(replay, it);
  replay.add_flag_callback(
      "--no-compare", [this] { simulate_.compares = false; },
      "Do not also replay with hard quotas, and with borrowers ended");
  replay.add_option("--date-order", it.date_order, "dmy or mdy, for dates such as 01/02/2024")
      ->type_name("ORDER")
      ->transform(CLI::IsMember({"dmy", "mdy"}, CLI::ignore_case).description(""));
}

void LocalCommands::add_serve(CLI::App& parent, Result<> (*run)(const launch::ServeOptions&)) {
  auto& serve = *parent.add_subcommand("serve", "Serve this machine's GPUs, in the foreground");
  const auto add_value = [&](const char* flag, auto& value, const char* type, const char* help) {
    return serve
        .add_option_function<std::string>(
            flag, [&](const auto& text) { value = text; }, help)
        ->type_name(type);
  };
  add_value("--state-dir", serve_.state_dir, "DIR",
            "For its store, logs and socket (default /var/lib/tranche)");
  add_value("--listen", serve_.listen, "HOST:PORT", "Or `none` (default 127.0.0.1:7447)");
  add_value("--config", serve_.config, "FILE", "Its settings (default /etc/tranche/tranche.toml)");
  add_value("--database", serve_.database, "URL",
            "Keep the store in PostgreSQL (default: TRANCHE_DATABASE, or else SQLite)");
  serve.add_flag("--kubernetes", serve_.kubernetes,
                 "Govern a cluster's GPUs, and not this machine's");
  auto* demo = serve
                   .add_option("--demo", demo_file_,
                               "Serve simulated cards: those of FILE, or a built-in set")
                   ->type_name("[FILE]")
                   ->expected(0, 1)
                   ->excludes("--kubernetes");
  serve.add_flag_callback("--json", [this] { common_->json = true; }, "Print a failure as JSON");
  serve.callback([this, demo, run] {
    if (demo->count() > 0) serve_.demo = demo_file_;

    *action_ = [this, run] { return refuse(*common_, run(serve_).error(), failed); };
  });
}

}  // namespace tranche::cli
