#pragma once

// What each of the API's values looks like without --json.

#include <string>

#include "cli/print.h"
#include "core/json.h"

namespace tranche::cli {

std::string jobs_screen(const Json& jobs);
std::string job_screen(const Json& job);
std::string why_screen(const Json& standing);
std::string status_screen(const Json& status);
std::string report_screen(const Json& report);
std::string projects_screen(const Json& projects);
std::string project_screen(const Json& project);
std::string departments_screen(const Json& departments);
std::string department_screen(const Json& department);
std::string nodes_screen(const Json& nodes);
std::string node_screen(const Json& node);
std::string tokens_screen(const Json& tokens);

/// For the screen of a job or an instance: each slice, and how it is isolated.
void add_devices(std::vector<Row>& rows, const Json& devices);

}  // namespace tranche::cli
