#pragma once

#include <map>
#include <string>
#include <vector>

#include "platform/executor.h"
#include "platform/kube/client/api.h"
#include "platform/kube/pods/pod_jobs.h"

namespace tranche::kube {

/// Tells each pod why it waits, and of its alerts, in events. Those are writes that compete with
/// admissions, so it tells a pod only what is news, and few pods at a time.
class Explainer {
 public:
  std::vector<Call> events(const ClusterCache& cache, const platform::Desired& desired,
                           const std::vector<Stray>& strays);

 private:
  struct Told {
    std::string message;
    Time at;
    Time checked_at;
    std::size_t alerts = 0;
  };

  void post(const PodFacts& pod, const char* reason, const std::string& message);
  void tell_waits(const ClusterCache& cache, const platform::Desired& desired,
                  const std::vector<Stray>& strays, bool to_new_pods);

  /// By pod's UID.
  std::map<std::string, Told> told_;
  /// Of the latest pass: its time, and its events until they are returned.
  Time last_;
  std::vector<Call> calls_;
};

/// In words that suit somebody who made a pod.
std::string why_it_waits(const Job& job, const Wait& wait, Time now);

}  // namespace tranche::kube
