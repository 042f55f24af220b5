#include "api/views/views.h"

#include <algorithm>
#include <cmath>

#include "api/views/numbers.h"
#include "billing/prices.h"
#include "control/auth/access.h"
#include "control/billing/quotes.h"
#include "control/fleet/card_use.h"
#include "control/instances/container_specs.h"
#include "model/projects/quota.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

/// A group's budget, and that of somebody who has not used it, is whole.
billing::Funds funds_of(const Member& member, const std::string& project,
                        const billing::FundsByMember& all) {
  const auto own = all.find({project, member.name});
  if (own != all.end()) return own->second;
  return {.balance = member.credits,
          .budget = member.budget,
          .allowance = member.credits.value_or(Credits{})};
}

void add_funds(Json& view, const billing::Funds& funds) {
  const auto budget_view = [&](const Budget& budget) {
    return Json{{"hours", gpu_hours(budget.hours)},
                {"period", name_in(period_names, budget.period)},
                {"spent", gpu_hours(funds.spent)},
                {"seconds_left", or_null(funds.hours_last, seconds)},
                {"turns_at", funds.turns_at == never ? Json() : Json(to_text(funds.turns_at))}};
  };
  view.update({{"credits", or_null(funds.balance, exact)},
               {"credits_per_hour", exact(funds.per_hour)},
               {"credits_last_seconds", or_null(funds.credits_last, seconds)},
               {"gpu_hours", or_null(funds.budget, budget_view)}});
}

}  // namespace

Json member_funds_view(const billing::Funds& funds) {
  Json view;
  add_funds(view, funds);
  return {{"credits", funds.balance ? exact(funds.allowance) : Json()},
          {"credits_left", view["credits"]},
          {"gpu_hours", view["gpu_hours"]}};
}

Json slice_view(const Slice& slice) {
  Json view{{"kind", name_in(slice_kind_names, slice.kind)}, {"memory_mib", in_mib(slice.memory)}};
  if (slice.vgpu) view["vgpu"] = *slice.vgpu;
  if (const auto& partition = slice.partition) {
    view.update({{"profile", partition->profile},
                 {"start", partition->start},
                 {"uuid", text_or_null(partition->uuid)}});
  }
  return view;
}

Json image_view(const Image& image) {
  Json view{{"id", image.id},
            {"reference", image.reference},
            {"name", image.reference},
            {"runtime", image.guest ? "vm" : "container"},
            {"digest", image.digest},
            {"private", image.is_private},
            {"size_mib", in_mib(image.size)},
            {"holds_shares",
             !image.guest && control::check_can_hold_a_share({.image = image}).has_value()},
            {"pulled_at", to_text(image.pulled_at)}};
  if (const auto& guest = image.guest) {
    view.update({{"os", guest->os},
                 {"drivers", guest->drivers},
                 {"firmware", guest->boots_by_uefi ? "uefi" : "bios"},
                 {"disk_mib", in_mib(guest->disk)},
                 {"owner", text_or_null(guest->owner)}});
  }
  return view;
}

Json preview_view(const std::string& project, const Request& request,
                  const control::Prospect& prospect, const control::Snapshot& snapshot, Time now) {
  const auto& state = snapshot.state();
  const auto price = control::quote(request, snapshot.scheduler_input(now));
  const auto counts = control::counts_of(request, snapshot.cluster());
  const auto quota =
      Entitlements(state, snapshot.node().all_gpus()).of(state.projects.at(project)).quota;
  const auto lasts = billing::credits_last_with(billing::funds_in(snapshot.books(now)).at(project),
                                                price.value_or(Credits{}));
  const auto in_words = [](const Explanation& why) {
    return fmt::format("{}\nIt starts when {}.", why.what, why.starts_when);
  };
  return {{"project", project},
          {"credits_per_hour", or_null(price, exact)},
          {"gpus", or_null(counts, amount)},
          {"borrows", counts > left_of(quota, holdings(state)[project].total())},
          {"credits_last_seconds", or_null(lasts, seconds)},
          {"waits", prospect.wait.has_value()},
          {"reason", or_null(prospect.wait, &Explanation::reason)},
          {"message", or_null(prospect.wait, in_words)},
          {"evictions", prospect.evictions}};
}

void add_rates(Json& view, std::span<const FlexibleGpu> gpus, const State& state,
               const Instance* instance) {
  const auto rate_while = [&](Rate::Use use) {
    const auto now = os::now();
    const auto own =
        instance != nullptr ? billing::rate_of(*instance, gpus, use == Rate::Use::active) : Rate{};
    return exact(billing::rate_of(gpus, use, state, now) +
                 billing::rate_at(state.prices, own, now));
  };
  view["credits_per_hour"] = rate_while(Rate::Use::active);
  view["reserved_credits_per_hour"] = rate_while(Rate::Use::reserved);
}

