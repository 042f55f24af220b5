#include "platform/kube/kube_platform.h"

#include <poll.h>

#include <algorithm>

#include "platform/kube/client/names.h"
#include "platform/kube/pods/seats.h"
#include "platform/kube/pools/growth.h"
#include "platform/kube/wanted.h"

namespace tranche::kube {
namespace {

using namespace std::chrono_literals;

constexpr Duration shortest_rest = 20ms;
constexpr Duration longest_rest = 4s;
constexpr Duration between_idle_looks = 1s;
/// So looks take at most a tenth of one core.
constexpr int rest_per_look = 9;
/// Reports that a node may miss before it takes no work.
constexpr int reports_missed = 4;

void record_all(control::Controller& controller, std::vector<Job> jobs) {
  for (auto& job : jobs) controller.record(std::move(job));
}

}  // namespace

Result<std::unique_ptr<KubePlatform>> KubePlatform::start(const ClusterCache& cache,
                                                          std::function<bool()> may_write) {
  const auto& settings = *cache.settings;
  auto it = std::make_unique<KubePlatform>(
      cache, TRY(Writer::start(settings.access, std::move(may_write))));
  const auto leases =
      fmt::format("{}?labelSelector={}", lease_path(settings.own_space), lease_label);
  for (const auto& [follower, path] : std::initializer_list<std::pair<Follower*, std::string>>{
           {&it->spaces_, "/api/v1/namespaces"},
           {&it->nodes_, "/api/v1/nodes"},
           {&it->leases_, leases},
           {&it->pods_, "/api/v1/pods"}}) {
    follower->follow(TRY(Api::open(settings.access)), path, it->bell_);
  }
  return it;
}

KubePlatform::KubePlatform(ClusterCache cache, std::unique_ptr<Writer> writer)
    : cache_(std::move(cache)), writer_(std::move(writer)) {}

bool KubePlatform::wait_until_listed(int interrupt) {
  while (!is_in_touch()) {
    if (os::is_readable(interrupt, 20ms)) return false;
  }
  catch_up();
  return true;
}

void KubePlatform::recall(const std::vector<Job>& latest) {
  for (const auto& job : latest) runtime_.remove_attempt(job);
}

void KubePlatform::catch_up() {
  // Pods first, so that what they refer to is at least as new.
  pods_.update(cache_.pods);
  leases_.update(cache_.leases);
  nodes_.update(cache_.nodes);
  spaces_.update(cache_.spaces);
  cache_.index_pods();
}

bool KubePlatform::is_in_touch() const {
  return spaces_.is_current() && nodes_.is_current() && leases_.is_current() && pods_.is_current();
}

control::Service::Hooks KubePlatform::hooks() {
  return {std::bind_front(&KubePlatform::wait, this), std::bind_front(&KubePlatform::act, this),
          std::bind_front(&KubePlatform::look, this)};
}

void KubePlatform::wait(int bell, Duration longest) {
  const auto until = os::uptime() + longest;
  while (true) {
    const auto left = std::min(until, has_news_ ? not_before_ : not_after_) - os::uptime();
    std::array<pollfd, 2> bells{{{bell, POLLIN, 0}, {has_news_ ? -1 : bell_.fd(), POLLIN, 0}}};
    if (left <= 0ms || poll(bells.data(), bells.size(), static_cast<int>(left.count())) <= 0 ||
        bells[0].revents != 0) {
      return;
    }
    has_news_ = true;
  }
}

/// By this machine's clock, and only while it could have heard.
void KubePlatform::listen_for_reports() {
  const auto now = os::uptime();
  std::erase_if(heard_, [&](const auto& entry) { return !cache_.leases.contains(entry.first); });
  cache_.silent.clear();
  for (const auto& [name, lease] : cache_.leases) {
    auto& heard = heard_[name];
    if (heard.renewed_at != lease.renewed_at || !is_in_touch()) heard = {lease.renewed_at, now};
    if (lease.report && now - heard.at > lease.report->every * reports_missed)
      cache_.silent.insert(name);
  }
}

Fleet KubePlatform::take_snapshot(control::Controller& controller, Time now) {
  const auto& state = controller.state();
  Fleet fleet(cache_, state);
  adoptions_ = adopt_pods(cache_, fleet, state, now);
  record_all(controller, std::move(adoptions_.jobs));
  auto nodes = fleet.nodes(state);
  record_all(controller, reseat(cache_, nodes, state));
  auto snapshot = fleet.snapshot(std::move(nodes), state);
  snapshot.prospects = prospects_of(cache_, fleet, state);
  controller.observe(std::move(snapshot), now);
  return fleet;
}

bool KubePlatform::review_pools(control::Controller& controller, const Fleet& fleet, Time now) {
  const auto& state = controller.state();
  auto busy = busy_nodes(cache_, state);
  std::erase_if(last_busy_, [&](const auto& entry) { return !cache_.nodes.contains(entry.first); });
  for (const auto& site : fleet.sites()) last_busy_.try_emplace(site.node.name, now - 1ms);
  for (const auto& node : busy) last_busy_[node] = now;
  // These are not idle, and nothing keeps them from being drained.
  auto needed = reserved_nodes(controller.scheduler_input(now));

  bool has_changed = false;
  if (const auto began = os::uptime(); began >= next_growth_) {
    auto growth = growth_for(cache_, fleet, controller.scheduler_input(now), controller.plan());
    next_growth_ = os::uptime() + std::max((os::uptime() - began) * rest_per_look, 250ms);
    needed.merge(growth.awaited);
    has_changed = growth.pool.has_value();
    if (growth.pool) controller.record(std::move(*growth.pool));
  }
  for (const auto& node : needed) last_busy_[node] = std::max(last_busy_[node], now - 1ms);

  std::vector<std::string> names;
  names.reserve(state.pools.size());
  for (const auto& [name, pool] : state.pools) names.push_back(name);
  for (const auto& name : names) {
    auto pool = state.pools.at(name);
    provisioner_.note_ends(pool, fleet, now);
    auto after = with_its_nodes(std::move(pool), cache_, fleet, state, last_busy_, now);
    if (after == state.pools.at(name)) continue;
    after ? controller.record(std::move(*after)) : controller.record(DeletedPool{name});
    has_changed = true;
  }
  return has_changed;
}

void KubePlatform::look(control::Controller& controller, Time now) {
  // No round may judge the jobs before it has been told of the nodes.
  if (std::exchange(has_looked_, true) && os::uptime() < not_before_) return;
  looking_since_ = os::uptime();
  has_news_ = false;
  bell_.quiet();
  catch_up();
  listen_for_reports();

  record_all(controller, follow_pods(cache_, controller.state(), now));
  // Growth compares the nodes' reports with the snapshot, so both must be of this look. By an older
  // snapshot, a node that has just been set up would be neither open nor on its way.
  const auto fleet = take_snapshot(controller, now);
  if (!cache_.only_watches && is_in_touch() && review_pools(controller, fleet, now)) {
    take_snapshot(controller, now);
    has_news_ = true;
  }
}

void KubePlatform::act(const control::Controller& controller) {
  const auto since = std::exchange(looking_since_, std::nullopt);
  if (!controller.is_loaded() || controller.store_trouble()) {
    writer_->want({});
    not_before_ = not_after_ = os::uptime() + between_idle_looks;
    return;
  }
  // A command may have changed anything.
  has_news_ = has_news_ || !since;
  if (!since) return;
  const auto now = os::now();
  std::vector<Write> writes;
  want_of_nodes(writes, cache_, controller);
  want_of_pods(writes, cache_, controller, adoptions_.freed, now);
  writer_->want(writes);
  for (auto& event : explainer_.events(cache_, controller, adoptions_.strays, now))
    writer_->add(std::move(event));
  if (!cache_.only_watches) provisioner_.run(controller.state(), now);
  const auto rest =
      std::clamp((os::uptime() - *since) * rest_per_look, shortest_rest, longest_rest);
  not_before_ = os::uptime() + rest;
  not_after_ = os::uptime() + std::max(rest, between_idle_looks);
}

}  // namespace tranche::kube
