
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
          {"reserved_credits_per_hour", price.per_hour ? exact(price.reserved_per_hour) : Json()},
          {"from", to_text(price.from)},
          {"day", to_text(snapshot.settings().calendar.day_of(price.from))},
          {"state", price.from > now ? "scheduled" : "current"}};
}

Result<std::string> subject_in(const Call& call, const Snapshot& snapshot) {
  const auto& typed = call.names.at(0);
  if (const auto spec = call.backend->catalog->spec_of(typed, snapshot.nodes())) return spec->model;
  const auto size = call.backend->sizes->find(typed, snapshot.nodes());
  if (size && size->gpus > 0) return size->name;
  if (!size && size.error().code == Code::ambiguous_name) return Failure(size.error());
  return fail(Code::invalid_argument,
              "\"{}\" is no model, and no size with a GPU.\nChoose from {}, or from: tranche sizes",
              printable(typed), join(snapshot.node().models(), ", "));
}

Result<http::Response> set_price(const Call& call) {
  control::PriceOrder order{.per_hour = TRY(credits_in(call.body, "credits_per_hour")),
                            .reserved_per_hour = TRY(credits_in(call.body, "reserved"))};
  if (const auto from = optional_at<std::string>(call.body, "from"))
    order.from = TRY(about("from", parse_day(*from)));
  Json view;
  TRY(call.commit([&](const Snapshot& snapshot, Time now) -> Result<Price> {
    order.subject = TRY(subject_in(call, snapshot));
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
