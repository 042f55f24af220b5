#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/names.h"
#include "core/quantity.h"
#include "model/fleet/node.h"
#include "model/jobs/command.h"
#include "model/jobs/container_spec.h"
#include "model/jobs/grant.h"
#include "model/jobs/request.h"
#include "model/jobs/resource_usage.h"
#include "model/jobs/stream_shape.h"
#include "model/projects/notifications.h"
#include "model/projects/people.h"

namespace tranche {

/// Counts up from 1, so it is also the order of the queue.
enum class JobId : std::int64_t {};

/// "job-12".
std::string to_text(JobId id);
/// Takes "job-12" and "12".
std::optional<JobId> parse_job_id(std::string_view text);

/// Of "job-12.1". Absent for anything else, such as a flexible GPU's id.
std::optional<JobId> job_of_attempt(std::string_view attempt_id);

/// "array-12", where job-12 is the array's first task.
std::string array_id(JobId first);
std::optional<JobId> parse_array_id(std::string_view text);

/// The terms on which a job started before its turn.
struct Backfill {
  JobId ahead_of{};
  /// When that job is due, and so this one must be gone.
  Time until;
  /// Present if it was let in for how long its like have taken, and not for its time limit. From
  /// then on it is paused for an earlier job that could start in its place.
  std::optional<Time> expected_end;
};

/// What a job holds in memory, as measured.
struct Footprint {
  Bytes on_host;
  Bytes on_cards;
  /// Whether the driver may be asked to move it. If not, it has nothing on its cards.
  bool can_checkpoint = true;
  /// Whether its pause leaves a record of the cards that it was on, which a move needs.
  bool may_move = false;
  /// Whether its CPUs and memory stay taken meanwhile, as Kubernetes has it for a pod's.
  bool keeps_host = false;
};

/// A job's time off its GPUs. Each step is committed before it is begun, and is safe to do again.
struct Pause {
  enum class Cause : std::uint8_t { asked, preempted, idle, unfunded };
  /// It holds its slices in all but `paused`.
  enum class Step : std::uint8_t { pausing, paused, resuming };

  Cause cause = Cause::asked;
  std::string message;
  Footprint footprint;
  Time since;
  Step step = Step::pausing;
  /// Whether it resumes as soon as it can.
  bool wants_back = false;
  /// Why it is resuming before it was ever paused. Empty if it is not.
  std::string failure;

  /// The host memory that it has while it is paused: an estimate until then.
  Bytes size;
};

inline constexpr Names<Pause::Cause, 4> pause_cause_names{{
    {Pause::Cause::asked, "asked"},
    {Pause::Cause::preempted, "preempted"},
    {Pause::Cause::idle, "idle"},
    {Pause::Cause::unfunded, "unfunded"},
}};

inline constexpr Names<Pause::Step, 3> pause_step_names{{
    {Pause::Step::pausing, "pausing"},
    {Pause::Step::paused, "paused"},
    {Pause::Step::resuming, "resuming"},
}};

/// How a step of pausing or resuming ended.
struct PauseEnd {
  /// After `undone` the job runs as it did before it was to be paused. After `stuck` it is in no
  /// state to go on.
  enum class Kind : std::uint8_t { done, undone, stuck };

  Kind kind = Kind::done;
  /// One line, unless it is `done`.
  std::string why;
};

/// One start of a job. It is committed before its sandbox is made, and runs at most once.
struct Attempt {
  int number = 1;
  Grant grant;
  /// Tells a sandbox that was never made from one that a reboot took away.
  std::string boot_id;
  Time started_at;
  /// Free when it started, and given to no other running job. 0 if there was none.
  int port = 0;
  std::optional<Backfill> backfill;

  std::optional<Pause> pause;
  /// How many times it has begun to pause or to resume, which numbers each such step.
  int pause_steps = 0;
  /// In the pauses that are over.
  Duration paused_for{};
  /// When it was last given its slices back.
  std::optional<Time> resumed_at;
  /// Why the last attempt to pause it failed. Empty if that did not.
  std::string pause_failure;

