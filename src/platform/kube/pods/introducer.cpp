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

Call Introduction::opening(const Settings& settings) const {
  return {"POST", policies_path(settings), to_text(policy_among_parts(*first, *pods.front()))};
}

std::optional<Introduction> introduction_of(const Job& job, const State& state,
                                            const ClusterCache& cache) {
  if (!job.is_part() || job.is_later_part()) return std::nullopt;
  Introduction found{&job};
  std::vector<std::string> addresses;
  for (const auto& part : state.jobs_in(job.parts())) {
    const auto* pod = cache.pod_of(part);
    if (pod == nullptr || part.status.stop) return std::nullopt;
    found.pods.push_back(pod);
    if (!pod->address.empty()) addresses.push_back(pod->address);
    if (!pod->hosts.empty()) found.hosts = pod->hosts;
  }
  found.has_begun = !found.hosts.empty();
  if (found.has_begun) return found;
  if (std::ssize(addresses) < job.nodes()) return std::nullopt;
  found.hosts = join(addresses, ",");
  return found;
}

void Introducer::keep_up_with(const State& state, const ClusterCache& cache) {
  const auto tried = std::exchange(tried_, {});
  for (const auto* job : state.active_jobs()) {
    const auto due = job->nodes() > most_parts ? std::nullopt : introduction_of(*job, state, cache);
    if (!due || due->has_begun) continue;
    tried_.insert(job->attempt_id());
    if (tried.contains(job->attempt_id())) continue;
    std::vector<std::string> pods;
    pods.reserve(due->pods.size());
    for (const auto* pod : due->pods) pods.push_back(pod_path(pod->space, pod->name));
    std::thread([access = cache.settings->access, opening = due->opening(*cache.settings), pods,
                 hosts = due->hosts] {
      (void)introduce(access, opening, pods, hosts);
    }).detach();
  }
}

}  // namespace tranche::kube
