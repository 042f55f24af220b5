#pragma once

// Reading Kubernetes' JSON, in which nearly any field may be absent.

#include <map>
#include <optional>
#include <string>

#include "core/json.h"
#include "core/quantity.h"

namespace tranche::kube {

using Labels = std::map<std::string, std::string>;

/// Empty if it is no text.
std::string text_of(const Json& value);
/// Empty if it is absent.
std::string label_in(const Labels& labels, const std::string& key);
Labels labels_of(const Json& object);
std::optional<Time> time_of(const Json& value);
/// "500m", "2", "1Gi" or "1e3". 0 if it is no quantity.
double quantity_of(const Json& value);

}  // namespace tranche::kube
