#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "core/result.h"
#include "model/state.h"

namespace tranche::store {

/// Jobs that belong to `uid` or to one of `projects`.
struct Reach {
  std::optional<std::uint32_t> uid;
  std::vector<std::string> projects;
};

/// Each part that is present narrows the search.
struct JobQuery {
  std::optional<Reach> reach;
  std::optional<std::string> project;
  std::optional<std::string> user;
  std::optional<std::string> name;
  std::optional<JobId> before;
  std::optional<JobRange> among;
  /// These three only spare the reader most of the jobs that it does not want: it checks the rest.
  /// The word is in lower case, and has nothing in it that JSON escapes.
  std::optional<JobState> likely_state;
  std::optional<std::string> likely_word;
  std::optional<Time> likely_unfinished_at;
  bool with_finished = false;
  int limit = 1000;
};

/// A page of the ledger or of the audit log, from the newest.
struct LogQuery {
  /// These four are only for the ledger. Absent means all.
  std::optional<std::vector<std::string>> projects;
  std::optional<Entry::Kind> kind;
  std::optional<std::string> first_day;
  std::optional<std::string> last_day;
  std::optional<std::string> user;
  std::optional<std::int64_t> before;
  int limit = 100;
  bool from_the_oldest = false;
};

struct UsageQuery {
  /// Both are included.
  std::string first_day;
  std::string last_day;
  /// Absent means all.
  std::optional<std::vector<std::string>> projects;
  /// This reads the projects' entries one by one, in place of the sums by day.
  bool by_holder = false;
  /// With that, it leaves out the entries from before then.
  Time since;
};

/// What is only ever looked back at. It holds what has been committed. Any thread may use it,
/// and it holds up no commit.
class Logs {
 public:
  virtual ~Logs() = default;

  virtual Result<std::vector<Entry>> entries(const LogQuery& query) = 0;
  virtual Result<std::vector<Usage>> usage(const UsageQuery& query) = 0;
  virtual Result<std::vector<AuditRecord>> audit_records(const LogQuery& query) = 0;
  /// As `Store::find_jobs`.
  virtual Result<std::vector<Job>> jobs(const JobQuery& query) = 0;
  /// How many of those jobs are in each state.
  virtual Result<std::map<JobState, std::int64_t>> states_in(const JobRange& jobs) = 0;
  /// What the ledger has charged for each of those jobs, if anything.
  virtual Result<std::map<JobId, Credits>> costs_in(const JobRange& jobs) = 0;
  /// By time. `step` is one of `resolutions`. Of all subjects, unless one is given.
  virtual Result<std::vector<Reading>> history(Duration step, Time since,
                                               const std::optional<std::string>& subject) = 0;
};

using Payer = std::variant<JobRange, std::string>;

/// What has been committed, and is no longer in the state. One thread uses it at a time.
class Lookup {
 public:
  virtual ~Lookup() = default;

  virtual Result<std::optional<Job>> find_job(JobId id) = 0;

  /// The newest first. Instances' runs are left out, and long commands are cut short.
  virtual Result<std::vector<Job>> find_jobs(const JobQuery& query) = 0;

  /// What the ledger has charged for those jobs, or for the instance of that id.
  virtual Result<Credits> charged_to(const Payer& payer) = 0;

  /// What a request with that `AuditRecord::key` did, if anything.
  virtual Result<std::optional<AuditRecord>> find_receipt(const std::string& key) = 0;
  virtual Logs& logs() = 0;
};

/// All that must outlive the server.
class Store : public Lookup {
 public:
  virtual Result<State> load() = 0;
  /// All of them are on disk when it succeeds, and none when it fails.
  virtual Result<> commit(std::span<const Change> changes) = 0;
};

}  // namespace tranche::store
