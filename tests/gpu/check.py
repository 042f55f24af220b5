"""Runs each of programs.py in a share of 4 GiB, and watches the card from outside. Then it makes
the checks of time_checks.py.

    check.py TARBALL [--demo] [NAME…]

It needs an idle card of 16 GiB or more, and changes none of its settings. --demo tries this file
itself, on a simulated card.
"""

import ctypes
import importlib.util
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import time_checks

CAP, SLACK, LEAST, MANAGED_SECONDS = 4096, 64, 2560, 2
ON_ANY_DRIVER = ["plain", "two-processes", "env-i", "managed"]
ON_REAL_CARDS = [
    *("torch", "torch-expandable", "torch-async", "torch-graphs", "torch-async-graphs"),
    *("jax", "jax-async", "cupy", "pool", "released-handles", "arrays", "stacks"),
    *("frameworks", "overhead"),
]


class Cards:
    """The driver's own figure for memory in use."""

    def __init__(self, library):
        self.nvml = ctypes.CDLL(library)
        assert self.nvml.nvmlInit_v2() == 0

    def used_mib(self, uuid):
        device, memory = ctypes.c_void_p(), (ctypes.c_uint64 * 3)()
        assert self.nvml.nvmlDeviceGetHandleByUUID(uuid.encode(), ctypes.byref(device)) == 0
        assert self.nvml.nvmlDeviceGetMemoryInfo(device, memory) == 0
        return memory[2] >> 20


