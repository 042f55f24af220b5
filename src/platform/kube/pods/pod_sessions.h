#pragma once

#include <set>

#include "platform/kube/client/api.h"
#include "platform/kube/pods/pod_logs.h"
#include "platform/sessions.h"

namespace tranche::kube {

/// Runs `init` in the main container of the pod at that path, and waits for the `connected_mark`.
Result<os::Fd> run_init_in(Api& api, const std::string& pod,
                           const std::vector<std::string>& command);

/// Reaches the `init` of a pod through the API server's exec. A context is a Secret, so that no pod
/// specification has a caller's variables.
class PodSessions final : public platform::Sessions, platform::Contexts, platform::Streams {
 public:
  /// Of the cache it reads only the settings.
  PodSessions(const ClusterCache& cache, PodLogs& logs) : cache_(&cache), logs_(&logs) {}

  Result<launch::LogPart> read_log(const Job& job, std::optional<int> attempt, std::uint64_t offset,
                                   std::size_t most) override {
    return logs_->read(job, attempt, offset, most);
  }
  Result<launch::LogPart> read_merged_log(const Job& first, std::optional<int> attempt,
                                          std::uint64_t offset, std::size_t most) override {
    return logs_->read(first, attempt, offset, most, true);
  }
  [[nodiscard]] std::string starting_folder(const Job& job) const override;
  [[nodiscard]] bool has_init(const JobSpec& spec) const override;
  Contexts& contexts() override { return *this; }
  Streams& streams() override { return *this; }

  /// Deletes the contexts that are not `in_use`, but for those that have only just been sent.
  Result<> sweep_contexts(const std::set<std::string>& in_use);

 private:
  Result<std::string> save(const Caller& caller, std::string_view bytes) override;
  [[nodiscard]] bool owns(const Caller& caller, const std::string& id) const override;
  void discard(const std::string& id) override;

  Result<os::Fd> open_stream(const Job& job) override;
  [[nodiscard]] std::string messages_of(const Job& job) const override;
  os::Fd dial(const Job& run, int port) override;
  Result<os::Fd> open(const Job& run, platform::VmChannel channel) override;

  [[nodiscard]] Result<os::Fd> exec(const Job& job, std::vector<std::string> arguments) const;
  [[nodiscard]] std::string secrets_path(const std::string& name = "") const;

  const ClusterCache* cache_;
  PodLogs* logs_;
};

}  // namespace tranche::kube
