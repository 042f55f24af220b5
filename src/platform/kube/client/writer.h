#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "platform/kube/client/api.h"

namespace tranche::kube {

/// Calls that make one object what it should be. They are made in order, up to the first that
/// fails. An object that is already there, or already gone, is no failure.
struct Write {
  /// Two that have the same do the same.
  std::string key;
  /// It is asked for its calls only if they are to be made.
  std::function<std::vector<Call>()> calls;
};

/// Makes writes on threads of its own. It must last as long as the process.
class Writer {
 public:
  /// Nothing is written while `may_write` is false.
  static Result<std::unique_ptr<Writer>> start(const Access& access,
                                               std::function<bool()> may_write);

  /// Replaces the writes that wait. One that is under way is left out, and so is one that was made
  /// lately, since its effect takes a moment to be seen.
  void want(const std::vector<Write>& writes);
  /// Made once, when no write waits, and forgotten if it fails.
  void add(Call call);

  /// How the last write of that key ended, if that was lately.
  [[nodiscard]] std::optional<Result<>> outcome_of(const std::string& key);

 private:
  struct Record {
    /// By the machine's uptime. Absent while it is under way.
    std::optional<Duration> ended_at;
    Result<> outcome;
  };
  struct Waiting {
    std::string key;
    std::vector<Call> calls;
  };

  [[noreturn]] void work(Api& api);
  void work_apart(const Waiting& write);

  Access access_;
  std::function<bool()> may_write_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::deque<Waiting> waiting_;
  std::deque<Call> extras_;
  std::map<std::string, Record> records_;
};

}  // namespace tranche::kube
