#include "control/round/controller.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "control/fleet/health.h"
#include "control/fleet/watch.h"
#include "control/instances/instance_life.h"
#include "control/jobs/review.h"

namespace tranche::control {
namespace {

using namespace std::chrono_literals;

constexpr Duration longest_passing_use = 1min;
constexpr Duration longest_inquest = 2s;
constexpr Duration between_sweeps = 10min;
constexpr Duration between_sweeps_of_contexts = 4s;
constexpr const char* silent_driver = "the driver does not answer";
/// The last jobs from which a server that has just started learns its workload.
constexpr int jobs_to_learn_from = 512;

// Under torchrun's own 29500, and under the ports that Linux picks for outgoing connections.
constexpr int first_port = 20'000;
constexpr int port_count = 9'500;

}  // namespace

Controller::Controller(Node node, const Settings& settings, store::Store& store,
                       local::Runtime& runtime)
    : cluster_({std::move(node)}),
      settings_(settings),
      store_(&store),
      runtime_(&runtime),
      sample_(cluster_.card_count()),
      observed_(cluster_.card_count(), CardCondition{silent_driver}),
      outside_since_(cluster_.card_count()),
      conditions_{observed_, settings.outside_tolerance, std::nullopt,
                  !nodes().front().is_cluster} {}

Result<> Controller::load() {
  if (loaded_) return {};
  const auto latest = TRY(store_->find_jobs({.with_finished = true, .limit = jobs_to_learn_from}));
  state_ = TRY(store_->load());
  loaded_ = true;
  planner_.note_new_state();
  workload_ = {};
  for (const auto& job : latest | std::views::reverse) workload_.observe(job.spec.request);
  workload_profile_ = workload_.profile_for(cluster_);
  // Now, so that a job which ended while nobody watched is seen as that before it is judged.
  for (const auto& [id, job] : state_.jobs) {
    if (job.status.attempt) runtime_->ensure_started(job);
  }
  if (!state_.projects.contains(default_project)) record(Project{std::string(default_project)});
  judge_conditions();
  return {};
}

void Controller::note_exits(Time now) {
  for (const auto& [id, job] : state_.jobs) {
    if (const auto exit = job.status.attempt ? runtime_->exit_of(job) : std::nullopt)
      exits_.try_emplace(id, exit->at.value_or(now));
  }
}

void Controller::record(Change change) {
  const auto* job = std::get_if<Job>(&change);
  if (job != nullptr && job->id > state_.last_job && workload_.observe(job->spec.request)) {
    workload_profile_ = workload_.profile_for(cluster_);
  }
  state_.apply(change);
  planner_.note_new_state();
  ++revisions_.changes.at(change.index());
  if (std::holds_alternative<Maintenance>(change)) judge_conditions();
  uncommitted_.push_back(std::move(change));
}

void Controller::observe(Sample sample, Time now) {
  observed_ = conditions_from(sample, sampled_at_ == Time{} ? Sample{} : sample_);
  for (std::size_t index = 0; index < outside_since_.size(); ++index) {
    auto& since = outside_since_[index];
    auto& card = observed_.at(index);
    if (card.outside <= conditions_.outside_tolerance) {
      since.reset();
    } else if (!since) {
      since = now;
    }
    if (since && now - *since < longest_passing_use) card.outside_since = since;
    for (const auto& xid : sample[index].xids) xids_.emplace_back(index, xid);
  }
  loads_.average(sample, now);
  sample_ = std::move(sample);
  ++revisions_.samples;
  // A longer gap is a silent driver or a step of the clock, and was not measured.
  if (now > sampled_at_ && now - sampled_at_ <= longest_silence)
    measure_open_charges(now - sampled_at_);
  sampled_at_ = now;
  for (auto& [id, inquest] : inquests_) --inquest.samples_left;
  for (auto& [id, inquest] : pause_inquests_) --inquest.samples_left;
  for (auto& [id, idleness] : idleness_) {
    const auto run = state_.jobs.find(id);
    if (run != state_.jobs.end() && works_on_a_card(run->second, node(), sample_))
      idleness.note_use(now);
  }
  adopt_geometries();
  judge_conditions();
}

void Controller::observe(FleetSnapshot snapshot, Time now) {
  if (now > sampled_at_ && now - sampled_at_ <= longest_silence)
    measure_open_charges(now - sampled_at_);
  auto cluster = nodes().front();
  cluster.simulated =
      std::ranges::any_of(snapshot.sites, [](const NodeInfo& site) { return site.node.simulated; });
  if (!snapshot.sites.empty()) cluster.zone = snapshot.sites.front().node.zone;
  whole_ = as_one_node(cluster, snapshot.nodes);
  snapshot.nodes.insert(snapshot.nodes.begin(), std::move(cluster));
  cluster_ = NodeIndex(std::move(snapshot.nodes));
  planner_.note_new_cluster();
  workload_profile_ = workload_.profile_for(cluster_);
  sites_ = std::move(snapshot.sites);
  sample_ = std::move(snapshot.sample);
  ++revisions_.samples;
  sampled_at_ = now;
  observed_ = std::move(snapshot.conditions);
  closed_nodes_ = std::move(snapshot.closed);
  conditions_.prospects = std::move(snapshot.prospects);
  judge_conditions();
}

/// The driver describes a card's profiles only once its MIG mode is on.
void Controller::adopt_geometries() {
  if (std::ranges::equal(node().cards, sample_, {}, &Card::mig, &CardSample::mig)) return;
  auto changed = node();
  for (std::size_t card = 0; card < sample_.size(); ++card)
    changed.cards[card].mig = sample_[card].mig;
  cluster_ = NodeIndex({std::move(changed)});
  planner_.note_new_cluster();
  workload_profile_ = workload_.profile_for(cluster_);
}

void Controller::judge_conditions() {
  conditions_.drained_nodes.clear();
  conditions_.cards = observed_;
  auto card = conditions_.cards.begin();
  for (std::size_t number = 0; const auto& each : nodes()) {
    auto drained = state_.maintenance_of(whole_ ? subject_of_node(each.name) : this_node).drained;
    if (closed_nodes_.contains(each.name)) drained = closed_nodes_.at(each.name);
    if (drained) conditions_.drained_nodes[number] = *drained;
    for (const auto& its : each.cards) {
      const auto maintenance = state_.maintenance_of(its.uuid);
      if (maintenance.hardware_fault) card->break_with(in_words(*maintenance.hardware_fault));
      (card++)->drained = maintenance.drained ? maintenance.drained : drained;
    }
    ++number;
  }
}

void Controller::judge_guard(const Result<>& proof) {
  conditions_.guard_unproved = false;
  conditions_.shares_refused = proof ? std::nullopt : std::optional(proof.error());
}

void Controller::heed_the_driver(Time now) {
  const auto alert = [&](std::size_t card, const Xid& xid, const std::string& message) {
    for (const auto& [id, job] : state_.jobs) {
      if (!concerns(xid, job, node().cards[card], sample_[card])) continue;
      if (auto told = alerted(job, message, now)) record(std::move(*told));
    }
  };
  for (const auto& [card, xid] : xids_) {
    const auto before = state_.maintenance_of(node().cards[card].uuid);
    if (auto after = after_xid(before, xid.code, settings_.retest_after, now))
      record(std::move(*after));
    alert(card, condemns(xid.code) ? Xid{} : xid, alert_for(card, xid.code));
  }
  for (std::size_t card = 0; card < sample_.size(); ++card) {
    if (const auto& fault = sample_[card].fault; fault && sample_[card].is_broken) {
      alert(card, {}, alert_for(card, *fault));
    }
  }
}

bool Controller::awaits_inquest(const Job& job, const local::Exit& exit, Time now) {
  if (job.resources().gpus == 0 || job.status.stop || job.is_instance_run() || node().is_cluster ||
      exit.exit_code.value_or(0) == 0) {
    inquests_.erase(job.id);
    return false;
  }
  const auto inquest =
      inquests_.try_emplace(job.id, PendingFaultCheck{.until = now + longest_inquest}).first;
  if (inquest->second.samples_left > 0 && now < inquest->second.until) return true;
  inquests_.erase(inquest);
  return false;
}

void Controller::review(const Job& job, Time now) {
  if (job.status.outcome) return;
  if (!job.status.attempt) {
    if (!job.batch().attached || runtime_->caller_present(job)) return;
    auto abandoned = job;
    abandoned.status.outcome = {
        EndReason::caller_gone,
        "its `tranche run` left while it was queued.\nUse --detach for a job that "
        "should wait without you.",
        std::nullopt, now};
    record(std::move(abandoned));
  } else if (const auto exit = runtime_->exit_of(job)) {
    exits_.try_emplace(job.id, exit->at.value_or(now));
    if (awaits_inquest(job, *exit, now)) return;
    exits_.erase(job.id);
    count_recent_use(job, exit->at.value_or(now));
    auto ended = after_exit(job, *exit, now);
    if (!ended.status.outcome) requeued_.push_back(job);
    record(std::move(ended));
  } else if (job.pause() != nullptr && review_pause(job, *job.pause(), now)) {
    return;
  } else if (auto changed = review_running(job, node(), sample_, watching_since_, now)) {
    if (changed->status.stop && changed->status.stop->reason == EndReason::start_failed) {
      // Or the jobs behind it would fail there too, one after another.
      const auto card = state_.maintenance_of(job.status.attempt->grant.slices.front().card);
      if (!card.hardware_fault) record(after_failed_cut(card, settings_.retest_after, now));
    }
    record(std::move(*changed));
  }
}

void Controller::note_returned_disks() {
  for (const auto& [id, instance] : state_.instances) {
    if (!instance.lacks_disks || !runtime_->has_disks_of(instance)) continue;
    auto whole = instance;
    whole.lacks_disks = false;
    whole.trouble.reset();
    record(std::move(whole));
  }
}

void Controller::review_instances(Time now) {
  std::optional<Draft> draft;
  for (const auto& [id, instance] : state_.instances) {
    InstanceNews news;
    if (instance.disk_task) news.disk_task = runtime_->end_of_disk_task(instance);
    if (instance.run && instance.state == InstanceState::pending)
      news.is_up = runtime_->is_up(state_.jobs.at(*instance.run));
    if (!needs_review(instance, news, scheduler_input(now))) continue;
    if (!draft) reserve_again_what_ended_runs_had(draft.emplace(scheduler_input(now)));
    review_instance(*draft, instance, news);
  }
  if (!draft) return;
  for (const auto& change : draft->changes()) record(change);
}

/// It starts from the clock, so that the next job does not meet the last one's closing connections.
int Controller::free_port(Time now) const {
  std::set<int> given;
  for (const auto& [id, job] : state_.jobs) {
    if (job.status.attempt) given.insert(job.status.attempt->port);
  }
  for (int tried = 0; tried < port_count; ++tried) {
    const int port =
        first_port + static_cast<int>((now.time_since_epoch().count() + tried) % port_count);
    if (!given.contains(port) && runtime_->is_port_free(port)) return port;
  }
  return 0;
}

void Controller::decide(Time now) {
  watching_since_ = std::min(watching_since_, now);
  // First, so that a job which the error has already ended is told of it.
  heed_the_driver(now);
  for (const auto& [id, job] : state_.jobs) review(job, now);
  for (auto& job : cancel_dependents(state_, now)) record(std::move(job));
  if (now - sampled_at_ > longest_silence) {
    for (auto& card : observed_) card.break_with(silent_driver);
    judge_conditions();
  }
  judge_funds(now);
  conditions_.out_of_disk = disks_.refusals(state_);
  for (auto& job : disks_.review(state_, conditions_.out_of_disk, now)) record(std::move(job));
  review_instances(now);
  review_idleness(now);
  const bool plans = !planner_.can_rest(scheduler_input(now));
  if (plans) make_plan(now);
  keep_books(now);
  if (plans) planner_.note_carried_out(plan_, scheduler_input(now));
}

void Controller::make_plan(Time now) {
  plan_ = planner_.plan(scheduler_input(now));
  for (auto& job : carried_out(plan_, scheduler_input(now), measure_evicted())) {
    if (job.status.attempt && job.status.attempt->boot_id.empty()) {
      job.status.attempt->boot_id = runtime_->boot_id();
      job.status.attempt->is_bound = !node().is_cluster;
      if (job.instance().empty() && !node().is_cluster) job.status.attempt->port = free_port(now);
      waits_[job.spec.project].add(now - job.queued_at());
    }
    record(std::move(job));
  }
}

void Controller::act_on_attempt(const Job& job, Time now) {
  runtime_->ensure_started(job);
  runtime_->set_enterable(job, !state_.has_removed_owner_of(job));
  if (job.pause() != nullptr && !job.is_paused() && !job.status.stop)
    runtime_->ensure_pause_step_begun(job);
  if (!job.status.stop) return;
  runtime_->stop(job,
                 now < job.status.stop->kill_at ? local::Force::terminate : local::Force::kill);
}

void Controller::act(Time now) {
  for (const auto& job : std::exchange(requeued_, {})) runtime_->remove_attempt(job);
  std::set<JobId> arrays;
  // One walk, since with a long queue each takes a millisecond.
  std::vector<JobId> finished;
  std::vector<const Job*> started;
  for (const auto& [id, job] : state_.jobs) {
    if (!job.status.outcome && job.status.attempt) started.push_back(&job);
    if (!job.status.outcome) continue;
    finished.push_back(id);
    exits_.erase(id);
    runtime_->remove_attempt(job);
    // An array's tasks share one.
    if (!job.batch().task || (arrays.insert(job.batch().task->array.first).second &&
                              state_.first_unfinished(job.batch().task->array) == nullptr)) {
      runtime_->discard_context(job);
    }
  }
  for (const auto id : finished) state_.jobs.erase(id);
  for (const auto* job : started) act_on_attempt(*job, now);
  for (const auto& [id, instance] : state_.instances) {
    if (instance.disk_task && instance.disk_task->not_before <= now)
      runtime_->ensure_disk_task_begun(instance);
  }
  if (abs(now - contexts_swept_at_) >= between_sweeps_of_contexts) {
    runtime_->sweep_contexts(state_);
    contexts_swept_at_ = now;
  }
  if (now >= next_sweep_) {
    runtime_->sweep(state_);
    next_sweep_ = now + between_sweeps;
  }
}

Result<> Controller::undo_uncommitted(Time now) {
  const auto before = std::exchange(state_, {});
  requeued_.clear();
  inquests_.clear();
  exits_.clear();
  loaded_ = false;
  pause_inquests_.clear();
  TRY(load());
  // A job that is over its share or its time is ended even so. Others depend on that.
  for (const auto& [id, job] : before.jobs) {
    const auto stored = state_.jobs.find(id);
    if (stored == state_.jobs.end() || !job.status.stop ||
        job.status.stop->reason == EndReason::cancelled || job.status.stop->may_requeue()) {
      continue;
    }
    auto stopped = stored->second;
    stopped.status.stop = job.status.stop;
    record(std::move(stopped));
  }
  // Something to commit, so that a later round finds out when the store is well again.
  record(Setting{"last_failed_commit", to_text(now)});
  return {};
}

Result<> Controller::settle(Time now) {
  if (auto loaded = load(); !loaded) {
    store_trouble_ = {Code::unavailable,
                      fmt::format("the server cannot read its store ({}).\nAsk an administrator "
                                  "to check its disk or database.",
                                  loaded.error().message)};
    return Failure(*store_trouble_);
  }
  decide(now);
  const auto committed =
      uncommitted_.empty() ? Result<>() : store_->commit(std::exchange(uncommitted_, {}));
  if (committed) {
    store_trouble_.reset();
    xids_.clear();
    act(now);
    return {};
  }
  const Error trouble{Code::unavailable,
                      fmt::format("the server cannot write to its store ({}), so nothing was "
                                  "changed.\nAsk an administrator to check its disk or database.",
                                  committed.error().message)};
  store_trouble_ = trouble;
  if (undo_uncommitted(now)) act(now);
  return Failure(trouble);
}

Time Controller::next_deadline(Time now) const {
  Time next = std::min(now + (store_trouble_ ? 1s : longest_silence),
                       plan_.stale_at > now ? plan_.stale_at.value_or(never) : never);
  for (const auto& [id, instance] : state_.instances) {
    if (const auto due = next_review_of(instance); due && *due > now) next = std::min(next, *due);
  }
  for (const auto& [id, inquest] : inquests_) next = std::min(next, inquest.until);
  next = std::min(next, next_look_at_pauses(now));
  next = std::min(next, billing::next_event(funds_, settings_.warn_at, now));
  for (const auto& [id, job] : state_.jobs) {
    // Nothing announces that a waiting caller has gone.
    std::optional<Time> due = job.batch().attached && (!job.status.attempt || job.is_paused())
                                  ? now + 1s
                                  : end_of_time_limit(job);
    if (job.status.stop) due = job.status.stop->kill_at;
    if (due && *due > now) next = std::min(next, *due);
  }
  return next;
}

bool Controller::needs_fresh_samples() const {
  return std::ranges::any_of(state_.jobs, [&](const auto& entry) {
    const Job& job = entry.second;
    if (job.is_paused()) return job.pause()->wants_back || job.status.stop.has_value();
    return !job.status.attempt || job.resources().gpu_memory ||
           job.status.attempt->grant.awaits_cutting() || idle_until(job.id).has_value();
  });
}

std::optional<std::vector<CardTenants>> Controller::tenants() const {
  if (!loaded_) return std::nullopt;
  std::vector<CardTenants> cards(node().cards.size());
  const auto add = [&](const Job& job, const Slice& slice) {
    const auto card = node().index_of(slice.card);
    if (!card) return;
    const bool is_listed = std::ranges::any_of(cards[*card], [&](const auto& entry) {
      return entry.second && slice.partition && entry.second->start == slice.partition->start;
    });
    cards[*card][job.attempt_id()] = is_listed ? std::nullopt : slice.partition;
  };
  // A paused job's partition is listed as whoever's is using it meanwhile.
  std::vector<const Job*> granted;
  for (const auto& [id, job] : state_.jobs) {
    if (job.granted() != nullptr) granted.push_back(&job);
  }
  std::ranges::stable_sort(granted, {}, &Job::is_paused);
  for (const auto* job : granted) {
    for (const auto& slice : job->granted()->slices) add(*job, slice);
  }
  return cards;
}

}  // namespace tranche::control
