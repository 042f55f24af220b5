#include "api/views/numbers.h"
#include "api/views/views.h"
#include "billing/bookkeeper.h"
#include "control/auth/access.h"
#include "control/fleet/card_use.h"
#include "core/text.h"
#include "core/version.h"
#include "model/projects/quota.h"
#include "os/accounts.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

using control::Snapshot;

/// The jobs of a node, or of all.
struct Tally {
  Host host;
  std::map<JobState, int> jobs;

  void count(const Job& job, bool as_a_job = true) {
    if (as_a_job) ++jobs[job.state()];
    if (job.held() != nullptr) host.cpus += job.held()->cpus;
    if (job.status.attempt) host.memory += job.status.attempt->host_memory();
  }
};

/// Who is where, found in one run through the jobs.
struct Tenancy {
  /// By `NodeIndex::number_of`.
  std::vector<std::vector<std::pair<const Job*, const Slice*>>> cards;
  std::vector<Tally> nodes;
  Tally all;

  explicit Tenancy(const Snapshot& snapshot)
      : cards(snapshot.node().cards.size()), nodes(snapshot.nodes().size()) {
    for (const auto& [id, job] : snapshot.state().jobs) {
      all.count(job, !job.is_later_part());
      if (job.status.attempt)
        nodes[snapshot.cluster().node_named(job.status.attempt->grant.node)].count(job);
      if (job.held() == nullptr) continue;
      for (const auto& slice : job.held()->slices) {
        if (const auto number = snapshot.node().index_of(slice.card))
          cards[*number].emplace_back(&job, &slice);
      }
    }
  }
};

/// For a card that is cut: each partition that exists, whether a job has it or not.
Json mig_view(const Card& card, const CardSample& sample, const CardCondition& condition) {
  if (!card.mig) return nullptr;
  Json view{{"profiles", Json::array()},
            {"partitions", Json::array()},
            {"memory_units", card.mig->memory_units()}};
  for (const auto& profile : card.mig->profiles()) {
    view["profiles"].push_back({{"name", profile.name},
                                {"memory_mib", in_mib(profile.memory)},
                                {"gpus", amount(card.mig->part_of(profile))},
                                {"memory_units", profile.memory_units},
                                {"starts", profile.starts}});
  }
  for (const auto& each : sample.partitions) {
    view["partitions"].push_back(
        {{"profile", each.partition.profile},
         {"start", each.partition.start},
         {"uuid", text_or_null(each.partition.uuid)},
         {"job", text_or_null(each.attempt.substr(0, each.attempt.find('.')))},
         {"outside", (each.partition.slots & condition.outside_slots) != 0},
         {"utilization_percent", or_null(each.utilization_percent)}});
  }
  return view;
}

void add_processes(Json& slice, const Job& job, const CardSample& sample) {
  slice["name"] = text_or_null(job.is_instance_run() ? job.known_as() : job.spec.name);
  auto& processes = slice["processes"] = Json::array();
  for (const auto& process : sample.processes) {
    if (process.attempt != job.attempt_id()) continue;
    processes.push_back({{"pid", process.pid},
                         {"program", text_or_null(process.program)},
                         {"memory_mib", in_mib(process.memory)},
                         {"utilization_percent", or_null(process.mean_percent)}});
  }
}

