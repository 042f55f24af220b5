// Something to run in the demo: holds GPU memory, keeps the card busy, and says each second how
// many kernels it has done. The stand-in's kernels compute nothing, and each of these takes 1 ms.

#include <cstdio>
#include <span>

#include "core/quantity.h"
#include "core/text.h"
#include "os/library.h"
#include "programs/probe/cuda_driver.h"

namespace tranche {
namespace {

using Clock = std::chrono::steady_clock;

constexpr unsigned kernel_microseconds = 1000;

struct Kernels {
#define TRANCHE_MEMBER(name, ...) cuda::Status (*name)(__VA_ARGS__) = nullptr;
  TRANCHE_CUDA_WORK_CALLS(TRANCHE_MEMBER)
#undef TRANCHE_MEMBER
};

Result<> work(std::span<char*> arguments) {
  const auto size = TRY(parse_size(arguments[1]));
  const auto wanted = TRY(parse_duration(arguments[2])).count();
  const auto depth = arguments.size() > 3 ? parse_integer<int>(arguments[3]).value_or(0) : 10;
  if (depth < 1) return fail(Code::invalid_argument, "QUEUE is a whole number from 1 up");
  const auto driver = TRY(cuda::Driver::open());
  const auto library = TRY(os::Library::open("libcuda.so.1"));
  Kernels kernels;
  TRY(library.bind("cuLaunchKernel", kernels.cuLaunchKernel));
  TRY(library.bind("cuCtxSynchronize", kernels.cuCtxSynchronize));
  cuda::Address address = 0;
  TRY(cuda::check(driver.cuMemAlloc_v2(&address, static_cast<std::size_t>(size.count)),
                  "an allocation"));

  Clock::time_point next_report;
  for (std::int64_t done = 0;;) {
    if (Clock::now() >= next_report || done == wanted) {
      fmt::print("{} kernels\n", done);
      (void)std::fflush(stdout);
      next_report = Clock::now() + std::chrono::seconds(1);
    }
    if (done == wanted) return {};
    for (int queued = 0; queued < depth && done < wanted; ++queued, ++done) {
      TRY(cuda::check(kernels.cuLaunchKernel(nullptr, kernel_microseconds, 1, 1, 1, 1, 1, 0,
                                             nullptr, nullptr, nullptr),
                      "a launch"));
    }
    TRY(cuda::check(kernels.cuCtxSynchronize(), "waiting for the card"));
  }
}

}  // namespace
}  // namespace tranche

int main(int argc, char** argv) {
  if (argc < 3 || argc > 4) {
    fmt::print(stderr, "usage: gpu-work SIZE GPU_TIME [QUEUE]\n");
    return 2;
  }
  const auto worked = tranche::work({argv, static_cast<std::size_t>(argc)});
  if (!worked) fmt::print(stderr, "gpu-work: {}\n", worked.error().message);
  return worked ? 0 : 1;
}
