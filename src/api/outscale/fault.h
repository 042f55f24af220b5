#pragma once

#include <string_view>

#include "core/result.h"

namespace tranche::outscale {

/// One of Outscale's kinds of error. Its clients go by the code's range, and retry a status of 500
/// or more, so a refusal that will last has 400 or 409.
struct Fault {
  unsigned status;
  std::string_view code;
  std::string_view type;
};

namespace faults {

inline constexpr Fault access_denied{401, "1", "AccessDenied"};
inline constexpr Fault forbidden{403, "4", "AccessDenied"};
inline constexpr Fault internal{500, "2000", "InternalError"};
inline constexpr Fault too_many_requests{429, "2002", "TooManyRequests"};
inline constexpr Fault unavailable{503, "2001", "ServiceUnavailable"};
inline constexpr Fault unknown_parameter{400, "3001", "InvalidParameter"};
inline constexpr Fault not_json{400, "3004", "InvalidParameter"};
inline constexpr Fault bad_value{400, "4047", "InvalidParameterValue"};
inline constexpr Fault malformed_id{400, "4104", "InvalidParameterValue"};
inline constexpr Fault wrong_type{400, "4110", "InvalidParameterValue"};
inline constexpr Fault token_reused{400, "4119", "IdempotentParameterMismatch"};
inline constexpr Fault no_resource{400, "5000", "InvalidResource"};
inline constexpr Fault no_subregion{400, "5009", "InvalidResource"};
inline constexpr Fault no_image{400, "5023", "InvalidResource"};
inline constexpr Fault no_vm{400, "5063", "InvalidResource"};
inline constexpr Fault no_key_pair{400, "5071", "InvalidResource"};
inline constexpr Fault no_gpu{400, "5074", "InvalidResource"};
inline constexpr Fault wrong_state{409, "6003", "InvalidState"};
inline constexpr Fault missing{400, "7000", "MissingParameter"};
inline constexpr Fault unsupported{400, "8000", "OperationNotSupported"};
inline constexpr Fault mismatch{409, "9072", "ResourceConflict"};
inline constexpr Fault no_capacity{409, "10001", "InsufficientCapacity"};
/// Outscale spells it so.
inline constexpr Fault over_quota{400, "10046", "TooManyResources (QuotaExceded)"};

}  // namespace faults

/// For a refusal that came from the commands, where nothing more particular is known.
constexpr Fault fault_for(Code code) {
  switch (code) {
    case Code::not_found:
      return faults::no_resource;
    case Code::invalid_argument:
    case Code::ambiguous_name:
    case Code::too_large:
      return faults::bad_value;
    case Code::invalid_state:
      return faults::wrong_state;
    case Code::permission_denied:
      return faults::forbidden;
    case Code::quota_exceeded:
    case Code::insufficient_credits:
      return faults::over_quota;
    case Code::insufficient_capacity:
      return faults::no_capacity;
    case Code::vm_specs_mismatch:
      return faults::mismatch;
    case Code::resize_not_supported:
      return faults::unsupported;
    case Code::unauthenticated:
      return faults::access_denied;
    case Code::rate_limited:
      return faults::too_many_requests;
    case Code::unavailable:
      return faults::unavailable;
    case Code::internal:
      break;
  }
  return faults::internal;
}

}  // namespace tranche::outscale
