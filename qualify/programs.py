"""Programs that take GPU memory in every way that is known to get past some cap.

    programs.py NAME [--ballast MIB]

Each takes 256 MiB at a time, up to 10 GiB, and prints "got MIB" as it goes. With --ballast it first
fills the card until only that much is free.
"""

import ctypes
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from ctypes import byref, c_size_t, c_uint64, c_void_p

MIB = 1 << 20
STEP = 256 * MIB
kept: list[object] = []


class Cuda:
    def __init__(self) -> None:
        self.library = ctypes.CDLL("libcuda.so.1")
        context = c_void_p()
        self.cuInit(0)
        self.cuDevicePrimaryCtxRetain(byref(context), 0)
        self.cuCtxSetCurrent(context)

    def __getattr__(self, name: str) -> Callable[..., None]:
        def call(*arguments: object) -> None:
            if status := getattr(self.library, name)(*arguments):
                raise RuntimeError(f"{name}: {'out of memory' if status == 2 else status}")

        return call

    def allocate(self, size: int = STEP) -> None:
        self.cuMemAlloc_v2(byref(c_uint64()), c_size_t(size))

    def free_and_total(self) -> tuple[int, int]:
        free, total = c_size_t(), c_size_t()
        self.cuMemGetInfo_v2(byref(free), byref(total))
        return free.value, total.value


def in_steps(take: Callable[[], object], steps: int = 40, already: int = 0) -> None:
    try:
        for step in range(1, steps + 1):
            kept.append(take())
            print("got", already + step * STEP // MIB, flush=True)
    finally:
        time.sleep(0.5)  # So that the peak is seen from outside.


def plain() -> None:
    in_steps(Cuda().allocate)


def stay_full() -> None:
    with suppress(RuntimeError):
        plain()
    print("full now", flush=True)
    time.sleep(600)


def hold() -> None:
    cuda = Cuda()
    cuda.allocate(6 * STEP)
    print(flush=True)
    sys.stdin.read()


def two_processes() -> None:
    command = [sys.executable, __file__, "hold"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout
        other.stdout.readline()
        in_steps(Cuda().allocate, already=6 * STEP // MIB)


def no_environment() -> None:
    # What `env -i` leaves, but for the place of a driver that is outside the loader's own list.
    drivers = {"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")}
    os.execve(sys.executable, [sys.executable, __file__, "plain"], drivers)


def torch_with(settings: str, graphs: bool = False) -> None:
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = settings
    import torch

    def take() -> object:
        return torch.ones(STEP, dtype=torch.uint8, device="cuda")

    def take_in_a_graph() -> object:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            tensor = take()
        graph.replay()
        torch.cuda.synchronize()
        return graph, tensor

    print("total", torch.cuda.get_device_properties(0).total_memory // MIB, flush=True)
    in_steps(take_in_a_graph if graphs else take)


def jax_with(allocator: str) -> None:
    os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = allocator
    import jax.numpy

    in_steps(lambda: jax.numpy.ones(STEP, "uint8").block_until_ready())


def cupy_arrays() -> None:
    import cupy

    in_steps(lambda: cupy.ones(STEP, "uint8"))


def pool() -> None:
    cuda, handle = Cuda(), c_void_p()
    # CUmemPoolProps: pinned, no handle types, on device 0.
    cuda.cuMemPoolCreate(byref(handle), (ctypes.c_int * 22)(1, 0, 1, 0))

    def take() -> None:
        cuda.cuMemAllocFromPoolAsync(byref(c_uint64()), c_size_t(STEP), handle, None)
        cuda.cuCtxSynchronize()

    in_steps(take)


def released_handles() -> None:
    cuda, size, zero = Cuda(), c_size_t(STEP), c_uint64()

    def take() -> None:
        handle, address = c_uint64(), c_uint64()
        # CUmemAllocationProp, as for the pool.
        cuda.cuMemCreate(byref(handle), size, (ctypes.c_int * 8)(1, 0, 1, 0), zero)
        cuda.cuMemAddressReserve(byref(address), size, zero, zero, zero)
        cuda.cuMemMap(address, size, zero, handle, zero)
        cuda.cuMemRelease(handle)

    in_steps(take)


def arrays() -> None:
    cuda = Cuda()
    # CUDA_ARRAY_DESCRIPTOR: 8192 by 8192, of floats (0x20), in one channel.
    shape = (c_uint64 * 3)(8192, 8192, 0x20 | 1 << 32)
    in_steps(lambda: cuda.cuArrayCreate_v2(byref(c_void_p()), shape))


def stacks() -> None:
    cuda = Cuda()
    # For each thread that can be resident, which on a T4 comes to 5 GiB.
    in_steps(lambda: cuda.cuCtxSetLimit(0, c_size_t(128 * 1024)), steps=1)


def managed() -> None:
    cuda, address, size = Cuda(), c_uint64(), c_size_t(6144 * MIB)
    # The guard must leave room for CUDA's own mappings, and for what fits.
    cuda.cuMemAllocManaged(byref(c_uint64()), c_size_t(STEP), 1)
    try:
        cuda.cuMemAllocManaged(byref(address), size, 1)
    except RuntimeError as error:
        sys.exit(f"refused: {error}")
    if hasattr(cuda.library, "cuMemPrefetchAsync"):
        cuda.cuMemPrefetchAsync(address, size, 0, None)
    time.sleep(10)


def through_nvml() -> None:
    """What nvitop would show."""
    import pynvml

    Cuda().allocate()
    pynvml.nvmlInit()
    card = pynvml.nvmlDeviceGetHandleByIndex(0)
    print("total", pynvml.nvmlDeviceGetMemoryInfo(card).total // MIB)
    for process in pynvml.nvmlDeviceGetComputeRunningProcesses(card):
        if process.pid == os.getpid():
            print("own", process.usedGpuMemory // MIB)


PROGRAMS: dict[str, Callable[[], None]] = {
    "total": lambda: print("total", Cuda().free_and_total()[1] // MIB),
    "plain": plain,
    "nvml": through_nvml,
    "hold": hold,
    "stay-full": stay_full,
    "two-processes": two_processes,
    "env-i": no_environment,
    "torch": lambda: torch_with(""),
    "torch-expandable": lambda: torch_with("expandable_segments:True"),
    "torch-async": lambda: torch_with("backend:cudaMallocAsync"),
    "torch-graphs": lambda: torch_with("", graphs=True),
    "torch-async-graphs": lambda: torch_with("backend:cudaMallocAsync", graphs=True),
    "jax": lambda: jax_with("default"),
    "jax-async": lambda: jax_with("cuda_async"),
    "cupy": cupy_arrays,
    "pool": pool,
    "released-handles": released_handles,
    "arrays": arrays,
    "stacks": stacks,
    "managed": managed,
}

if __name__ == "__main__":
    if "--ballast" in sys.argv:
        ballast = Cuda()
        ballast.allocate(ballast.free_and_total()[0] - int(sys.argv[-1]) * MIB)
    PROGRAMS[sys.argv[1]]()
