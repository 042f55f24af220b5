#include "cli/advice/simulate.h"

#include <fcntl.h>

#include <cmath>
#include <future>

#include "cli/output/print.h"
#include "cli/output/progress_bar.h"
#include "core/json.h"
#include "core/text.h"
#include "os/files.h"
#include "simulate/quota_plan.h"
#include "simulate/report.h"

namespace tranche::cli {
namespace {

using namespace simulate;

Result<sheet::Source> source_at(const std::string& path) {
  return sheet::Source{printable(path), TRY(os::read_named_file(path))};
}

/// Opened before the work, so that a wrong path costs no time, and emptied only after it.
class OutputFile {
 public:
  static Result<OutputFile> open(const std::string& path, const SimulateOptions& options) {
    if (path.empty()) return OutputFile();
    for (const auto* input : {&options.nodes, &options.pods, &options.jobs, &options.projects}) {
      if (std::error_code absent; std::filesystem::equivalent(path, *input, absent)) {
        return fail(Code::invalid_argument, "{} is one of the inputs.\nWrite to another file.",
                    path);
      }
    }
    OutputFile output;
    output.path_ = path;
    output.file_ = TRY(os::open_file(path, O_WRONLY | O_CREAT, 0666).map_error(with_advice));
    return output;
  }

  template <typename Make>
  Result<> fill(Make make) const {
    if (!file_) return {};
    const auto text = make();
    // A pipe or a terminal has nothing to empty.
    if ((ftruncate(file_.get(), 0) == 0 || errno == EINVAL) && os::write_all(file_.get(), text))
      return {};
    return Failure(with_advice(os::cannot("write {}", path_).value()));
  }

 private:
  static Error with_advice(const Error& error) {
    return {Code::invalid_argument,
            error.message + ".\nChoose a file in a folder that you can write."};
  }

