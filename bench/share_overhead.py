"""What a share adds to CUDA's start and to a kernel launch. It needs a real GPU, and a server.

    share_overhead.py [PATH/TO/libvgpu.so]

With HAMi-core's library, that is measured too, preloaded into a job that has a whole card.
"""

import ctypes
import json
import statistics
import subprocess
import sys
import time
from ctypes import byref, c_void_p

RUNS = 15
LAUNCHES = 100_000
EMPTY_KERNEL = b".version 7.0\n.target sm_50\n.address_size 64\n.visible .entry empty() { ret; }"


def must(status: int) -> None:
    if status != 0:
        sys.exit(f"CUDA error {status}")


def measure_once() -> tuple[float, float]:
    """Milliseconds to a current context, and microseconds for each launch."""
    context, module, kernel = c_void_p(), c_void_p(), c_void_p()
    began = time.perf_counter()
    cuda = ctypes.CDLL("libcuda.so.1")
    must(cuda.cuInit(0))
    must(cuda.cuDevicePrimaryCtxRetain(byref(context), 0))
    must(cuda.cuCtxSetCurrent(context))
    start = time.perf_counter() - began

    must(cuda.cuModuleLoadData(byref(module), EMPTY_KERNEL))
    must(cuda.cuModuleGetFunction(byref(kernel), module, b"empty"))
    began = time.perf_counter()
    for _ in range(LAUNCHES):
        must(cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None))
    must(cuda.cuCtxSynchronize())
    return start * 1e3, (time.perf_counter() - began) / LAUNCHES * 1e6


def main(peer: list[str]) -> int:
    if json.loads(subprocess.check_output(["tranche", "status", "--json"]))["simulated"]:
        sys.exit("Simulated cards run no kernels. Serve a real one.")
    ways = {"whole card": ["--"], "share": ["--gpu-memory", "4GiB", "--"]}
    for library in peer:
        ways["HAMi-core"] = ["--", "env", f"LD_PRELOAD={library}", "CUDA_DEVICE_MEMORY_LIMIT=4096m"]
    starts: dict[str, list[float]] = {name: [] for name in ways}
    launches: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(RUNS):
        for name, flags in ways.items():
            command = ["tranche", "run", *flags, sys.executable, __file__, "--once"]
            start, launch = json.loads(subprocess.check_output(command).splitlines()[-1])
            starts[name].append(start)
            launches[name].append(launch)

    median = statistics.median
    for name in ways:
        print(
            f"{name}: start {median(starts[name]):.1f} ms, launch {median(launches[name]):.2f} us"
        )
    added = median(starts["share"]) - median(starts["whole card"])
    # "Nothing measurable" is: within the spread of the whole card's own runs.
    met = added < 10 and median(launches["share"]) <= max(launches["whole card"])
    print(
        f"target: under 10 ms more to start, and nothing on a launch; {'met' if met else 'MISSED'}"
    )
    return 0 if met else 1


if __name__ == "__main__":
    if sys.argv[1:] == ["--once"]:
        print(json.dumps(measure_once()))
    else:
        sys.exit(main(sys.argv[1:]))
