#include "api/views.h"

#include <algorithm>

#include "control/access.h"
#include "control/job_commands.h"
#include "control/watch.h"
#include "core/version.h"
#include "model/quota.h"

namespace tranche::api {
namespace {

/// Whole amounts are written as integers.
Json thousandths(std::int64_t count) {
  return count % 1000 == 0 ? Json(count / 1000) : Json(static_cast<double>(count) / 1000);
}

constexpr auto amount = [](auto quantity) { return thousandths(quantity.count); };
constexpr auto seconds = [](Duration duration) { return thousandths(duration.count()); };

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json request_view(const Request& request) {
  return {{"gpus", request.gpus},
          {"gpu_model", or_null(request.gpu_model)},
          {"gpu_memory_mib", or_null(request.gpu_memory, in_mib)},
          {"cpus", or_null(request.cpus, amount)},
          {"memory_mib", or_null(request.memory, in_mib)},
          {"time_seconds", or_null(request.time_limit, seconds)},
          {"grace_seconds", seconds(request.grace)}};
}

void add_attempt(Json& view, const Job& job, const Attempt& attempt, const Node& node, Time now) {
  for (const auto& slice : attempt.grant.slices) {
    view["devices"].push_back({{"card", slice.card},
                               {"index", or_null(node.index_of(slice.card))},
                               {"model", slice.model},
                               {"kind", name_in(slice_kind_names, slice.kind)},
                               {"memory_mib", in_mib(slice.memory)},
                               {"gpus", amount(slice.counts)}});
  }
  view["cpus"] = amount(attempt.grant.cpus);
  view["memory_mib"] = in_mib(attempt.grant.memory);
  view["started_at"] = to_text(attempt.started_at);
  const auto until = job.outcome ? job.outcome->at : now;
  view["elapsed_seconds"] = seconds(std::max(until - attempt.started_at, Duration{}));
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
    slices.push_back(
        {{"job", to_text(id)},
         {"user", job.user},
         {"project", job.project},
         {"kind", name_in(slice_kind_names, slice->kind)},
         {"memory_mib", in_mib(slice->memory)},
         {"used_memory_mib", in_mib(control::memory_used_by(job.attempt_id(), sample))}});
  }
  auto outsiders = Json::array();
  for (const auto& process : sample.processes) {
    if (!process.attempt.empty()) continue;
    outsiders.push_back({{"pid", process.pid},
                         {"uid", or_null(process.uid)},
                         {"program", text_or_null(process.program)},
                         {"memory_mib", in_mib(process.memory)}});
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
          {"slices", slices},
          {"outside_processes", outsiders}};
}

}  // namespace

Json job_view(const Job& job, const control::Controller& controller, Time now) {
  const auto standing = control::standing_of(job, controller.plan());
  const bool uneventful = job.outcome ? job.outcome->message.empty() : job.attempt && !job.stop;
  Json view{{"id", to_text(job.id)},
            {"name", text_or_null(job.name)},
            {"project", job.project},
            {"user", job.user},
            {"state", name_in(job_state_names, job.state())},
            {"reason", standing.reason},
            {"message", uneventful ? Json() : Json(standing.message)},
            {"exit_code", job.outcome ? or_null(job.outcome->exit_code) : Json()},
            {"command", job.command},
            {"directory", job.directory},
            {"request", request_view(job.request)},
            {"devices", Json::array()},
            {"cpus", nullptr},
            {"memory_mib", nullptr},
            {"submitted_at", to_text(job.submitted_at)},
            {"started_at", nullptr},
            {"finished_at", job.outcome ? Json(to_text(job.outcome->at)) : Json()},
            {"elapsed_seconds", nullptr},
            {"simulated", controller.node().simulated}};
  if (job.attempt) add_attempt(view, job, *job.attempt, controller.node(), now);
  return view;
}

Json project_views(const Caller& caller, const control::Controller& controller) {
  const auto& state = controller.state();
  auto held = holdings(state);
  auto used = control::measured_use(state, controller.node(), controller.sample());
  auto views = Json::array();
  for (const auto& [name, project] : state.projects) {
    if (!control::may_use(caller, project)) continue;
    const auto entitlement = entitlement_of(project, state, controller.node());
    auto model_limits = Json::object();
    for (const auto& [model, limit] : project.model_limits) model_limits[model] = amount(limit);
    auto members = Json::array();
    for (const auto& member : project.members) members.push_back({{"name", member.name}});
    views.push_back({{"name", name},
                     {"quota", amount(entitlement.quota)},
                     {"limit", amount(entitlement.limit)},
                     {"model_limits", model_limits},
                     {"allocated", amount(held[name].total())},
                     {"borrowed", amount(left_of(held[name].total(), entitlement.quota))},
                     {"used", amount(used[name])},
                     {"credits", nullptr},
                     {"members", members},
                     {"simulated", controller.node().simulated}});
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

Json status_view(const Caller& caller, const control::Controller& controller) {
  const auto& node = controller.node();
  auto cards = Json::array();
  for (std::size_t index = 0; index < node.cards.size(); ++index) {
    cards.push_back(card_view(index, controller));
  }
  Grant all;
  std::size_t running = 0;
  for (const auto& [id, job] : controller.state().jobs) {
    const auto* grant = job.held();
    if (grant == nullptr) continue;
    ++running;
    all.cpus += grant->cpus;
    all.memory += grant->memory;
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
          {"running", running},
          {"queued", controller.state().jobs.size() - running},
          {"cards", cards},
          {"projects", project_views(caller, controller)}};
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
