#include "control/billing/billing_commands.h"

#include "billing/funds.h"
#include "billing/prices.h"
#include "control/auth/access.h"
#include "core/text.h"

namespace tranche::control {
namespace {

constexpr Credits highest_balance = credits(1'000'000'000'000);

Result<Credits> balance_of(const std::string& project, const billing::Books& books) {
  if (const auto balance = billing::funds_in(books).at(project).balance) return *balance;
  return fail(
      Code::invalid_state,
      "project \"{0}\" has no credit account, and so is never stopped for credits.\nTo open "
      "one: tranche credits grant {0} AMOUNT",
      project);
}

}  // namespace

Result<Price> set_price(const Caller& caller, const PriceOrder& order, const Calendar& calendar,
                        Time now) {
  TRY(check_administrator(caller, "set a price"));
  const auto full = order.per_hour.value_or(Credits{});
  const bool is_of_host = billing::is_of_host(order.subject);
  const auto reserved = order.reserved_per_hour.value_or(is_of_host ? full : full / 2);
  if (is_of_host && reserved != full) {
    return fail_at("reserved", "only a GPU has a price for being unused.\nLeave --reserved out.");
  }
  if (const auto highest = is_of_host ? billing::highest_host_price : billing::highest_price;
      full > highest) {
    return fail_at("credits_per_hour",
                   "a price is at most {} credits an hour.\nChoose a larger unit for a credit.",
                   to_text(highest));
  }
  if (reserved > full) {
    return fail_at(
        "reserved",
        "a GPU that is unused would cost more than one in use.\nGive a reserved price of "
        "{} or less.",
        to_text(full));
  }
  const auto today = calendar.day_of(now);
  if (order.from && *order.from < today) {
    return fail_at(
        "from",
        "{} is past, and what has been charged is never changed.\nStart it on {} or later. "
        "To make up for a wrong price, grant credits.",
        to_text(*order.from), to_text(today));
  }
  return Price{order.subject, std::max(now, calendar.start_of(order.from.value_or(today))),
               order.per_hour, reserved};
}

Result<> check_not_overfull(const Balance& balance) {
  if (balance.credits <= highest_balance) return {};
  return fail(Code::invalid_argument, "project \"{}\" would have over {} credits.\nGrant fewer.",
              balance.project, to_text(highest_balance));
}

Result<std::vector<Change>> grant_credits(const Caller& caller, const std::string& project,
                                          Credits amount, const std::string& note,
                                          const billing::Books& books) {
  TRY(check_administrator(caller, "grant or revoke credits"));
  TRY(project_for(caller, books.state, project));
  if (amount < Credits{}) {
    const auto balance = TRY(balance_of(project, books));
    if (balance + amount < Credits{}) {
      return at_field("amount",
                      fail(Code::insufficient_credits, "project \"{}\" has only {} credits.\n{}",
                           project, to_text(balance),
                           balance > Credits{} ? "Revoke no more than that."
                                               : "Leave it: its GPU work is stopped already."));
    }
  }
  billing::Bookkeeper keeper(books);
  keeper.grant(project, amount, caller.name, note);
  TRY(at_field("amount", check_not_overfull(keeper.balance_of(project))));
  return std::move(keeper).changes();
}

Result<std::vector<Change>> close_account(const Caller& caller, const std::string& project,
                                          const billing::Books& books) {
  TRY(check_administrator(caller, "close a credit account"));
  TRY(project_for(caller, books.state, project));
  TRY(balance_of(project, books));
  billing::Bookkeeper keeper(books);
  keeper.close_account(project, caller.name);
  return std::move(keeper).changes();
}

std::string warning_about_prices(const State& state, const Node& node, Time now) {
  auto unpriced = node.models();
  std::erase_if(unpriced, [&](const std::string& model) {
    return billing::price_at(state.prices, model, now) != nullptr;
  });
  if (unpriced.empty()) return "";
  return fmt::format(
      "no credits are spent on {}, for want of a price. Set one: tranche price set {} "
      "CREDITS_PER_HOUR",
      join(unpriced, ", "), unpriced.front());
}

}  // namespace tranche::control
