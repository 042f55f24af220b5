#pragma once

// An instance's disk is a PersistentVolumeClaim, and its snapshots are VolumeSnapshots.

#include "model/instances/instance.h"
#include "platform/kube/client/api.h"

namespace tranche::kube {

std::string volume_claims_path(const Settings& settings, const std::string& name = "");

/// The calls that carry out its disk task. They are safe to make again from the first.
std::vector<Call> calls_for(const Instance& instance, const DiskTask& task,
                            const Settings& settings);

}  // namespace tranche::kube
