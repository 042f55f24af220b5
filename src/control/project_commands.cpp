#include "control/project_commands.h"

#include <algorithm>

#include "control/access.h"
#include "core/text.h"
#include "model/quota.h"
#include "scheduler/options.h"

namespace tranche::control {
namespace {

bool is_good_name(const std::string& name) {
  const auto lower = lowercase(name);
  return !name.empty() && name.size() <= 63 && lower.find_first_of("-_.") != 0 &&
         lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string::npos;
}

Result<Project> existing(const Caller& caller, const std::string& name, const State& state) {
  TRY(check_administrator(caller, "change a project"));
  return *TRY(project_for(caller, state, name));
}

Result<Project> edited(Project project, const ProjectEdit& edit, const Node& node) {
  project.quota = edit.quota.value_or(project.quota);
  project.limit = edit.limit.value_or(project.limit);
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
  if (project.quota && project.limit && *project.limit < *project.quota) {
    return fail(Code::invalid_argument,
                "a limit of {} is under the quota of {}.\nSet both, with --quota no higher than "
                "--limit.",
                to_text(*project.limit), to_text(*project.quota));
  }
  return project;
}

bool is_same(const Member& one, const Member& other) {
  return one.name == other.name ||
         (one.id && one.id == other.id && one.is_group() == other.is_group());
}

}  // namespace

Result<Project> create_project(const Caller& caller, const std::string& name,
                               const ProjectEdit& edit, const State& state, const Node& node) {
  TRY(check_administrator(caller, "create a project"));
  if (!is_good_name(name)) {
    return fail(Code::invalid_argument,
                "\"{}\" cannot name a project.\nUse up to 63 letters, digits, dots, dashes and "
                "underscores, and start with a letter or a digit.",
                printable(name));
  }
  for (const auto& [other, project] : state.projects) {
    if (lowercase(other) != lowercase(name)) continue;
    return fail(Code::invalid_state,
                "project \"{0}\" exists.\nChange it with: tranche project set {0}", other);
  }
  return edited({.name = name}, edit, node);
}

Result<Project> edit_project(const Caller& caller, const std::string& name, const ProjectEdit& edit,
                             const State& state, const Node& node) {
  return edited(TRY(existing(caller, name, state)), edit, node);
}

Result<DeletedProject> delete_project(const Caller& caller, const std::string& name,
                                      const State& state) {
  TRY(existing(caller, name, state));
  if (name == default_project) {
    return fail(Code::invalid_state,
                "the default project cannot be deleted.\nTo keep it off the GPUs: tranche project "
                "set default --quota 0");
  }
  const auto jobs = std::ranges::count_if(
      state.jobs, [&](const auto& entry) { return entry.second.project == name; });
  if (jobs == 0) return DeletedProject{name};
  return fail(Code::invalid_state,
              "project \"{0}\" has {1}.\nWait for them, or cancel them: tranche ps --project {0}",
              name, counted(static_cast<std::size_t>(jobs), "unfinished job"));
}

Result<Project> add_member(const Caller& caller, const std::string& name, Member member,
                           const State& state) {
  auto project = TRY(existing(caller, name, state));
  TRY(check_account_name(member.is_group() ? member.name.substr(1) : member.name));
  if (member.is_group() && !member.id) {
    return fail(Code::not_found, "the server knows no group \"{}\".\nCheck it: getent group {}",
                member.name.substr(1), member.name.substr(1));
  }
  for (const auto& [other_name, other] : state.projects) {
    for (const auto& each : other.members) member.joined = std::max(member.joined, each.joined + 1);
  }
  const auto present = std::ranges::find_if(
      project.members, [&](const Member& each) { return is_same(each, member); });
  if (present == project.members.end()) {
    project.members.push_back(member);
  } else {
    // The account may have been made, or renumbered, since.
    present->id = member.id;
  }
  return project;
}

Result<Project> remove_member(const Caller& caller, const std::string& name, const Member& member,
                              const State& state) {
  auto project = TRY(existing(caller, name, state));
  if (std::erase_if(project.members, [&](const Member& each) { return is_same(each, member); }) >
      0) {
    return project;
  }
  return fail(Code::not_found,
              "{0} is not a member of project \"{1}\".\nSee who is: tranche project show {1}",
              printable(member.name), name);
}

std::vector<std::string> warnings_about(const Project& project, const State& state,
                                        const Node& node) {
  std::vector<std::string> warnings;
  if (entitlement_of(project, state, node).limit == MilliGpus{}) {
    warnings.push_back(fmt::format(
        "project \"{0}\" may hold no GPU. Give it some: tranche project set {0} --quota 1",
        project.name));
  }
  if (const auto promised = promised_quota(state); promised > node.all_gpus()) {
    warnings.push_back(fmt::format("the quotas add up to {} GPUs, and the server has {}.",
                                   to_text(promised), to_text(node.all_gpus())));
  }
  const auto stranded = std::ranges::count_if(state.jobs, [&](const auto& entry) {
    const Job& job = entry.second;
    const bool affected = job.project == project.name || job.project == default_project;
    return affected && !job.attempt && !options_for(job, state, node);
  });
  if (stranded > 0) {
    warnings.push_back(fmt::format("the limits now leave no room for {}. See them: tranche ps",
                                   counted(static_cast<std::size_t>(stranded), "queued job")));
  }
  for (const auto& member : project.members) {
    if (member.id) continue;
    warnings.push_back(fmt::format("the server has no account \"{}\" yet.", member.name));
  }
  return warnings;
}

}  // namespace tranche::control
