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
                 [&](const Token& token) { tokens.insert_or_assign(token.id, token); },
                 [&](const RevokedToken& token) { tokens.erase(token.id); },
                 [&](const Setting& setting) { settings[setting.key] = setting.value; },
             },
             change);
}

}  // namespace tranche
