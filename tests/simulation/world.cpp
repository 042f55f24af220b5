#include "tests/simulation/world.h"

#include "store/sql_store.h"

namespace tranche::simulation {

Disk::Disk(std::function<void()> may_crash)
    : real_(store::open_sqlite_store(":memory:").value()), may_crash_(std::move(may_crash)) {}

Result<> Disk::commit(std::span<const Change> changes) {
  may_crash_();
  if (is_full) return fail(Code::unavailable, "the disk is full");
  const auto done = real_->commit(changes);
  require(done.has_value(), "the store refused a commit");
  committed(changes);
  may_crash_();
  return {};
}

void Machine::ensure_started(const Job& job) {
  const auto attempt = job.attempt_id();
  if (!job.status.attempt || sandboxes_.contains(attempt)) return;
  Sandbox sandbox{job.id, job.status.attempt->grant};
  if (job.status.attempt->boot_id != boot_id() || job.status.stop) {
    sandbox.exit = {EndReason::lost};
    lives_[attempt].is_plain = false;
    sandboxes_[attempt] = sandbox;
    return;
  }
  if (job.status.attempt->grant.awaits_cutting()) return;
  may_crash_();
  const auto stored = store_->find_job(job.id).value();
  require(stored && stored->granted() != nullptr && stored->attempt_id() == attempt,
          "{} was started before that was committed", attempt);
  require(ever_started_.insert(attempt).second, "{} was started twice", attempt);
  if (is_unreliable && dice_->one_in(12)) {
    sandbox.exit = {EndReason::start_failed, "it could not be made"};
    lives_[attempt].is_plain = false;
  }
  sandboxes_[attempt] = sandbox;
  may_crash_();
}

std::optional<platform::Exit> Machine::exit_of(const Job& job) {
  const auto found = sandboxes_.find(job.attempt_id());
  return found != sandboxes_.end() ? found->second.exit : std::nullopt;
}

bool Machine::is_up(const Job& job) {
  return sandboxes_.contains(job.attempt_id()) && !exit_of(job) && !job.status.stop;
}

void Machine::stop(const Job& job, local::Force force) {
  const auto found = sandboxes_.find(job.attempt_id());
  if (found == sandboxes_.end() || found->second.told == force) return;
  may_crash_();
  found->second.told = force;
  may_crash_();
}

void Machine::ensure_pause_step_begun(const Job& job) {
  if (!job.status.attempt || !is_up(job)) return;
  auto& sandbox = sandboxes_.at(job.attempt_id());
  if (sandbox.pause_step == job.status.attempt->pause_steps) return;
  may_crash_();
  sandbox.pause_step = job.status.attempt->pause_steps;
  sandbox.is_pausing = job.is_at(Pause::Step::pausing);
  sandbox.is_on_its_cards = true;
  sandbox.grant = job.status.attempt->grant;
  sandbox.end_of_step.reset();
  may_crash_();
}

std::optional<PauseEnd> Machine::end_of_pause_step(const Job& job) {
  const auto found = sandboxes_.find(job.attempt_id());
  if (found == sandboxes_.end() || !job.status.attempt ||
      found->second.pause_step != job.status.attempt->pause_steps)
    return std::nullopt;
  return found->second.end_of_step;
}

void Machine::ensure_disk_task_begun(const Instance& instance) {
  if (disk_tasks_.insert(instance.id).second) may_crash_();
}

std::optional<Result<>> Machine::end_of_disk_task(const Instance& instance) {
  return disk_tasks_.erase(instance.id) > 0 ? std::optional(Result<>()) : std::nullopt;
}

void Machine::remove_attempt(const Job& job) {
  const auto found = sandboxes_.find(job.attempt_id());
  if (found == sandboxes_.end()) return;
  require(found->second.exit.has_value(), "{} was deleted while it ran", found->first);
  may_crash_();
  sandboxes_.erase(found);
  may_crash_();
}

void Machine::sweep(const State& state) {
  std::erase_if(sandboxes_, [&](const auto& entry) {
    const auto job = state.jobs.find(entry.second.job);
    const bool is_stray = job == state.jobs.end() || job->second.attempt_id() != entry.first;
    require(!is_stray || entry.second.exit, "{} runs, and the server has forgotten it",
            entry.first);
    return is_stray;
  });
}

void Machine::pass(Duration length) {
  now_ += length;
  uptime_ += length;
}

void Machine::spoil_lives() {
  for (auto& [attempt, life] : lives_) {
    if (!life.ended || sandboxes_.contains(attempt)) life.is_plain = false;
  }
}

void Machine::step_the_clock(Duration by) {
  now_ += by;
  spoil_lives();
}

void Machine::exit(const std::string& attempt, int status) {
  auto& sandbox = sandboxes_.at(attempt);
  if (sandbox.exit) return;
  sandbox.exit = {EndReason::exited, "", status, now_};
  lives_[attempt].ended = uptime_;
  lives_[attempt].exit_code = status;
}

void Machine::go_on() {
  for (auto& [attempt, sandbox] : sandboxes_) {
    if (sandbox.exit || dice_->one_in(3)) continue;
    if (sandbox.told == local::Force::kill || (sandbox.told && dice_->one_in(2))) {
      exit(attempt, 137);
    } else if (sandbox.pause_step > 0 && !sandbox.end_of_step) {
      auto kind = PauseEnd::Kind::done;
      if (is_unreliable && dice_->one_in(8))
        kind =
            sandbox.is_pausing && dice_->one_in(2) ? PauseEnd::Kind::undone : PauseEnd::Kind::stuck;
      sandbox.end_of_step = {kind, kind == PauseEnd::Kind::done ? "" : "the driver failed."};
      sandbox.is_on_its_cards = !sandbox.is_pausing || kind != PauseEnd::Kind::done;
    }
  }
}

void Machine::reboot() {
  spoil_lives();
  ++boots_;
  now_ += std::chrono::minutes(2);
  uptime_ = {};
  std::erase_if(sandboxes_, [](const auto& entry) { return !entry.second.exit; });
  disk_tasks_.clear();
}

void Machine::note_committed(const Job& job) {
  if (!job.status.attempt) return;
  auto& life = lives_[job.attempt_id()];
  if (!life.began) life.began = uptime_;
  if (job.status.attempt->pause_steps > 0 || job.is_instance_run() || job.resources().gpus == 0)
    life.is_plain = false;
}

}  // namespace tranche::simulation