  /// On a cluster: false until Kubernetes has given its pod a node. It costs nothing until then.
  bool is_bound = true;
  /// Tells a pod that is still to be made from one that has been deleted.
  std::string pod_uid;
  ResourceUsage usage;

  [[nodiscard]] Time held_since() const { return resumed_at.value_or(started_at); }
  /// What has counted against its time limit.
  [[nodiscard]] Duration run_time(Time now) const;
  /// The host memory that it counts for.
  [[nodiscard]] Bytes host_memory() const;
};

enum class EndReason : std::uint8_t {
  exited,
  cancelled,
  caller_gone,
  time_limit,
  gpu_memory_exceeded,
  out_of_memory,
  start_failed,
  lost,
  preempted,
  dependency_failed,
  pause_failed,
  unfunded,
  disk_full,
  requeued,
};

inline constexpr Names<EndReason, 14> end_reason_names{{
    {EndReason::exited, "exited"},
    {EndReason::cancelled, "cancelled"},
    {EndReason::caller_gone, "caller-gone"},
    {EndReason::time_limit, "time-limit"},
    {EndReason::gpu_memory_exceeded, "gpu-memory-exceeded"},
    {EndReason::out_of_memory, "out-of-memory"},
    {EndReason::start_failed, "start-failed"},
    {EndReason::lost, "lost"},
    {EndReason::preempted, "preempted"},
    {EndReason::dependency_failed, "dependency-failed"},
    {EndReason::pause_failed, "pause-failed"},
    {EndReason::unfunded, "unfunded"},
    {EndReason::disk_full, "disk-full"},
    {EndReason::requeued, "requeued"},
}};

/// How the first part of a job on several nodes failed.
struct PartFailure {
  /// It is the whole job's.
  std::optional<int> exit_code;
  Time at;
  /// Its node is to blame, and another attempt may well work.
  bool deserves_another = false;
};

/// The decision to end a running job. It keeps its slices until its last process is gone.
struct Stop {
  EndReason reason = EndReason::cancelled;
  std::string message;
  Time kill_at;
  std::optional<PartFailure> failure;

  /// Whether the job has not failed by it, and deserves another attempt.
  [[nodiscard]] bool may_requeue() const {
    return reason == EndReason::preempted || reason == EndReason::pause_failed ||
           reason == EndReason::requeued || (failure && failure->deserves_another);
  }
};

struct Outcome {
  EndReason reason = EndReason::exited;
  /// Empty if the command simply exited.
  std::string message;
  /// Absent if the command never ran, or if nobody saw it end.
  std::optional<int> exit_code;
  Time at;
  /// A container's working folder, if the command wrote there and its disk is kept. Else empty.
  std::string kept_folder;
};

/// From the end of the attempt.
inline constexpr Duration kept_files_last = std::chrono::days(7);

/// An attempt after which the job was queued again.
struct PastAttempt {
  Attempt attempt;
  Outcome outcome;
};

/// Jobs with consecutive ids: one job, an array, or the parts of a job on several nodes.
struct JobRange {
  JobId first{};
  JobId last{};

  [[nodiscard]] bool contains(JobId id) const { return first <= id && id <= last; }
  [[nodiscard]] std::int64_t size() const;
};

/// "job-12" or "array-12".
std::string to_text(const JobRange& jobs);

struct ArrayTask {
  JobRange array;
  std::int64_t index = 0;
  std::optional<int> most_at_once;
};

/// A job on several nodes is a gang of parts, one for each node. People know it by its first part,
/// and see no other.
struct JobPart {
  JobId first{};
  int rank = 0;
};

/// Jobs that must have finished before another starts.
struct Dependency {
  JobRange jobs;
  bool must_succeed = true;
};

/// Something that its owner should know, and that did not end the job.
struct Alert {
  std::string message;
  Time at;
};

/// A line of a job's story.
struct JobEvent {
  /// Such as "paused".
  std::string kind;
  std::string message;
  Time at;
};

/// Keeps a queued job from starting until it is released.
struct Hold {
  std::string by;
  /// Whether somebody other than its owner asked, so that its owner cannot release it.
  bool is_imposed = false;
};

/// A command that was submitted to Tranche.
struct Batch {
  /// Whether a `tranche run` waits to hand over its descriptors.
  bool attached = false;
  std::optional<ArrayTask> task;
  std::vector<Dependency> after;
  /// The pattern of a file that gets its output. May be empty.
  std::string output;
  /// It does not start before then.
  std::optional<Time> begin;
  Subscription notify;
  /// Present if a `tranche run` on another machine follows it through a stream.
  std::optional<StreamShape> stream;
  std::optional<JobPart> part;

