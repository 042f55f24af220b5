#include "programs/node/freezer.h"

#include <algorithm>

#include "core/json.h"
#include "os/background.h"
#include "os/clock.h"
#include "platform/local/container/network.h"
#include "programs/node/container_cgroups.h"

namespace tranche::node {
namespace {

constexpr int thawed = -1;
/// For the driver to forget a process that has left its card.
constexpr Duration longest_farewell = std::chrono::seconds(3);

local::Pauser pauser_for(const Settings& settings, const Equipment& equipment) {
  const auto folder = settings.state_folder / "attempts";
  (void)os::make_own_folder(folder, 0700);
  return {own_folder() / "tranche-pause", folder,
          equipment.nvml().library().parent_path() / "libcuda.so.1", shelter};
}

/// The container's memory limit and then those around it, as they were before any pause raised
/// them.
Result<std::vector<std::int64_t>> usual_limits(const local::Bundle& bundle,
                                               const local::Cgroup& own) {
  const auto file = bundle.inner() / "limits";
  if (const auto saved = parse_json(os::read_file(file).value_or("")); saved.is_array())
    return saved.get<std::vector<std::int64_t>>();
  std::vector limits{own.memory_limit().count};
  for (const auto& group : cgroups_around(own)) limits.push_back(group.memory_limit().count);
  TRY(os::replace_file(file, to_text(Json(limits)), 0600));
  return limits;
}

PauseEnd take_step(const local::Pauser& pauser, const local::Bundle& bundle, const Attempt& attempt,
                   Duration timeout) {
  if (auto end = local::PauseFiles(bundle).end_of(attempt.pause_steps)) return *end;
  const auto own = bundle.cgroup();
  if (!own) return {PauseEnd::Kind::undone, "the cgroup of its container cannot be found"};
  const auto limits = usual_limits(bundle, *own);
  if (!limits) return {PauseEnd::Kind::undone, limits.error().message};
  const auto order = pauser.order_for(attempt, timeout, {limits->front()});
  // The pod's limit follows the container's. If it cannot, the driver's copy fails, and is undone.
  const auto widen_to = [&](Bytes limit) {
    for (std::size_t level = 1; const auto& group : cgroups_around(*own))
      (void)group.limit_memory(Bytes{limits->at(level++)} + left_of(limit, order.usual_limit));
  };
  widen_to(order.raised_limit);
  auto end = pauser.take(bundle, order);
  widen_to(own->memory_limit());
  return end;
}

bool is_on_a_card(const std::string& pod_uid, const Sample& sample) {
  return std::ranges::any_of(sample, [&](const CardSample& card) {
    return std::ranges::count(card.processes, pod_uid, &GpuProcess::attempt) > 0;
  });
}

}  // namespace

bool Freezer::Container::is_busy() const {
  return end.valid() && !os::is_ready(end);
}

Freezer::Freezer(const Settings& settings, const Equipment& equipment, const os::Bell& news)
    : pauser_(pauser_for(settings, equipment)),
      pacer_(equipment.nvml(), pauser_),
      news_(&news, [](const os::Bell* /*borrowed*/) {}) {
  for (const auto& attempt : os::names_in(pauser_.attempts_folder)) containers_[attempt];
}

local::Bundle Freezer::bundle_of(const std::string& attempt) const {
  return local::Bundle(pauser_.attempts_folder / attempt);
}

/// A container that is started again has a new one. A paused one keeps the one that it is frozen
/// in.
void Freezer::record_cgroup(const std::string& attempt, Container& it) const {
  const auto bundle = bundle_of(attempt);
  if (it.recorded == it.order.container || local::PauseFiles(bundle).order()) return;
  const auto group = cgroup_of(it.order.pod_uid, it.order.container);
  if (group && os::make_own_folder(bundle.folder(), 0700) &&
      os::make_own_folder(bundle.inner(), 0700) && bundle.record_cgroup(*group))
    it.recorded = it.order.container;
}

void Freezer::begin_step(const std::string& attempt, Container& it, const kube::NodeState& known,
                         Duration timeout) const {
  const auto& pausing = it.order.pausing;
  if (!pausing || !pausing->pause || it.step == pausing->pause_steps) return;
  // Its cards must be out of the device plugin's hands again, and no pod may have come by one.
  if (pausing->pause->step == Pause::Step::resuming && known.prepared.contains(attempt) &&
      !known.servable(attempt))
    return;
  it.step = pausing->pause_steps;
  it.ended_at.reset();
  it.report.reset();
  it.end = os::in_background([pauser = pauser_, bundle = bundle_of(attempt), its = *pausing,
                              timeout] { return take_step(pauser, bundle, its, timeout); },
                             news_);
}

void Freezer::thaw(const std::string& attempt, Container& it) const {
  if (std::exchange(it.step, thawed) == thawed) return;
  it.report.reset();
  it.end = os::in_background(
      [bundle = bundle_of(attempt)] {
        // A step that the last node part began may still be under way.
        const auto lock = local::PauseFiles(bundle).lock_for_step();
        if (const auto group = bundle.cgroup()) (void)group->set_frozen(false);
        return PauseEnd{};
      },
      news_);
}

bool Freezer::note_end(const std::string& attempt, Container& it, const Sample& sample) const {
  if (!it.end.valid() || it.is_busy() || it.step == thawed || !it.order.pausing) return false;
  const auto bundle = bundle_of(attempt);
  if (!it.report) {
    const auto now = os::uptime();
    it.ended_at = it.ended_at.value_or(now);
    const auto group = bundle.cgroup();
    if (group && group->is_frozen() && is_on_a_card(it.order.pod_uid, sample) &&
        now - *it.ended_at < longest_farewell)
      return true;
    it.report = {it.step, it.end.get(), bundle.memory_in_use()};
  }
  const auto pids = it.order.ports.empty() ? std::vector<pid_t>() : bundle.pids();
  it.report->has_visitor = !pids.empty() && local::has_visitor(pids.front(), it.order.ports);
  return false;
}

void Freezer::forget_all_but(const Orders& orders) {
  for (auto each = containers_.begin(); each != containers_.end();) {
    auto& [attempt, it] = *each;
    if (orders.freezes.contains(attempt) || it.is_busy()) {
      ++each;
    } else if (it.step != thawed) {
      thaw(attempt, it);
    } else {
      os::remove_tree(bundle_of(attempt).folder());
      each = containers_.erase(each);
    }
  }
}

bool Freezer::obey(const kube::NodeState& known, const Orders& orders) {
  forget_all_but(orders);
  bool awaits_a_look = false;
  for (const auto& [attempt, order] : orders.freezes) {
    // It names a folder.
    if (!job_of_attempt(attempt) || attempt.find('/') != std::string::npos) continue;
    auto& it = containers_[attempt];
    it.order = order;
    if (it.is_busy()) continue;
    record_cgroup(attempt, it);
    order.is_ending ? thaw(attempt, it) : begin_step(attempt, it, known, orders.pause_timeout);
    awaits_a_look = note_end(attempt, it, known.sample) || awaits_a_look;
  }
  control::PacedShares shares;
  for (const auto& [uuid, contenders] : orders.paced) {
    if (const auto card = known.node.index_of(uuid)) shares[*card] = contenders;
  }
  pacer_.set_shares(std::move(shares));
  return awaits_a_look;
}

Report Freezer::added_to(Report report) const {
  for (const auto& [attempt, it] : containers_) {
    if (it.report && it.order.pausing) report.pauses[attempt] = *it.report;
  }
  return report;
}

PodProcesses Freezer::less_copies(PodProcesses running) const {
  for (const auto& [attempt, it] : containers_) {
    const auto pod = running.find(it.order.pod_uid);
    if (it.order.pausing && pod != running.end()) pod->second.memory.reset();
  }
  return running;
}

}  // namespace tranche::node
