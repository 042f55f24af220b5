#include "platform/kube/pods/pod_logs.h"

#include <fcntl.h>

#include <condition_variable>
#include <thread>

#include "core/json.h"
#include "http/url.h"
#include "os/clock.h"
#include "platform/kube/client/api.h"
#include "platform/kube/client/values.h"
#include "platform/kube/pods/log_cursor.h"

namespace tranche::kube {
namespace {

using namespace std::chrono_literals;

/// Each takes a thread and a connection. Any other is followed from when it is first read.
constexpr std::size_t most_followed_unasked = 1000;
constexpr std::string_view done_mark = " done";

/// Named so that it is deleted with its job's logs.
os::Path cursor_file(const os::Path& log) {
  return log.native() + "-cursor";
}

std::string saved_cursor(const os::Path& log) {
  return os::is_present(log) ? os::read_file(cursor_file(log)).value_or("") : "";
}

}  // namespace

class PodLogs::Follower {
 public:
  Follower(Access access, const Pod& pod, os::Path log, std::shared_ptr<MergedLog> merged, int rank)
      : access_(std::move(access)),
        path_(pod_path(pod.space, pod.name) + "/log"),
        log_(std::move(log)),
        merged_(std::move(merged)),
        rank_(rank) {}

  void run(Bytes log_size) {
    LogCursor cursor(saved_cursor(log_));
    if (cursor.saved().empty()) (void)os::write_file(log_, launch::empty_log(log_size), 0600);
    launch::LogWriter writer(os::open_file(log_, O_RDWR).value_or(os::Fd()));
    auto api = Api::open(access_);
    Duration heard_at{};
    for (int failures = 0;;) {
      // The first read ends with what there is, and so does the last.
      const bool is_last = is_over_;
      const bool follows = !is_last && heard_at != Duration{} && failures == 0;
      cursor.begin_stream(os::uptime() - heard_at > 2s);
      const auto answer = read_stream(api, follows, cursor, writer);
      const bool was_read = answer && answer->status == 200;
      if (was_read || (follows && !answer)) heard_at = os::uptime();
      const auto trouble = follows && is_over_ ? std::nullopt : trouble_in(answer);
      failures = was_read ? 0 : failures + 1;
      // One that cannot be read for a minute is asked for again by its next reader.
      const bool is_done = is_last && (!trouble || failures > 120);
      if (is_done) finish(cursor, !trouble);
      report(trouble, is_done);
      if (is_done) return;
      if (follows || !was_read) rest(is_last, was_read);
    }
  }

  void end() {
    if (!is_over_.exchange(true)) stirred_at_ = os::uptime();
    ended_.ring();
    // A stream ends by itself with its container, and may still have rotated lines to give.
    if (os::uptime() - stirred_at_.load() > 3s) hung_.ring();
  }

  [[nodiscard]] bool is_done() {
    const std::scoped_lock locked(mutex_);
    return is_done_;
  }

  /// Waits for all that the pod has written so far, and cuts a stream that outlasts its pod. It
  /// fails if some may be missing.
  Result<> catch_up() {
    std::unique_lock locked(mutex_);
    const auto has_answer = [&] { return trouble_ || is_done_ || (has_read_ && !is_over_); };
    for (int seconds = 0; seconds < 10 && !changed_.wait_for(locked, 1s, has_answer); ++seconds) {
      if (is_over_) end();
    }
    if (trouble_) return Failure(*trouble_);
    if (has_answer()) return {};
    return fail(Code::unavailable, "its node is slow to give its log.\nTry again in a moment.");
  }

 private:
  Result<http::Response> read_stream(Result<Api>& api, bool follows, LogCursor& cursor,
                                     launch::LogWriter& writer) {
    if (!api) return Failure(api.error());
    http::Target query{{}, {{"timestamps", "true"}, {"follow", follows ? "true" : "false"}}};
    if (!cursor.last_time().empty()) query.query["sinceTime"] = cursor.last_time();
    const http::RequestLimits limits{.longest = 30min,
                                     .interrupt = follows ? hung_.fd() : -1,
                                     .most_bytes = std::numeric_limits<std::uint64_t>::max()};
    return api->exchange({"GET", path_ + '?' + query.encoded_query()}, limits,
                         [&](std::string_view piece) {
                           const auto news = cursor.take(piece);
                           writer.append(news);
                           if (merged_) merged_->append(rank_, news);
                           save(cursor.saved());
                           stirred_at_ = os::uptime();
                           return true;
                         });
  }

  void finish(const LogCursor& cursor, bool has_all) const {
    if (has_all) save(cursor.saved() + std::string(done_mark));
    if (merged_) merged_->end(rank_);
  }

  void rest(bool is_last, bool was_read) const {
    os::is_readable(is_last ? -1 : ended_.fd(), was_read ? 100ms : 500ms);
  }

  static std::optional<Error> trouble_in(const Result<http::Response>& answer) {
    // There is no log while the pod has no node (204), has not started (400) or is gone (404).
    if (answer && (answer->status / 100 == 2 || answer->status == 400 || answer->status == 404))
      return std::nullopt;
    const auto why = answer ? fmt::format("status {}, {}", answer->status,
                                          text_of(at(parse_json(answer->body), "message")))
                            : answer.error().message;
    if (answer && (answer->status == 401 || answer->status == 403)) {
      return Error{Code::permission_denied,
                   fmt::format("Kubernetes does not let the server read its log: {}\nAsk an "
                               "administrator to give it `get` on pods/log.",
                               why)};
    }
    return Error{Code::unavailable,
                 fmt::format("its node does not give its log: {}\nTry again in a moment.", why)};
  }