  std::string path_;
  os::Fd file_;
};

double rounded(double value) {
  return std::round(value * 10'000) / 10'000;
}

Json tally_view(const Tally& tally) {
  const auto seconds = [](Duration duration) {
    return std::chrono::duration<double>(duration).count();
  };
  return {{"jobs", tally.jobs},
          {"refused", tally.refused},
          {"mean_wait_seconds", seconds(tally.mean_wait())},
          {"median_wait_seconds", seconds(tally.wait_at(50))},
          {"p99_wait_seconds", seconds(tally.wait_at(99))},
          {"evictions", tally.evictions},
          {"pauses", tally.pauses},
          {"gpu_hours", rounded(tally.gpu_hours)},
          {"gpu_hours_lost", rounded(tally.gpu_hours_lost)}};
}

Json replay_view(const ReplayFigures& figures, const JobTrace& trace) {
  auto view = tally_view(figures.all);
  view.update({{"simulated", true},
               {"from", to_text(figures.from)},
               {"to", to_text(figures.to)},
               {"allocation_percent", rounded(figures.allocation_percent)},
               {"split", figures.split},
               {"left_out", trace.left_out},
               {"warnings", figures.warnings},
               {"alternatives", Json::array()}});
  for (const auto& other : figures.alternatives)
    view["alternatives"].emplace_back(tally_view(other))["name"] = other.name;
  for (const auto& project : figures.projects) {
    view["projects"]
        .emplace_back(tally_view(project))
        .update({{"name", project.name},
                 {"quota", in_gpus(project.quota)},
                 {"limit", or_null(project.limit, in_gpus)}});
  }
  return view;
}

Result<Policy> policy_in(const SimulateOptions& options) {
  Policy policy{.pause = options.pauses,
                .packing = options.policy == "best-fit" ? Packing::best_fit : Packing::learned};
  if (!options.min_run_time.empty()) {
    policy.min_run_time = TRY(about("--min-run-time", parse_duration(options.min_run_time)));
  }
  if (!options.half_life.empty()) {
    policy.half_life = TRY(about("--half-life", parse_duration(options.half_life)));
  }
  if (policy.half_life > Duration{}) return policy;
  return fail(Code::invalid_argument, "--half-life: this cannot be zero.\nWrite it like 7d.");
}

template <typename Amount>
Result<Amount> above_zero(const char* flag, Result<Amount> amount) {
  if (amount && *amount <= Amount{})
    return fail(Code::invalid_argument, "{}: this cannot be zero.\nGive more, or leave it out.",
                flag);
  return about(flag, std::move(amount));
}

/// With no plan yet.
Result<ReplaySetup> setup_in(const SimulateOptions& options) {
  ReplaySetup setup{.gpus = options.gpus,
                    .gpus_in_a_node = options.node_gpus,
                    .policy = TRY(policy_in(options)),
                    .moves_paused = options.moves_paused,
                    .queue_depth = options.queue_depth};
  setup.most_cards_paused = options.most_cards_paused.value_or(setup.most_cards_paused);
  setup.percent_of_memory_used =
      options.percent_of_memory_used.value_or(setup.percent_of_memory_used);
  const auto of_a_card = [&](auto amount) {
    return decltype(amount){(amount.count + setup.widest() - 1) / setup.widest()};
  };
  if (!options.node_cpus.empty())
    setup.cpus_of_a_card = of_a_card(TRY(above_zero(
        "--node-cpus",
        parse_thousandths(options.node_cpus).map([](auto count) { return MilliCpus{count}; }))));
  if (!options.node_memory.empty()) {
    setup.host_memory_of_a_card =
        of_a_card(TRY(above_zero("--node-memory", parse_size(options.node_memory))));
  }
  if (!options.card_memory.empty())
    setup.card_memory = TRY(above_zero("--gpu-memory", parse_size(options.card_memory)));
  if (!options.checkpoint_every.empty()) {
    setup.checkpoint_every =
        TRY(above_zero("--checkpoint-every", parse_duration(options.checkpoint_every)));
  }
  return setup;
}

/// The same jobs under hard quotas, and with borrowers ended as other schedulers end them. Each has
/// a thread of its own.
std::vector<std::future<Result<Tally>>> begin_alternatives(const JobTrace& trace,
                                                           const ReplaySetup& setup) {
  auto hard = setup;
  set_lending(hard.plan, false);
  auto ending = setup;
  ending.policy.pause = false;
  std::vector<std::future<Result<Tally>>> tallies;
  for (const auto& other :
       {std::pair("hard quotas", hard), std::pair("ending borrowers", ending)}) {
    tallies.push_back(std::async(std::launch::async, [&trace, other]() -> Result<Tally> {
      const auto history = TRY(replay(trace, other.second, [](auto... /*progress*/) {}));
      auto tally = figures_of(trace, other.second, history).all;
      tally.name = other.first;
      return tally;
    }));
  }
  return tallies;
}

std::string file_name(const std::string& path) {
  return printable(os::Path(path).filename().native());
}

}  // namespace

Result<> simulate_pack(const SimulateOptions& options, bool json) {
  const NodeIndex cluster(TRY(read_nodes(TRY(source_at(options.nodes)))));
  const auto trace = TRY(read_pods(TRY(source_at(options.pods))));
  const auto pods = options.inflate
                        ? TRY(inflated(trace, cluster.capacity(), *options.inflate, options.seed))
                        : trace;
  const auto placements_file = TRY(OutputFile::open(options.placements, options));
  const auto report_file = TRY(OutputFile::open(options.report, options));

  const auto began = std::chrono::steady_clock::now();
  const auto placements = [&] {
    ProgressBar bar;
    const auto policy = value_in(pack_policy_names, options.policy).value_or(PackPolicy::tranche);
    return pack(cluster, pods, trace, policy, options.seed, std::ref(bar));
  }();
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;

  const auto figures = figures_of(cluster, pods, placements);
  const auto subject =
      fmt::format("{} on {} with {} GPUs, placed by {}.", file_name(options.pods),
                  counted(cluster.nodes().size(), "node"), cluster.card_count(), options.policy);
  TRY(placements_file.fill([&] { return placements_csv(cluster, pods, placements); }));
  TRY(report_file.fill([&] { return report_on(figures, subject); }));
  if (!json) {
    print(fmt::format("Simulated: {}\n\n{}", subject, table(summary_of(figures))));
    return {};
  }
  const auto& by_arrival = figures.allocation_at;
  print_json({{"simulated", true},
              {"policy", options.policy},
              {"placed", figures.placed},
              {"refused", figures.refused},
              {"arrived_percent", rounded(figures.arrived)},
              {"allocation_percent", rounded(figures.allocation)},
              {"mean_allocation_percent_at_end",
               rounded(by_arrival.empty() ? 0 : by_arrival.rbegin()->second)},
              {"multi_gpu_pods", figures.large},
              {"multi_gpu_pods_refused", figures.large_refused},
              {"placing_seconds", took.count()}});
  return {};
}

Result<> simulate_replay(const SimulateOptions& options, bool json) {
  auto setup = TRY(setup_in(options));
  const auto trace =
      TRY(read_job_trace(TRY(source_at(options.jobs)),
                         value_in(date_order_names, options.date_order), options.shards_of_a_card));
  std::vector<std::string> warnings;
  if (options.projects.empty()) {
    setup.plan = plan_from_use(trace, setup);
  } else {
    const auto plan = TRY(read_quota_plan(TRY(source_at(options.projects)), setup.gpus_in_a_node));
    setup.plan = plan.state;
    warnings = doubts_about(plan, trace, setup.gpus);
  }
  std::ranges::move(doubts_about(setup, trace), std::back_inserter(warnings));
  if (options.lending) set_lending(setup.plan, *options.lending);
  const auto report_file = TRY(OutputFile::open(options.report, options));

  auto alternatives = options.compares ? begin_alternatives(trace, setup)
                                       : std::vector<std::future<Result<Tally>>>();
  const auto history = TRY([&] {
    ProgressBar bar;
    return replay(trace, setup, std::ref(bar));
  }());
  auto figures = figures_of(trace, setup, history);
  figures.warnings = std::move(warnings);
  for (auto& other : alternatives) figures.alternatives.push_back(TRY(other.get()));
  const auto subject = fmt::format(
      "{} on {} in nodes of {}, with quotas {}.", file_name(options.jobs),
      counted(static_cast<std::size_t>(setup.gpus), "GPU"), setup.widest(),
      options.projects.empty() ? "in proportion to use" : "from " + file_name(options.projects));
  TRY(report_file.fill([&] { return report_on(figures, trace, subject); }));
  if (json) {
    print_json(replay_view(figures, trace));
  } else {
    print(fmt::format("Simulated: {}\n\n{}\n{}{}", subject, table(summary_of(figures, trace)),
                      options.compares ? table(comparison_of(figures)) + '\n' : "",
                      table(projects_of(figures))));
  }
  return {};
}

}  // namespace tranche::cli
