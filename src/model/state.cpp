#include "model/state.h"

#include <algorithm>

#include "core/overloaded.h"

namespace tranche {

void State::apply(const Change& change) {
  std::visit(
      Overloaded{
          [&](const Job& job) {
            jobs.insert_or_assign(job.id, job);
            last_job = std::max(last_job, job.id);
            const bool is_active = job.status.attempt || job.status.outcome ||
                                   job.is_instance_run() || job.batch().attached || job.is_part();
            is_active ? void(active.insert(job.id)) : void(active.erase(job.id));
          },
          [&](const Project& project) { projects.insert_or_assign(project.name, project); },
          [&](const DeletedProject& project) {
            projects.erase(project.name);
            balances.erase(project.name);
            std::erase_if(spending, [&](const auto& it) { return it.first.first == project.name; });
          },
          [&](const Department& department) { departments[department.name] = department; },
          [&](const DeletedDepartment& department) { departments.erase(department.name); },
          [&](const Maintenance& record) { maintenance[record.subject] = record; },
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
          [&](const OpenCharge& open_charge) { open_charges[open_charge.holder] = open_charge; },
          [&](const ClosedCharge& open_charge) { open_charges.erase(open_charge.holder); },
          [&](const Balance& balance) { balances[balance.project] = balance; },
          [&](const Notice& notice) { notices[notice.id] = notice; },
          [&](const DeliveredNotice& notice) { notices.erase(notice.id); },
          [&](const Pool& pool) { pools[pool.name] = pool; },
          [&](const DeletedPool& pool) { pools.erase(pool.name); },
          [&](const BrowserSession& session) { sessions[session.id] = session; },
          [&](const EndedSession& session) { sessions.erase(session.id); },
          [&](const Person& person) { people[person.name] = person; },
          [&](const RegistryLogin& login) { logins[login.key()] = login; },
          [&](const DeletedLogin& login) { logins.erase(login.key); },
          [&](const Window& window) { windows[window.name] = window; },
          [&](const DeletedWindow& window) { windows.erase(window.name); },
          [&](const UserRecord& user) { users[user.key()] = user; },
          [&](const Spending& spent) { spending[{spent.project, spent.user}] = spent; },
          [&](const Notification& message) { notifications[message.id] = message; },
          [&](const SentNotification& message) { notifications.erase(message.id); },
          [](const Entry& /*entry*/) {},
          [](const AuditRecord& /*audit*/) {},
          [](const Reading& /*reading*/) {},
      },
      change);
}

std::vector<const Job*> State::active_jobs() const {
  std::vector<const Job*> found;
  found.reserve(active.size());
  for (const auto id : active) {
    if (const auto job = jobs.find(id); job != jobs.end()) found.push_back(&job->second);
  }
  return found;
}

const Job* State::first_unfinished(const JobRange& range) const {
  for (const auto& job : jobs_in(range)) {
    if (!job.status.outcome) return &job;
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
  const auto project = projects.find(job.spec.project);
  return project != projects.end() && project->second.has_removed_owner_of(job);
}

Maintenance State::maintenance_of(const std::string& subject) const {
  const auto found = maintenance.find(subject);
  return found == maintenance.end() ? Maintenance{subject} : found->second;
}

UserRecord State::record_of(const Caller& user) const {
  const UserRecord blank{user.name, user.local ? std::optional(user.local->uid) : std::nullopt};
  const auto found = users.find(blank.key());
  return found == users.end() ? blank : found->second;
}

Balance State::balance_of(const std::string& project) const {
  const auto found = balances.find(project);
  return found == balances.end() ? Balance{project} : found->second;
}

}  // namespace tranche
