#include "api/views/metrics.h"

#include "control/auth/access.h"
#include "control/fleet/card_use.h"
#include "core/version.h"
#include "metrics/dcgm.h"
#include "model/projects/quota.h"

namespace tranche::api {
namespace {

using control::Snapshot;
using metrics::Exposition;
using Labels = Exposition::Labels;

double seconds_in(Duration length) {
  return std::chrono::duration<double>(length).count();
}

double as_gauge(Credits amount) {
  return static_cast<double>(amount.count) / static_cast<double>(credits(1).count);
}

double gpu_seconds_in(GpuTime time) {
  return static_cast<double>(time.count) /
         static_cast<double>(gpu_time(gpus(1), std::chrono::seconds(1)).count);
}

template <typename Value, typename Convert>
std::optional<double> known(const std::optional<Value>& value, Convert convert) {
  return value ? std::optional<double>(convert(*value)) : std::nullopt;
}

double ratio_of(int percent) {
  return percent / 100.0;
}

Labels with(Labels labels, const Labels& more) {
  labels.insert(more.begin(), more.end());
  return labels;
}

Labels place_of(std::size_t number, const Snapshot& snapshot) {
  const auto place = snapshot.cluster().place_of(number);
  Labels labels{{"gpu", std::to_string(place.card)}};
  if (snapshot.node().can(Capability::multi_node))
    labels["node"] = snapshot.nodes()[place.node].name;
  return labels;
}

void add_card(Exposition& out, std::size_t index, const Snapshot& snapshot) {
  const auto& node = snapshot.node();
  const auto& card = node.cards[index];
  const auto& sample = snapshot.sample()[index];
  const auto& condition = snapshot.conditions().cards[index];
  const auto ours = with(place_of(index, snapshot), {{"model", card.model}});
  out.add({"tranche_card_healthy", "1 unless it has a fault."}, ours, condition.fault ? 0 : 1);
  out.add({"tranche_card_drained", "1 if an administrator has taken it out of service."}, ours,
          condition.drained ? 1 : 0);
  out.add({"tranche_card_outside_memory_bytes", "Held by processes that are no jobs."}, ours,
          condition.outside.count);

  // An agent gives its own.
  if (node.can(Capability::node_agent)) return;
  const auto hardware_fault = snapshot.state().maintenance_of(card.uuid).hardware_fault;
  // The last sample of a card that no longer answers is no news.
  const bool is_silent = condition.fault && !sample.fault;
  metrics::add_dcgm(
      out, {node, index, is_silent ? nullptr : &sample, hardware_fault ? hardware_fault->xid : 0});
}

/// `job` is Prometheus's own label.
void add_slices(Exposition& out, const Job& job, const Snapshot& snapshot) {
  for (const auto& slice : job.held()->slices) {
    const auto index = snapshot.node().index_of(slice.card);
    if (!index) continue;
    const auto& card = snapshot.sample()[*index];
    auto labels =
        with(place_of(*index, snapshot),
             {{"holder", job.is_instance_run() ? std::string(job.instance()) : job.known_as()},
              {"project", job.spec.project},
              {"user", job.spec.user},
              {"kind", std::string(name_in(slice_kind_names, slice.kind))}});
    if (job.is_pod()) labels.insert({{"namespace", job.pod().space}, {"pod", job.pod().name}});
    // A pod may have several partitions of one card.
    if (job.is_pod() && slice.partition) labels["start"] = std::to_string(slice.partition->start);
    out.add({"tranche_slice_memory_bytes", "Its size."}, labels, slice.memory.count);
    out.add({"tranche_slice_used_memory_bytes", "What its processes hold."}, labels,
            control::memory_used_by(job.attempt_id(), card).count);
    out.add({"tranche_slice_utilization_ratio",
             "Of a share, its own processes' part of the card's time."},
            labels, known(control::utilization_of(job, slice, card), ratio_of));
  }
}

void expose_funds(Exposition& out, const Labels& labels, const billing::Funds& funds) {
  out.add({"tranche_project_credits", "Its balance, if it has an account."}, labels,
          known(funds.balance, as_gauge));
  out.add({"tranche_project_credit_rate", "The credits an hour that it spends now."}, labels,
          as_gauge(funds.per_hour));
  out.add({"tranche_project_credits_left_seconds", "How long they last at that rate."}, labels,
          known(funds.credits_last, seconds_in));
  if (!funds.budget) return;
  out.add({"tranche_project_budget_gpu_seconds", "What it may use in each period."}, labels,
          gpu_seconds_in(funds.budget->hours));
  out.add({"tranche_project_spent_gpu_seconds", "What it has used in this one."}, labels,
          gpu_seconds_in(funds.spent));
}

void add_waits(Exposition& out, const Labels& labels, const control::Waits& waits) {
  constexpr Exposition::Metric metric{"tranche_wait_seconds", "From joining the queue to starting.",
                                      "histogram"};
  for (std::size_t bucket = 0; bucket < waits.within.size(); ++bucket) {
    out.add(metric, with(labels, {{"le", std::to_string(control::Waits::bounds.at(bucket))}}),
            waits.within.at(bucket), "_bucket");
  }
  out.add(metric, with(labels, {{"le", "+Inf"}}), waits.count, "_bucket");
  out.add(metric, labels, seconds_in(waits.total), "_sum");
  out.add(metric, labels, waits.count, "_count");
}

struct SliceCounts {
  std::map<JobState, int> jobs{
      {JobState::queued, 0}, {JobState::running, 0}, {JobState::suspended, 0}};
  std::int64_t queued_gpus = 0;
  Duration longest_wait{};

