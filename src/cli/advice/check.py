"""What `tranche check` runs where the frameworks are: python -c SOURCE SOURCE [FRAMEWORK].

Its last line is JSON: what the driver says, and how a small computation went in each framework that
is installed. Each runs in a process of its own, since a wrong build may crash or hang. It needs
only Python 3.7's own library.
"""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from typing import Any, Callable

SECONDS = 180
# The product of two squares of ones, this wide, adds up to the cube of that.
WIDTH = 64
KERNEL = """
#include <cstdio>
__global__ void count(int* total) { atomicAdd(total, 1); }
int main() {
  int *total, seen = 0;
  cudaMalloc(&total, sizeof seen);
  cudaMemset(total, 0, sizeof seen);
  count<<<WIDTH * WIDTH, WIDTH>>>(total);
  cudaError_t status = cudaGetLastError();
  if (!status) status = cudaMemcpy(&seen, total, sizeof seen, cudaMemcpyDeviceToHost);
  if (status) std::fprintf(stderr, "%s", cudaGetErrorString(status));
  std::printf("%d", seen);
  return status != 0;
}
"""
BOOSTING = """
rows <- xgboost::xgb.DMatrix(matrix(1:8), label = rep(1, 8))
options(warn = 2)  # With no GPU it only warns, and goes on on the CPU.
model <- xgboost::xgb.train(list(device = "cuda"), rows, 20)
cat(round(mean(predict(model, rows))))
"""


def output_of(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        raise RuntimeError(
            done.stderr.strip() or f"{command[0]} ended with status {done.returncode}"
        )
    return done.stdout.strip()


def with_pytorch(facts: dict[str, Any]) -> float:
    torch = importlib.import_module("torch")
    facts.update(version=torch.__version__, cuda=torch.version.cuda)
    if not torch.version.cuda:
        raise RuntimeError("this build has no CUDA")
    ones = torch.ones(WIDTH, WIDTH, device="cuda")
    return float((ones @ ones).sum())


def with_tensorflow(facts: dict[str, Any]) -> float:
    tensorflow = importlib.import_module("tensorflow")
    facts.update(
        version=tensorflow.__version__,
        cuda=tensorflow.sysconfig.get_build_info().get("cuda_version"),
    )
    if not tensorflow.config.list_physical_devices("GPU"):
        raise RuntimeError("it finds no GPU, and would run on the CPU")
    tensorflow.config.set_soft_device_placement(False)
    with tensorflow.device("/GPU:0"):
        ones = tensorflow.ones((WIDTH, WIDTH))
        return float(tensorflow.reduce_sum(ones @ ones))


def with_jax(facts: dict[str, Any]) -> float:
    jax = importlib.import_module("jax")
    facts.update(version=jax.__version__)
    if jax.default_backend() != "gpu":
        raise RuntimeError("it finds no GPU, and would run on the CPU")
    ones = importlib.import_module("jax.numpy").ones((WIDTH, WIDTH))
    return float((ones @ ones).sum())


def with_cupy(facts: dict[str, Any]) -> float:
    cupy = importlib.import_module("cupy")
    facts.update(version=cupy.__version__)
    ones = cupy.ones((WIDTH, WIDTH))
    return float((ones @ ones).sum())


def with_nvcc(facts: dict[str, Any]) -> float:
    release = output_of("nvcc", "--version").partition("release ")[2].partition(",")[0]
    facts.update(version=release, cuda=release)
    capability = driver_facts().get("capability")
    with tempfile.TemporaryDirectory() as folder:
        source, program = os.path.join(folder, "count.cu"), os.path.join(folder, "count")
        with open(source, "w") as file:
            file.write(KERNEL)
        target = ["-arch=sm_" + capability.replace(".", "")] if capability else []
        output_of("nvcc", f"-DWIDTH={WIDTH}", *target, "-o", program, source)
        return float(output_of(program))


def with_xgboost(facts: dict[str, Any]) -> float:
    facts.update(version=output_of("Rscript", "-e", 'cat(format(packageVersion("xgboost")))'))
    return float(output_of("Rscript", "-e", BOOSTING)) * WIDTH**3


def has_r_package(name: str) -> bool:
    ask = f'quit(status = !nzchar(system.file(package = "{name}")))'
    return bool(shutil.which("Rscript")) and subprocess.call(["Rscript", "-e", ask]) == 0


FRAMEWORKS: dict[str, tuple[Callable[[], object], Callable[[dict[str, Any]], float]]] = {
    "pytorch": (lambda: importlib.util.find_spec("torch"), with_pytorch),
    "tensorflow": (lambda: importlib.util.find_spec("tensorflow"), with_tensorflow),
    "jax": (lambda: importlib.util.find_spec("jax"), with_jax),
    "cupy": (lambda: importlib.util.find_spec("cupy"), with_cupy),
    "nvcc": (lambda: shutil.which("nvcc"), with_nvcc),
    "xgboost": (lambda: has_r_package("xgboost"), with_xgboost),
}


def driver_facts() -> dict[str, Any]:
    try:
        cuda, nvml = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return {"error": "the driver's libraries are not here"}
    status = cuda.cuInit(0)
    if status != 0:
        return {
            "error": "there is no GPU here"
            if status == 100
            else f"CUDA error {status} at its start"
        }
    device, major, minor = ctypes.c_void_p(), ctypes.c_int(), ctypes.c_int()
    version, name = ctypes.create_string_buffer(96), ctypes.create_string_buffer(96)
    nvml.nvmlInit_v2()
    nvml.nvmlSystemGetDriverVersion(version, len(version))
    nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(device))
    nvml.nvmlDeviceGetName(device, name, len(name))
    facts = {"version": version.value.decode(), "card": name.value.decode()}
    ask = getattr(nvml, "nvmlDeviceGetCudaComputeCapability", None)
    if ask and ask(device, ctypes.byref(major), ctypes.byref(minor)) == 0:
        facts["capability"] = f"{major.value}.{minor.value}"
    return facts


def try_here(framework: str) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    try:
        total = FRAMEWORKS[framework][1](facts)
        if total != WIDTH**3:
            facts["error"] = f"it computed {total:g} in place of {WIDTH**3}"
    except Exception as error:  # Each framework has its own.
        facts["error"] = (str(error).strip() or type(error).__name__).splitlines()[0][:500]
    return facts


def try_apart(source: str, framework: str) -> dict[str, Any]:
    # Or they would take most of the card from whatever else runs on it.
    modest = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
    command = [sys.executable, "-c", source, source, framework]
    try:
        done = subprocess.run(
            command, capture_output=True, timeout=SECONDS, env={**os.environ, **modest}, check=False
        )
        return dict(json.loads(done.stdout.splitlines()[-1]))
    except subprocess.TimeoutExpired:
        return {"error": f"it did not finish in {SECONDS} s"}
    except (IndexError, TypeError, ValueError):
        return {"error": f"it crashed, with status {done.returncode}"}


def report(source: str, *framework: str) -> dict[str, Any]:
    if framework:
        return try_here(*framework)
    found = [name for name, (is_installed, _) in FRAMEWORKS.items() if is_installed()]
    return {
        "python": sys.executable,
        "driver": driver_facts(),
        "frameworks": [{"name": name, **try_apart(source, name)} for name in found],
    }


if __name__ == "__main__":
    # A folder called `torch` where the caller stands is no PyTorch.
    sys.path = [folder for folder in sys.path if folder]
    print("\n" + json.dumps(report(*sys.argv[1:])), flush=True)
