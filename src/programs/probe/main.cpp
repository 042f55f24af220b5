// Proves, by real allocations, that the guard holds on the installed driver. The server runs it in
// a sandbox with a share of the size given as its argument, on a card with more than that free.
//
// With no argument it tests a card: it must give a context and some memory.

#include <cstdio>
#include <span>

#include "core/quantity.h"
#include "core/text.h"
#include "programs/probe/cuda_driver.h"

namespace tranche {
namespace {

Result<> prove(std::size_t cap) {
  constexpr auto small = static_cast<std::size_t>(mib(64).count);
  const auto driver = TRY(cuda::Driver::open());
  std::size_t before = 0;
  std::size_t after = 0;
  std::size_t total = 0;
  cuda::Address address = 0;

  TRY(cuda::check(driver.cuMemGetInfo_v2(&before, &total), "reading the card's size"));
  if (total != cap) {
    return fail(Code::unavailable, "a share of {} bytes reads as {} bytes", cap, total);
  }
  TRY(cuda::check(driver.cuMemAlloc_v2(&address, small), "an allocation within the cap"));
  TRY(cuda::check(driver.cuMemGetInfo_v2(&after, &total), "reading the card's size"));
  if (after + small > before) return fail(Code::unavailable, "an allocation was not counted");
  const auto status = driver.cuMemAlloc_v2(&address, after + small);
  if (status != cuda::out_of_memory) {
    return fail(Code::unavailable, "an allocation over the cap gave CUDA status {}", status);
  }
  return {};
}

Result<> test_card() {
  const auto driver = TRY(cuda::Driver::open());
  cuda::Address address = 0;
  TRY(cuda::check(driver.cuMemAlloc_v2(&address, static_cast<std::size_t>(mib(256).count)),
                  "an allocation"));
  return cuda::check(driver.cuMemFree_v2(address), "freeing it");
}

}  // namespace
}  // namespace tranche

int main(int argc, char** argv) {
  const std::span arguments(argv, static_cast<std::size_t>(argc));
  const auto cap = argc == 2 ? tranche::parse_integer<std::size_t>(arguments[1]) : std::nullopt;
  if (!cap && argc != 1) {
    fmt::print(stderr, "usage: tranche-probe [CAP_IN_BYTES]\n");
    return 2;
  }
  const auto proof = cap ? tranche::prove(*cap) : tranche::test_card();
  if (!proof) fmt::print(stderr, "{}\n", proof.error().message);
  return proof ? 0 : 1;
}
