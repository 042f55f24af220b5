#pragma once

#include <string>
#include <vector>

namespace tranche::launch {

/// NAME=VALUE: what makes common libraries suit a job, where its caller has not chosen otherwise.
///
/// They would start a thread for each of the host's cores, and Python would keep what it prints to
/// a pipe until it has 8 KiB, or lose that to a signal.
std::vector<std::string> library_defaults(int threads);

}  // namespace tranche::launch
