#include "platform/kube/client/writer.h"

#include <algorithm>
#include <thread>

#include "os/clock.h"
#include "os/log.h"

namespace tranche::kube {
namespace {

using namespace std::chrono_literals;

constexpr int thread_count = 8;
constexpr std::size_t most_extras = 1000;
constexpr Duration after_success = 10s;
constexpr Duration after_failure = 2s;
constexpr Duration longest_verdict = 30min;

Result<> await_verdict(Api& api, const Call& call) {
  for (const auto until = os::uptime() + longest_verdict; os::uptime() < until;) {
    if (auto verdict = call.judge(api.send(call))) return std::move(*verdict);
    std::this_thread::sleep_for(1s);
  }
  return fail(Code::invalid_state, "Kubernetes has not finished after {}",
              to_text(longest_verdict));
}

Result<> make(Api& api, const std::vector<Call>& calls) {
  for (const auto& call : calls) {
    if (call.judge) {
      TRY(await_verdict(api, call));
      continue;
    }
    const auto sent = api.send(call);
    const bool creates = call.method == "POST" && !call.path.ends_with("/eviction");
    // A conflict over anything else means that the object has been replaced by another.
    if (sent || sent.error().code == Code::invalid_state ||
        (sent.error().code == Code::not_found && !creates)) {
      continue;
    }
    return Failure(sent.error());
  }
  return {};
}

}  // namespace

Result<std::unique_ptr<Writer>> Writer::start(const Access& access,
                                              std::function<bool()> may_write) {
  std::vector<Api> lines;
  while (lines.size() < thread_count) lines.push_back(TRY(Api::open(access)));
  auto writer = std::make_unique<Writer>();
  writer->access_ = access;
  writer->may_write_ = std::move(may_write);
  for (auto& line : lines)
    std::thread([it = writer.get(), api = std::move(line)]() mutable { it->work(api); }).detach();
  return writer;
}

void Writer::want(const std::vector<Write>& writes) {
  const std::scoped_lock locked(mutex_);
  const auto now = os::uptime();
  std::erase_if(records_, [&](const auto& entry) {
    return entry.second.ended_at && now - *entry.second.ended_at > after_success;
  });
  std::map<std::string, std::vector<Call>> known;
  for (auto& each : std::exchange(waiting_, {}))
    known.emplace(std::move(each.key), std::move(each.calls));
  for (const auto& [key, calls] : writes) {
    if (const auto found = records_.find(key); found != records_.end()) {
      const auto& [ended_at, outcome] = found->second;
      if (!ended_at || outcome || now - *ended_at < after_failure) continue;
    }
    auto before = known.extract(key);
    waiting_.push_back({key, before ? std::move(before.mapped()) : calls()});
  }
  if (!waiting_.empty()) has_work_.notify_all();
}

void Writer::add(Call call) {
  const std::scoped_lock locked(mutex_);
  if (extras_.size() < most_extras) extras_.push_back(std::move(call));
  has_work_.notify_one();
}

std::optional<Result<>> Writer::outcome_of(const std::string& key) {
  const std::scoped_lock locked(mutex_);
  const auto found = records_.find(key);
  if (found == records_.end() || !found->second.ended_at) return std::nullopt;
  return found->second.outcome;
}

/// It may wait for minutes, which no pod should.
void Writer::work_apart(const Waiting& write) {
  auto outcome = Api::open(access_).and_then([&](Api api) { return make(api, write.calls); });
  const std::scoped_lock locked(mutex_);
  records_[write.key] = {os::uptime(), std::move(outcome)};
}

void Writer::work(Api& api) {
  std::unique_lock locked(mutex_);
  while (true) {
    has_work_.wait(locked, [&] { return !waiting_.empty() || !extras_.empty(); });
    const bool is_extra = waiting_.empty();
    const auto next =
        is_extra ? Waiting{"", {std::move(extras_.front())}} : std::move(waiting_.front());
    is_extra ? extras_.pop_front() : waiting_.pop_front();
    if (!may_write_()) continue;
    const bool had_failed = !is_extra && !std::exchange(records_[next.key], {}).outcome;
    if (std::ranges::any_of(next.calls, [](const Call& call) { return call.judge != nullptr; })) {
      std::thread([this, next] { work_apart(next); }).detach();
      continue;
    }
    locked.unlock();
    auto outcome = make(api, next.calls);
    if (!outcome && !had_failed && !is_extra)
      log::warning("cannot {}: {}", next.key, outcome.error().message);
    api.rest();
    locked.lock();
    if (!is_extra) records_[next.key] = {os::uptime(), std::move(outcome)};
  }
}

}  // namespace tranche::kube
