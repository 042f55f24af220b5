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

Result<std::unique_ptr<Governor>> Governor::start(const World& world,
                                                  std::function<bool()> may_write) {
  const auto& settings = *world.settings;
  auto it =
      std::make_unique<Governor>(world, TRY(Writer::start(settings.access, std::move(may_write))));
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

Governor::Governor(World world, std::unique_ptr<Writer> writer)
    : world_(std::move(world)), writer_(std::move(writer)) {}

bool Governor::wait_until_listed(int interrupt) {
  while (!is_in_touch()) {
    if (os::is_readable(interrupt, 20ms)) return false;
  }
  catch_up();
  return true;
}

void Governor::recall(const std::vector<Job>& latest) {
  for (const auto& job : latest) runtime_.remove_attempt(job);
}

void Governor::catch_up() {
  // Pods first, so that what they refer to is at least as new.
  pods_.update(world_.pods);
  leases_.update(world_.leases);
  nodes_.update(world_.nodes);
  spaces_.update(world_.spaces);
  world_.index_pods();
}

bool Governor::is_in_touch() const {
  return spaces_.is_current() && nodes_.is_current() && leases_.is_current() && pods_.is_current();
}

control::Service::Hooks Governor::hooks() {
  return {std::bind_front(&Governor::wait, this), std::bind_front(&Governor::act, this),
          std::bind_front(&Governor::look, this)};
}

void Governor::wait(int bell, Duration longest) {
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
void Governor::listen_for_reports() {
  const auto now = os::uptime();
  std::erase_if(heard_, [&](const auto& entry) { return !world_.leases.contains(entry.first); });
  world_.silent.clear();
  for (const auto& [name, lease] : world_.leases) {
    auto& heard = heard_[name];
    if (heard.renewed_at != lease.renewed_at || !is_in_touch()) heard = {lease.renewed_at, now};
    if (lease.report && now - heard.at > lease.report->every * reports_missed)
      world_.silent.insert(name);
  }
}

Fleet Governor::take_survey(control::Controller& controller, Time now) {
  const auto& state = controller.state();
  Fleet fleet(world_, state);
  adoptions_ = adopt_pods(world_, fleet, state, now);
  record_all(controller, std::move(adoptions_.jobs));
  auto nodes = fleet.nodes(state);
  record_all(controller, reseat(world_, nodes, state));
  auto survey = fleet.survey(std::move(nodes), state);
  survey.prospects = prospects_of(world_, fleet, state);
  controller.observe(std::move(survey), now);
  return fleet;
}

bool Governor::review_pools(control::Controller& controller, const Fleet& fleet, Time now) {
  const auto& state = controller.state();
  auto busy = busy_nodes(world_, state);
  std::erase_if(last_busy_, [&](const auto& entry) { return !world_.nodes.contains(entry.first); });
  for (const auto& site : fleet.sites()) last_busy_.try_emplace(site.node.name, now - 1ms);
  for (const auto& node : busy) last_busy_[node] = now;
  // These are not idle, and nothing keeps them from being drained.
  auto needed = reserved_nodes(controller.situation(now));

  bool has_changed = false;
  if (const auto began = os::uptime(); began >= next_growth_) {
    auto growth = growth_for(world_, fleet, controller.situation(now), controller.plan());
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
    auto after = with_its_nodes(std::move(pool), world_, fleet, state, last_busy_, now);
    if (after == state.pools.at(name)) continue;
    after ? controller.record(std::move(*after)) : controller.record(DeletedPool{name});
    has_changed = true;
  }
  return has_changed;
}

void Governor::look(control::Controller& controller, Time now) {
  // No round may judge the jobs before it has been told of the nodes.
  if (std::exchange(has_looked_, true) && os::uptime() < not_before_) return;
  looking_since_ = os::uptime();
  has_news_ = false;
  bell_.quiet();
  catch_up();
  listen_for_reports();

  record_all(controller, follow_pods(world_, controller.state(), now));
  // Growth compares the nodes' reports with the survey, so both must be of this look. By an older
  // survey, a node that has just been set up would be neither open nor on its way.
  const auto fleet = take_survey(controller, now);
  if (!world_.only_watches && is_in_touch() && review_pools(controller, fleet, now)) {
    take_survey(controller, now);
    has_news_ = true;
  }
}

void Governor::act(const control::Controller& controller) {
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
  want_of_nodes(writes, world_, controller);
  want_of_pods(writes, world_, controller, adoptions_.freed, now);
  writer_->want(writes);
  for (auto& event : explainer_.events(world_, controller, adoptions_.strays, now))
    writer_->add(std::move(event));
  if (!world_.only_watches) provisioner_.run(controller.state(), now);
  const auto rest =
      std::clamp((os::uptime() - *since) * rest_per_look, shortest_rest, longest_rest);
  not_before_ = os::uptime() + rest;
  not_after_ = os::uptime() + std::max(rest, between_idle_looks);
}

}  // namespace tranche::kube
