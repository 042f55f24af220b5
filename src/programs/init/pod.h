#pragma once

// In a pod no server has made the sandbox, so `init` does the rest itself. Its launch spec is in
// the variable `plan_variable`.

#include <functional>
#include <string>
#include <vector>

#include "core/result.h"
#include "launch/context.h"

namespace tranche::init {

/// In an init container of Tranche's own image: copies this program to where the others find it.
Result<int> install_in_pod();

/// As the first program of the pod's main container: puts in place what a sandbox is given, and has
/// `supervise` run the command.
Result<int> lead_pod(std::vector<std::string> command,
                     const std::function<Result<int>(const launch::LaunchSpec&)>& supervise);

/// Takes the addresses of its job's parts from its input, if a whole line comes.
Result<int> meet_peers();

/// Writes what the pod's `init` has had to say so far.
Result<int> tell_messages();

/// What the API server's exec runs: joins the standard streams to the pod's `init`. With an
/// argument the pod has none, since its image's entry point leads it, and one is started.
Result<int> connect_in_pod(const std::vector<std::string>& arguments);

}  // namespace tranche::init
