#pragma once

#include <optional>
#include <string>

#include "control/round/draft.h"

namespace tranche::control {

inline constexpr int most_instances_of_a_user = 200;

struct InstanceOrder {
  /// Filled in as far as the caller decides it: name (empty for its id), home, command, size,
  /// dedicated, is_protected, vm, context, and the container spec's image, volumes, disk, ports,
  /// ssh_keys, user_data and variables.
  Instance instance;
  std::optional<std::string> project;
  /// Absent means one in which its size's GPUs can be had.
  std::optional<std::string> zone;
  bool starts = true;
};

/// Returns its id.
Result<std::string> create_instance(Draft& draft, const Caller& caller, const InstanceOrder& order);

/// Call it before a command, so that any trouble after it is that command's own.
void forget_trouble(Draft& draft, const std::string& id);

// Each of these takes an id or a name, and does nothing to an instance that is already so.
/// One that is suspended is resumed.
Result<> start_instance(Draft& draft, const Caller& caller, const std::string& name);
/// `next_action` is what follows: usually nothing more.
Result<> stop_instance(Draft& draft, const Caller& caller, const std::string& name, bool at_once,
                       NextAction next_action = NextAction::stop);
Result<> reboot_instance(Draft& draft, const Caller& caller, const std::string& name);
Result<> delete_instance(Draft& draft, const Caller& caller, const std::string& name);

/// What is absent stays as it is. All but `is_protected` and the two actions need it stopped.
struct InstanceEdit {
  std::optional<std::vector<PublishedPort>> ports;
  std::optional<std::vector<Volume>> volumes;
  std::optional<std::string> ssh_keys;
  std::optional<bool> is_protected;
  std::optional<NextAction> on_stop;
  std::optional<std::string> performance;
  std::optional<std::string> user_data;
  std::optional<std::vector<std::string>> command;
  std::optional<std::vector<std::string>> variables;
  std::optional<NextAction> on_power_off;
  /// The one that `ssh_keys` is from, if any.
  std::string key_pair;
};

Result<> edit_instance(Draft& draft, const Caller& caller, const std::string& name,
                       const InstanceEdit& edit);

/// Sets the tags of an instance, a flexible GPU or one of the caller's key pairs, by its id. One
/// with no value is taken off.
Result<> tag(Draft& draft, const Caller& caller, const std::string& id,
             const std::map<std::string, std::optional<std::string>>& tags);

}  // namespace tranche::control