Json department_view(const Department& department, const control::Snapshot& snapshot) {
  const auto& state = snapshot.state();
  const auto entitlement =
      Entitlements(state, snapshot.node().all_gpus(), snapshot.conditions().in_service())
          .of(department);
  auto held = holdings(state);
  auto used = control::measured_use(state, snapshot.node(), snapshot.sample());
  MilliGpus all_held;
  MilliGpus all_used;
  auto projects = Json::array();
  for (const auto& [name, project] : state.projects) {
    if (project.department != department.name) continue;
    projects.push_back(name);
    all_held += held[name].total();
    all_used += used[name];
  }
  return {{"name", department.name},
          {"quota", amount(entitlement.quota)},
          {"limit", entitlement.limit < no_limit ? amount(entitlement.limit) : Json()},
          {"guarantee", amount(entitlement.guarantee)},
          {"weight", thousandths(department.weight)},
          {"allocated", amount(all_held)},
          {"borrowed", amount(left_of(all_held, entitlement.quota))},
          {"used", amount(all_used)},
          {"projects", projects},
          {"simulated", snapshot.node().simulated}};
}

Json project_views(const Caller& caller, const control::Snapshot& snapshot) {
  const auto& state = snapshot.state();
  auto held = holdings(state);
  auto used = control::measured_use(state, snapshot.node(), snapshot.sample());
  const Entitlements entitlements(state, snapshot.node().all_gpus(),
                                  snapshot.conditions().in_service());
  const auto funds = billing::funds_in(snapshot.books(os::now()));
  const auto members_funds = billing::members_funds_in(snapshot.books(os::now()));
  auto views = Json::array();
  for (const auto& [name, project] : state.projects) {
    if (!control::may_use(caller, project)) continue;
    const auto entitlement = entitlements.of(project);
    const auto planned = snapshot.plan().shares.find(name);
    const auto share = planned != snapshot.plan().shares.end() ? planned->second : ProjectShare{};
    auto model_limits = Json::object();
    for (const auto& [model, limit] : project.model_limits) model_limits[model] = amount(limit);
    auto members = Json::array();
    for (const auto& member : project.members) {
      members.push_back({{"name", member.name},
                         {"limit", or_null(member.limit, amount)},
                         {"role", member.manages ? "manager" : "member"},
                         {"through", member.through},
                         {"budget", member_funds_view(funds_of(member, name, members_funds))}});
    }
    views.push_back(
        {{"name", name},
         {"quota", amount(entitlement.quota)},
         {"limit", amount(entitlement.limit)},
         {"quota_is_set", project.quota.has_value()},
         {"limit_is_set", project.limit.has_value()},
         {"quota_left", amount(left_of(entitlement.quota, held[name].total()))},
         {"may_borrow",
          amount(left_of(entitlement.limit, std::max(entitlement.quota, held[name].total())))},
         {"guarantee", amount(entitlement.guarantee)},
         {"fair_share", amount(share.fair_share)},
         {"recent_use", thousandths(std::llround(share.recent_use * 1000))},
         {"weight", thousandths(project.weight)},
         {"priority", project.priority},
         {"department", or_null(project.department)},
         {"default_time_seconds", or_null(project.default_time, seconds)},
         {"max_time_seconds", or_null(project.max_time, seconds)},
         {"idle_time_seconds", or_null(project.idle_time, seconds)},
         {"max_instance_time_seconds", or_null(project.max_instance_time, seconds)},
         {"open", project.is_open()},
         {"disk_quota_mib", or_null(snapshot.disks().quota_of(project), in_mib)},
         {"disk_used_mib", in_mib(snapshot.disks().used_by(name))},
         {"model_limits", model_limits},
         {"allocated", amount(held[name].total())},
         {"borrowed", amount(left_of(held[name].total(), entitlement.quota))},
         {"used", amount(used[name])},
         {"notice",
          text_or_null(billing::warning_about(name, funds.at(name), snapshot.settings().warn_at))},
         {"members", members},
         {"own_limit", or_null(project.member_limit(caller), amount)},
         {"own_budget", member_funds_view(funds_of({.name = caller.name,
                                                    .credits = project.member_credits(caller),
                                                    .budget = project.member_budget(caller)},
                                                   name, members_funds))},
         {"may_manage", control::manages(caller, state, name)},
         {"simulated", snapshot.node().simulated}});
    add_funds(views.back(), funds.at(name));
  }
  return views;
}

Json token_view(const Token& token) {
  const auto in_words = [](Time time) { return to_text(time); };
  return {{"id", token.id},
          {"user", token.user},
          {"uid", or_null(token.uid)},
          {"administrator", token.administrator},
          {"created_at", to_text(token.created_at)},
          {"expires_at", or_null(token.expires_at, in_words)},
          {"last_used_at", or_null(token.last_used_at, in_words)}};
}

Json report_view(std::span<const Check> checks, bool simulated) {
  auto views = Json::array();
  for (const auto& check : checks) {
    views.push_back({{"name", check.name},
                     {"status", name_in(check_status_names, check.status)},
                     {"message", check.message}});
  }
  return {{"ok", std::ranges::count(checks, Check::Status::failed, &Check::status) == 0},
          {"simulated", simulated},
          {"checks", views}};
}

}  // namespace tranche::api
