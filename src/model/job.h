#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/names.h"
#include "core/quantity.h"
#include "model/node.h"
#include "model/people.h"

namespace tranche {

/// Counts up from 1, so it is also the order of the queue.
enum class JobId : std::int64_t {};

/// "job-12".
std::string to_text(JobId id);
/// Takes "job-12" and "12".
std::optional<JobId> parse_job_id(std::string_view text);

/// A sandbox cannot start in less.
inline constexpr Bytes least_job_memory = mib(16);

struct Request {
  int gpus = 1;
  std::optional<std::string> gpu_model;
  /// The size of a share, on each card. Absent means whole cards.
  std::optional<Bytes> gpu_memory;
  /// Absent means in proportion to the slices.
  std::optional<MilliCpus> cpus;
  std::optional<Bytes> memory;
  std::optional<Duration> time_limit;
  /// From SIGTERM to SIGKILL.
  Duration grace = std::chrono::seconds(10);
};

enum class SliceKind : std::uint8_t { whole, share };

inline constexpr Names<SliceKind, 2> slice_kind_names{{
    {SliceKind::whole, "whole"},
    {SliceKind::share, "share"},
}};

/// What a job is given of one card.
struct Slice {
  std::string card;
  std::string model;
  SliceKind kind = SliceKind::whole;
  Bytes memory;
  /// What it counts against a quota.
  MilliGpus counts;
};

/// The slice that `request` gets on `card`. A share counts as its part of the card's memory,
/// rounded down to thousandths, and never as nothing.
Slice slice_of(const Card& card, const Request& request);

struct Grant {
  std::vector<Slice> slices;
  MilliCpus cpus;
  Bytes memory;
};

/// One start of a job. It is committed before its sandbox is made, and runs at most once.
struct Attempt {
  int number = 1;
  Grant grant;
  /// Tells a sandbox that was never made from one that a reboot took away.
  std::string boot_id;
  Time started_at;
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
};

inline constexpr Names<EndReason, 8> end_reason_names{{
    {EndReason::exited, "exited"},
    {EndReason::cancelled, "cancelled"},
    {EndReason::caller_gone, "caller-gone"},
    {EndReason::time_limit, "time-limit"},
    {EndReason::gpu_memory_exceeded, "gpu-memory-exceeded"},
    {EndReason::out_of_memory, "out-of-memory"},
    {EndReason::start_failed, "start-failed"},
    {EndReason::lost, "lost"},
}};

/// The decision to end a running job. It keeps its slices until its last process is gone.
struct Stop {
  EndReason reason = EndReason::cancelled;
  std::string message;
  Time kill_at;
};

struct Outcome {
  EndReason reason = EndReason::exited;
  /// Empty if the command simply exited.
  std::string message;
  /// Absent if the command never ran, or if nobody saw it end.
  std::optional<int> exit_code;
  Time at;
};

enum class JobState : std::uint8_t { queued, running, succeeded, failed, cancelled };

inline constexpr Names<JobState, 5> job_state_names{{
    {JobState::queued, "queued"},
    {JobState::running, "running"},
    {JobState::succeeded, "succeeded"},
    {JobState::failed, "failed"},
    {JobState::cancelled, "cancelled"},
}};

struct Job {
  JobId id{};
  std::string name;
  std::string project;
  std::string user;
  UnixIdentity identity;
  std::vector<std::string> command;
  std::string directory;
  std::string home;
  /// Names the file with the caller's environment, which the server never reads. May be empty.
  std::string context;
  /// Whether a `tranche run` waits to hand over its descriptors.
  bool attached = false;
  Request request;
  Time submitted_at;
  std::optional<Attempt> attempt;
  std::optional<Stop> stop;
  std::optional<Outcome> outcome;

  [[nodiscard]] JobState state() const;
  /// What it holds now. Null unless it is running.
  [[nodiscard]] const Grant* held() const {
    return attempt && !outcome ? &attempt->grant : nullptr;
  }
  /// Names the sandbox and the log of the latest attempt: "job-12.1".
  [[nodiscard]] std::string attempt_id() const;
};

}  // namespace tranche
