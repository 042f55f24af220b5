#pragma once

#include "catalog/catalog.h"
#include "core/json_fwd.h"
#include "core/typed_time.h"
#include "model/fleet/window.h"

namespace tranche::api {

/// A file is read again later, when "tomorrow" would be another day.
enum class Dates : std::uint8_t { optional, required };

/// A reservation or a drain, as far as its keys say. Numbers may be text.
Result<Window> window_in(const Json& body, const Catalog& catalog, const Calendar& calendar,
                         Time now, Dates dates = Dates::optional);

/// A job's `begin`, if the body has one. One that is past is refused.
Result<std::optional<Time>> begin_in(const Json& body, const Calendar& calendar, Time now);

}  // namespace tranche::api