  [[nodiscard]] bool has_a_caller() const { return attached || stream; }
};

/// An instance while it runs. It does not queue.
struct InstanceRun {
  /// Found for it when it was accepted. It starts there as soon as any borrowers have left.
  Grant reserved_grant;
  /// When it is stopped, if its cards are its project's for a window and later another project's.
  std::optional<Time> leaves_at;
};

/// A pod that somebody made through Kubernetes, and that a job stands for.
struct Pod {
  std::string space;
  std::string name;
  std::string uid;
  /// The ResourceClaim that it gets its slices by. Empty if the device plugin serves it.
  std::string claim;
};

/// Jobs that start all together or not at all.
struct Gang {
  std::string name;
  int size = 0;
  /// What the name is unique in, such as a pod's namespace.
  std::string scope;

  [[nodiscard]] std::string key() const { return scope + '/' + name; }
};

enum class JobState : std::uint8_t { queued, running, suspended, succeeded, failed, cancelled };

inline constexpr Names<JobState, 6> job_state_names{{
    {JobState::queued, "queued"},
    {JobState::running, "running"},
    {JobState::suspended, "suspended"},
    {JobState::succeeded, "succeeded"},
    {JobState::failed, "failed"},
    {JobState::cancelled, "cancelled"},
}};

/// What was asked. Only an edit by its owner changes it.
struct JobSpec {
  std::string name;
  std::string project;
  std::string user;
  UnixIdentity identity;
  Command command;
  std::string directory;
  std::string home;
  /// Names the file with the caller's environment, which the server never reads. May be empty.
  std::string context;
  Request request;
  Time submitted_at;
  /// Absent for a job in a plain sandbox.
  std::optional<ContainerSpec> container;
  std::optional<Gang> gang;
};

/// What has happened.
struct JobStatus {
  std::optional<Attempt> attempt;
  std::optional<Stop> stop;
  std::optional<Outcome> outcome;
  std::vector<PastAttempt> earlier;
  /// The node on which others have been evicted for it. Until it starts, it has first call there.
  std::optional<std::string> cleared_node;
  /// Its place in the queue, if it has changed places with another of its owner's by priority.
  std::optional<JobId> ticket;
  std::vector<Alert> alerts;
  /// The part of its story that its attempts do not tell.
  std::vector<JobEvent> events;
  std::optional<Hold> hold;
  /// How many of its `retries` it has had.
  int retried = 0;
  /// When `tranche retry` last brought it back. Other jobs may have its context from then on.
  std::optional<Time> revived_at;
};

/// Any work that holds GPUs. Each kind passes through the same admission, scheduler and meter.
struct Job {
  JobId id{};
  JobSpec spec;
  JobStatus status;
  std::variant<Batch, InstanceRun, Pod> kind;

  [[nodiscard]] const Resources& resources() const { return spec.request.resources; }
  [[nodiscard]] const Placement& placement() const { return spec.request.placement; }
  [[nodiscard]] const JobPolicy& policy() const { return spec.request.policy; }

  [[nodiscard]] bool has_image() const { return spec.container && spec.container->image; }
  [[nodiscard]] bool is_instance_run() const { return std::holds_alternative<InstanceRun>(kind); }
  [[nodiscard]] bool is_pod() const { return std::holds_alternative<Pod>(kind); }
  /// Blank for another kind.
  [[nodiscard]] const Batch& batch() const {
    static const Batch blank;
    return std::holds_alternative<Batch>(kind) ? *std::get_if<Batch>(&kind) : blank;
  }
  // Each is for a job of that kind.
  [[nodiscard]] const Grant& reserved_grant() const {
    return get<InstanceRun>(kind).reserved_grant;
  }
  [[nodiscard]] std::optional<Time> leaves_at() const {
    return is_instance_run() ? get<InstanceRun>(kind).leaves_at : std::nullopt;
  }
  [[nodiscard]] const Pod& pod() const { return get<Pod>(kind); }

