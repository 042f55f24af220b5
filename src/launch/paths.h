#pragma once

// What the server puts inside a sandbox for `init`.

namespace tranche::launch {

/// The sandbox's first program: `init`, or the probe.
inline constexpr const char* program_path = "/run/tranche/init";
inline constexpr const char* plan_path = "/run/tranche/plan";
/// Absent for a job that came with none.
inline constexpr const char* context_path = "/run/tranche/context";
inline constexpr const char* log_path = "/run/tranche/log";

/// The PATH of a job that came with none, which is what a program with no PATH searches.
inline constexpr const char* default_search_path = "/usr/local/bin:/usr/bin:/bin";

/// The listening socket of an attached job.
inline constexpr int listener_fd = 3;
/// That of `tranche exec`, which every job has.
inline constexpr int exec_listener_fd = 4;

/// What `init` says when it is signalled itself. Unless the server did that, a shutdown did.
inline constexpr const char* told_to_end = "it was ended from outside Tranche, as at a shutdown.";

/// The exit status that means Tranche, and not the command, failed.
inline constexpr int own_failure_status = 125;

}  // namespace tranche::launch
