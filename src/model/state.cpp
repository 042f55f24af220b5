#include "model/state.h"

#include <algorithm>

#include "core/overloaded.h"

namespace tranche {

void State::apply(const Change& change) {
  std::visit(Overloaded{
                 [&](const Job& job) {
                   jobs.insert_or_assign(job.id, job);
                   last_job = std::max(last_job, job.id);
                 },
                 [&](const Project& project) { projects.insert_or_assign(project.name, project); },
                 [&](const DeletedProject& project) { projects.erase(project.name); },
                 [&](const Department& department) { departments[department.name] = department; },
                 [&](const DeletedDepartment& department) { departments.erase(department.name); },
                 [&](const Upkeep& record) { upkeep[record.subject] = record; },
                 [&](const Token& token) { tokens.insert_or_assign(token.id, token); },
                 [&](const RevokedToken& token) { tokens.erase(token.id); },
                 [&](const Setting& setting) { settings[setting.key] = setting.value; },
             },
             change);
}

const Job* State::first_unfinished(const JobRange& range) const {
  for (auto job = jobs.lower_bound(range.first); job != jobs.end() && job->first <= range.last;
       ++job) {
    if (!job->second.outcome) return &job->second;
  }
  return nullptr;
}

Upkeep State::upkeep_of(const std::string& subject) const {
  const auto found = upkeep.find(subject);
  return found == upkeep.end() ? Upkeep{subject} : found->second;
}

}  // namespace tranche
