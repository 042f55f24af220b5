#include <algorithm>

#include "api/bodies/orders.h"
#include "api/routes/pauses.h"
#include "api/views/numbers.h"
#include "api/views/views.h"
#include "billing/prices.h"
#include "control/auth/access.h"
#include "control/billing/costs.h"
#include "control/billing/quotes.h"
#include "control/instances/disk_commands.h"
#include "control/instances/instance_lookup.h"
#include "control/instances/resize.h"
#include "control/instances/vms.h"
#include "control/round/carry_out.h"
#include "core/text.h"
#include "os/clock.h"

namespace tranche::api {
namespace {

using namespace std::chrono_literals;
using control::Draft;
using control::Snapshot;

const char* open_to(const PublishedPort& port) {
  if (port.is_for_owner) return "owner";
  return port.address.starts_with("127.") ? "server" : "network";
}

void add_container(Json& view, const Instance& instance, bool is_on_cluster) {
  const auto& container = instance.container;
  view.update({{"runtime", instance.runtime()},
               {"image", or_null(container.image, &Image::reference)},
               {"disk_mib", container.image ? Json(in_mib(container.disk)) : Json()},
               {"local_disks", container.local_disks.size()},
               {"ports", Json::array()},
               {"volumes", Json::array()},
               {"env_names", Json::array()},
               {"snapshots", Json::array()}});
  // Their values may be secrets, and all of a project's members see an instance.
  for (const auto& each : container.variables)
    view["env_names"].push_back(each.substr(0, each.find('=')));
  view["ssh_user"] = instance.user;
  if (container.stands_in) view["ssh_user"] = std::to_string(container.first_id);
  // On a cluster, one with volumes runs as its owner.
  if (container.image && (!is_on_cluster || container.volumes.empty())) view["ssh_user"] = "root";
  if (instance.is_vm() && container.guest()->is_windows) view["ssh_user"] = "Admin";
  for (const auto& each : container.ports) {
    view["ports"].push_back({{"address", each.address},
                             {"host_port", each.host_port},
                             {"port", each.port},
                             {"open_to", open_to(each)},
                             {"is_on_cluster", is_on_cluster}});
  }
  for (const auto& each : container.volumes) {
    view["volumes"].push_back(
        {{"source", each.source}, {"target", each.target}, {"read_only", each.read_only}});
  }
  for (const auto& [name, each] : instance.snapshots) {
    view["snapshots"].push_back({{"name", name},
                                 {"disk_mib", in_mib(each.disk)},
                                 {"created_at", to_text(each.created_at)}});
  }
}

Json warnings_about(const Instance& instance, std::span<const FlexibleGpu> gpus, const Node& node) {
  auto warnings = Json::array();
  if (instance.is_deleted()) return warnings;
  if (std::ssize(gpus) < instance.size.gpus && !instance.gives_up_gpus) {
    warnings.push_back(
        fmt::format("size {} has {}, and it has {}. To get the rest, resize it to that size again.",
                    instance.size.name,
                    counted(static_cast<std::size_t>(instance.size.gpus), "GPU"), gpus.size()));
  }
  for (const auto& gpu : gpus) {
    if (gpu.state != GpuState::attaching && gpu.state != GpuState::detaching) continue;
    warnings.push_back(
        fmt::format("{} is {} until it has stopped.", gpu.id, name_in(gpu_state_names, gpu.state)));
  }
  for (const auto& port : instance.container.ports) {
    if (port.is_for_owner) continue;
    warnings.push_back(fmt::format(
        "port {}:{} is open to {}. With no address, --publish admits only its owner.", port.address,
        port.host_port,
        port.address.starts_with("127.") ? "every user of the server"
                                         : "everybody who can reach the server over the network"));
  }
  if (!instance.container.local_disks.empty()) {
    warnings.push_back(fmt::format(
        "its local disks, {}, are for temporary data: they are erased when it is deleted.",
        instance.is_vm() ? "with the serial numbers local-0 and on" : "under /run/local-disks"));
  }
  for (const auto& note : control::notes_on_vm(instance, gpus, node)) warnings.push_back(note);
  return warnings;
}

/// Null unless it is running or suspended.
const Job* run_in(const State& state, const Instance& instance) {
  if (instance.state != InstanceState::running || !instance.run) return nullptr;
  return &state.jobs.at(*instance.run);
}

bool has_settled(const State& state, const Instance& instance) {
  const auto* run = run_in(state, instance);
  return instance.is_settled() && (run == nullptr || !run->is_changing_over());
}

/// An instance is suspended when its run is.
void add_run(Json& view, const Job& run, const Snapshot& snapshot) {
  view.update({{"state", name_in(job_state_names, run.state())},
               {"devices", devices_view(run, snapshot)},
               {"can_pause", can_pause(run, snapshot)},
               {"pause", pause_view(run)}});
  auto& warnings = view["warnings"];
  const auto notice = notice_for(run, snapshot, os::now());
  if (!notice.empty()) warnings.push_back(notice);
  for (const auto& alert : run.status.alerts)
    warnings.push_back(fmt::format("at {}, {}", to_text(alert.at), alert.message));
  if (const auto ending = notice_of_stop(run, snapshot); ending && *ending != notice)
    warnings.push_back(*ending);
  if (run.status.attempt && !run.status.attempt->pause_failure.empty())
    warnings.push_back("it could not be paused: " + run.status.attempt->pause_failure);
}

Json instance_view(const Instance& instance, const Snapshot& snapshot) {
  const auto gpus = snapshot.state().gpus_of(instance);
  const auto now = os::now();
  Json view{{"id", instance.id},
            {"name", instance.name},
            {"project", instance.project},
            {"user", instance.user},
            {"size", instance.size.name},
            {"vcpus", instance.size.vcpus},
            {"memory_mib", in_mib(instance.size.memory)},
            {"state", name_in(instance_state_names, instance.state)},
            {"settled", has_settled(snapshot.state(), instance)},
            {"devices", Json::array()},
            {"can_pause", false},
            {"pause", nullptr},
            {"error", instance.trouble ? error_document(*instance.trouble)["error"] : Json()},
            {"warnings", warnings_about(instance, gpus, snapshot.node())},
            {"gpus", Json::array()},
            {"zone", instance.zone},
            {"dedicated", instance.dedicated},
            {"protected", instance.is_protected},
            {"lacks_disks", instance.lacks_disks},
            {"command", instance.command},
            {"job", or_null(instance.last_run, [](JobId id) { return to_text(id); })},
            {"cost", or_null(control::cost_of(instance, snapshot, now), exact)},
            {"present_credits_per_hour", exact(billing::rate_now(instance, snapshot.state(), now))},
            {"tags", instance.tags},
            {"created_at", to_text(instance.created_at)},
            {"simulated", snapshot.node().simulated}};
  for (const auto& gpu : gpus) view["gpus"].push_back(gpu.id);
  add_rates(view, gpus, snapshot.state(), &instance);
  add_container(view, instance, snapshot.node().can(Capability::multi_node));
  if (const auto* run = run_in(snapshot.state(), instance)) add_run(view, *run, snapshot);
  return view;
}

Result<http::Response> present_instance(const Call& call, const std::string& name,
                                        unsigned status = 200) {
  const auto snapshot = call.snapshot();
  const auto instance = TRY(control::find_instance(call.caller, snapshot->state(), name));
  auto view = instance_view(instance, *snapshot);
  if (instance.state == InstanceState::running && instance.run) {
    const auto said =
        call.sessions().streams().messages_of(snapshot->state().jobs.at(*instance.run));
    if (!said.empty())
      view["warnings"].push_back(
          fmt::format("{} See what it wrote: tranche instance logs {}", said, instance.name));
  }
  return json_response(view, status);
}

/// `command` is given a draft and the id of the instance in the path.
Result<http::Response> change_instance(
    const Call& call, const std::function<Result<>(Draft&, const std::string&)>& command) {
  return present_instance(
      call, TRY(control::carry_out(
                *call.backend->service, call.audit, [&](Draft& draft) -> Result<std::string> {
                  auto id =
                      TRY(control::find_instance(call.caller, draft.state(), call.names.at(0))).id;
                  control::forget_trouble(draft, id);
                  TRY(command(draft, id));
                  return id;
                })));
}

Result<http::Response> create(const Call& call) {
  const auto order = TRY(instance_order_in(call));
  if (order.instance.size.gpus > 0) call.backend->look_at_cards();
  const auto id = TRY(control::carry_out(*call.backend->service, call.audit, [&](Draft& draft) {
    return control::create_instance(draft, call.caller, order);
  }));
  return present_instance(call, id, 201);
}

Result<http::Response> preview(const Call& asked) {
  auto call = asked;
  call.is_rehearsal = true;
  const auto order = TRY(instance_order_in(call));
  if (call.body.contains("home")) TRY(check_folder(call, "home", order.instance.home));
  const auto snapshot = call.snapshot();
  const auto input = snapshot->scheduler_input(os::now());
  Draft draft(input);
  const auto id = TRY(control::create_instance(draft, call.caller, order));
  const auto& made = draft.state().instances.at(id);
  return json_response(
      preview_view(made.project, control::request_for(made.size), {}, *snapshot, input.now));
}

Result<http::Response> list_instances(const Call& call) {
  const auto project = call.parameter("project");
  const auto snapshot = call.snapshot();
  const auto& state = snapshot->state();
  if (project) TRY(control::project_for(call.caller, state, *project));
  std::vector<const Instance*> found;
  for (const auto& [id, instance] : state.instances) {
    if (control::may_see(call.caller, state, instance) &&
        project.value_or(instance.project) == instance.project &&
        (instance.state != InstanceState::terminated || call.parameter("all") == "true")) {
      found.push_back(&instance);
    }
  }
  std::ranges::stable_sort(found, {}, &Instance::created_at);
  auto views = Json::array();
  for (const auto* instance : found) views.push_back(instance_view(*instance, *snapshot));
  return json_response(views);
}

Result<http::Response> get_instance(const Call& call) {
  return present_instance(call, call.names.at(0));
}

Result<> hold_until_settled(const Call& call, std::function<void()> resume) {
  const auto timeout =
      TRY(about("timeout", parse_duration(call.parameter("timeout").value_or("30s"))));
  const auto id =
      TRY(control::find_instance(call.caller, call.snapshot()->state(), call.names.at(0))).id;
  call.backend->service->when(
      [id](const State& state) {
        const auto found = state.instances.find(id);
        return found == state.instances.end() || has_settled(state, found->second);
      },
      std::min<Duration>(timeout, 60s), std::move(resume));
  return {};
}

Result<http::Response> update_instance(const Call& call) {
  const auto edit = TRY(instance_edit_in(call));
  return change_instance(call, [&](Draft& draft, const std::string& id) -> Result<> {
    TRY(control::edit_instance(draft, call.caller, id, edit));
    if (!call.body.contains("disk")) return {};
    TRY(call.needs(Capability::growing_disks));
    return control::grow_disk(draft, call.caller, id,
                              TRY(about("disk", parse_size(call.body["disk"].get<std::string>()))));
  });
}

Result<http::Response> start(const Call& call) {
  call.backend->look_at_cards();
  return change_instance(call, [&](Draft& draft, const std::string& id) {
    return control::start_instance(draft, call.caller, id);
  });
}

Result<http::Response> stop(const Call& call) {
  return change_instance(call, [&](Draft& draft, const std::string& id) {
    return control::stop_instance(draft, call.caller, id, call.parameter("now") == "true");
  });
}

Result<http::Response> reboot(const Call& call) {
  return change_instance(call, [&](Draft& draft, const std::string& id) {
    return control::reboot_instance(draft, call.caller, id);
  });
}

template <auto Command>
Result<http::Response> pause_instance(const Call& call) {
  const auto run =
      TRY(Command(call, [&](const Snapshot& snapshot, const char* action) -> Result<Job> {
        const auto& state = snapshot.state();
        return control::run_of(
            TRY(control::instance_to_halt(call.caller, state, call.names.at(0), action)), state);
      }));
  return present_instance(call, std::string(run.instance()));
}

Result<http::Response> reset_disks(const Call& call) {
  return change_instance(call, [&](Draft& draft, const std::string& id) {
    return control::reset_disks(draft, call.caller, id);
  });
}

Result<http::Response> remove(const Call& call) {
  return change_instance(call, [&](Draft& draft, const std::string& id) {
    return control::delete_instance(draft, call.caller, id);
  });
}

Result<http::Response> resize(const Call& call) {
  const auto size = TRY(size_named(call, call.body["size"]));
  call.backend->look_at_cards();
  return change_instance(call, [&](Draft& draft, const std::string& id) {
    return control::resize_instance(draft, call.caller, id, size,
                                    call.body.value("restart", false));
  });
}

template <DiskTask::Kind Kind>
Result<http::Response> change_snapshots(const Call& call) {
  TRY(call.needs(Capability::snapshots));
  return change_instance(call, [&](Draft& draft, const std::string& id) {
    return control::order_snapshot(draft, call.caller, id, Kind, call.names.at(1));
  });
}

}  // namespace

std::vector<Route> instance_routes() {
  return {
      {"createInstance", create, hold_for_image_of<Work::instance>},
      {"previewInstance", preview},
      {"listInstances", list_instances},
      {"getInstance", get_instance},
      {"waitForInstance", get_instance, hold_until_settled},
      {"updateInstance", update_instance},
      {"startInstance", start},
      {"stopInstance", stop},
      {"rebootInstance", reboot},
      {"suspendInstance", pause_instance<suspend>},
      {"resumeInstance", pause_instance<resume>},
      {"deleteInstance", remove},
      {"resetDisks", reset_disks},
      {"resizeInstance", resize},
      {"saveSnapshot", change_snapshots<DiskTask::Kind::save>},
      {"restoreSnapshot", change_snapshots<DiskTask::Kind::restore>},
      {"deleteSnapshot", change_snapshots<DiskTask::Kind::discard>},
  };
}

}  // namespace tranche::api
