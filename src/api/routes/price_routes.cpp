
#include "api/bodies/requests.h"
#include "api/router/call.h"
#include "api/views/numbers.h"
#include "billing/prices.h"
#include "control/billing/billing_commands.h"
#include "core/text.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

using control::Snapshot;

Json price_view(const Price& price, const Snapshot& snapshot, Time now) {
  return {{"subject", price.subject},
          {"credits_per_hour", or_null(price.per_hour, exact)},
          {"reserved_credits_per_hour", price.per_hour && !billing::is_of_host(price.subject)
                                            ? exact(price.reserved_per_hour)
                                            : Json()},
          {"from", to_text(price.from)},
          {"day", to_text(snapshot.settings().calendar.day_of(price.from))},
          {"state", price.from > now ? "scheduled" : "current"}};
}

Result<http::Response> set_price(const Call& call) {
  auto order = TRY(price_order_in(call.body));
  Json view;
  TRY(call.commit([&](const Snapshot& snapshot, Time now) -> Result<Price> {
    order.subject = TRY(subject_of_price(*call.backend, call.names.at(0), snapshot));
    auto price = TRY(control::set_price(call.caller, order, snapshot.settings().calendar, now));
    view = price_view(price, snapshot, now);
    return price;
  }));
  return json_response(view);
}

Result<http::Response> list_prices(const Call& call) {
  const bool with_past = call.parameter("all") == "true";
  return json_response(call.read([&](const Snapshot& snapshot) {
    const auto now = os::now();
    auto views = Json::array();
    for (const auto& [subject, dated] : snapshot.state().prices) {
      const auto* current = billing::price_at(snapshot.state().prices, subject, now);
      for (const auto& [from, price] : dated) {
        const bool is_past = from <= now && &price != current;
        if (with_past || !is_past) views.push_back(price_view(price, snapshot, now));
        if (with_past && is_past) views.back()["state"] = "past";
      }
    }
    return views;
  }));
}

}  // namespace

std::vector<Route> price_routes() {
  return {{"listPrices", list_prices}, {"setPrice", set_price}};
}

}  // namespace tranche::api