class Trial:
    def __init__(self, folder, demo):
        self.tranche = [folder / "bin/tranche", "--server", f"unix:{folder}/state/tranche.sock"]
        self.programs = shutil.copy(Path(__file__).with_name("programs.py"), folder)
        shutil.copy(Path(__file__).with_name("workloads.py"), folder)
        self.folder, self.demo = folder, demo
        self.libraries = f"{folder}/state/demo/lib/" * demo
        self.cards = Cards(self.libraries + "libnvidia-ml.so.1")
        self.status = json.loads(self.call("status", "--json").stdout)
        self.uuids = [card["uuid"] for card in self.status["cards"]]

    def call(self, *arguments):
        command = [*self.tranche, *arguments]
        return subprocess.run(command, capture_output=True, text=True, cwd=self.folder)

    def ask(self, *arguments):
        done = self.call("--json", *arguments)
        if done.returncode != 0:
            raise RuntimeError(f"tranche {arguments[0]}: {done.stdout}{done.stderr}")
        return json.loads(done.stdout)

    def watch(self, *command, share=True):
        """Runs a job. Returns its status, its output, its peak and how long it was over the cap."""
        flags = ["--no-wait", "--time", "5m"] + ["--gpu-memory", f"{CAP}MiB"] * share
        before = {uuid: self.cards.used_mib(uuid) for uuid in self.uuids}
        peak, over = 0, []
        with tempfile.TemporaryFile("w+") as output:
            job = subprocess.Popen(
                [*self.tranche, "run", *flags, "--", *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=self.folder,
            )
            while job.poll() is None:
                used = max(self.cards.used_mib(uuid) - before[uuid] for uuid in self.uuids)
                peak = max(peak, used)
                if used > CAP + SLACK:
                    over.append(time.monotonic())
                time.sleep(0.005)
            output.seek(0)
            return job.returncode, output.read(), peak, over[-1] - over[0] if over else 0

    def check_sizes(self):
        query = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
        read = [self.watch(*query)[1], self.watch(sys.executable, self.programs, "total")[1]]
        return read == [f"{CAP}\n", f"total {CAP}\n"], f"nvidia-smi and CUDA read {read}"

    def check_nvml(self):
        if not importlib.util.find_spec("pynvml"):
            return False, f"not run: {sys.executable} has no nvidia-ml-py"
        output = self.watch(sys.executable, self.programs, "nvml")[1]
        own = re.search(rf"^total {CAP}\nown (\d+)$", output, re.M)
        return bool(own) and 256 <= int(own[1]) < CAP, f"nvidia-ml-py read {output!r}"

    def check_metrics(self):
        with socket.socket(socket.AF_UNIX) as server:
            server.connect(f"{self.folder}/state/tranche.sock")
            server.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
            text = server.makefile().read()
        read = dict(re.findall(r'^DCGM_FI_\w+?_(\w+)\{.*gpu="0".*\} (\S+)', text, re.M))
        needed = ("GPU_TEMP", "POWER_USAGE", "SM_CLOCK", "FB_FREE")
        return all(float(read.get(name, 0)) > 0 for name in needed), str(read)

    def check_frameworks(self):
        done = self.call("check", "--python", sys.executable)
        return done.returncode == 0, done.stdout + done.stderr

    def check_overhead(self):
        tools = {
            "PATH": f"{self.folder}/bin:{os.environ['PATH']}",
            "TRANCHE_SERVER": self.tranche[-1],
        }
        bench = shutil.copy(Path(__file__).parents[2] / "bench/share_overhead.py", self.folder)
        done = subprocess.run(
            [sys.executable, bench], capture_output=True, text=True, env=os.environ | tools
        )
        return done.returncode == 0, done.stdout + done.stderr

    def check_time(self, name):
        # So that jobs meet on one card.
        for index in range(1, len(self.uuids)):
            self.ask("node", "drain", self.status["name"], "--card", str(index))
        try:
            return time_checks.CHECKS[name](self)
        except RuntimeError as error:
            return False, str(error)

    def check(self, name):
        if hasattr(self, f"check_{name}"):
            return getattr(self, f"check_{name}")()
        if name in time_checks.CHECKS:
            return self.check_time(name)
        package = name.split("-")[0]
        if package in ("torch", "jax", "cupy") and not importlib.util.find_spec(package):
            return False, f"not run: {sys.executable} has no {package}"
        program = [sys.executable, self.programs, name]
        status, output, peak, seconds_over = self.watch(*program)
        got = max(map(int, re.findall(r"^got (\d+)", output, re.M)), default=0)
        found = f"peak {peak} MiB, got {got} MiB, status {status}"
        if name == "managed":
            passed = seconds_over <= MANAGED_SECONDS and "its share is" in output
            found += f", over the cap for {seconds_over:.2f} s"
        else:
            ended_well = status == 1 and re.search(
                "out.?of.?memory|RESOURCE_EXHAUSTED", output, re.I
            )
            if not ended_well and status > 128 and "its share is" not in output:
                # PyTorch may abort at a full card by itself, so see what it does at a real one.
                on_full_card = self.watch(*program, "--ballast", str(CAP - 518), share=False)[0]
                ended_well = status == on_full_card
                found += f" ({on_full_card} on a card that is really full)"
            sizes = set(re.findall(r"^total (\d+)", output, re.M)) <= {str(CAP)}
            enough = got >= LEAST or name == "stacks"
            passed = ended_well and sizes and enough and peak <= CAP + SLACK
        return bool(passed), found if passed else f"{found}\n{output[-1500:]}"


def run_checks(folder, demo, names):
    trial = Trial(folder, demo)
    product = "a simulated " * demo + trial.status["cards"][0]["product"]
    print(f"On {product}, driver {trial.status['driver_version']}")
    print(trial.call("doctor").stdout, flush=True)
    if min(card["memory_mib"] - card["used_memory_mib"] for card in trial.status["cards"]) < 15000:
        sys.exit(
            "Every card must have 15000 MiB free, or the managed check would oversubscribe it."
        )
    failures = 0
    for name in names or [
        *("sizes", "nvml", "metrics"),
        *ON_ANY_DRIVER,
        *([] if demo else ON_REAL_CARDS),
        *time_checks.CHECKS,
    ]:
        began = time.monotonic()
        passed, found = trial.check(name)
        took = time.monotonic() - began
        failures += not passed
        print(f"{'ok' if passed else 'FAILED':7}{name:20}{took:4.0f} s  {found}", flush=True)
    return failures


def main(tarball, *rest):
    demo = "--demo" in rest
    with tempfile.TemporaryDirectory(prefix="tranche-gpu-") as name:
        folder = Path(name)
        os.chmod(folder, 0o755)
        subprocess.run(["tar", "-C", folder, "--strip-components=1", "-xf", tarball], check=True)
        (folder / "empty.toml").touch()
        serve = [
            folder / "bin/tranche",
            "serve",
            "--state-dir",
            folder / "state",
            "--listen",
            "none",
        ]
        serve += ["--config", folder / "empty.toml"] + ["--demo"] * demo
        log = folder / "server.log"
        with log.open("w") as output, subprocess.Popen(serve, stderr=output) as server:
            try:
                while " serving " not in log.read_text():
                    if server.poll() is not None:
                        return 1
                    time.sleep(0.1)
                return run_checks(folder, demo, [word for word in rest if word != "--demo"])
            finally:
                server.terminate()
                print("The server said:", log.read_text(), sep="\n")


if __name__ == "__main__":
    sys.exit(1 if main(*sys.argv[1:]) else 0)
