#include "programs/probe/cuda_driver.h"

#include "os/library.h"

namespace tranche::cuda {

Result<> check(Status status, std::string_view what) {
  if (status == success) return {};
  return fail(Code::unavailable, "{} failed with CUDA error {}", what, status);
}

Result<Driver> Driver::open() {
  const auto library = TRY(os::Library::open("libcuda.so.1"));
  Driver driver;
#define TRANCHE_BIND(name, ...) TRY(library.bind(#name, driver.name));
  TRANCHE_CUDA_CALLS(TRANCHE_BIND)
#undef TRANCHE_BIND

  Device device = 0;
  Context context = nullptr;
  TRY(check(driver.cuInit(0), "starting CUDA"));
  TRY(check(driver.cuDeviceGet(&device, 0), "finding the card"));
  TRY(check(driver.cuDevicePrimaryCtxRetain(&context, device), "making a context"));
  TRY(check(driver.cuCtxSetCurrent(context), "using the context"));
  return driver;
}

}  // namespace tranche::cuda
