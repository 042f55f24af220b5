#include "launch/library_defaults.h"

#include <algorithm>

#include <fmt/core.h>

namespace tranche::launch {

std::vector<std::string> library_defaults(int threads) {
  // NumExpr complains of more, unless it is told of a higher limit too.
  constexpr int most_for_numexpr = 64;
  std::vector<std::string> variables{
      "PYTHONUNBUFFERED=1",
      fmt::format("NUMEXPR_NUM_THREADS={}", std::min(threads, most_for_numexpr))};
  // MKL, OpenBLAS and BLIS follow OpenMP's. Their own would outrank what a script sets that to.
  for (const auto* library : {"OMP", "NUMBA", "RAYON"})
    variables.push_back(fmt::format("{}_NUM_THREADS={}", library, threads));
  return variables;
}

}  // namespace tranche::launch
