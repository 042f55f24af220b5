"""What a check works with: a server of its own, its jobs, and the driver's view of the cards."""

import ctypes
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

HERE = Path(__file__).resolve().parent
TRANCHE = HERE.parents[2] / "bin/tranche"
SIMULATED_CARDS = 'cards = [{model = "nvidia-a100-40gb", count = 2}]'
# In seconds: for a server to start, and for each step of cleaning up after it.
LONGEST_START, PATIENCE = 60, 8
Finished = subprocess.CompletedProcess[str]
Seen = TypeVar("Seen")


class NotRunError(Exception):
    """This machine lacks what the check needs."""


@dataclass
class Finding:
    passed: bool
    figures: dict[str, Any] = field(default_factory=dict)
    # Reported only for a failure.
    output: str = ""


class Cards:
    """The driver's own figures, with nothing of Tranche's in between."""

    def __init__(self, library: str) -> None:
        self.nvml = ctypes.CDLL(library)
        self.call("nvmlInit_v2")
        count = ctypes.c_uint()
        self.call("nvmlDeviceGetCount_v2", ctypes.byref(count))
        self.handles = [ctypes.c_void_p() for _ in range(count.value)]
        for index, handle in enumerate(self.handles):
            self.call("nvmlDeviceGetHandleByIndex_v2", index, ctypes.byref(handle))

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.nvml, name)(*arguments):
            raise OSError(f"{name} failed with NVML error {status}")

    def memory_mib(self, handle: ctypes.c_void_p) -> tuple[int, int]:
        """Free, and used."""
        memory = (ctypes.c_uint64 * 3)()
        self.call("nvmlDeviceGetMemoryInfo", handle, memory)
        return memory[1] >> 20, memory[2] >> 20

    def used_mib(self) -> int:
        """Of all the cards together."""
        return sum(self.memory_mib(handle)[1] for handle in self.handles)

    def obstacle(self) -> str | None:
        """Why a server of the checks' own may not be started on them."""
        for index, handle in enumerate(self.handles):
            now, pending, count = ctypes.c_uint(), ctypes.c_uint(), ctypes.c_uint()
            self.nvml.nvmlDeviceGetMigMode(handle, ctypes.byref(now), ctypes.byref(pending))
            if now.value or pending.value:
                return f"card {index} is in MIG mode, which the checks do not cover or change"
            self.nvml.nvmlDeviceGetComputeRunningProcesses_v2(handle, ctypes.byref(count), None)
            if count.value:
                return f"card {index} is in use"
        return None


class Trial:
    def __init__(self, folder: Path, demo: bool) -> None:
        self.folder, self.demo = folder, demo
        self.socket = folder / "state/tranche.sock"
        self.libraries = f"{folder}/state/demo/lib/" if demo else ""
        self.environment = {
            **os.environ,
            "PATH": f"{TRANCHE.parent}:{os.environ['PATH']}",
            "TRANCHE_SERVER": f"unix:{self.socket}",
        }

    @cached_property
    def cards(self) -> Cards:
        return Cards(self.libraries + "libnvidia-ml.so.1")

    def run(self, *command: str | Path, timeout: int | None = None) -> Finished:
        options: dict[str, Any] = {"cwd": self.folder, "env": self.environment, "timeout": timeout}
        return subprocess.run(command, capture_output=True, text=True, input="", **options)

    def call(self, *arguments: str | Path, timeout: int | None = None) -> Finished:
        return self.run(TRANCHE, *arguments, timeout=timeout)

    def ask(self, *arguments: str | Path) -> Any:
        done = self.call("--json", *arguments)
        if done.returncode != 0:
            raise RuntimeError(f"tranche {arguments[0]}: {done.stdout}{done.stderr}")
        return json.loads(done.stdout)

    def workload(self, name: str) -> list[str]:
        return [sys.executable, str(HERE / "workloads.py"), name, *["--demo"] * self.demo]

    def need_package(self, name: str) -> None:
        if not importlib.util.find_spec(name):
            raise NotRunError(f"this Python has no {name}")

    def need_real_card(self, *packages: str) -> None:
        if self.demo:
            raise NotRunError("a simulated card computes nothing")
        for name in packages:
            self.need_package(name)

    def need_workloads(self) -> None:
        if not self.demo:
            self.need_package("torch")

    def need_cards(self, count: int) -> None:
        if len(self.cards.handles) < count:
            raise NotRunError(f"it needs {count} cards")

    def use_one_card(self) -> None:
        """So that jobs meet."""
        status = self.ask("status")
        for index in range(1, len(status["cards"])):
            self.ask("node", "drain", status["name"], "--card", str(index))

    def end_all_work(self) -> None:
        """It would outlive the server. A driver that hangs may keep it from ending."""
        with suppress(subprocess.TimeoutExpired, ValueError, TypeError):
            self.call("cancel", "--now", "--all", timeout=PATIENCE)
            listed = self.call("--json", "instance", "list", timeout=PATIENCE).stdout
            for instance in json.loads(listed):
                self.call("instance", "stop", "--now", instance["id"], timeout=PATIENCE)


@contextmanager
def serving(demo: bool, seconds: float = LONGEST_START) -> Iterator[Trial]:
    """A server with the default settings, in a folder that goes with it."""
    with tempfile.TemporaryDirectory(prefix="tranche-qualify-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "empty.toml").touch()
        (folder / "cards.toml").write_text(SIMULATED_CARDS)
        serve = [str(TRANCHE), "serve", "--state-dir", "state", "--listen", "none"]
        serve += ["--config", "empty.toml", *["--demo", "cards.toml"] * demo]
        # A server that the operator already runs may keep its store there.
        variables = {key: text for key, text in os.environ.items() if key != "TRANCHE_DATABASE"}
        log, trial = folder / "server.log", Trial(folder, demo)
        with log.open("w") as output:
            # In a session of its own, so that it is still there to clean up after a Ctrl-C.
            server = subprocess.Popen(
                serve, stderr=output, cwd=folder, env=variables, start_new_session=True
            )
        deadline = time.monotonic() + min(seconds, LONGEST_START)
        try:
            while " serving " not in log.read_text():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"the server did not start: {log.read_text()}")
                time.sleep(0.1)
            try:
                yield trial
            finally:
                trial.end_all_work()
        finally:
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(PATIENCE)
            server.kill()


class Job:
    def __init__(self, trial: Trial, command: list[str], *flags: str) -> None:
        self.trial = trial
        self.id: str = trial.ask("run", "--detach", "--time", "8m", *flags, "--", *command)["id"]

    def show(self) -> Any:
        return self.trial.ask("show", self.id)

    def log(self) -> str:
        return self.trial.call("logs", self.id).stdout

    def cancel(self) -> None:
        self.trial.call("cancel", "--now", self.id)

    def wait(self) -> int:
        return self.trial.call("wait", self.id).returncode

    def lines(self, word: str) -> list[list[str]]:
        """What follows that word on each line of its log that starts so."""
        return [rest.split() for rest in re.findall(f"^{word} (.*)\n", self.log(), re.M)]

    def until(self, look: Callable[[], Seen]) -> Seen:
        """Waits for something true, unless the job ends first."""
        while not (seen := look()):
            shown = self.show()
            if shown["finished_at"] and not look():
                raise RuntimeError(f"a job ended early: {shown['message']}\n{self.log()[-1500:]}")
            time.sleep(0.1)
        return seen

    def reach_step(self, step: int) -> int:
        """Returns its pid."""
        pids = self.until(lambda: [pid for at, pid in self.lines("step") if int(at) >= step])
        return int(pids[0])
