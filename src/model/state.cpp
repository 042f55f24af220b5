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
                 [&](const DeletedProject& project) {
                   projects.erase(project.name);
                   purses.erase(project.name);
                 },
                 [&](const Department& department) { departments[department.name] = department; },
                 [&](const DeletedDepartment& department) { departments.erase(department.name); },
                 [&](const Upkeep& record) { upkeep[record.subject] = record; },
                 [&](const Token& token) { tokens.insert_or_assign(token.id, token); },
                 [&](const RevokedToken& token) { tokens.erase(token.id); },
                 [&](const Setting& setting) { settings[setting.key] = setting.value; },
                 [&](const AccessKey& key) { access_keys[key.id] = key; },
                 [&](const RevokedKey& key) { access_keys.erase(key.id); },
                 [&](const FlexibleGpu& gpu) { gpus[gpu.id] = gpu; },
                 [&](const ReleasedGpu& gpu) { gpus.erase(gpu.id); },
                 [&](const Instance& instance) { instances[instance.id] = instance; },
                 [&](const ForgottenInstance& instance) { instances.erase(instance.id); },
                 [&](const Image& image) { images[image.id] = image; },
                 [&](const DeletedImage& image) { images.erase(image.id); },
                 [&](const Price& price) { prices[price.subject][price.from] = price; },
                 [&](const Tab& tab) { tabs[tab.holder] = tab; },
                 [&](const ClosedTab& tab) { tabs.erase(tab.holder); },
                 [&](const Purse& purse) { purses[purse.project] = purse; },
                 [&](const Notice& notice) { notices[notice.id] = notice; },
                 [&](const DeliveredNotice& notice) { notices.erase(notice.id); },
                 [&](const Pool& pool) { pools[pool.name] = pool; },
                 [&](const DeletedPool& pool) { pools.erase(pool.name); },
                 [&](const BrowserSession& session) { sessions[session.id] = session; },
                 [&](const EndedSession& session) { sessions.erase(session.id); },
                 [&](const Person& person) { people[person.name] = person; },
                 [&](const RegistryLogin& login) { logins[login.key()] = login; },
                 [&](const DeletedLogin& login) { logins.erase(login.key); },
                 [](const Entry& /*entry*/) {},
                 [](const Deed& /*deed*/) {},
                 [](const Reading& /*reading*/) {},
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

std::vector<FlexibleGpu> State::gpus_of(const Instance& instance) const {
  std::vector<FlexibleGpu> found;
  for (const auto& [id, gpu] : gpus) {
    if (gpu.instance == instance.id) found.push_back(gpu);
  }
  return found;
}

bool State::has_removed_owner_of(const Job& job) const {
  const auto project = projects.find(job.project);
  return project != projects.end() && project->second.has_removed_owner_of(job);
}

Upkeep State::upkeep_of(const std::string& subject) const {
  const auto found = upkeep.find(subject);
  return found == upkeep.end() ? Upkeep{subject} : found->second;
}

Purse State::purse_of(const std::string& project) const {
  const auto found = purses.find(project);
  return found == purses.end() ? Purse{project} : found->second;
}

}  // namespace tranche
