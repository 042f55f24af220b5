// The control plane under faults: real commands, scheduler, meter, store and controller, on a
// simulated clock, with one machine and its driver or with a cluster. A seed decides all that
// happens.
//
//   simulation local|kube FIRST_SEED LAST_SEED STEPS [--every-crash]
//
// Crashes fall at random. With --every-crash, each seed runs once for each point at which the
// server could die, and it is killed there.

#include <span>

#include "control/fleet/sample_reader.h"
#include "core/text.h"
#include "tests/simulation/callers.h"
#include "tests/simulation/cluster_run.h"
#include "tests/simulation/guarantee.h"
#include "tests/unit/lab.h"

namespace tranche::simulation {
namespace {

using namespace std::chrono_literals;

/// Four whole cards, and two that are cut on demand.
Node mixed_node() {
  auto node = test::node_of(6);
  node.name = "node";
  for (auto& card : std::span(node.cards).last(2)) card.mig = test::geometry_of();
  return node;
}

class Run {
 public:
  /// With `fatal_point`, the server dies at that one point alone, or nowhere if it is 0.
  Run(std::uint64_t seed, std::optional<std::int64_t> fatal_point, Counts& counts)
      : dice_(seed), crash_dice_(~seed), fatal_point_(fatal_point), counts_(&counts) {
    if (seed % 4 == 0) callers_.keep_to_quotas();
    disk_.committed = [this](std::span<const Change> changes) {
      for (const auto& change : changes) {
        if (const auto* job = std::get_if<Job>(&change)) machine_.note_committed(*job);
        if (const auto* project = std::get_if<Project>(&change)) auditor_.note_committed(*project);
      }
    };
  }

  /// Returns how many points the server could have died at.
  std::int64_t play(int steps) {
    for (step_ = 1; step_ <= steps; ++step_, ++counts_->steps) {
      let_something_happen();
      serve([&] {
        for (int sent = dice_.under(3); sent > 0; --sent)
          callers_.send_one(*server_, machine_.now());
      });
      auditor_.check_after_step();
    }
    const auto points = points_;
    wind_down();
    return points;
  }

  [[nodiscard]] int step() const { return step_; }

 private:
  void may_crash() {
    ++points_;
    if (fatal_point_ ? points_ == *fatal_point_ : crash_dice_.one_in(60)) throw Crash();
  }

  void let_something_happen() {
    machine_.pass(Duration(dice_.one_in(12) ? dice_.under(1'800'000) : dice_.under(3000)));
    machine_.go_on();
    if (const auto& all = machine_.sandboxes(); !all.empty() && dice_.one_in(3)) {
      const auto attempt = dice_.among(all).first;
      if (all.at(attempt).is_on_its_cards) machine_.exit(attempt, dice_.under(2));
    }
    if (dice_.one_in(disk_.is_full ? 3 : 60)) disk_.is_full = !disk_.is_full;
    if (dice_.one_in(80)) xid_ = {dice_.under(std::ssize(node_.cards)), dice_.one_in(2) ? 79 : 31};
    if (dice_.one_in(150))
      machine_.step_the_clock(Duration(dice_.under(200'000'000) - 100'000'000));
    if (dice_.one_in(300)) {
      machine_.reboot();
      server_.reset();
    }
  }

  /// The driver: it cuts a partition one look after it is asked to, and lists a process for each
  /// sandbox that is on its cards.
  Sample look_at_cards() {
    Sample sample(node_.cards.size());
    const auto tenants = server_->tenants().value_or(std::vector<CardTenants>(sample.size()));
    for (std::size_t card = 0; card < sample.size(); ++card) {
      sample[card].mig = node_.cards[card].mig;
      for (const auto& [attempt, partition] : tenants[card]) {
        if (partition)
          sample[card].partitions.emplace_back(*partition, 0, attempt).partition.capabilities = {1};
      }
    }
    for (const auto& [attempt, sandbox] : machine_.sandboxes()) {
      if (sandbox.exit || !sandbox.is_on_its_cards) continue;
      for (const auto& slice : sandbox.grant.slices) {
        auto& card = sample[node_.index_of(slice.card).value_or(0)];
        card.processes.push_back(
            {.pid = static_cast<int>(sandbox.job), .memory = mib(512), .attempt = attempt});
        card.used += mib(512);
      }
    }
    if (const auto xid = std::exchange(xid_, std::nullopt))
      sample.at(static_cast<std::size_t>(xid->first)).xids.push_back({xid->second});
    return sample;
  }

