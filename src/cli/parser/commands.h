#pragma once

// Each command returns its exit status, or the error that it fails with.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/result.h"

namespace tranche::cli {

class Session;

/// The flags that every command takes.
struct Common {
  std::string server;
  bool json = false;
};

/// Flags that the server reads, by their names in the API. One that was not given is absent.
using Fields = std::map<std::string, std::string>;

using Ids = std::vector<std::string>;

/// Jobs by their ids, or else unfinished ones by `filters`: project, user and state.
struct Selection {
  Ids ids;
  Fields filters;
};

/// For a project or a department.
struct ProjectOptions {
  std::string name;
  Fields fields;
  /// MODEL=GPUS.
  std::vector<std::string> model_limits;
  std::optional<bool> closed;
};

/// Opens a session, runs `command` and prints its error, if any, exiting with `failure_status`.
int execute(const Common& common, int failure_status,
            const std::function<Result<int>(Session&)>& command);
/// Prints the error as the flags ask, and returns `status`.
int refuse(const Common& common, const Error& error, int status);

/// Unless it `lists_tasks`, a person is shown each array as one row.
Result<int> list_jobs(Session& session, Fields filters, bool all, bool lists_tasks);
Result<int> show_job(Session& session, const std::string& id);
Result<int> explain_job(Session& session, const std::string& id);
Result<int> print_log(Session& session, const std::string& id, const Fields& fields, bool follow,
                      bool is_raw);
Result<int> update_job(Session& session, const std::string& id, const Fields& fields);
/// `kind` is "jobs" or "instances". With no `command`, a shell.
Result<int> exec_in(Session& session, const char* kind, const std::string& id,
                    const std::vector<std::string>& command,
                    std::vector<std::string> variables = {});
Result<int> wait_for_jobs(Session& session, const Selection& selection);
Result<int> cancel_jobs(Session& session, const Selection& selection, bool now, bool is_sure);

Result<int> show_status(Session& session);

Result<int> create_project(Session& session, const ProjectOptions& options);
Result<int> set_project(Session& session, const ProjectOptions& options);
Result<int> show_project(Session& session, const std::string& name);
Result<int> list_projects(Session& session);
Result<int> delete_project(Session& session, const std::string& name);
Result<int> add_member(Session& session, const std::string& name, const std::string& member,
                       const Fields& fields);
Result<int> remove_member(Session& session, const std::string& name, const std::string& member);

Result<int> create_department(Session& session, const ProjectOptions& options);
Result<int> set_department(Session& session, const ProjectOptions& options);
Result<int> show_department(Session& session, const std::string& name);
Result<int> list_departments(Session& session);
Result<int> delete_department(Session& session, const std::string& name);

Result<int> list_nodes(Session& session);
/// `change` is "drain", "resume" or "release-disk".
Result<int> change_node(Session& session, const char* change, const std::string& name,
                        const Fields& fields);

Result<int> create_token(Session& session, const Fields& fields, bool administrator);
Result<int> list_tokens(Session& session);
Result<int> revoke_token(Session& session, const std::string& id);

}  // namespace tranche::cli
