#include "platform/kube/admission/admission_webhook.h"

#include <algorithm>

#include "os/secrets.h"
#include "platform/kube/admission/admission.h"
#include "platform/kube/client/names.h"

namespace tranche::kube {
namespace {

/// A pod's managed fields go deeper than any request of the API's.
constexpr int deepest_pod = 64;

}  // namespace

Result<> AdmissionWebhook::start(const std::string& listen,
                                 const std::optional<http::TlsFiles>& tls,
                                 const Settings& settings) {
  has_dra_ = settings.has_dra;
  TRY(listener_.listen_on_network(TRY(http::Address::parse_listen(listen)), tls));
  mirror_.follow(TRY(Api::open(settings.access)),
                 fmt::format("/api/v1/nodes?labelSelector={}%3Dtrue", managed_label), bell_);
  listener_.start([this](const http::Request& request, const http::Reply& reply) {
    reply([this, request] { return answer(request); });
  });
  return {};
}

bool AdmissionWebhook::has_claims() {
  const std::scoped_lock locked(mutex_);
  mirror_.update(runtimes_);
  return runtimes_.empty() || std::ranges::any_of(runtimes_, [](const auto& entry) {
           return entry.second.may_read_cdi;
         });
}

http::Response AdmissionWebhook::answer(const http::Request& request) {
  if (request.method == "GET") return {200, R"({"status":"ok"})"};
  const auto review = parse_shallow_json(request.body, deepest_pod);
  if (!at(review, "request", "object", "spec").is_object()) {
    return http::response_for(
        {Code::invalid_argument, "this is no review of a pod.\nTranche's API is on another port."});
  }
  return {200, to_text(kube::review(review, {has_dra_ && has_claims(),
                                             claim_prefix + os::random_hex(8), has_dra_}))};
}

}  // namespace tranche::kube
