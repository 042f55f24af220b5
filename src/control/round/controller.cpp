#include "control/round/controller.h"

#include "control/fleet/windows.h"
#include "control/instances/instance_life.h"

namespace tranche::control {

using Commit = platform::Desired::Commit;

namespace {

/// `waits` are those of the plan before the one that starts it.
void note_wait(Job& job, std::span<const Wait> waits, const TimeZone& zone, Time now) {
  const auto wait = std::ranges::lower_bound(waits, job.id, {}, &Wait::job);
  if (wait == waits.end() || wait->job != job.id) return;
  // Its story has the hold and the release already.
  if (holds_alternative<OnHold>(wait->cause)) return;
  const auto since = std::max(job.queued_at(), job.status.revived_at.value_or(Time{}));
  const Duration length =
      std::chrono::ceil<std::chrono::seconds>(std::max(now - since, Duration{}));
  job.note("waited",
           fmt::format("for {}: {}", to_text(length), explain(job, *wait, now, zone).what), since);
}

}  // namespace

void Controller::judge_cards(Time now) {
  judged_at_ = now;
  cards_.judge(state(), conditions_);
  if (!settings_.only_watches)
    judge_windows(state(), cluster(), settings_.calendar, now, conditions_);
}

Result<> Controller::load() {
  if (is_loaded()) return {};
  // The executor recovers now, so that a job which ended while nobody watched is seen as that
  // before it is judged.
  const auto loaded = planner_.learn_from(store(), cluster())
                          .and_then([&] { return journal_.load(); })
                          .and_then([&] { return executor_->recover(state(), store()); });
  if (!loaded) return Failure(journal_.note_unreadable(loaded.error()));
  if (!state().projects.contains(default_project)) record(Project{std::string(default_project)});
  judge_cards(judged_at_);
  return {};
}

void Controller::record(Change change) {
  planner_.note(change, state(), cluster());
  if (const auto* job = get_if<Job>(&change)) notifier_.note(*job, state());
  const bool is_of_cards = holds_alternative<Maintenance>(change) ||
                           holds_alternative<Window>(change) ||
                           holds_alternative<DeletedWindow>(change);
  journal_.record(std::move(change));
  if (is_of_cards) judge_cards(judged_at_);
}

Round Controller::round_at(Time now) {
  return {*this, state(), now, [this](Change change) { record(std::move(change)); }};
}

void Controller::look(platform::Inventory& inventory, platform::WorkloadSource* source, Time now) {
  if ((source != nullptr && !is_loaded()) || !inventory.poll()) return;
  const auto yield = round_at(now).record;
  const auto take_stock = [&] {
    if (source != nullptr) source->follow_work(state(), now, yield);
    observe(inventory.take_snapshot(state(), now), now);
  };
  // Demand is judged by a snapshot of this very look. By an older one, a node that has just been
  // set up would be neither open nor on its way.
  take_stock();
  if (source != nullptr && source->follow_demand(scheduler_input(now), plan(), yield)) take_stock();
}

void Controller::observe(platform::FleetSnapshot snapshot, Time now) {
  const auto gap = now - sampled_at();
  const bool has_new_nodes = snapshot.nodes.has_value();
  if (snapshot.disks) disks_.observe(std::move(*snapshot.disks));
  cards_.observe(std::move(snapshot), now);
  judge_cards(now);
  if (has_new_nodes) planner_.note_new_nodes(cluster());
  // A longer gap is a silent driver or a step of the clock, and was not measured.
  const bool is_measured = gap > Duration{} && gap <= longest_silence;
  if (is_measured) Metering::measure(*this, gap, journal_);
  usage_.note_sample(*executor_, is_measured ? gap : Duration{}, journal_, round_at(now));
  attempts_.note_sample();
  idle_.note_sample(round_at(now));
}

void Controller::judge_guard(const Result<>& proof) {
  conditions_.guard_unproved = false;
  conditions_.shares_refused = proof ? std::nullopt : std::optional(proof.error());
}

void Controller::allow_moves_on(const std::string& model) {
  conditions_.movable_models.insert(model);
}

Result<> Controller::settle(Time now) {
  if (auto loaded = load(); !loaded) {
    act(Commit::unknown, now);
    return loaded;
  }
  decide(round_at(now));
  State uncommitted;
  auto committed = journal_.commit(uncommitted);
  if (committed) {
    cards_.forget_errors();
    act(Commit::done, now);
    return {};
  }
  attempts_.forget();
  if (load()) keep_stops(uncommitted, now);
  act(is_loaded() ? Commit::refused : Commit::unknown, now);
  return committed;
}

void Controller::decide(const Round& round) {
  const auto now = round.now;
  // First, so that a job which the error has already ended is told of it.
  cards_.heed_errors(round);
  attempts_.review(round);
  if (cards_.note_silence(now) || !state().windows.empty()) judge_cards(now);
  review_windows(round);
  metering_.judge_funds(conditions_, round);
  conditions_.out_of_disk = disks_.refusals(state());
  for (auto& job : disks_.review(state(), conditions_.out_of_disk, now)) record(std::move(job));
  review_instances(now);
  idle_.review(*executor_, conditions_, round);
  note_unpausable();
  const bool plans = !planner_.try_to_rest(scheduler_input(now));
  if (plans) start_and_evict(now);
  metering_.keep_books(conditions_, round);
  notifier_.review(round);
  if (plans) planner_.note_carried_out(scheduler_input(now));
}

void Controller::note_unpausable() {
  conditions_.unpausable.clear();
  if (!settings_.policy.pause || !node().can(Capability::pause)) return;
  for (const auto* job : state().active_jobs()) {
    if (job->held() != nullptr && job->policy().may_pause && !job->held()->awaits_cutting() &&
        !can_pause(*job))
      conditions_.unpausable.insert(job->id);
  }
}

void Controller::review_instances(Time now) {
  std::optional<Draft> draft;
  for (const auto& [id, instance] : state().instances) {
    const auto news = executor_->observe(instance, state());
    if (!needs_review(instance, news, scheduler_input(now))) continue;
    if (!draft) reserve_again_what_ended_runs_had(draft.emplace(scheduler_input(now)));
    review_instance(*draft, instance, news);
  }
  if (!draft) return;
  for (const auto& change : draft->changes()) record(change);
}

void Controller::start_and_evict(Time now) {
  const auto waits = planner_.take_waits();
  planner_.make_plan(scheduler_input(now));
  if (idle_.make_way(plan(), round_at(now))) planner_.make_plan(scheduler_input(now));
  Footprints footprints;
  for (const auto& eviction : plan().evictions) {
    const auto& job = state().jobs.at(eviction.job);
    if (settings_.policy.pause && job.policy().may_pause && !job.status.stop && !job.is_paused())
      footprints.emplace(job.id, measure(job));
  }
  for (auto& job : carried_out(plan(), scheduler_input(now), footprints)) {
    if (auto& attempt = job.status.attempt; attempt && attempt->boot_id.empty()) {
      attempt->boot_id = executor_->boot_id();
      executor_->prepare(*attempt, job, state(), now);
      metering_.note_start(job, now);
      note_wait(job, waits, settings_.calendar.zone, now);
    }
    record(std::move(job));
  }
}

/// A job that is over its share or its time is ended even so. Others depend on that.
void Controller::keep_stops(const State& uncommitted, Time now) {
  for (const auto& [id, job] : uncommitted.jobs) {
    const auto stored = state().jobs.find(id);
    if (stored == state().jobs.end() || !job.status.stop ||
        job.status.stop->reason == EndReason::cancelled || job.status.stop->may_requeue()) {
      continue;
    }
    auto stopped = stored->second;
    stopped.status.stop = job.status.stop;
    record(std::move(stopped));
  }
  // Something to commit, so that a later round finds out when the store is well again.
  record(Setting{"last_failed_commit", to_text(now)});
}

void Controller::act(Commit commit, Time now) {
  auto ended = attempts_.take_requeued();
  const auto started = journal_.sort_out_jobs(ended);
  executor_->reconcile({commit, scheduler_input(now), plan(), sites(), started, ended});
}

Time Controller::next_deadline(Time now) const {
  Time next = std::min({now + (store_trouble() ? std::chrono::seconds(1) : longest_silence),
                        plan().stale_at > now ? plan().stale_at.value_or(never) : never,
                        attempts_.next_deadline(state(), now), idle_.next_deadline(state(), now),
                        metering_.next_deadline(settings_.warn_at, now)});
  for (const auto& [id, instance] : state().instances) {
    if (const auto due = next_review_of(instance); due && *due > now) next = std::min(next, *due);
  }
  return next;
}

}  // namespace tranche::control
