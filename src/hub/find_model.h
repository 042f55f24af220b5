#pragma once

#include <string>

#include "advisor/model.h"

namespace tranche::hub {

/// Describes what is at that path, or else the model of that id: OWNER/NAME[@REVISION][/FILE], or
/// its page's URL. It looks in Hugging Face's local cache before it asks the hub, and honours that
/// library's HF_ variables.
Result<advisor::Model> find_model(const std::string& typed);

}  // namespace tranche::hub
