// Proves, by real allocations, that the guard holds on the installed driver. The server runs it in
// a sandbox with a share of the size given as its argument, on a card with more than that free.
//
// With no argument it tests a card: it must give a context and some memory. With `move` it fills
// some memory, and once it is told to end, checks that this is still there.

#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <span>
#include <vector>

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

Result<> be_moved() {
  constexpr auto size = static_cast<std::size_t>(mib(2).count);
  constexpr unsigned char mark = 0xA5;
  // Before the driver makes its threads, which would otherwise take the signal.
  sigset_t ending;
  sigemptyset(&ending);
  sigaddset(&ending, SIGTERM);
  sigprocmask(SIG_BLOCK, &ending, nullptr);
  const auto driver = TRY(cuda::Driver::open());
  cuda::Address address = 0;
  TRY(cuda::check(driver.cuMemAlloc_v2(&address, size), "an allocation"));
  TRY(cuda::check(driver.cuMemsetD8_v2(address, mark, size), "filling it"));
  prctl(PR_SET_NAME, cuda::name_of_a_ready_probe);
  int signal = 0;
  sigwait(&ending, &signal);

  std::vector<unsigned char> found(size);
  TRY(cuda::check(driver.cuMemcpyDtoH_v2(found.data(), address, size),
                  "reading it after the move"));
  if (std::cmp_not_equal(std::ranges::count(found, mark), size))
    return fail(Code::unavailable, "its GPU memory was not the same after the move");
  return cuda::check(driver.cuMemAlloc_v2(&address, size), "an allocation after the move");
}

Result<> probe(std::span<char*> arguments) {
  if (arguments.empty()) return test_card();
  if (arguments.size() == 1 && std::string_view(arguments[0]) == "move") return be_moved();
  if (const auto cap = parse_integer<std::size_t>(arguments[0]); cap && arguments.size() == 1)
    return prove(*cap);
  return fail(Code::invalid_argument, "usage: tranche-probe [CAP_IN_BYTES|move]");
}

}  // namespace
}  // namespace tranche

int main(int argc, char** argv) {
  const auto proof = tranche::probe(std::span(argv, static_cast<std::size_t>(argc)).subspan(1));
  if (!proof) fmt::print(stderr, "{}\n", proof.error().message);
  return proof ? 0 : 1;
}
