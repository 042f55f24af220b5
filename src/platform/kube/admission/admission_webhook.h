#pragma once

#include <mutex>

#include "http/server.h"
#include "platform/kube/mirror/facts.h"
#include "platform/kube/mirror/mirror.h"

namespace tranche::kube {

/// Answers Kubernetes' reviews of new pods, and its probes. It needs no store, so every replica
/// serves it. It must last as long as the process.
class AdmissionWebhook {
 public:
  Result<> start(const std::string& listen, const std::optional<http::TlsFiles>& tls,
                 const Settings& settings);

 private:
  /// Whether a node's runtime is new enough for CDI.
  struct Runtime {
    bool may_read_cdi = false;

    static std::string key_of(const Json& object) { return name_in(object); }
    static Runtime of(const Json& object) { return {NodeFacts::of(object).reads_cdi(true)}; }
  };

  http::Response answer(const http::Request& request);
  bool has_claims();

  bool has_dra_ = true;
  http::Server listener_;
  os::Bell bell_;
  Mirror<Runtime> mirror_;
  std::mutex mutex_;
  Mirror<Runtime>::Map runtimes_;
};

}  // namespace tranche::kube