  /// One round, as Service has it, after a start if the server is down.
  void serve(const std::function<void()>& commands) {
    try {
      if (!server_) {
        server_ = std::make_unique<control::Controller>(node_, settings_, disk_, machine_);
        server_->judge_guard({});
        if (dice_.one_in(2)) server_->allow_moves_on("a100");
        reader_.emplace(node_, settings_.outside_tolerance);
      }
      require(server_->load().has_value(), "the store cannot be read");
      server_->observe(reader_->read(look_at_cards(), machine_.now()), machine_.now());
      server_->note_exits(machine_.now());
      commands();
      const bool is_committed = server_->settle(machine_.now()).has_value();
      counts_->failed_commits += is_committed ? 0 : 1;
      callers_.hear(is_committed);
      if (!is_committed) return;
      auditor_.check_after_round(*counts_);
      guarantee_.check(disk_.load().value(), server_->conditions(), machine_.now(), *counts_);
    } catch (const Crash&) {
      ++counts_->crashes;
      callers_.hear(false);
      server_.reset();
    }
  }

  void wind_down() {
    fatal_point_ = 0;
    disk_.is_full = false;
    machine_.is_unreliable = false;
    // A start sweeps up what the last crash left.
    server_.reset();
    for (int round = 0; round < 40; ++round) {
      machine_.pass(1min);
      machine_.go_on();
      serve([&] { callers_.go_home(*server_, machine_.now()); });
    }
    auditor_.check_after_step();
    auditor_.check_at_end();
    for (const auto& [attempt, life] : machine_.lives()) {
      ++counts_->attempts;
      counts_->checked += life.is_plain && life.ended ? 1 : 0;
    }
  }

  Dice dice_;
  Dice crash_dice_;
  std::optional<std::int64_t> fatal_point_;
  Counts* counts_;
  std::int64_t points_ = 0;
  int step_ = 0;
  Node node_ = mixed_node();
  control::Settings settings_;
  Disk disk_{[this] { may_crash(); }};
  Machine machine_{dice_, disk_, [this] { may_crash(); }};
  Auditor auditor_{node_, disk_, machine_};
  GuaranteeCheck guarantee_{node_};
  Callers callers_{dice_, auditor_};
  std::unique_ptr<control::Controller> server_;
  std::optional<control::SampleReader> reader_;
  /// A card, and a code.
  std::optional<std::pair<int, int>> xid_;
};

template <typename Platform>
std::int64_t play_on(int seed, int steps, std::optional<std::int64_t> fatal_point, Counts& counts) {
  Platform run(static_cast<std::uint64_t>(seed), fatal_point, counts);
  try {
    return run.play(steps);
  } catch (const Violation& violation) {
    throw Violation(fmt::format(
        "seed {}, step {}{}: {}", seed, run.step(),
        fatal_point ? fmt::format(", a crash at point {}", *fatal_point) : "", violation.what()));
  }
}

void simulate(std::span<char*> arguments) {
  const auto number = [&](std::size_t place) {
    const auto parsed =
        place < arguments.size() ? parse_integer<int>(arguments[place]) : std::nullopt;
    require(parsed.has_value(),
            "usage: simulation local|kube FIRST_SEED LAST_SEED STEPS [--every-crash]");
    return parsed.value_or(0);
  };
  const auto play = number(4) > 0 && arguments[1] == std::string_view("kube") ? play_on<ClusterRun>
                                                                              : play_on<Run>;
  Counts counts;
  for (int seed = number(2); seed <= number(3); ++seed) {
    if (arguments.back() != std::string_view("--every-crash")) {
      play(seed, number(4), std::nullopt, counts);
      continue;
    }
    for (auto point = play(seed, number(4), 0, counts); point > 0; --point)
      play(seed, number(4), point, counts);
  }
  fmt::print(
      "{} steps, {} crashes, {} failed commits, {} attempts, {} of them checked against what "
      "happened\n",
      counts.steps, counts.crashes, counts.failed_commits, counts.attempts, counts.checked);
  if (counts.open_windows + counts.spent_budgets > 0)
    fmt::print("{} open windows, {} spent budgets\n", counts.open_windows, counts.spent_budgets);
  if (counts.starts_owed > 0) fmt::print("{} starts owed to a guarantee\n", counts.starts_owed);
}

}  // namespace
}  // namespace tranche::simulation

int main(int argc, char** argv) {
  try {
    tranche::simulation::simulate({argv, static_cast<std::size_t>(argc)});
    return 0;
  } catch (const std::exception& error) {
    (void)std::fputs(error.what(), stderr);
    (void)std::fputc('\n', stderr);
    return 1;
  }
}
