#include "control/projects/project_commands.h"

#include <algorithm>

#include "control/auth/access.h"
#include "control/projects/department_commands.h"
#include "model/projects/quota.h"

namespace tranche::control {
namespace {

Result<Project> existing(const Caller& caller, const std::string& name, const State& state) {
  TRY(check_administrator(caller, "change a project"));
  return *TRY(project_for(caller, state, name));
}

Result<Project> with_rules(Project project, const ProjectEdit& edit, const State& state) {
  const bool is_default = project.name == default_project;
  project.priority = edit.priority.value_or(project.priority);
  project.department = edit.department.value_or(project.department);
  project.default_time = edit.default_time.value_or(project.default_time);
  project.max_time = edit.max_time.value_or(project.max_time);
  project.idle_time = edit.idle_time.value_or(project.idle_time);
  project.closed = edit.closed.value_or(project.closed);
  project.max_instance_time = edit.max_instance_time.value_or(project.max_instance_time);
  project.disk_quota = edit.disk_quota.value_or(project.disk_quota);
  project.budget = edit.budget.value_or(project.budget);
  if (project.department && is_default) {
    return fail(Code::invalid_argument,
                "the default project has what no other is entitled to, so it is in no "
                "department.\nMake another project for that department.");
  }
  if (project.department) TRY(department_named(state, *project.department));
  if (edit.closed && !is_default) {
    return fail(Code::invalid_argument,
                "only the default project can be opened or closed: any other is for its "
                "members.\nSee them: tranche project show {}",
                project.name);
  }
  if (project.idle_time == Duration{}) {
    return fail(Code::invalid_argument,
                "an idle time of zero would pause work as it starts.\nFor none, write none.");
  }
  if (project.default_time == Duration{} || project.max_time == Duration{} ||
      project.max_instance_time == Duration{}) {
    return fail(Code::invalid_argument,
                "a time of zero leaves no time to run.\nFor no limit, write none.");
  }
  if (project.max_time && project.default_time > project.max_time) {
    return fail(Code::invalid_argument,
                "the default time is longer than the longest, {}.\nSet both, with --default-time "
                "no longer than --max-time.",
                to_text(*project.max_time));
  }
  return project;
}

Result<Project> edited(const Project& before, const ProjectEdit& edit, const State& state,
                       const Node& node) {
  auto project = TRY(edit.amounts.applied_to(TRY(with_rules(before, edit, state))));
  if (!project.quota && project.name != default_project) project.quota = MilliGpus{};
  for (const auto& [model, limit] : edit.model_limits) {
    project.model_limits.erase(model);
    if (!limit) continue;
    if (std::ranges::count(node.models(), model) == 0) {
      return fail(Code::invalid_argument,
                  "this server has no {} card.\nChoose from those that it has: {}.", model,
                  join(node.models(), ", "));
    }
    project.model_limits[model] = *limit;
  }
  return project;
}

std::vector<std::string> warnings_about_all(const Entitlements& entitlements,
                                            const SchedulerInput& input) {
  std::vector<std::string> warnings;
  if (const auto capacity = input.cluster.capacity(); entitlements.promised() > capacity) {
    warnings.push_back(
        fmt::format("the quotas add up to {} GPUs, and the server has {}, so each is guaranteed "
                    "less, in proportion.",
                    to_text(entitlements.promised()), to_text(capacity)));
  }
  const auto stranded = std::ranges::count_if(schedule(input).waits, [](const Wait& wait) {
    const auto* impossible = std::get_if<Impossible>(&wait.cause);
    return impossible != nullptr && impossible->why.code == Code::quota_exceeded;
  });
  if (stranded > 0) {
    warnings.push_back(fmt::format("the limits now leave no room for {}. See them: tranche ps",
                                   counted(static_cast<std::size_t>(stranded), "queued job")));
  }
  return warnings;
}

}  // namespace

Result<> check_limit_over_quota(std::optional<MilliGpus> quota, std::optional<MilliGpus> limit) {
  if (!quota || !limit || *limit >= *quota) return {};
  return fail_at(
      "limit",
      "a limit of {} is under the quota of {}.\nSet both, with --quota no higher than --limit.",
      to_text(*limit), to_text(*quota));
}

Result<> check_good_name(std::string_view kind, const std::string& name) {
  const auto lower = lowercase(name);
  // These two take a project out of its department.
  const bool is_reserved = kind == "department" && (lower == "none" || lower == "default");
  if (!name.empty() && name.size() <= 63 && lower.find_first_of("-_.") != 0 && !is_reserved &&
      lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string::npos) {
    return {};
  }
  return fail_at("name", "\"{}\" cannot name a {}.\n{}", printable(name), kind,
                 is_reserved
                     ? "Choose another."
                     : "Use up to 63 letters, digits, dots, dashes and underscores, and start "
                       "with a letter or a digit.");
}

Result<Project> create_project(const Caller& caller, const std::string& name,
                               const ProjectEdit& edit, const State& state, const Node& node,
                               Time now) {
  TRY(check_administrator(caller, "create a project"));
  TRY(check_new_name("project", name, state.projects));
  return edited({.name = name, .created_at = now}, edit, state, node);
}

Result<Project> edit_project(const Caller& caller, const std::string& name, const ProjectEdit& edit,
                             const State& state, const Node& node) {
  return with_leavers_noted(TRY(edited(TRY(existing(caller, name, state)), edit, state, node)),
                            state);
}

Project with_leavers_noted(Project project, const State& state) {
  const auto& before = state.projects.at(project.name);
  for (const auto& member : before.members) {
    if (std::ranges::count(project.members, member.name, &Member::name) == 0)
      project.former.push_back({member, state.last_job});
  }
  if (before.is_open() && !project.is_open()) project.former.push_back({{}, state.last_job});
  const auto waits_to_start = [&](const auto& entry) {
    return entry.second.project == project.name && entry.second.state == InstanceState::pending;
  };
  if (std::ranges::any_of(state.instances, waits_to_start)) return project;
  const auto oldest = std::ranges::find(
      state.jobs, project.name, [](const auto& entry) { return entry.second.spec.project; });
  std::erase_if(project.former, [&](const FormerMember& each) {
    return oldest == state.jobs.end() || each.last_job < oldest->first;
  });
  return project;
}

Result<DeletedProject> delete_project(const Caller& caller, const std::string& name,
                                      const State& state) {
  TRY(existing(caller, name, state));
  if (name == default_project) {
    return fail(Code::invalid_state,
                "the default project cannot be deleted.\nTo keep people out of it: tranche project "
                "set default --close");
  }
  const auto in_it = [&](const auto& entry) { return entry.second.project == name; };
  const auto lives_in_it = [&](const auto& entry) {
    return in_it(entry) && entry.second.state != InstanceState::terminated;
  };
  for (const auto& [count, noun, command] :
       {std::tuple(std::ranges::count_if(state.instances, lives_in_it), "instance", "instance"),
        std::tuple(std::ranges::count_if(state.gpus, in_it), "flexible GPU", "gpu"),
        std::tuple(std::ranges::count_if(state.windows, in_it), "reservation", "reservation"),
        std::tuple(std::ranges::count_if(state.access_keys, in_it), "access key", "access-key")}) {
    if (count == 0) continue;
    return fail(Code::invalid_state,
                "project \"{0}\" has {1}.\nGive those up first: tranche {2} list --project {0}",
                name, counted(static_cast<std::size_t>(count), noun), command);
  }
  const auto jobs =
      std::ranges::count(state.jobs, name, [](const auto& it) { return it.second.spec.project; });
  if (jobs == 0) return DeletedProject{name};
  return fail(Code::invalid_state,
              "project \"{0}\" has {1}.\nWait for them, or cancel them: tranche ps --project {0}",
              name, counted(static_cast<std::size_t>(jobs), "unfinished job"));
}

std::vector<std::string> warnings_about(const Department& department, const SchedulerInput& input) {
  const Entitlements entitlements(input.state, input.cluster.capacity());
  auto warnings = warnings_about_all(entitlements, input);
  const auto quota = entitlements.of(department).quota;
  if (entitlements.promised_in(department) > quota) {
    warnings.push_back(fmt::format(
        "the quotas in department \"{}\" add up to {} GPUs, and it has {}, so each is guaranteed "
        "less, in proportion.",
        department.name, to_text(entitlements.promised_in(department)), to_text(quota)));
  }
  return warnings;
}

std::vector<std::string> warnings_about(const Project& project, const SchedulerInput& input) {
  const Entitlements entitlements(input.state, input.cluster.capacity());
  auto warnings = project.department
                      ? warnings_about(input.state.departments.at(*project.department), input)
                      : warnings_about_all(entitlements, input);
  if (entitlements.of(project).limit == MilliGpus{}) {
    warnings.push_back(fmt::format(
        "project \"{0}\" may hold no GPU. Give it some: tranche project set {0} --quota 1",
        project.name));
  }
  for (const auto& member : project.members) {
    if (member.id || member.is_providers_group() || !member.through.empty()) continue;
    warnings.push_back(fmt::format("the server has no account \"{}\" yet.", member.name));
  }
  return warnings;
}

}  // namespace tranche::control
