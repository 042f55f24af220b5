#pragma once

// What the bodies of requests ask for. Each body has been checked against its schema.

#include "api/router/router.h"
#include "catalog/catalog.h"
#include "control/billing/billing_commands.h"
#include "control/jobs/job_commands.h"
#include "control/projects/member_commands.h"
#include "control/projects/project_commands.h"
#include "core/json.h"

namespace tranche::api {

Result<Request> request_in(const Json& body, const Catalog& catalog);
Result<control::JobEdit> job_edit_in(const Json& body);
Result<control::QuotaEdit> quota_edit_in(const Json& body);
Result<control::ProjectEdit> project_edit_in(const Json& body, const Catalog& catalog);
Result<control::MemberEdit> member_edit_in(const Json& body);
/// With no subject yet.
Result<control::PriceOrder> price_order_in(const Json& body);

/// A model's or a size's own name.
Result<std::string> subject_of_price(const Backend& backend, const std::string& typed,
                                     const control::Snapshot& snapshot);
/// With its uid or gid, if the machine knows it. It asks NSS, so no lock must be held.
Member member_named(const std::string& name);

/// As a JSON number or as text. Absent if the body lacks the key, or has null there.
Result<std::optional<Credits>> credits_in(const Json& body, const char* key);

/// A number of GPUs, as a JSON number or as text. Null stands for the default.
Result<std::optional<MilliGpus>> gpus_in(const Json& amount);

}  // namespace tranche::api
