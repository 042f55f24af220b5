#pragma once

#include <functional>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "cli/advice/simulate.h"
#include "cli/parser/commands.h"
#include "launch/serve_options.h"

namespace tranche::cli {

/// The exit status of a command that has none of its own for a failure.
inline constexpr int failed = 1;

/// The grammar of the commands that are no server's client. The one that is parsed sets `action`.
class LocalCommands {
 public:
  LocalCommands(Common& common, std::function<int()>& action)
      : common_(&common), action_(&action) {}

  void add_simulations(CLI::App& group);
  void add_serve(CLI::App& parent, Result<> (*run)(const launch::ServeOptions&));

 private:
  CLI::App& add_simulation(CLI::App& group, const char* name, const char* help,
                           decltype(&simulate_pack) simulation,
                           const std::vector<std::string>& policies);

  Common* common_;
  std::function<int()>* action_;
  SimulateOptions simulate_;
  launch::ServeOptions serve_;
  std::string demo_file_;
};

}  // namespace tranche::cli