  void save(const std::string& cursor) const {
    (void)os::replace_file(cursor_file(log_), cursor, 0600);
  }

  void report(std::optional<Error> trouble, bool is_done) {
    const std::scoped_lock locked(mutex_);
    trouble_ = std::move(trouble);
    has_read_ = true;
    is_done_ = is_done;
    changed_.notify_all();
  }

  Access access_;
  std::string path_;
  os::Path log_;
  /// Null unless the pod is a part.
  std::shared_ptr<MergedLog> merged_;
  int rank_;
  std::atomic<bool> is_over_ = false;
  std::atomic<Duration> stirred_at_;
  os::Bell ended_;
  os::Bell hung_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Error> trouble_;
  bool has_read_ = false;
  bool is_done_ = false;
};

std::shared_ptr<PodLogs::Follower> PodLogs::follower_of(const Job& job, int attempt) {
  const std::scoped_lock locked(mutex_);
  const std::pair key(job.id, attempt);
  if (const auto found = followers_.find(key);
      found != followers_.end() && !found->second->is_done())
    return found->second;
  const auto log = folder_ / job.attempt_id(attempt);
  if (saved_cursor(log).ends_with(done_mark)) return nullptr;
  auto follower =
      std::make_shared<Follower>(cache_->settings->access, cache_->name_of_pod(job, attempt), log,
                                 job.is_part() ? merged_log_of(job, attempt) : nullptr, job.rank());
  if (job.status.outcome || attempt < job.attempt_number()) follower->end();
  std::thread([follower, size = log_size_] { follower->run(size); }).detach();
  return followers_[key] = follower;
}

os::Path PodLogs::merged_file(const Job& part, int attempt) const {
  return folder_ / fmt::format("{}.{}-merged", part.known_as(), attempt);
}

std::shared_ptr<MergedLog> PodLogs::merged_log_of(const Job& part, int attempt) {
  std::erase_if(merged_logs_, [](const auto& entry) { return entry.second.expired(); });
  const auto file = merged_file(part, attempt);
  auto log = merged_logs_[file].lock();
  if (!log) merged_logs_[file] = log = std::make_shared<MergedLog>(file, log_size_);
  return log;
}

Result<> PodLogs::catch_up(const Job& job, int attempt, bool is_merged) {
  std::vector<std::shared_ptr<Follower>> followers;
  auto each = job;
  for (int rank = 0; rank < (is_merged ? job.nodes() : 1); ++rank) {
    if (is_merged) {
      each.id = JobId{static_cast<std::int64_t>(job.id) + rank};
      get<Batch>(each.kind).part = {job.id, rank};
    }
    auto follower = follower_of(each, attempt);
    if (!follower) continue;
    if (job.status.outcome || attempt < job.attempt_number()) follower->end();
    followers.push_back(std::move(follower));
  }
  std::vector<Error> troubles;
  for (const auto& follower : followers) {
    if (auto one = follower->catch_up(); !one) troubles.push_back(one.error());
  }
  if (troubles.empty()) return {};
  // A part's node may be gone for good, and its peers' lines and later attempts still count.
  if (is_merged && std::ssize(troubles) < job.nodes() && troubles.front().code == Code::unavailable)
    return {};
  return Failure(troubles.front());
}

void PodLogs::keep_up_with(const State& state) {
  std::vector<const Job*> unfollowed;
  {
    const std::scoped_lock locked(mutex_);
    std::erase_if(followers_, [](const auto& entry) { return entry.second->is_done(); });
    for (const auto& [key, follower] : followers_) {
      const auto job = state.jobs.find(key.first);
      if (job == state.jobs.end() || job->second.attempt_number() > key.second) follower->end();
    }
    for (const auto& [id, job] : state.jobs) {
      if (!job.is_pod() && job.status.attempt && job.status.attempt->is_bound &&
          followers_.size() + unfollowed.size() < most_followed_unasked &&
          !followers_.contains({id, job.attempt_number()}))
        unfollowed.push_back(&job);
    }
  }
  for (const auto* job : unfollowed) follower_of(*job, job->attempt_number());
}

Result<launch::LogPart> PodLogs::read(const Job& job, std::optional<int> attempt,
                                      std::uint64_t offset, std::size_t most, bool is_merged) {
  if (job.is_pod()) {
    return fail(Code::invalid_argument,
                "{} stands for a pod, whose log Tranche may not read.\nUse: kubectl logs -n {} {}",
                to_text(job.id), job.pod().space, job.pod().name);
  }
  launch::LogPart part;
  const int last = std::min(attempt.value_or(job.attempt_number()),
                            job.attempt_number() - (job.status.attempt ? 0 : 1));
  for (int number = attempt.value_or(1); number <= last && part.bytes.empty(); ++number) {
    const auto caught_up = catch_up(job, number, is_merged);
    const auto log = is_merged ? merged_file(job, number) : folder_ / job.attempt_id(number);
    const auto file = os::open_file(log, O_RDONLY).value_or(os::Fd());
    auto own = launch::read_log(file.get(), std::max(offset, part.offset) - part.offset, most);
    if (own.bytes.empty()) TRY(caught_up);
    // Another replica's copy begins with the first line that the node had by then.
    if (part.edition.empty())
      part.edition =
          is_merged ? MergedLog::edition_of(log) : LogCursor(saved_cursor(log)).first_time();
    // At the end of a log, its offset is its length.
    part.offset += own.offset;
    part.bytes = std::move(own.bytes);
  }
  return part;
}

}  // namespace tranche::kube
