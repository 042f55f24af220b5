#pragma once

#include <map>
#include <string>
#include <variant>

#include "model/job.h"
#include "model/people.h"
#include "model/project.h"

namespace tranche {

struct DeletedProject {
  std::string name;
};

struct RevokedToken {
  std::string id;
};

/// A small fact about the server itself.
struct Setting {
  std::string key;
  std::string value;
};

/// What a command yields. A job, project, token or setting replaces the one of the same identity.
using Change = std::variant<Job, Project, DeletedProject, Token, RevokedToken, Setting>;

/// All that is stored, less the jobs that have finished.
struct State {
  /// A job that has just finished stays here until that is committed.
  std::map<JobId, Job> jobs;
  JobId last_job{};
  std::map<std::string, Project, std::less<>> projects;
  std::map<std::string, Token, std::less<>> tokens;
  std::map<std::string, std::string, std::less<>> settings;

  void apply(const Change& change);
};

}  // namespace tranche