  void count(const Job& job, Time now) {
    if (!job.is_later_part()) ++jobs[job.state()];
    if (job.state() != JobState::queued) return;
    queued_gpus += job.resources().gpus;
    longest_wait = std::max(longest_wait, now - job.queued_at());
  }
};

}  // namespace

std::string metrics_of(const Snapshot& snapshot, const std::optional<Caller>& caller, Time now) {
  const auto& state = snapshot.state();
  const auto& node = snapshot.node();
  Exposition out;
  out.add({"tranche_info", "The release, and whether the cards are simulated."},
          {{"version", std::string(version)}, {"simulated", node.simulated ? "true" : "false"}}, 1);
  out.add({"tranche_store_writable", "0 while commits fail."}, {},
          snapshot.store_trouble() ? 0 : 1);
  out.add({"tranche_notices_waiting", "Those that the webhook has not taken."}, {},
          state.notices.size());
  for (std::size_t index = 0; index < node.cards.size(); ++index) add_card(out, index, snapshot);

  std::map<std::string, SliceCounts> tallies;
  for (const auto& [name, project] : state.projects) {
    if (!caller || control::may_use(*caller, project)) tallies[name];
  }
  for (const auto& [id, job] : state.jobs) {
    if (!tallies.contains(job.spec.project)) continue;
    tallies.at(job.spec.project).count(job, now);
    if (job.held() != nullptr) add_slices(out, job, snapshot);
  }
  auto held = holdings(state);
  auto used = control::measured_use(state, node, snapshot.sample());
  auto waits = snapshot.metering().waits();
  const auto funds = billing::funds_in(snapshot.books(now));
  const Entitlements entitlements(state, node.all_gpus());
  for (const auto& [name, tally] : tallies) {
    const Labels labels{{"project", name}};
    const auto entitlement = entitlements.of(state.projects.at(name));
    const auto allocated = held[name].total();
    out.add({"tranche_project_quota_gpus", "What it is entitled to."}, labels,
            in_gpus(entitlement.quota));
    out.add({"tranche_project_limit_gpus", "What it may never pass."}, labels,
            in_gpus(entitlement.limit));
    out.add({"tranche_project_allocated_gpus", "What it holds, busy or idle."}, labels,
            in_gpus(allocated));
    out.add({"tranche_project_borrowed_gpus", "The part of that over its quota."}, labels,
            in_gpus(left_of(allocated, entitlement.quota)));
    out.add({"tranche_project_used_gpus", "What it is measured to use."}, labels,
            in_gpus(used[name]));
    out.add({"tranche_project_halted", "1 while it is out of credits or GPU-hours."}, labels,
            billing::halt_of(name, funds.at(name)) ? 1 : 0);
    for (const auto& [job_state, count] : tally.jobs) {
      out.add({"tranche_jobs", "Unfinished jobs and running instances."},
              with(labels, {{"state", std::string(name_in(job_state_names, job_state))}}), count);
    }
    out.add({"tranche_queue_slices", "What its queued jobs ask for."}, labels, tally.queued_gpus);
    out.add({"tranche_queue_longest_wait_seconds", "Of its jobs that are queued."}, labels,
            seconds_in(tally.longest_wait));
    expose_funds(out, labels, funds.at(name));
    add_waits(out, labels, waits[name]);
  }
  return out.text();
}

}  // namespace tranche::api
