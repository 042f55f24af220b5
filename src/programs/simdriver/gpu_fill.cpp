// Something to run in the demo: takes GPU memory until it has SIZE or is refused, and holds it.

#include <algorithm>
#include <cstdio>
#include <span>
#include <thread>

#include "core/quantity.h"
#include "programs/probe/cuda_driver.h"

namespace tranche {
namespace {

constexpr unsigned attach_to_all = 1;

Result<> fill(std::span<char*> arguments, bool is_managed) {
  const auto wanted = TRY(parse_size(arguments[1]));
  const auto hold = arguments.size() > 2 ? TRY(parse_duration(arguments[2])) : Duration{};
  const auto driver = TRY(cuda::Driver::open());

  Bytes taken;
  while (taken < wanted) {
    const auto step = std::min(wanted - taken, mib(256));
    cuda::Address address = 0;
    const auto bytes = static_cast<std::size_t>(step.count);
    const auto status = is_managed ? driver.cuMemAllocManaged(&address, bytes, attach_to_all)
                                   : driver.cuMemAlloc_v2(&address, bytes);
    if (status == cuda::out_of_memory || (is_managed && status == cuda::unknown_error)) {
      return fail(Code::insufficient_capacity, "CUDA out of memory after {} MiB", in_mib(taken));
    }
    TRY(cuda::check(status, "an allocation"));
    taken += step;
  }
  fmt::print("holding {} MiB\n", in_mib(taken));
  (void)std::fflush(stdout);
  std::this_thread::sleep_for(hold);
  return {};
}

}  // namespace
}  // namespace tranche

int main(int argc, char** argv) {
  const bool is_managed = argc > 1 && std::string_view(argv[1]) == "--managed";
  const auto arguments =
      std::span(argv, static_cast<std::size_t>(argc)).subspan(is_managed ? 1 : 0);
  if (arguments.size() < 2 || arguments.size() > 3) {
    fmt::print(stderr, "usage: gpu-fill [--managed] SIZE [DURATION]\n");
    return 2;
  }
  const auto filled = tranche::fill(arguments, is_managed);
  if (!filled) fmt::print(stderr, "gpu-fill: {}\n", filled.error().message);
  return filled ? 0 : 1;
}
