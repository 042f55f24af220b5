#pragma once

#include <map>
#include <ranges>
#include <set>
#include <string>
#include <variant>

#include "model/fleet/maintenance.h"
#include "model/fleet/pool.h"
#include "model/fleet/window.h"
#include "model/instances/instance.h"
#include "model/jobs/job.h"
#include "model/projects/books.h"
#include "model/projects/people.h"
#include "model/projects/project.h"
#include "model/records.h"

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

struct EndedSession {
  std::string id;
};

struct RevokedKey {
  std::string id;
};

struct ReleasedGpu {
  std::string id;
};

/// One that has been terminated for a while.
struct ForgottenInstance {
  std::string id;
};

struct DeletedImage {
  std::string id;
};

struct ClosedCharge {
  std::string holder;
};

struct DeliveredNotice {
  std::string id;
};

struct DeletedPool {
  std::string name;
};

struct DeletedLogin {
  std::string key;
};

struct DeletedWindow {
  std::string name;
};

struct SentNotification {
  std::string id;
};

/// A small fact about the server itself.
struct Setting {
  std::string key;
  std::string value;
};

/// What a command yields. A job, a project or any other row replaces the one of the same identity.
/// The last three are added to logs, which are no part of the state.
using Change =
    std::variant<Job, Project, DeletedProject, Department, DeletedDepartment, Token, RevokedToken,
                 Maintenance, Setting, AccessKey, RevokedKey, FlexibleGpu, ReleasedGpu, Instance,
                 ForgottenInstance, Image, DeletedImage, Price, OpenCharge, ClosedCharge, Balance,
                 Notice, DeliveredNotice, Pool, DeletedPool, BrowserSession, EndedSession, Person,
                 RegistryLogin, DeletedLogin, Window, DeletedWindow, UserRecord, Spending,
                 Notification, SentNotification, Entry, AuditRecord, Reading>;

/// All that is stored, less the jobs that have finished.
struct State {
  /// A job that has just finished stays here until that is committed.
  std::map<JobId, Job> jobs;
  JobId last_job{};
  /// Kept by `apply`, for `active_jobs`.
  std::set<JobId> active;
  std::map<std::string, Project, std::less<>> projects;
  std::map<std::string, Department, std::less<>> departments;
  std::map<std::string, Maintenance, std::less<>> maintenance;
  std::map<std::string, Token, std::less<>> tokens;
  std::map<std::string, std::string, std::less<>> settings;
  std::map<std::string, AccessKey, std::less<>> access_keys;
  std::map<std::string, FlexibleGpu, std::less<>> gpus;
  std::map<std::string, Instance, std::less<>> instances;
  std::map<std::string, Image, std::less<>> images;
  Prices prices;
  std::map<std::string, OpenCharge, std::less<>> open_charges;
  std::map<std::string, Balance, std::less<>> balances;
  std::map<std::string, Notice, std::less<>> notices;
  std::map<std::string, Pool, std::less<>> pools;
  std::map<std::string, BrowserSession, std::less<>> sessions;
  std::map<std::string, Person, std::less<>> people;
  std::map<std::string, RegistryLogin, std::less<>> logins;
  std::map<std::string, Window, std::less<>> windows;
  std::map<std::string, UserRecord, std::less<>> users;
  std::map<MemberKey, Spending> spending;
  std::map<std::string, Notification, std::less<>> notifications;

  void apply(const Change& change);

  /// All but the jobs that only wait in the queue, with no caller attached and no other parts. From
  /// the oldest. A round looks at these, so that its cost does not grow with the queue.
  [[nodiscard]] std::vector<const Job*> active_jobs() const;
  /// Those of the range that are here, from the oldest.
  [[nodiscard]] auto jobs_in(const JobRange& range) const {
    return std::views::values(
        std::ranges::subrange(jobs.lower_bound(range.first), jobs.upper_bound(range.last)));
  }
  /// Null if they have all finished.
  [[nodiscard]] const Job* first_unfinished(const JobRange& range) const;
  /// Those that are attaching, attached or detaching, by id.
  [[nodiscard]] std::vector<FlexibleGpu> gpus_of(const Instance& instance) const;
  /// As its project has it.
  [[nodiscard]] bool has_removed_owner_of(const Job& job) const;
  /// A blank one if nothing is remembered.
  [[nodiscard]] Maintenance maintenance_of(const std::string& subject) const;
  /// Likewise.
  [[nodiscard]] Balance balance_of(const std::string& project) const;
  /// Likewise.
  [[nodiscard]] UserRecord record_of(const Caller& user) const;
};

}  // namespace tranche
