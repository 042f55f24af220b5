#pragma once

#include <cstddef>
#include <functional>

namespace tranche::simulate {

/// Told, often, how many of all the jobs are done.
using Progress = std::function<void(std::size_t done, std::size_t all)>;

}  // namespace tranche::simulate
