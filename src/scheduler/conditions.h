#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/result.h"
#include "model/jobs/job.h"
#include "model/projects/books.h"
#include "scheduler/capacity/node_index.h"
#include "scheduler/explain/wait.h"

namespace tranche {

/// The occurrence of a window that is under way, or else its next.
struct Closure {
  WindowInWay window;
  Time start;
  Time end;
  /// From then on, work that would still be there at the start makes way.
  Time clear_at;
  /// By node.
  std::map<std::size_t, CardSet> cards;
  /// Whether it is closed to work with no GPU too.
  bool is_of_whole_node = false;
  bool is_weekly = false;

  bool operator==(const Closure&) const = default;
};

/// What the cards are like now, beyond what the state says.
struct Conditions {
  /// In the order of `NodeIndex::number_of`.
  std::vector<CardCondition> cards;
  /// How much of a card outside processes may hold before it stops being offered whole.
  Bytes outside_tolerance;
  /// Why shares cannot be held to their size, if they cannot.
  std::optional<Error> shares_refused;
  /// That is still to be found out. Shares keep their turn, which leaves room for the probe.
  bool guard_unproved = false;
  /// By node: who took it out of service, and why. Its cards' conditions say the same.
  std::map<std::size_t, std::string> drained_nodes;
  /// By project: why it may do no GPU work. It has run out of credits or of GPU-hours.
  std::map<std::string, Error, std::less<>> halted;
  /// Jobs that wait for something that the scheduler knows nothing of.
  std::map<JobId, Withheld> withheld;
  /// A node of each sort that a cluster could grow by. Null on one server.
  std::shared_ptr<const NodeIndex> prospects;

  /// By project: why it may put no more on the server's disk.
  std::map<std::string, Error, std::less<>> out_of_disk;
  /// As `halted`, for those who have spent their own budgets.
  std::map<MemberKey, Error> halted_members;
  /// From the first to start.
  std::vector<Closure> closures;
  /// The jobs that have been quiet for their projects' idle times, and were warned in vain.
  std::set<JobId> idle;
  /// The running jobs that would be paused if the driver could do that to them.
  std::set<JobId> unpausable;
  /// Those on which it has been proved that a paused job can resume on other cards of its node.
  std::set<std::string> movable_models;
  /// Whether CPUs or memory have a price, so that work with no GPU needs credits too.
  bool host_is_priced = false;

  bool operator==(const Conditions&) const = default;

  [[nodiscard]] Result<> check_has_disk_room(std::string_view project) const {
    const auto why = out_of_disk.find(project);
    return why == out_of_disk.end() ? Result<>() : Failure(why->second);
  }
  [[nodiscard]] Result<> check_funded(const std::string& project, const std::string& user) const {
    if (const auto halt = halted.find(project); halt != halted.end()) return Failure(halt->second);
    if (halted_members.empty()) return {};
    const auto own = halted_members.find({project, user});
    return own == halted_members.end() ? Result<>() : Failure(own->second);
  }
  /// Whatever is left of their GPU-hours.
  [[nodiscard]] Result<> check_has_credits(const std::string& project,
                                           const std::string& user) const {
    const auto check = [](const auto& halts, const auto& key) {
      const auto halt = halts.find(key);
      return halt != halts.end() && halt->second.code == Code::insufficient_credits
                 ? Result<>(Failure(halt->second))
                 : Result<>();
    };
    TRY(check(halted, project));
    return check(halted_members, MemberKey{project, user});
  }
  /// Work with no GPU is stopped only by the credits that it spends.
  [[nodiscard]] Result<> check_funded(const std::string& project, const std::string& user,
                                      bool has_gpus) const {
    if (has_gpus) return check_funded(project, user);
    return host_is_priced ? check_has_credits(project, user) : Result<>();
  }
  [[nodiscard]] Result<> check_funded(const Job& job) const {
    return check_funded(job.spec.project, job.spec.user, job.resources().gpus > 0);
  }
  [[nodiscard]] MilliGpus in_service() const {
    return gpus(std::ranges::count_if(cards, &CardCondition::takes_work));
  }
};

}  // namespace tranche
