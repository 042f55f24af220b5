#include "store/documents.h"

#include <stdexcept>

#include "core/json.h"
#include "model/fleet/report.h"

namespace tranche::store {
namespace {

// Each `fields` lists a type's stored names once, for both directions.

/// Marks a field that format 6, the first to be released, lacks. An optional one or a list needs no
/// mark.
constexpr bool added = true;

// clang-format off
void fields(UnixIdentity& it, auto field) {
  field("uid", it.uid); field("gid", it.gid); field("groups", it.groups);
}
void fields(Request& request, auto field) {
  auto& [it, placement, policy] = request;
  field("gpus", it.gpus); field("gpu_bytes", it.gpu_memory); field("mig", it.mig);
  field("vgpu", it.vgpu); field("gpu_compute", it.gpu_compute); field("millicpus", it.cpus);
  field("strict_compute", it.strict_compute); field("bytes", it.memory); field("size", it.size);
  field("gpu_model", placement.gpu_model); field("terms", placement.constraints);
  field("takes_any_device", placement.takes_any_device); field("nodes", placement.nodes);
  field("time_limit_ms", policy.time_limit); field("grace_ms", policy.grace);
  field("priority", policy.priority); field("preemptible", policy.preemptible);
  field("requeue", policy.requeue); field("may_pause", policy.may_pause);
  field("retries", policy.retries, added);
}
void fields(Partition& it, auto field) {
  field("profile", it.profile); field("start", it.start); field("slots", it.slots);
  field("capabilities", it.capabilities); field("uuid", it.uuid);
}
void fields(Slice& it, auto field) {
  field("card", it.card); field("model", it.model); field("kind", it.kind);
  field("bytes", it.memory); field("milligpus", it.counts); field("partition", it.partition);
  field("compute", it.compute); field("vgpu", it.vgpu);
}
void fields(Grant& it, auto field) {
  field("slices", it.slices); field("millicpus", it.cpus); field("bytes", it.memory);
  field("node", it.node); field("dedicated", it.dedicated);
  field("spare_millicpus", it.spare_cpus, added);
  field("milligpus_beyond_slices", it.beyond_slices, added);
}
void fields(Backfill& it, auto field) {
  field("ahead_of", it.ahead_of); field("until", it.until);
  field("expected_end", it.expected_end);
}
void fields(Footprint& it, auto field) {
  field("host_bytes", it.on_host); field("gpu_bytes", it.on_cards);
  field("can_checkpoint", it.can_checkpoint);
  field("may_move", it.may_move, added); field("keeps_host", it.keeps_host, added);
}
void fields(Pause& it, auto field) {
  field("cause", it.cause); field("message", it.message); field("footprint", it.footprint);
  field("since", it.since); field("step", it.step); field("wants_back", it.wants_back);
  field("failure", it.failure); field("bytes", it.size);
}
void fields(ResourceUsage& it, auto field) {
  field("gpu_bytes", it.gpu_memory); field("gpu_ms", it.gpu_time); field("watched_ms", it.watched);
  field("bytes", it.memory); field("cpu_ms", it.cpu_time);
}
void fields(Attempt& it, auto field) {
  field("number", it.number); field("grant", it.grant); field("boot_id", it.boot_id);
  field("started_at", it.started_at); field("port", it.port); field("backfill", it.backfill);
  field("pause", it.pause); field("pause_steps", it.pause_steps);
  field("paused_ms", it.paused_for); field("resumed_at", it.resumed_at);
  field("pause_failure", it.pause_failure); field("is_bound", it.is_bound);
  field("pod_uid", it.pod_uid); field("usage", it.usage, added);
}
void fields(JobEvent& it, auto field) {
  field("kind", it.kind); field("message", it.message); field("at", it.at);
}
void fields(Hold& it, auto field) {
  field("by", it.by); field("is_imposed", it.is_imposed);
}
void fields(Subscription& it, auto field) {
  field("events", it.events); field("to", it.to);
}
void fields(PartFailure& it, auto field) {
  field("exit_code", it.exit_code); field("at", it.at);
  field("deserves_another", it.deserves_another);
}
void fields(Stop& it, auto field) {
  field("reason", it.reason); field("message", it.message); field("kill_at", it.kill_at);
  field("failure", it.failure);
}
void fields(Outcome& it, auto field) {
  field("reason", it.reason); field("message", it.message); field("exit_code", it.exit_code);
  field("at", it.at); field("kept_folder", it.kept_folder, added);
}
void fields(PastAttempt& it, auto field) {
  field("attempt", it.attempt); field("outcome", it.outcome);
}
void fields(JobRange& it, auto field) {
  field("first", it.first); field("last", it.last);
}
void fields(ArrayTask& it, auto field) {
  field("array", it.array); field("index", it.index); field("most_at_once", it.most_at_once);
}
void fields(JobPart& it, auto field) {
  field("first", it.first); field("rank", it.rank);
}
void fields(Dependency& it, auto field) {
  field("jobs", it.jobs); field("must_succeed", it.must_succeed);
}
void fields(Alert& it, auto field) {
  field("message", it.message); field("at", it.at);
}
void fields(Guest& it, auto field) {
  field("os", it.os); field("drivers", it.drivers); field("is_windows", it.is_windows);
  field("boots_by_uefi", it.boots_by_uefi); field("owner", it.owner); field("file", it.file);
  field("format", it.format); field("disk_bytes", it.disk);
}
void fields(Startup& it, auto field) {
  field("entrypoint", it.entrypoint); field("command", it.command); field("user", it.user);
}
void fields(Image& it, auto field) {
  field("id", it.id); field("reference", it.reference); field("digest", it.digest);
  field("layers", it.layers); field("environment", it.environment);
  field("directory", it.directory); field("glibc", it.glibc); field("bytes", it.size);
  field("pulled_at", it.pulled_at); field("guest", it.guest); field("startup", it.startup);
  field("is_private", it.is_private, added); field("holders", it.holders);
  field("project", it.project, added);
}
void fields(RegistryLogin& it, auto field) {
  field("holder", it.holder); field("registry", it.registry); field("username", it.username);
  field("password", it.password); field("created_at", it.created_at);
}
void fields(Volume& it, auto field) {
  field("source", it.source); field("target", it.target); field("read_only", it.read_only);
}
void fields(PublishedPort& it, auto field) {
  field("address", it.address); field("host_port", it.host_port); field("port", it.port);
  field("is_for_owner", it.is_for_owner, added);
}
void fields(NetworkLimits& it, auto field) {
  field("megabits", it.megabits); field("packets", it.packets); field("queues", it.queues);
}
void fields(ContainerSpec& it, auto field) {
  field("image", it.image); field("first_id", it.first_id); field("stands_in", it.stands_in);
  field("volumes", it.volumes); field("disk_bytes", it.disk); field("instance", it.instance);
  field("hostname", it.hostname); field("ports", it.ports); field("limits", it.limits);
  field("local_disks", it.local_disks); field("ssh_keys", it.ssh_keys);
  field("user_data", it.user_data); field("network_function", it.network_function);
  field("variables", it.variables); field("uses_entrypoint", it.uses_entrypoint, added);
  field("local_disks_node", it.local_disks_node, added);
}
void fields(Gang& it, auto field) {
  field("name", it.name); field("size", it.size); field("scope", it.scope);
}
void fields(StreamShape& it, auto field) {
  field("interactive", it.interactive); field("output_is_terminal", it.output_is_terminal);
  field("errors_are_terminal", it.errors_are_terminal); field("merged", it.merged);
  field("rows", it.rows); field("columns", it.columns); field("term", it.term);
}
/// A pod's gang is stored with it.
struct StoredPod : Pod { Gang gang; };
void fields(StoredPod& it, auto field) {
  field("namespace", it.space); field("name", it.name); field("uid", it.uid);
  field("claim", it.claim); field("group", it.gang.name); field("group_size", it.gang.size);
}
/// Every kind has the fields of all, and which of "claim" and "pod" is there says which it is.
void fields(Job& it, auto field) {
  auto& spec = it.spec;
  auto& status = it.status;
  auto batch = it.batch();
  auto claim = it.is_instance_run() ? std::optional(it.reserved_grant()) : std::nullopt;
  auto leaves_at = it.leaves_at();
  std::optional<StoredPod> pod;
  if (it.is_pod()) pod = {it.pod(), std::exchange(spec.gang, {}).value_or(Gang{})};
  field("id", it.id); field("name", spec.name); field("project", spec.project);
  field("user", spec.user); field("identity", spec.identity); field("command", spec.command);
  field("directory", spec.directory); field("home", spec.home); field("context", spec.context);
  field("attached", batch.attached); field("request", spec.request);
  field("submitted_at", spec.submitted_at); field("attempt", status.attempt);
  field("stop", status.stop); field("outcome", status.outcome); field("earlier", status.earlier);
  field("cleared_node", status.cleared_node); field("task", batch.task);
  field("after", batch.after); field("output", batch.output); field("alerts", status.alerts);
  field("ticket", status.ticket); field("enclosure", spec.container); field("claim", claim);
  field("pod", pod); field("gang", spec.gang); field("begin", batch.begin);
  field("notify", batch.notify, added); field("events", status.events); field("hold", status.hold);
  field("retried", status.retried, added); field("revived_at", status.revived_at);
  field("leaves_at", leaves_at); field("stream", batch.stream); field("part", batch.part);
  it.kind = std::move(batch);
  if (claim) it.kind = InstanceRun{std::move(*claim), leaves_at};
  if (pod) it.kind = Pod(*pod);
  if (pod && !pod->gang.name.empty()) spec.gang = {pod->gang.name, pod->gang.size, pod->space};
}
void fields(Member& it, auto field) {
  field("name", it.name); field("id", it.id); field("joined", it.joined); field("limit", it.limit);
  field("manages", it.manages); field("through", it.through); field("credits", it.credits);
  field("budget", it.budget);
}
void fields(FormerMember& it, auto field) {
  field("member", it.member); field("last_job", it.last_job);
}
void fields(RecentUse& it, auto field) {
  field("gpus", it.gpus); field("at", it.at);
}
void fields(Department& it, auto field) {
  field("name", it.name); field("quota", it.quota); field("limit", it.limit);
  field("weight", it.weight); field("created_at", it.created_at);
}
void fields(Budget& it, auto field) {
  field("milligpu_ms", it.hours); field("period", it.period);
}
void fields(Project& it, auto field) {
  field("name", it.name); field("quota", it.quota); field("limit", it.limit);
  field("model_limits", it.model_limits); field("members", it.members);
  field("weight", it.weight); field("priority", it.priority);
  field("department", it.department); field("default_time_ms", it.default_time);
  field("max_time_ms", it.max_time); field("closed", it.closed);
  field("created_at", it.created_at); field("recent_use", it.recent_use);
  field("idle_time_ms", it.idle_time); field("budget", it.budget); field("former", it.former);
  field("disk_quota_bytes", it.disk_quota); field("max_instance_time_ms", it.max_instance_time);
}
void fields(HardwareFault& it, auto field) {
  field("xid", it.xid); field("at", it.at); field("test_at", it.test_at);
}
void fields(Maintenance& it, auto field) {
  field("subject", it.subject); field("drained", it.drained); field("verdict", it.hardware_fault);
  field("strikes", it.strikes); field("last_strike", it.last_strike);
  field("heard_until", it.heard_until, added);
}
void fields(Origin& it, auto field) {
  field("person", it.person); field("token", it.token);
}
void fields(Person& it, auto field) {
  field("name", it.name); field("uid", it.uid); field("groups", it.groups);
  field("confirmed_at", it.confirmed_at); field("subject", it.subject);
  field("refresh_token", it.refresh_token);
}
void fields(Token& it, auto field) {
  field("id", it.id); field("hash", it.hash); field("user", it.user); field("uid", it.uid);
  field("administrator", it.administrator); field("created_at", it.created_at);
  field("origin", it.origin, added); field("expires_at", it.expires_at);
  field("last_used_at", it.last_used_at);
}
void fields(BrowserSession& it, auto field) {
  field("id", it.id); field("hash", it.hash); field("user", it.user); field("uid", it.uid);
  field("administrator", it.administrator); field("token", it.token);
  field("is_link", it.is_link); field("expires_at", it.expires_at);
  field("person", it.person, added);
}
void fields(Setting& it, auto field) {
  field("key", it.key); field("value", it.value);
}
void fields(AccessKey& it, auto field) {
  field("id", it.id); field("secret", it.secret); field("user", it.user); field("uid", it.uid);
  field("administrator", it.administrator); field("project", it.project);
  field("created_at", it.created_at); field("origin", it.origin, added);
}
void fields(GpuLimits& it, auto field) {
  field("most_vcpus", it.most_vcpus); field("most_bytes", it.most_memory);
  field("generations", it.generations);
}
void fields(GpuSpec& it, auto field) {
  field("model", it.model); field("bytes", it.memory); field("mig", it.mig);
  field("limits", it.limits); field("vgpu", it.vgpu);
}
void fields(GuestRules& it, auto field) {
  field("operating_systems", it.operating_systems); field("least_disk_bytes", it.least_disk);
  field("advised_disk_bytes", it.advised_disk); field("driver", it.driver);
  field("has_sriov", it.has_sriov); field("always_tells_of_driver", it.always_tells_of_driver);
  field("driver_notes", it.driver_notes);
}
void fields(Size& it, auto field) {
  field("name", it.name); field("style", it.style); field("vcpus", it.vcpus);
  field("bytes", it.memory); field("generation", it.generation); field("gpus", it.gpus);
  field("gpu", it.gpu); field("needs_nvlink", it.needs_nvlink); field("resizable", it.resizable);
  field("network", it.network); field("local_disks", it.local_disks);
  field("local_disk_bytes", it.local_disk_size); field("guest", it.guest);
}
void fields(FlexibleGpu& it, auto field) {
  field("id", it.id); field("project", it.project); field("user", it.user);
  field("identity", it.identity); field("model", it.model); field("kind", it.kind);
  field("bytes", it.memory); field("profile", it.profile); field("milligpus", it.counts);
  field("limits", it.limits); field("generation", it.generation); field("zone", it.zone);
  field("state", it.state); field("instance", it.instance); field("card", it.card);
  field("delete_with_instance", it.delete_with_instance); field("tags", it.tags);
  field("created_at", it.created_at); field("ordered_as", it.ordered_as);
}
void fields(DiskTask& it, auto field) {
  field("kind", it.kind); field("snapshot", it.snapshot); field("disk_bytes", it.disk);
  field("not_before", it.not_before);
}
void fields(DiskSnapshot& it, auto field) {
  field("disk_bytes", it.disk); field("created_at", it.created_at);
}
void fields(Error& it, auto field) {
  field("code", it.code); field("message", it.message);
}
void fields(VmOptions& it, auto field) {
  field("performance", it.performance); field("on_stop", it.on_stop);
  field("client_token", it.client_token); field("request_hash", it.request_hash);
  field("reservation", it.reservation); field("launch_number", it.launch_number);
  field("on_power_off", it.on_power_off); field("key_pair", it.key_pair, added);
}
void fields(Instance& it, auto field) {
  field("id", it.id); field("name", it.name); field("project", it.project); field("user", it.user);
  field("identity", it.identity); field("home", it.home); field("command", it.command);
  field("size", it.size); field("zone", it.zone); field("dedicated", it.dedicated);
  field("enclosure", it.container); field("state", it.state); field("run", it.run);
  field("last_run", it.last_run); field("sequel", it.next_action); field("next_size", it.next_size);
  field("chore", it.disk_task); field("trouble", it.trouble); field("snapshots", it.snapshots);
  field("protected", it.is_protected); field("tags", it.tags); field("vm", it.vm);
  field("created_at", it.created_at); field("changed_at", it.changed_at);
  field("context", it.context, added); field("lacks_disks", it.lacks_disks, added);
  field("gives_up_gpus", it.gives_up_gpus, added); field("gpus_since", it.gpus_since, added);
}
void fields(Price& it, auto field) {
  field("subject", it.subject); field("from", it.from); field("per_hour", it.per_hour);
  field("reserved_per_hour", it.reserved_per_hour);
}
void fields(Rate& it, auto field) {
  field("project", it.project); field("user", it.user); field("model", it.model);
  field("milligpus", it.counts); field("use", it.use); field("size", it.size);
  field("parts", it.parts); field("instance", it.instance, added);
  field("millicpus", it.cpus, added); field("bytes", it.memory, added);
  field("disk_bytes", it.disk, added); field("nodes", it.nodes, added);
}
void fields(Measured& it, auto field) {
  field("used", it.used); field("busy", it.busy); field("timed", it.timed);
  field("memory", it.memory);
}
void fields(OpenCharge& it, auto field) {
  field("holder", it.holder); field("terms", it.rate); field("boot_id", it.boot_id);
  field("since", it.since); field("uptime_ms", it.uptime); field("seen_ms", it.seen_for);
  field("carry", it.carry); field("measured", it.measured);
}
void fields(Balance& it, auto field) {
  field("project", it.project); field("balance", it.credits); field("by_day", it.by_day);
  field("imported", it.imported); field("warned", it.warned);
}
void fields(Notice& it, auto field) {
  field("id", it.id); field("project", it.project); field("event", it.event);
  field("message", it.message); field("left_ms", it.left); field("at", it.at);
}
void fields(Spending& it, auto field) {
  field("project", it.project); field("user", it.user); field("identity", it.identity);
  field("credits", it.credits); field("by_day", it.by_day);
}
void fields(KeyPair& it, auto field) {
  field("id", it.id); field("name", it.name); field("public_key", it.public_key);
  field("tags", it.tags);
}
void fields(UserRecord& it, auto field) {
  field("name", it.name); field("uid", it.uid); field("notify", it.notify);
  field("is_removed", it.is_removed); field("key_pairs", it.key_pairs);
}
void fields(Notification& it, auto field) {
  field("id", it.id); field("user", it.user); field("to", it.to); field("event", it.event);
  field("job", it.job); field("project", it.project); field("state", it.state);
  field("subject", it.subject); field("text", it.text); field("at", it.at);
}
void fields(Window& it, auto field) {
  field("name", it.name); field("project", it.project); field("start", it.start);
  field("duration_ms", it.duration); field("is_weekly", it.is_weekly); field("zone", it.zone);
  field("gpus", it.gpus); field("gpu_model", it.gpu_model); field("node", it.node);
  field("card", it.card); field("reason", it.reason); field("cards", it.cards);
  field("created_by", it.created_by); field("created_at", it.created_at);
}
void fields(AuditRecord& it, auto field) {
  field("user", it.user); field("action", it.action); field("target", it.target);
  field("details", it.details); field("changed", it.changed); field("at", it.at);
  field("fingerprint", it.fingerprint, added);
}
void fields(Accelerator& it, auto field) {
  field("model", it.model); field("count", it.count); field("layout", it.layout);
}
void fields(Membership& it, auto field) {
  field("accelerator", it.accelerator); field("since", it.since); field("leaving", it.leaving);
  field("provisioned", it.provisioned);
}
void fields(Pool& it, auto field) {
  field("name", it.name); field("accelerator", it.accelerator); field("size", it.size);
  field("least", it.least); field("most", it.most); field("zone", it.zone);
  field("machine_type", it.machine_type); field("automatic", it.automatic);
  field("deleted", it.deleted); field("created_at", it.created_at); field("nodes", it.nodes);
  field("ordered", it.ordered); field("unreleased", it.unreleased); field("trouble", it.trouble);
}
void fields(ClaimOrder& it, auto field) {
  field("namespace", it.space); field("pod", it.pod); field("claim", it.claim);
  field("slices", it.slices); field("pod_uid", it.pod_uid); field("is_paused", it.is_paused, added);
}
void fields(FreezeOrder& it, auto field) {
  field("pod_uid", it.pod_uid); field("container", it.container); field("pausing", it.pausing);
  field("is_ending", it.is_ending); field("ports", it.ports);
}
void fields(Contender& it, auto field) {
  field("attempt", it.attempt); field("weight", it.weight); field("strict", it.strict);
  field("may_be_held", it.may_be_held);
}
void fields(PauseReport& it, auto field) {
  field("step", it.step); field("kind", it.end.kind); field("why", it.end.why);
  field("bytes", it.memory); field("has_visitor", it.has_visitor);
}
void fields(Orders& it, auto field) {
  field("layout", it.layout); field("cards", it.cards); field("closed", it.closed);
  field("claims", it.claims); field("erasures", it.erasures, added);
  field("freezes", it.freezes, added); field("paced", it.paced, added);
  field("pause_timeout_ms", it.pause_timeout, added);
}
void fields(VolumeOrder& it, auto field) {
  field("kind", it.kind); field("path", it.path); field("user", it.user);
  field("instance", it.instance); field("attempt", it.attempt); field("project", it.project);
  field("limits", it.limits); field("pod_uid", it.pod_uid);
}
void fields(KeptRecord& it, auto field) {
  field("project", it.project); field("pod_uid", it.pod_uid);
  field("working_folder", it.working_folder); field("pid", it.pid); field("path", it.path);
  field("bytes", it.size); field("ended_at", it.ended_at);
}
void fields(LocalDisk& it, auto field) {
  field("path", it.path); field("bytes", it.size);
}
void fields(Card& it, auto field) {
  field("uuid", it.uuid); field("minor", it.minor); field("model", it.model);
  field("product", it.product); field("bytes", it.memory); field("usable_bytes", it.usable_memory);
  field("pci_bus_id", it.pci_bus_id); field("numa_node", it.numa_node); field("links", it.links);
}
void fields(Node& it, auto field) {
  field("cards", it.cards); field("driver_version", it.driver_version);
  field("cuda_version", it.cuda_version);
}
void fields(MigProfile& it, auto field) {
  field("name", it.name); field("id", it.id); field("compute_units", it.compute_units);
  field("memory_units", it.memory_units); field("bytes", it.memory); field("starts", it.starts);
  field("most_at_once", it.most_at_once);
}
void fields(GpuProcess& it, auto field) {
  field("pid", it.pid); field("bytes", it.memory); field("managed_bytes", it.managed);
  field("pod", it.attempt); field("program", it.program); field("instance", it.instance);
  field("percent", it.mean_percent);
}
void fields(PartitionSample& it, auto field) {
  field("partition", it.partition); field("instance", it.instance);
  field("percent", it.utilization_percent);
}
void fields(CardSample& it, auto field) {
  field("fault", it.fault); field("is_broken", it.is_broken); field("used_bytes", it.used);
  field("percent", it.utilization_percent); field("processes", it.processes);
  field("times_processes", it.times_processes); field("partitions", it.partitions);
  field("cut_error", it.cut_error); field("mean_percent", it.mean_percent);
  field("mean_by_pod", it.mean_by_attempt);
}
void fields(CardReport& it, auto field) {
  field("card", it.card); field("in_mig_mode", it.in_mig_mode); field("profiles", it.profiles);
  field("compute_units", it.compute_units); field("memory_units", it.memory_units);
  field("sample", it.sample); field("outside_bytes", it.outside);
  field("outside_slots", it.outside_slots); field("holders", it.holders);
  field("xid", it.xid);
}
void fields(Report& it, auto field) {
  field("every_ms", it.every); field("driver_version", it.driver_version);
  field("cuda_version", it.cuda_version); field("simulated", it.simulated);
  field("may_change_mig_mode", it.may_change_mig_mode); field("reads_cdi", it.reads_cdi);
  field("obstacle", it.obstacle); field("layout", it.layout); field("devices", it.devices);
  field("open_devices", it.open_devices); field("cards", it.cards); field("ready", it.ready);
  field("overuses", it.overuses); field("usage", it.usage, added); field("ended", it.ended);
  field("local_disks", it.local_disks); field("erased", it.erased);
  field("kept_folders", it.kept_folders, added); field("kept_bytes", it.kept_bytes, added);
  field("pauses", it.pauses, added);
}
// clang-format on

template <typename T>
concept Record = requires(T& value) { fields(value, [](const char*, auto&, bool = false) {}); };

constexpr const auto& names_of(SliceKind /*tag*/) {
  return slice_kind_names;
}
constexpr const auto& names_of(EndReason /*tag*/) {
  return end_reason_names;
}
constexpr const auto& names_of(Pause::Cause /*tag*/) {
  return pause_cause_names;
}
constexpr const auto& names_of(Pause::Step /*tag*/) {
  return pause_step_names;
}

constexpr const auto& names_of(PauseEnd::Kind /*tag*/) {
  return pause_end_names;
}
constexpr const auto& names_of(SizeStyle /*tag*/) {
  return size_style_names;
}
constexpr const auto& names_of(GpuState /*tag*/) {
  return gpu_state_names;
}
constexpr const auto& names_of(InstanceState /*tag*/) {
  return instance_state_names;
}
constexpr const auto& names_of(NextAction /*tag*/) {
  return next_action_names;
}
constexpr const auto& names_of(DiskTask::Kind /*tag*/) {
  return disk_task_names;
}
constexpr const auto& names_of(VolumeOrder::Kind /*tag*/) {
  return volume_kind_names;
}
constexpr const auto& names_of(Period /*tag*/) {
  return period_names;
}
constexpr const auto& names_of(Rate::Use /*tag*/) {
  return use_names;
}
constexpr const auto& names_of(NotifyEvent /*tag*/) {
  return notify_event_names;
}
constexpr const auto& names_of(Link /*tag*/) {
  return link_names;
}
constexpr const auto& names_of(Code /*tag*/) {
  return code_names;
}

template <typename T>
concept Named = requires(T value) { names_of(value); };

template <typename T, template <typename...> typename Template>
constexpr bool is_a = false;
template <template <typename...> typename Template, typename... Arguments>
constexpr bool is_a<Template<Arguments...>, Template> = true;

template <typename T>
Json encode(T& value) {
  if constexpr (Record<T>) {
    Json object;
    fields(value, [&](const char* name, auto& field, bool /*is_added*/ = false) {
      object[name] = encode(field);
    });
    return object;
  } else if constexpr (Named<T>) {
    return name_in(names_of(value), value);
  } else if constexpr (std::is_same_v<T, Command>) {
    return value.is_cut() ? Json{{"first_words", value.words()}} : Json(value.words());
  } else if constexpr (is_a<T, std::optional>) {
    return value ? encode(*value) : Json();
  } else if constexpr (is_a<T, std::vector>) {
    auto array = Json::array();
    for (auto& element : value) array.push_back(encode(element));
    return array;
  } else if constexpr (is_a<T, std::map>) {
    auto object = Json::object();
    for (auto& [key, element] : value) object[key] = encode(element);
    return object;
  } else if constexpr (is_a<T, Quantity>) {
    return value.count;
  } else if constexpr (std::is_same_v<T, Duration>) {
    return value.count();
  } else if constexpr (std::is_same_v<T, Time>) {
    return value.time_since_epoch().count();
  } else {
    return value;
  }
}

void decode(const Json& json, Command& command) {
  const auto& words = json.is_object() ? json.at("first_words") : json;
  command = {words.get<std::vector<std::string>>(), json.is_object()};
}

template <typename T>
void decode(const Json& json, T& value) {
  if constexpr (Record<T>) {
    fields(value, [&](const char* name, auto& field, bool is_added = false) {
      static const Json absent;
      const auto stored = json.find(name);
      if (stored != json.end() || !is_added) decode(stored != json.end() ? *stored : absent, field);
    });
  } else if constexpr (Named<T>) {
    const auto named = value_in(names_of(value), json.get<std::string>());
    if (!named) throw std::out_of_range("unknown name " + to_text(json));
    value = *named;
  } else if constexpr (is_a<T, std::optional>) {
    if (!json.is_null()) decode(json, value.emplace());
  } else if constexpr (is_a<T, std::vector>) {
    for (const auto& element : json) decode(element, value.emplace_back());
  } else if constexpr (is_a<T, std::map>) {
    for (const auto& [key, element] : json.items()) decode(element, value[key]);
  } else if constexpr (is_a<T, Quantity>) {
    json.get_to(value.count);
  } else if constexpr (std::is_same_v<T, Duration> || std::is_same_v<T, Time>) {
    value = T(Duration(json.get<std::int64_t>()));
  } else {
    json.get_to(value);
  }
}

}  // namespace

template <typename Row>
std::string to_document(const Row& row) {
  auto copy = row;
  return to_text(encode(copy));
}

template <typename Row>
Result<Row> from_document(std::string_view document) {
  try {
    Row row;
    decode(parse_json(document), row);
    return row;
  } catch (const std::exception& error) {
    return fail(Code::internal, "a row is damaged ({})", error.what());
  }
}

// NOLINTNEXTLINE(*-macro-*): nothing else can instantiate a template for other files.
#define DOCUMENT(Row)                           \
  template std::string to_document(const Row&); \
  template Result<Row> from_document(std::string_view);
// clang-format off
DOCUMENT(Job) DOCUMENT(Project) DOCUMENT(Department) DOCUMENT(Maintenance)
DOCUMENT(Token) DOCUMENT(BrowserSession) DOCUMENT(Setting) DOCUMENT(AccessKey)
DOCUMENT(FlexibleGpu) DOCUMENT(Instance) DOCUMENT(Image) DOCUMENT(Price)
DOCUMENT(OpenCharge) DOCUMENT(Balance) DOCUMENT(Notice) DOCUMENT(AuditRecord)
DOCUMENT(Pool) DOCUMENT(Orders) DOCUMENT(Report) DOCUMENT(Node)
DOCUMENT(Person) DOCUMENT(RegistryLogin) DOCUMENT(Command) DOCUMENT(Window)
DOCUMENT(UserRecord) DOCUMENT(Spending) DOCUMENT(Notification) DOCUMENT(VolumeOrder)
DOCUMENT(KeptRecord)
// clang-format on

}  // namespace tranche::store
