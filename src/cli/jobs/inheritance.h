#pragma once

// What `tranche run` was given by its caller, and so must pass on to the command.

#include <string>
#include <vector>

#include "cli/parser/session.h"
#include "core/result.h"
#include "launch/context.h"

namespace tranche::cli {

/// Whether this machine has the files that jobs see: it is the server, or TRANCHE_LOGIN_NODE says
/// so. Jobs then get its folder and all of its environment.
bool shares_files_with(const Session& session);

/// Call it before changing any signal's disposition.
Result<launch::Context> inherited_context(std::vector<std::string> command);

/// As it would be after `cd`.
Result<launch::Context> moved_to(const std::string& folder, launch::Context context);

struct StagedContext {
  std::string id;
  /// Locked for as long as it is open. Empty for one that was sent.
  os::Fd file;
};

/// Saves it where `init` will find it. On the server's own machine, the server never sees it.
Result<StagedContext> stage_context(Session& session, launch::Context context, bool durably);

/// 0, 1 and 2, and any others that a command would get, such as those of `<(…)`.
std::vector<int> inherited_descriptors();

/// Those of `signals` that the caller has not set to be ignored, as `nohup` does.
std::vector<int> unless_ignored(std::vector<int> signals);

}  // namespace tranche::cli
