#pragma once

#include <string>

#include "core/json_fwd.h"
#include "core/result.h"

namespace tranche::kube {

/// What the webhook knows besides the pod.
struct Admission {
  /// False if there are nodes, and none could give a container a claim.
  bool has_claims = true;
  /// For the pod's ResourceClaim, if it needs one. No other may have it.
  std::string claim_name;
  /// If not, that is why it has no claims.
  bool has_dra = true;
};

/// A new pod as it is to be stored. One that asks for GPUs gets the gate, and its claim.
Result<Json> admitted(Json pod, const Admission& admission);

/// The answer to an AdmissionReview.
Json review(const Json& request, const Admission& admission);

}  // namespace tranche::kube
