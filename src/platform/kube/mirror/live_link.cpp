#include "platform/kube/mirror/live_link.h"

#include <poll.h>

#include <algorithm>

#include "platform/kube/client/names.h"

namespace tranche::kube {

namespace {

using namespace std::chrono_literals;

constexpr Duration shortest_rest = 20ms;
constexpr Duration longest_rest = 4s;
constexpr Duration between_idle_looks = 1s;
/// Reports that a node may miss before it takes no work.
constexpr int reports_missed = 4;

}  // namespace

Result<> LiveLink::start(const Settings& settings, std::function<bool()> may_write) {
  writer_ = TRY(Writer::start(settings.access, std::move(may_write)));
  const auto leases =
      fmt::format("{}?labelSelector={}", lease_path(settings.own_space), lease_label);
  for (const auto& [follower, path] :
       std::initializer_list<std::pair<Follower*, std::string>>{{&spaces_, "/api/v1/namespaces"},
                                                                {&nodes_, "/api/v1/nodes"},
                                                                {&leases_, leases},
                                                                {&pods_, "/api/v1/pods"}}) {
    follower->follow(TRY(Api::open(settings.access)), path, bell_);
  }
  return {};
}

bool LiveLink::is_in_touch() const {
  return spaces_.is_current() && nodes_.is_current() && leases_.is_current() && pods_.is_current();
}

void LiveLink::wait(int bell, Duration longest) {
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
void LiveLink::listen_for_reports(ClusterCache& cache) {
  const auto now = os::uptime();
  std::erase_if(heard_, [&](const auto& entry) { return !cache.leases.contains(entry.first); });
  cache.silent.clear();
  for (const auto& [name, lease] : cache.leases) {
    auto& heard = heard_[name];
    if (heard.renewed_at != lease.renewed_at || !is_in_touch()) heard = {lease.renewed_at, now};
    if (lease.report && now - heard.at > lease.report->every * reports_missed)
      cache.silent.insert(name);
  }
}

bool LiveLink::catch_up(ClusterCache& cache, bool is_first) {
  if (!is_first && os::uptime() < not_before_) return false;
  looking_since_ = os::uptime();
  has_news_ = false;
  bell_.quiet();
  // Pods first, so that what they refer to is at least as new.
  pods_.update(cache.pods);
  leases_.update(cache.leases);
  nodes_.update(cache.nodes);
  spaces_.update(cache.spaces);
  cache.index_pods();
  listen_for_reports(cache);
  return true;
}

void LiveLink::write(const std::vector<Write>& writes, std::vector<Call> events) {
  writer_->want(writes);
  for (auto& event : events) writer_->add(std::move(event));
  const auto rest =
      std::clamp((os::uptime() - looking_since_) * rest_per_look, shortest_rest, longest_rest);
  not_before_ = os::uptime() + rest;
  not_after_ = os::uptime() + std::max(rest, between_idle_looks);
}

void LiveLink::hold() {
  writer_->want({});
  not_before_ = not_after_ = os::uptime() + between_idle_looks;
}

}  // namespace tranche::kube
