#pragma once

#include <string>

#include "advisor/model.h"
#include "http/url.h"

namespace tranche::hub {

/// Describes what is at that path, or else the model of that id: OWNER/NAME[@REVISION][/FILE], or
/// its page's URL. It looks in Hugging Face's local cache before it asks the hub, and honours that
/// library's HF_ variables.
Result<advisor::Model> find_model(const std::string& typed);

/// Only by its id or URL, and only as the hub shows it to anybody. It reads no file and no
/// variable.
Result<advisor::Model> find_public_model(const http::Url& hub, const std::string& typed);

}  // namespace tranche::hub