  [[nodiscard]] bool is_part() const { return batch().part.has_value(); }
  [[nodiscard]] int rank() const { return batch().part.value_or(JobPart{}).rank; }
  /// Its first part stands for it in every list and count of jobs.
  [[nodiscard]] bool is_later_part() const { return rank() > 0; }
  [[nodiscard]] int nodes() const { return placement().nodes.value_or(1); }
  /// Itself alone, unless it is a part.
  [[nodiscard]] JobRange parts() const;
  /// The attempt that its first part has along with this one's.
  [[nodiscard]] std::string whole_attempt_id() const;

  [[nodiscard]] JobState state() const;
  /// The instance whose run it is. Empty for any other job.
  [[nodiscard]] std::string_view instance() const {
    return spec.container ? spec.container->instance : std::string_view();
  }
  [[nodiscard]] bool is_vm() const { return spec.container && spec.container->guest() != nullptr; }
  /// What its image puts before `command`, as far as that is known here.
  [[nodiscard]] std::vector<std::string> entrypoint() const;
  /// What people know it as: its instance's name, or else the id of its first part.
  [[nodiscard]] std::string known_as() const {
    return spec.container && is_instance_run() ? spec.container->hostname : to_text(parts().first);
  }
  /// What it has been given, and has or will have again. Null unless it is running or paused.
  [[nodiscard]] const Grant* granted() const {
    return status.attempt && !status.outcome ? &status.attempt->grant : nullptr;
  }
  /// What it holds now. Null while it is paused too.
  [[nodiscard]] const Grant* held() const { return is_paused() ? nullptr : granted(); }
  /// Null unless it is paused, or on its way there or back.
  [[nodiscard]] const Pause* pause() const {
    return status.attempt && status.attempt->pause && !status.outcome ? &*status.attempt->pause
                                                                      : nullptr;
  }
  [[nodiscard]] bool is_at(Pause::Step step) const {
    return pause() != nullptr && pause()->step == step;
  }
  [[nodiscard]] bool is_paused() const { return is_at(Pause::Step::paused); }
  /// Whether it is pausing or resuming, or its cards are being cleared so that it can resume.
  [[nodiscard]] bool is_changing_over() const {
    return pause() != nullptr && !status.stop && (!is_paused() || status.cleared_node);
  }
  /// When its last attempt ended, or else when it was submitted.
  [[nodiscard]] Time queued_at() const {
    return status.earlier.empty() ? spec.submitted_at : status.earlier.back().outcome.at;
  }
  /// Since when it has been ready to start.
  [[nodiscard]] Time waits_since() const {
    return std::max(
        {queued_at(), status.revived_at.value_or(Time{}), batch().begin.value_or(Time{})});
  }
  /// Of the attempt that it has, or else of its next.
  [[nodiscard]] int attempt_number() const { return static_cast<int>(status.earlier.size()) + 1; }
  /// Names that attempt's sandbox and log: "job-12.1".
  [[nodiscard]] std::string attempt_id() const { return attempt_id(attempt_number()); }
  [[nodiscard]] std::string attempt_id(int number) const;

  void start(Grant grant, std::optional<Backfill> backfill, Time now);
  /// Puts it back in the queue, in its old place.
  void requeue(Outcome of_attempt);
  /// Adds to its story, of which only the start and the latest part are kept.
  void note(std::string what, std::string message, Time now);
  // Each of these does nothing to a job that has no attempt.
  void begin_pausing(Pause::Cause cause, std::string message, const Footprint& footprint, Time now);
  void begin_resuming(Time now);
  /// It has come to be paused, or to run again.
  void finish_pause_step(Time now);
  /// Gives each of its slices that card in place of its own.
  void move_to(const std::vector<std::string>& cards);
};

/// What the jobs of one gang have in common. Empty for any other job.
inline std::string gang_of(const Job& job) {
  return job.spec.gang ? job.spec.gang->key() : "";
}

}  // namespace tranche
