#include "api/views.h"

#include <algorithm>
#include <cmath>

#include "api/numbers.h"
#include "billing/prices.h"
#include "control/access.h"
#include "control/watch.h"
#include "core/version.h"
#include "model/quota.h"
#include "os/accounts.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

/// For a card that is cut: each partition that exists, whether a job has it or not.
Json mig_view(const Card& card, const CardSample& sample) {
  if (!card.mig) return nullptr;
  Json view{{"profiles", Json::array()}, {"partitions", Json::array()}};
  for (const auto& profile : card.mig->profiles()) {
    view["profiles"].push_back({{"name", profile.name},
                                {"memory_mib", in_mib(profile.memory)},
                                {"gpus", amount(card.mig->part_of(profile))},
                                {"starts", profile.starts}});
  }
  for (const auto& each : sample.partitions) {
    view["partitions"].push_back(
        {{"profile", each.partition.profile},
         {"start", each.partition.start},
         {"uuid", text_or_null(each.partition.uuid)},
         {"job", text_or_null(each.attempt.substr(0, each.attempt.find('.')))},
         {"utilization_percent", or_null(each.utilization_percent)}});
  }
  return view;
}

Json card_view(std::size_t index, const control::Controller& controller) {
  const auto& card = controller.node().cards[index];
  const auto& sample = controller.sample()[index];
  const auto& condition = controller.conditions().cards[index];
  Bytes allocated;
  auto slices = Json::array();
  for (const auto& [id, job] : controller.state().jobs) {
    const auto* grant = job.held();
    if (grant == nullptr) continue;
    const auto slice = std::ranges::find(grant->slices, card.uuid, &Slice::card);
    if (slice == grant->slices.end()) continue;
    allocated += slice->memory;
    slices.emplace_back(slice_view(*slice))
        .update({{"job", to_text(id)},
                 {"instance", text_or_null(std::string(job.instance()))},
                 {"user", job.user},
                 {"project", job.project},
                 {"used_memory_mib", in_mib(control::memory_used_by(job.attempt_id(), sample))},
                 {"utilization_percent", or_null(control::utilization_of(job, *slice, sample))}});
  }
  auto outsiders = Json::array();
  for (const auto& process : sample.processes) {
    if (!process.attempt.empty()) continue;
    outsiders.push_back({{"pid", process.pid},
                         {"uid", or_null(process.uid)},
                         {"program", text_or_null(process.program)},
                         {"memory_mib", in_mib(process.memory)},
                         {"utilization_percent", or_null(process.mean_percent)}});
  }
  auto links = Json::array();
  for (const auto link : card.links) links.push_back(name_in(link_names, link));
  return {{"index", index},
          {"uuid", card.uuid},
          {"minor", card.minor},
          {"model", card.model},
          {"product", card.product},
          {"pci_bus_id", card.pci_bus_id},
          {"numa_node", or_null(card.numa_node)},
          {"links", links},
          {"memory_mib", in_mib(card.memory)},
          {"usable_memory_mib", in_mib(card.usable_memory)},
          {"allocated_memory_mib", in_mib(allocated)},
          {"used_memory_mib", in_mib(sample.used)},
          {"outside_memory_mib", in_mib(condition.outside)},
          {"utilization_percent", or_null(sample.utilization_percent)},
          {"healthy", !condition.fault},
          {"fault", or_null(condition.fault)},
          {"drained", or_null(condition.drained)},
          {"mig", mig_view(card, sample)},
          {"slices", slices},
          {"outside_processes", outsiders}};
}

void add_funds(Json& view, const billing::Funds& funds) {
  const auto budget_view = [&](const Budget& budget) {
    return Json{{"hours", gpu_hours(budget.hours)},
                {"period", name_in(period_names, budget.period)},
                {"spent", gpu_hours(funds.spent)},
                {"seconds_left", or_null(funds.hours_last, seconds)},
                {"turns_at", to_text(funds.turns_at)}};
  };
  view.update({{"credits", or_null(funds.balance, exact)},
               {"credits_per_hour", exact(funds.per_hour)},
               {"credits_last_seconds", or_null(funds.credits_last, seconds)},
               {"gpu_hours", or_null(funds.budget, budget_view)}});
}

}  // namespace

Json slice_view(const Slice& slice) {
  Json view{{"kind", name_in(slice_kind_names, slice.kind)}, {"memory_mib", in_mib(slice.memory)}};
  if (const auto& partition = slice.partition) {
    view.update({{"profile", partition->profile},
                 {"start", partition->start},
                 {"uuid", text_or_null(partition->uuid)}});
  }
  return view;
}

void add_rates(Json& view, std::span<const FlexibleGpu> gpus, const State& state) {
  view["credits_per_hour"] = exact(billing::rate_of(gpus, Terms::Use::active, state, os::now()));
  view["reserved_credits_per_hour"] =
      exact(billing::rate_of(gpus, Terms::Use::reserved, state, os::now()));
}

