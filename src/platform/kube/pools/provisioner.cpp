#include "platform/kube/pools/provisioner.h"

#include <algorithm>

#include "core/text.h"
#include "os/background.h"
#include "os/process.h"

namespace tranche::kube {
namespace {

using namespace std::chrono_literals;

constexpr Duration between_tries = 30s;
/// For a released node to be seen to have gone, so that no pool takes it meanwhile.
constexpr Duration longest_farewell = 1min;
constexpr std::size_t longest_quote = 300;

/// The command has the server's environment, which is how it is given a cloud's credentials.
std::vector<std::string> environment_for(const Pool& pool, const std::string& node) {
  std::vector<std::string> variables{"TRANCHE_NODE=" + node,
                                     "TRANCHE_POOL=" + pool.name,
                                     "TRANCHE_GPU_MODEL=" + pool.accelerator.model,
                                     fmt::format("TRANCHE_GPU_COUNT={}", pool.accelerator.count),
                                     "TRANCHE_ZONE=" + pool.zone.value_or(""),
                                     "TRANCHE_MACHINE_TYPE=" + pool.machine_type.value_or("")};
  for (char* const* each = environ; *each != nullptr; ++each) {
    if (!std::string_view(*each).starts_with("TRANCHE_")) variables.emplace_back(*each);
  }
  return variables;
}

Result<> run_to_its_end(os::Program program) {
  const auto path = os::find_program(program.arguments.front());
  if (!path) return fail(Code::not_found, "there is no {}", program.arguments.front());
  program.arguments.front() = *path;
  auto output = TRY(os::make_pipe());
  program.descriptors = {-1, output.write.get(), output.write.get()};
  const auto child = TRY(os::spawn(program));
  output.write.reset();
  const auto said = os::read_to_end(output.read.get(), "its output").value_or("");
  output.read.reset();
  const int status = os::wait_for(child);
  if (status == 0) return {};
  const auto end = trim(said);
  return fail(Code::unavailable, "status {}: {}", status,
              printable(end.substr(end.size() - std::min(end.size(), longest_quote))));
}

}  // namespace

void Provisioner::keep_up(Commands& commands, const std::vector<std::string>& program,
                          std::map<std::string, Time> Pool::* wanted, const State& state,
                          Time now) {
  for (auto& [node, command] : commands) {
    if (!command.outcome && os::is_ready(command.running))
      std::tie(command.outcome, command.ended_at) = std::pair(command.running.get(), now);
  }
  std::erase_if(commands, [&](const auto& entry) {
    const auto& outcome = entry.second.outcome;
    const auto wants_it = [&](const auto& pool) {
      return (pool.second.*wanted).contains(entry.first);
    };
    return outcome && (std::ranges::none_of(state.pools, wants_it) ||
                       (!*outcome && now - entry.second.ended_at >= between_tries));
  });
  for (const auto& [name, pool] : state.pools) {
    for (const auto& [node, since] : pool.*wanted) {
      if (program.empty() || commands.contains(node)) continue;
      commands[node].running = os::in_background(
          [it = os::Program{program, environment_for(pool, node)}] { return run_to_its_end(it); });
    }
  }
}

void Provisioner::run(const State& state, Time now) {
  keep_up(provisions_, settings_->provision, &Pool::ordered, state, now);
  keep_up(releases_, settings_->release, &Pool::unreleased, state, now);
}

void Provisioner::note_ends(Pool& pool, const Fleet& fleet, Time now) {
  // Whether it failed. Absent while it has not ended.
  const auto failed = [&](const Commands& commands, const std::string& node, const char* what) {
    const auto found = commands.find(node);
    if (found == commands.end()) return std::optional<bool>();
    const auto& outcome = found->second.outcome;
    if (outcome && !*outcome) {
      pool.trouble = fmt::format("the {} command failed for {} ({}).\nIt is tried again every {}.",
                                 what, node, outcome->error().message, to_text(between_tries));
    }
    return outcome ? std::optional(!*outcome) : std::nullopt;
  };
  auto surplus = std::ssize(pool.nodes) + std::ssize(pool.ordered) - pool.size;
  std::erase_if(pool.ordered, [&](const auto& entry) {
    return failed(provisions_, entry.first, "provision").value_or(false) && surplus-- > 0;
  });
  std::erase_if(pool.unreleased, [&](const auto& entry) {
    if (settings_->release.empty()) return true;
    if (failed(releases_, entry.first, "release").value_or(true)) return false;
    pool.trouble.reset();
    return fleet.site_named(entry.first) == nullptr ||
           now - releases_.at(entry.first).ended_at > longest_farewell;
  });
}

}  // namespace tranche::kube
