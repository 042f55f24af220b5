#pragma once

// Where the guard finds its files inside a sandbox. They are paths, and not variables, so that
// nothing which a program does to its environment matters.

namespace tranche::guard {

/// Read-only: the bytes that the job may have on each of its cards, in decimal.
inline constexpr const char* cap_path = "/run/tranche/gpu-memory";

/// A file system of the job's own, on which its processes keep their tally.
inline constexpr const char* tally_folder = "/run/tranche/tally";
inline constexpr const char* tally_path = "/run/tranche/tally/bytes";

}  // namespace tranche::guard
