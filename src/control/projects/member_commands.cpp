#include "control/projects/member_commands.h"

#include <algorithm>

#include "control/auth/access.h"

namespace tranche::control {
namespace {

Result<Project> managed(const Caller& caller, const std::string& name, const State& state) {
  if (caller.administrator || manages(caller, state, name))
    return *TRY(project_for(caller, state, name));
  return fail(Code::permission_denied,
              "only an administrator or a project's manager may change its members.\nAsk one, or "
              "run it with sudo on the server.");
}

auto place_of(const Member& member, std::vector<Member>& members) {
  return std::ranges::find_if(members, [&](const Member& each) {
    return each.name == member.name ||
           (each.id && each.id == member.id && each.is_group() == member.is_group());
  });
}

std::int64_t next_to_join(const State& state) {
  std::int64_t next = 0;
  for (const auto& [name, project] : state.projects) {
    for (const auto& each : project.members) next = std::max(next, each.joined + 1);
  }
  return next;
}

Result<> check_member(const Member& member) {
  if (member.is_providers_group()) {
    auto group = member.name.substr(provider_group_mark.size());
    // Providers name groups by paths and by URNs.
    std::ranges::replace_if(group, [](char c) { return c == '/' || c == ':'; }, '_');
    return check_account_name(group);
  }
  TRY(check_account_name(member.is_group() ? member.name.substr(1) : member.name));
  if (!member.is_group() || member.id) return {};
  return fail(Code::not_found, "the server knows no group \"{0}\".\nCheck it: getent group {0}",
              member.name.substr(1));
}

/// Gives those who came through groups what those groups have now, and drops any who have none.
Project with_groups_applied(Project project) {
  std::map<std::string, Member> groups;
  for (const auto& each : project.members) {
    if (each.is_providers_group()) groups[each.name] = each;
  }
  std::vector<Member> members;
  for (auto& member : project.members) {
    if (!member.through.empty()) {
      std::erase_if(member.through, [&](const auto& name) { return !groups.contains(name); });
      if (member.through.empty()) continue;
      member.limit.reset();
      member.credits.reset();
      member.budget.reset();
      member.manages = false;
    }
    for (const auto& name : member.through) {
      member.limit = std::max(member.limit, groups.at(name).limit);
      member.credits = std::max(member.credits, groups.at(name).credits);
      member.budget = std::max(member.budget, groups.at(name).budget);
      member.manages = member.manages || groups.at(name).manages;
    }
    members.push_back(std::move(member));
  }
  project.members = std::move(members);
  return project;
}

}  // namespace

Result<Project> add_member(const Caller& caller, const std::string& name, const Member& member,
                           const State& state, const MemberEdit& edit) {
  auto project = TRY(managed(caller, name, state));
  TRY(at_field("member", check_member(member)));
  if (!member.is_group()) {
    Caller user{member.name};
    if (member.id) user.local = UnixIdentity{.uid = *member.id};
    TRY(at_field("member", check_not_removed(user, state)));
  }
  auto present = place_of(member, project.members);
  if (present == project.members.end()) {
    present = project.members.insert(present, {member.name, member.id, next_to_join(state)});
  }
  // The account may have been made, or renumbered, since.
  present->id = member.id;
  present->limit = edit.limit.value_or(present->limit);
  present->credits = edit.credits.value_or(present->credits);
  present->budget = edit.budget.value_or(present->budget);
  present->manages = edit.manages.value_or(present->manages && present->through.empty());
  present->through.clear();
  return with_leavers_noted(with_groups_applied(std::move(project)), state);
}

Result<Project> remove_member(const Caller& caller, const std::string& name, const Member& member,
                              const State& state) {
  auto project = TRY(managed(caller, name, state));
  auto present = place_of(member, project.members);
  if (present == project.members.end()) {
    return fail(Code::not_found,
                "{0} is not a member of project \"{1}\".\nSee who is: tranche project show {1}",
                printable(member.name), name);
  }
  for (; present != project.members.end(); present = place_of(member, project.members))
    project.members.erase(present);
  return with_leavers_noted(with_groups_applied(std::move(project)), state);
}

std::vector<Project> follow_groups(const Member& person, std::span<const std::string> groups,
                                   const State& state) {
  std::vector<Project> changed;
  for (const auto& [name, before] : state.projects) {
    std::vector<std::string> through;
    for (const auto& each : before.members) {
      if (each.is_providers_group() &&
          std::ranges::count(groups, each.name.substr(provider_group_mark.size())) > 0)
        through.push_back(each.name);
    }
    auto project = before;
    auto& members = project.members;
    const auto present = place_of(person, members);
    if (present == members.end() ? through.empty()
                                 : present->through.empty() || present->through == through)
      continue;
    if (present == members.end()) {
      members.push_back({person.name, person.id, next_to_join(state), {}, false, through});
    } else if (through.empty()) {
      members.erase(present);
    } else {
      present->through = through;
    }
    changed.push_back(with_leavers_noted(with_groups_applied(std::move(project)), state));
  }
  return changed;
}

std::vector<std::string> holdings_of_former_members(const Project& project, const State& state) {
  constexpr std::size_t most_named = 20;
  std::map<std::string, std::vector<std::string>> by_user;
  const auto has_left = [&](const auto& it) {
    return it.project == project.name && it.identity.uid != 0 &&
           !may_use({it.user, it.identity}, project);
  };
  for (const auto& [id, instance] : state.instances) {
    if (has_left(instance) && !instance.is_deleted())
      by_user[instance.user].push_back(fmt::format("instance {} ({}, {})", instance.name, id,
                                                   name_in(instance_state_names, instance.state)));
  }
  for (const auto& [id, gpu] : state.gpus) {
    if (has_left(gpu)) by_user[gpu.user].push_back(id);
  }
  for (const auto& [id, job] : state.jobs) {
    if (job.spec.project == project.name && !job.is_instance_run() && !job.is_later_part() &&
        project.has_removed_owner_of(job))
      by_user[job.spec.user].push_back(
          fmt::format("{} ({})", to_text(id), name_in(job_state_names, job.state())));
  }
  std::vector<std::string> lines;
  for (auto& [user, held] : by_user) {
    if (const auto count = held.size(); count > most_named) {
      held.resize(most_named);
      held.push_back(fmt::format("and {} more", count - most_named));
    }
    lines.push_back(
        fmt::format("{0} is not a member, and still has: {1}. To end their jobs: tranche cancel "
                    "--project {2} --user {0}",
                    user, join(held, ", "), project.name));
  }
  return lines;
}

}  // namespace tranche::control
