#include "cli/output/print.h"
#include "cli/output/screens.h"
#include "cli/parser/commands.h"
#include "cli/parser/session.h"
#include "core/text.h"

namespace tranche::cli {
namespace {

bool means_default(const std::string& text) {
  return lowercase(text) == "default" || lowercase(text) == "none";
}

Result<Json> edit_of(const ProjectOptions& options) {
  const auto amount = [](const std::string& text) {
    return means_default(text) ? Json() : Json(text);
  };
  auto edit = Json::object();
  for (const auto& [key, text] : options.fields) {
    // "none" would read as no limit, and the default limit is the quota.
    edit[key] = key == "limit" && lowercase(text) == "none" ? Json(text) : amount(text);
  }
  if (options.closed) edit["closed"] = *options.closed;
  for (const auto& limit : options.model_limits) {
    const auto equals = limit.find('=');
    if (equals == std::string::npos) {
      return fail(Code::invalid_argument,
                  "\"{}\" is not a model's limit.\nWrite MODEL=GPUS, such as nvidia-h100-80gb=2.",
                  limit);
    }
    edit["model_limits"][limit.substr(0, equals)] = amount(limit.substr(equals + 1));
  }
  return edit;
}

Result<int> present_project(Session& session, const char* method, const http::Target& target,
                            const Json& body = {}) {
  session.present(TRY(session.call(method, target, body)), project_screen);
  return 0;
}

}  // namespace

Result<int> create_project(Session& session, const ProjectOptions& options) {
  auto project = TRY(edit_of(options));
  project["name"] = options.name;
  return present_project(session, "POST", {{"projects"}}, project);
}

Result<int> set_project(Session& session, const ProjectOptions& options) {
  return present_project(session, "PATCH", {{"projects", options.name}}, TRY(edit_of(options)));
}

Result<int> show_project(Session& session, const std::string& name) {
  return present_project(session, "GET", {{"projects", name}});
}

Result<int> add_member(Session& session, const std::string& name, const std::string& member,
                       const Fields& fields) {
  auto query = fields;
  for (auto& [key, text] : query) text = means_default(text) ? "none" : text;
  return present_project(session, "PUT", {{"projects", name, "members", member}, query});
}

Result<int> remove_member(Session& session, const std::string& name, const std::string& member) {
  return present_project(session, "DELETE", {{"projects", name, "members", member}});
}

Result<int> list_projects(Session& session) {
  session.present(TRY(session.get({{"projects"}})), projects_screen);
  return 0;
}

Result<int> delete_project(Session& session, const std::string& name) {
  session.present(TRY(session.call("DELETE", {{"projects", name}})), [](const Json& deleted) {
    return fmt::format("deleted project {}\n", shown(deleted.at("name")));
  });
  return 0;
}

Result<int> create_department(Session& session, const ProjectOptions& options) {
  auto department = TRY(edit_of(options));
  department["name"] = options.name;
  session.present(TRY(session.call("POST", {{"departments"}}, department)), department_screen);
  return 0;
}

Result<int> set_department(Session& session, const ProjectOptions& options) {
  const auto edit = TRY(edit_of(options));
  session.present(TRY(session.call("PATCH", {{"departments", options.name}}, edit)),
                  department_screen);
  return 0;
}

Result<int> show_department(Session& session, const std::string& name) {
  session.present(TRY(session.get({{"departments", name}})), department_screen);
  return 0;
}

Result<int> list_departments(Session& session) {
  session.present(TRY(session.get({{"departments"}})), departments_screen);
  return 0;
}

Result<int> delete_department(Session& session, const std::string& name) {
  session.present(TRY(session.call("DELETE", {{"departments", name}})), [](const Json& deleted) {
    return fmt::format("deleted department {}\n", shown(deleted.at("name")));
  });
  return 0;
}

}  // namespace tranche::cli