/// `caller` may be null, who sees no job's processes.
Json card_view(std::size_t number, const Snapshot& snapshot, const Tenancy& tenancy,
               const Caller* caller) {
  const auto place = snapshot.cluster().place_of(number);
  const auto& card = snapshot.node().cards[number];
  const auto& sample = snapshot.sample()[number];
  const auto& condition = snapshot.conditions().cards[number];
  Bytes allocated;
  auto slices = Json::array();
  for (const auto& [job, slice] : tenancy.cards[number]) {
    allocated += slice->memory;
    auto& view = slices.emplace_back(slice_view(*slice));
    view.update(
        {{"job", to_text(job->parts().first)},
         {"instance", text_or_null(std::string(job->instance()))},
         {"user", job->spec.user},
         {"project", job->spec.project},
         {"gpus", amount(slice->counts)},
         {"used_gpus",
          amount(control::load_of(*job, *slice, snapshot.node(), snapshot.sample()).used())},
         {"idle_seconds", or_null(snapshot.quiet_for(job->parts().first), seconds)},
         {"used_memory_mib", in_mib(control::memory_used_by(job->attempt_id(), sample))},
         {"utilization_percent", or_null(control::utilization_of(*job, *slice, sample))}});
    if (caller != nullptr && control::check_may_see(*caller, snapshot.state(), *job))
      add_processes(view, *job, sample);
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
  return {
      {"index", place.card},
      {"node", snapshot.node().can(Capability::multi_node) ? Json(snapshot.nodes()[place.node].name)
                                                           : Json()},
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
      {"mig", mig_view(card, sample, condition)},
      {"slices", slices},
      {"outside_processes", outsiders}};
}

/// With no cards yet.
Json node_view(const Node& node, Tally tally, const std::optional<std::string>& drained) {
  return {{"name", node.name},
          {"zone", node.zone},
          {"generation", node.generation},
          {"version", version},
          {"simulated", node.simulated},
          {"driver_version", node.driver_version},
          {"cuda_version", node.cuda_version},
          {"cpus", amount(node.cpus)},
          // Default CPUs are weights, which can add up to more.
          {"allocated_cpus", amount(std::min(tally.host.cpus, node.cpus))},
          {"memory_mib", in_mib(node.memory)},
          {"allocated_memory_mib", in_mib(tally.host.memory)},
          {"running", tally.jobs[JobState::running]},
          {"suspended", tally.jobs[JobState::suspended]},
          {"queued", tally.jobs[JobState::queued]},
          {"drained", or_null(drained)},
          {"capabilities", capabilities_view(node.capabilities)},
          {"cards", Json::array()}};
}

/// For a node's view that has all the rest.
void add_state(Json& node) {
  const auto& cards = node["cards"];
  const auto in_service = std::ranges::count_if(
      cards, [](const Json& card) { return card["healthy"] == true && card["drained"].is_null(); });
  const auto state = [&] {
    if (!node["drained"].is_null()) return "drained";
    if (!node.value("obstacle", Json()).is_null()) return "blocked";
    if (node.contains("pool") && cards.empty()) return "spare";
    return in_service < std::ssize(cards) ? "degraded" : "ready";
  };
  node.update({{"state", state()}, {"cards_in_service", in_service}});
}

/// The drains that are planned for a node, of which one may be under way.
void add_drains(Json& node, const Snapshot& snapshot) {
  auto& drains = node["planned_drains"] = Json::array();
  for (const auto& [name, window] : snapshot.state().windows) {
    if (!window.is_drain() ||
        (snapshot.node().can(Capability::multi_node) && node["name"] != window.node))
      continue;
    const auto& view = drains.emplace_back(window_view(window, snapshot, os::now()));
    if (view["state"] == "active" && !window.card && node["drained"].is_null())
      node["drained"] =
          fmt::format("drained by {} {}", window.created_by, view["when"].get<std::string>());
  }
}

/// From whoever holds most.
Json holders_view(const Snapshot& snapshot) {
  struct Held {
    MilliGpus all;
    MilliGpus used;
    MilliGpus idle;
    Duration longest_idle{};
  };
  std::map<std::string, Held> by_user;
  for (const auto& [id, job] : snapshot.state().jobs) {
    if (job.held() == nullptr || job.held()->slices.empty()) continue;
    auto& held = by_user[job.spec.user];
    const auto quiet = snapshot.quiet_for(job.parts().first).value_or(Duration{});
    held.all += job.held()->gpus();
    if (quiet > Duration{}) held.idle += job.held()->gpus();
    held.longest_idle = std::max(held.longest_idle, quiet);
    for (const auto& slice : job.held()->slices)
      held.used += control::load_of(job, slice, snapshot.node(), snapshot.sample()).used();
  }
  Json::array_t views;
  for (const auto& [user, held] : by_user) {
    views.push_back({{"user", user},
                     {"gpus", amount(held.all)},
                     {"used_gpus", amount(held.used)},
                     {"idle_gpus", amount(held.idle)},
                     {"longest_idle_seconds", seconds(held.longest_idle)}});
  }
  std::ranges::stable_sort(views, std::greater(),
                           [](const Json& view) { return view["gpus"].get<double>(); });
  return views;
}

/// Of every project, whether the caller may see it or not.
void add_totals(Json& status, const Snapshot& snapshot) {
  const auto& state = snapshot.state();
  MilliGpus allocated;
  MilliGpus used;
  MilliGpus reserved;
  for (const auto& [name, held] : holdings(state)) allocated += held.of_cards();
  for (const auto& [name, each] : control::measured_use(state, snapshot.node(), snapshot.sample()))
    used += each;
  auto& reservations = status["reservations"] = Json::array();
  for (const auto& [id, gpu] : state.gpus) {
    if (billing::user_of(gpu, state) != nullptr) continue;
    reserved += gpu.counts;
    reservations.push_back({{"id", id},
                            {"project", gpu.project},
                            {"user", gpu.user},
                            {"model", gpu.model},
                            {"kind", name_in(slice_kind_names, gpu.kind)},
                            {"memory_mib", in_mib(gpu.memory)},
                            {"profile", or_null(gpu.profile)},
                            {"gpus", amount(gpu.counts)}});
  }
  status.update({{"allocated_gpus", amount(allocated)},
                 {"reserved_gpus", amount(reserved)},
                 {"used_gpus", amount(used)},
                 {"users", holders_view(snapshot)}});
}

Json whole_view(const Snapshot& snapshot, const Caller* caller) {
  const Tenancy tenancy(snapshot);
  auto view =
      node_view(snapshot.node(), tenancy.all, snapshot.state().maintenance_of(this_node).drained);
  for (std::size_t number = 0; number < tenancy.cards.size(); ++number)
    view["cards"].push_back(card_view(number, snapshot, tenancy, caller));
  add_drains(view, snapshot);
  add_state(view);
  return view;
}

Json site_view(const NodeInfo& site, const Snapshot& snapshot, const Tenancy& tenancy) {
  const auto& name = site.node.name;
  const auto number = snapshot.cluster().node_named(name);
  auto view = node_view(site.node, number != 0 ? tenancy.nodes[number] : Tally{},
                        snapshot.state().maintenance_of(subject_of_node(name)).drained);
  for (std::size_t card = 0; card < snapshot.nodes()[number].cards.size(); ++card) {
    view["cards"].push_back(
        card_view(snapshot.cluster().number_of({number, card}), snapshot, tenancy, nullptr));
  }
  view.update({{"pool", text_or_null(site.pool)},
               {"installed_cards", site.node.cards.size()},
               {"models", site.node.models()},
               {"obstacle", or_null(site.obstacle)}});
  add_drains(view, snapshot);
  add_state(view);
  return view;
}

}  // namespace

Json capabilities_view(const Capabilities& capabilities) {
  Json view;
  for (const auto& [each, name] : capability_names)
    view[std::string(name)] = capabilities.has(each);
  return view;
}

Json status_view(const Caller& caller, const Snapshot& snapshot) {
  auto view = whole_view(snapshot, &caller);
  add_totals(view, snapshot);
  view["cluster"] = snapshot.node().can(Capability::multi_node);
  return view;
}

Json node_views(const Snapshot& snapshot, const std::optional<std::string>& name) {
  if (!snapshot.node().can(Capability::multi_node))
    return Json::array({whole_view(snapshot, nullptr)});
  const Tenancy tenancy(snapshot);
  auto views = Json::array();
  for (const auto& site : snapshot.sites()) {
    if (!name || lowercase(*name) == site.node.name)
      views.push_back(site_view(site, snapshot, tenancy));
  }
  return views;
}

void name_outside_users(Json& node) {
  for (auto& card : node["cards"]) {
    for (auto& process : card["outside_processes"]) {
      process["user"] = or_null(optional_at<std::uint32_t>(process, "uid"),
                                [](std::uint32_t uid) { return os::account_of(uid).name; });
    }
  }
}

}  // namespace tranche::api
