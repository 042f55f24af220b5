#pragma once

// How a container instance on a cluster keeps what is installed in it. A pod may mount no overlay,
// so the image is copied to the instance's volume once, and its usual folders are mounted from
// there.

#include <string>
#include <vector>

#include "core/result.h"

namespace tranche::init {

/// In an init container of the instance's image, as root: fills the volume, unless that has been
/// done. The argument, if there is one, is the uid that the instance runs as, who gets all of it.
Result<int> keep_root(const std::vector<std::string>& arguments);

/// At the instance's start: moves what else is at the top of its root to the volume, and leaves
/// links in its place.
Result<> link_other_folders();
/// At its end: saves what has been made there since.
Result<> save_other_folders();

}  // namespace tranche::init
