#include "platform/kube/pods/introducer.h"

#include <future>
#include <thread>

#include "core/text.h"
#include "launch/paths.h"
#include "os/clock.h"
#include "platform/kube/client/names.h"
#include "platform/kube/pods/manifests.h"
#include "platform/kube/pods/pod_sessions.h"

namespace tranche::kube {
namespace {

using namespace std::chrono_literals;

/// Each takes a thread and a connection for a moment.
constexpr int most_parts = 16;
/// A part that takes longer is pulling its image.
constexpr Duration patience = 1s;

Result<os::Fd> reach(const Access& access, const std::string& pod) {
  auto api = TRY(Api::open(access));
  for (const auto until = os::uptime() + patience;; std::this_thread::sleep_for(20ms)) {
    auto stream = run_init_in(api, pod, {launch::program_path, launch::meet_argument});
    if (stream || os::uptime() >= until) return stream;
  }
}

Result<> introduce(const Access& access, const Call& policy, const std::vector<std::string>& pods,
                   const std::string& hosts) {
  std::vector<std::future<Result<os::Fd>>> tries;
  tries.reserve(pods.size());
  for (const auto& pod : pods) tries.push_back(std::async(std::launch::async, reach, access, pod));
  TRY(TRY(Api::open(access)).send(policy));
  std::vector<os::Fd> streams;
  streams.reserve(pods.size());
  for (auto& each : tries) streams.push_back(TRY(each.get()));
  // Only now is it known that all run.
  for (const auto& stream : streams) os::write_all(stream.get(), hosts + '\n');
  for (const auto& stream : streams) os::is_readable(stream.get(), patience);
  return {};
}

}  // namespace

void Introducer::keep_up_with(const State& state, const ClusterCache& cache) {
  const auto tried = std::exchange(tried_, {});
  for (const auto* first : state.active_jobs()) {
    if (!first->is_part() || first->rank() > 0 || !first->status.attempt ||
        first->nodes() > most_parts)
      continue;
    if (tried.contains(first->attempt_id())) {
      tried_.insert(first->attempt_id());
      continue;
    }
    std::vector<std::string> pods;
    std::vector<std::string> addresses;
    const auto end = state.jobs.upper_bound(first->parts().last);
    for (auto part = state.jobs.find(first->id); part != end; ++part) {
      const auto* pod = cache.pod_of(part->second);
      if (pod == nullptr || pod->address.empty() || !pod->hosts.empty() || part->second.status.stop)
        break;
      pods.push_back(pod_path(pod->space, pod->name));
      addresses.push_back(pod->address);
    }
    if (std::ssize(pods) < first->nodes()) continue;
    tried_.insert(first->attempt_id());
    const Call policy{"POST", policies_path(*cache.settings),
                      to_text(policy_among_parts(*first, *cache.pod_of(*first)))};
    std::thread([access = cache.settings->access, policy, pods, hosts = join(addresses, ",")] {
      (void)introduce(access, policy, pods, hosts);
    }).detach();
  }
}

}  // namespace tranche::kube
