#pragma once

// Importing a class or a lab: who works in which project, with what limit and credits.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "billing/bookkeeper.h"

namespace tranche::control {

struct RosterRow {
  /// In the file, for messages.
  std::int64_t line = 0;
  std::string project;
  /// Without a limit, one who is a member already keeps theirs.
  Member member;
  /// What the rows for this member are to have granted in all, so that importing a list again
  /// grants only what is new. It is their budget too.
  std::optional<Credits> credits;
  std::optional<MilliGpus> quota;
  /// The user as the list has them, in lower case. The member's name changes once they have an
  /// account.
  std::string listed_as;
};

/// What an import does to one project.
struct RosterEffect {
  Project project;
  bool is_new = false;
  int members_added = 0;
  int limits_changed = 0;
  Credits granted;
};

struct RosterImport {
  std::vector<RosterEffect> effects;
  std::vector<std::string> warnings;
  std::vector<Change> changes;
};

/// Fails, naming the line, if any row cannot be applied. A new project with no quota in the list
/// gets the sum of its members' limits, with 1 for each who has none, up to what the node has.
Result<RosterImport> import_roster(const Caller& caller, std::span<const RosterRow> rows,
                                   const billing::Books& books, const Node& node);

}  // namespace tranche::control
