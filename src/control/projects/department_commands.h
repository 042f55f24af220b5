#pragma once

// Each that changes one is for administrators, and yields the department as it is to be.

#include "control/projects/project_commands.h"

namespace tranche::control {

Result<const Department*> department_named(const State& state, const std::string& name);

Result<Department> create_department(const Caller& caller, const std::string& name,
                                     const QuotaEdit& edit, const State& state, Time now);
Result<Department> edit_department(const Caller& caller, const std::string& name,
                                   const QuotaEdit& edit, const State& state);
Result<DeletedDepartment> delete_department(const Caller& caller, const std::string& name,
                                            const State& state);

}  // namespace tranche::control