Json department_view(const Department& department, const control::Controller& controller) {
  const auto& state = controller.state();
  const auto entitlement = Entitlements(state, controller.node().all_gpus()).of(department);
  auto held = holdings(state);
  auto used = control::measured_use(state, controller.node(), controller.sample());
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
          {"simulated", controller.node().simulated}};
}

Json project_views(const Caller& caller, const control::Controller& controller) {
  const auto& state = controller.state();
  auto held = holdings(state);
  auto used = control::measured_use(state, controller.node(), controller.sample());
  const Entitlements entitlements(state, controller.node().all_gpus());
  const auto funds = billing::funds_in(controller.books(os::now()));
  auto views = Json::array();
  for (const auto& [name, project] : state.projects) {
    if (!control::may_use(caller, project)) continue;
    const auto entitlement = entitlements.of(project);
    const auto planned = controller.plan().shares.find(name);
    const auto share = planned != controller.plan().shares.end() ? planned->second : ProjectShare{};
    auto model_limits = Json::object();
    for (const auto& [model, limit] : project.model_limits) model_limits[model] = amount(limit);
    auto members = Json::array();
    for (const auto& member : project.members) {
      members.push_back({{"name", member.name}, {"limit", or_null(member.limit, amount)}});
    }
    views.push_back({{"name", name},
                     {"quota", amount(entitlement.quota)},
                     {"limit", amount(entitlement.limit)},
                     {"guarantee", amount(entitlement.guarantee)},
                     {"fair_share", amount(share.fair_share)},
                     {"recent_use", thousandths(std::llround(share.recent_use * 1000))},
                     {"weight", thousandths(project.weight)},
                     {"priority", project.priority},
                     {"department", or_null(project.department)},
                     {"default_time_seconds", or_null(project.default_time, seconds)},
                     {"max_time_seconds", or_null(project.max_time, seconds)},
                     {"idle_time_seconds", or_null(project.idle_time, seconds)},
                     {"open", name == default_project && !project.closed},
                     {"model_limits", model_limits},
                     {"allocated", amount(held[name].total())},
                     {"borrowed", amount(left_of(held[name].total(), entitlement.quota))},
                     {"used", amount(used[name])},
                     {"notice", text_or_null(billing::warning_about(
                                    name, funds.at(name), controller.settings().warn_at))},
                     {"members", members},
                     {"simulated", controller.node().simulated}});
    add_funds(views.back(), funds.at(name));
  }
  return views;
}

Json token_view(const Token& token) {
  return {{"id", token.id},
          {"user", token.user},
          {"uid", or_null(token.uid)},
          {"administrator", token.administrator},
          {"created_at", to_text(token.created_at)}};
}

Json node_view(const control::Controller& controller) {
  const auto& node = controller.node();
  auto cards = Json::array();
  for (std::size_t index = 0; index < node.cards.size(); ++index) {
    cards.push_back(card_view(index, controller));
  }
  Grant all;
  std::map<JobState, int> jobs;
  for (const auto& [id, job] : controller.state().jobs) {
    ++jobs[job.state()];
    if (job.held() != nullptr) all.cpus += job.held()->cpus;
    if (job.attempt) all.memory += job.attempt->host_memory();
  }
  return {{"name", node.name},
          {"zone", node.zone},
          {"generation", node.generation},
          {"version", version},
          {"simulated", node.simulated},
          {"driver_version", node.driver_version},
          {"cuda_version", node.cuda_version},
          {"cpus", amount(node.cpus)},
          {"allocated_cpus", amount(all.cpus)},
          {"memory_mib", in_mib(node.memory)},
          {"allocated_memory_mib", in_mib(all.memory)},
          {"running", jobs[JobState::running]},
          {"suspended", jobs[JobState::suspended]},
          {"queued", jobs[JobState::queued]},
          {"drained", or_null(controller.state().upkeep_of(this_node).drained)},
          {"cards", cards}};
}

void add_processes(Json& node, const Caller& caller, const control::Controller& controller) {
  const auto& state = controller.state();
  for (auto& card : node["cards"]) {
    const auto& sample = controller.sample().at(card["index"]);
    for (auto& slice : card["slices"]) {
      const auto& job =
          state.jobs.at(parse_job_id(slice["job"].get<std::string>()).value_or(JobId{}));
      if (!control::check_may_see(caller, state, job)) continue;
      slice["name"] = text_or_null(job.claim ? job.known_as() : job.name);
      auto& processes = slice["processes"] = Json::array();
      for (const auto& process : sample.processes) {
        if (process.attempt != job.attempt_id()) continue;
        processes.push_back({{"pid", process.pid},
                             {"program", text_or_null(process.program)},
                             {"memory_mib", in_mib(process.memory)},
                             {"utilization_percent", or_null(process.mean_percent)}});
      }
    }
  }
}

void name_outside_users(Json& node) {
  for (auto& card : node["cards"]) {
    for (auto& process : card["outside_processes"]) {
      process["user"] = or_null(optional_at<std::uint32_t>(process, "uid"),
                                [](std::uint32_t uid) { return os::account_of(uid).name; });
    }
  }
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
