#pragma once

// Making the set-up what a file says: all of it, or nothing.

#include "control/billing/billing_commands.h"
#include "control/projects/member_commands.h"
#include "control/projects/setup_text.h"
#include "control/round/snapshot.h"

namespace tranche::control {

/// Each part has its `place` in the file, as "FILE:LINE", for messages.
struct Setup {
  struct DepartmentPart {
    std::string place;
    std::string name;
    QuotaEdit edit;
  };
  struct MemberPart {
    std::string place;
    Member member;
    MemberEdit edit;
  };
  struct ProjectPart {
    std::string place;
    std::string name;
    ProjectEdit edit;
    std::vector<MemberPart> members;
  };
  struct PricePart {
    std::string place;
    PriceOrder order;
  };
  struct WindowPart {
    std::string place;
    Window order;
  };

  std::vector<DepartmentPart> departments;
  std::vector<ProjectPart> projects;
  std::vector<PricePart> prices;
  std::vector<WindowPart> windows;
  /// Whether what it does not have is removed.
  bool prunes = false;
};

struct AppliedSetup {
  std::vector<Difference> differences;
  /// The titles of what only pruning would remove.
  std::vector<std::string> kept;
  std::vector<std::string> warnings;
  /// None if there are no differences.
  std::vector<Change> changes;
};

Result<AppliedSetup> apply_setup(const Caller& caller, const Setup& setup, const Snapshot& snapshot,
                                 Time now);

/// As `delete_project`, with its credit account and its logins.
Result<std::vector<Change>> delete_with_belongings(const Caller& caller, const std::string& project,
                                                   const billing::Books& books);

}  // namespace tranche::control
