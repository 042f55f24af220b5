#pragma once

#include <map>
#include <string>
#include <variant>

#include "model/job.h"
#include "model/people.h"
#include "model/project.h"
#include "model/upkeep.h"

namespace tranche {

struct DeletedProject {
  std::string name;
};

struct DeletedDepartment {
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

/// What a command yields. A job, a project or any other row replaces the one of the same identity.
using Change = std::variant<Job, Project, DeletedProject, Department, DeletedDepartment, Token,
                            RevokedToken, Upkeep, Setting>;

/// All that is stored, less the jobs that have finished.
struct State {
  /// A job that has just finished stays here until that is committed.
  std::map<JobId, Job> jobs;
  JobId last_job{};
  std::map<std::string, Project, std::less<>> projects;
  std::map<std::string, Department, std::less<>> departments;
  std::map<std::string, Upkeep, std::less<>> upkeep;
  std::map<std::string, Token, std::less<>> tokens;
  std::map<std::string, std::string, std::less<>> settings;

  void apply(const Change& change);

  /// Null if they have all finished.
  [[nodiscard]] const Job* first_unfinished(const JobRange& range) const;
  /// A blank one if nothing is remembered.
  [[nodiscard]] Upkeep upkeep_of(const std::string& subject) const;
};

}  // namespace tranche
