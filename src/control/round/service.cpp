#include "control/round/service.h"

#include <algorithm>
#include <thread>

#include "control/auth/audit.h"
#include "control/round/controller.h"
#include "os/clock.h"
#include "os/log.h"

namespace tranche::control {
namespace {

constexpr std::chrono::steady_clock::duration longest_rest = std::chrono::milliseconds(5);

}  // namespace

/// A command only yields changes, so one that throws has changed nothing.
Result<> Service::record(const Command& command, Time now) {
  std::vector<Change> changes;
  try {
    changes = TRY(command(*controller_, now));
  } catch (const std::exception& error) {
    log::warning("a command failed: {}", error.what());
    return fail(Code::internal, "the server failed on this request.\nIts log says why.");
  }
  for (auto& change : changes) controller_->record(std::move(change));
  return {};
}

Service::LockedSnapshot Service::snapshot() {
  return {mutex_, *controller_};
}

void Service::run(const std::stop_token& stopped) {
  const std::stop_callback wake(stopped, [&] { bell_.ring(); });
  while (true) {
    bell_.quiet();
    if (stopped.stop_requested()) break;
    const auto began = Clock::now();
    auto batch = take_inbox();
    const auto longest_sleep = round(batch);
    // Rounds that follow one another at once starve readers, and so the commands that read first.
    // Each then weighs the whole queue for a few commands. A caller who is alone never waits here.
    if (batch.size() > 1) std::this_thread::sleep_for(std::min(Clock::now() - began, longest_rest));
    platform_->wait(bell_.fd(), longest_sleep);
  }
  {
    const std::scoped_lock locked(inbox_mutex_);
    closed_ = true;
  }
  auto last = take_inbox();
  round(last);
  const std::scoped_lock locked(mutex_);
  watchers_.clear();
}

std::vector<Service::Pending> Service::take_inbox() {
  const std::scoped_lock locked(inbox_mutex_);
  return std::exchange(inbox_, {});
}

Duration Service::round(std::vector<Pending>& batch) {
  const std::scoped_lock locked(mutex_);
  const auto now = os::now();
  const bool was_troubled = controller_->store_trouble().has_value();
  const auto loaded = controller_->load();
  controller_->look(platform_->inventory(), platform_->workload_source(), now);
  for (const auto& command : before_) {
    if (loaded) (void)record(command, now);
  }
  if (loaded && !batch.empty()) controller_->note_exits(now);
  for (auto& pending : batch) {
    const auto before = controller_->uncommitted().size();
    pending.result = loaded ? record(pending.command, now) : loaded;
    const auto changes = controller_->uncommitted().subspan(before);
    if (!pending.audit || changes.empty()) continue;
    pending.audit->at = now;
    pending.audit->changed = subjects_of(changes);
    controller_->record(std::move(*pending.audit));
  }

  const auto settled = controller_->settle(now);
  if (!settled && !was_troubled) log::warning("{}", settled.error().message);
  for (const auto& observer : after_) observer(*controller_);
  for (auto& pending : batch)
    pending.answer.set_value(pending.result || (!loaded && !settled) ? settled : pending.result);
  return wake_watchers(controller_->next_deadline(now) - os::now());
}

Duration Service::wake_watchers(Duration longest) {
  const auto now = Clock::now();
  std::erase_if(watchers_, [&](const Watcher& watcher) {
    if (now < watcher.until &&
        (!controller_->is_loaded() || !watcher.condition(controller_->state()))) {
      longest = std::min(longest, std::chrono::ceil<Duration>(watcher.until - now));
      return false;
    }
    watcher.then();
    return true;
  });
  wakes_at_ = now + longest;
  return longest;
}

Result<> Service::change(Command command, std::optional<AuditRecord> audit) {
  std::unique_lock locked(inbox_mutex_);
  if (closed_)
    return fail(Code::unavailable, "the server is stopping.\nTry again when it is back.");
  auto answer = inbox_.emplace_back(Pending{std::move(command), std::move(audit), {}, {}})
                    .answer.get_future();
  locked.unlock();
  bell_.ring();
  return answer.get();
}

Result<> Service::note_visit(JobId run) {
  return change([&](const Snapshot& /*view*/, Time now) {
    controller_->note_visit(run, now);
    return std::vector<Change>();
  });
}

void Service::take_news() {
  const std::scoped_lock locked(mutex_);
  controller_->look(platform_->inventory(), platform_->workload_source(), os::now());
  bell_.ring();
}

void Service::judge_guard(const Result<>& proof) {
  const std::scoped_lock locked(mutex_);
  controller_->judge_guard(proof);
  bell_.ring();
}

void Service::allow_moves_on(const std::string& model) {
  const std::scoped_lock locked(mutex_);
  controller_->allow_moves_on(model);
  bell_.ring();
}

void Service::observe(DiskUse use) {
  const std::scoped_lock locked(mutex_);
  controller_->observe(std::move(use));
  bell_.ring();
}

void Service::when(Condition condition, Duration longest, std::function<void()> then) {
  std::unique_lock locked(mutex_);
  if (controller_->is_loaded() && condition(controller_->state())) {
    // On the caller's own thread it may go straight on to read the state.
    locked.unlock();
    then();
    return;
  }
  watchers_.push_back({std::move(condition), Clock::now() + longest, std::move(then)});
  if (watchers_.back().until < wakes_at_) bell_.ring();
}

}  // namespace tranche::control
