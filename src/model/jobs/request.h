#pragma once

#include <optional>
#include <string>

#include "core/quantity.h"

namespace tranche {

/// A sandbox cannot start in less.
inline constexpr Bytes least_job_memory = mib(16);

inline constexpr Duration usual_grace = std::chrono::seconds(10);

struct Resources {
  int gpus = 1;
  /// The size of a share, on each card, or the least of a partition. Absent means whole cards.
  std::optional<Bytes> gpu_memory;
  /// A MIG profile's name.
  std::optional<std::string> mig;
  /// A type of vGPU. Only a VM's run has one.
  std::optional<std::string> vgpu;
  /// The percentage of each card's time that a share is due. Absent means its part of the memory.
  std::optional<int> gpu_compute;
  /// Whether it gets no more than that even of an idle card.
  bool strict_compute = false;
  /// Absent means in proportion to the slices.
  std::optional<MilliCpus> cpus;
  std::optional<Bytes> memory;
  /// The size that all this was asked for by, if any. It may have a price of its own.
  std::optional<std::string> size;
};

struct Placement {
  /// The models that will do, joined by commas. Absent means any.
  std::optional<std::string> gpu_model;
  /// Names a pod's selectors and tolerations. A node lists the names that it does not meet.
  std::string constraints;
  /// Whether a card that is cut into one size serves it with a partition in place of a whole card.
  bool takes_any_device = false;
  /// How many nodes it runs on at once, with its resources on each. Absent if it has not said: it
  /// then has one, and is not told of peers.
  std::optional<int> nodes;
};

struct JobPolicy {
  std::optional<Duration> time_limit;
  /// From SIGTERM to SIGKILL.
  Duration grace = usual_grace;
  /// Among its owner's jobs in its project. The higher goes first.
  int priority = 0;
  bool preemptible = true;
  /// Whether it is queued again when its GPUs are taken back.
  bool requeue = true;
  /// Whether it is paused, where it can be, when its GPUs are taken back.
  bool may_pause = true;
  /// How many times it is run again, unasked, after it has failed.
  int retries = 0;
};

/// What a job asks of the scheduler: how much, where, and how it waits and gives way.
struct Request {
  Resources resources;
  Placement placement;
  JobPolicy policy;
};

}  // namespace tranche
