#include "control/projects/department_commands.h"

#include "control/auth/access.h"
#include "core/text.h"

namespace tranche::control {

Result<const Department*> department_named(const State& state, const std::string& name) {
  const auto found = state.departments.find(name);
  if (found != state.departments.end()) return &found->second;
  return fail(Code::not_found, "there is no department \"{}\".\nSee them: tranche department list",
              printable(name));
}

Result<Department> create_department(const Caller& caller, const std::string& name,
                                     const QuotaEdit& edit, const State& state, Time now) {
  TRY(check_administrator(caller, "create a department"));
  TRY(check_new_name("department", name, state.departments));
  return edit.applied_to(Department{.name = name, .created_at = now});
}

Result<Department> edit_department(const Caller& caller, const std::string& name,
                                   const QuotaEdit& edit, const State& state) {
  TRY(check_administrator(caller, "change a department"));
  return edit.applied_to(*TRY(department_named(state, name)));
}

Result<DeletedDepartment> delete_department(const Caller& caller, const std::string& name,
                                            const State& state) {
  TRY(check_administrator(caller, "delete a department"));
  TRY(department_named(state, name));
  for (const auto& [project_name, project] : state.projects) {
    if (project.department != name) continue;
    return fail(Code::invalid_state,
                "project \"{0}\" is in department \"{1}\".\nTake it out first: tranche project set "
                "{0} --department none",
                project_name, name);
  }
  return DeletedDepartment{name};
}

}  // namespace tranche::control
