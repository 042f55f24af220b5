"""The checks of pausing, and of shares' time. Each returns whether it passed, and what it found."""

import ctypes
import json
import re
import sys
import time
from contextlib import ExitStack

EMPTY_MIB, PATIENCE = 64, 240
WARM_UP, ALONE, TOGETHER = 8, 8, 60


class Job:
    """It is cancelled on leaving a `with`."""

    def __init__(self, trial, workload, *flags):
        self.trial = trial
        command = [
            sys.executable,
            trial.folder / "workloads.py",
            workload,
            *["--demo"] * trial.demo,
        ]
        self.id = trial.ask("run", "--detach", "--time", "8m", *flags, "--", *command)["id"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.trial.call("cancel", "--now", self.id)

    def show(self):
        return self.trial.ask("show", self.id)

    def lines(self, word):
        """What follows that word on each line of its log that starts so."""
        log = self.trial.call("logs", self.id).stdout
        return [rest.split() for rest in re.findall(f"^{word} (.*)\n", log, re.M)]

    def until(self, look):
        deadline = time.monotonic() + PATIENCE
        while not (seen := look()):
            shown = self.show()
            if (shown["finished_at"] and not look()) or time.monotonic() > deadline:
                raise RuntimeError(
                    f"{json.dumps(shown)}\n{self.trial.call('logs', self.id).stdout[-1500:]}"
                )
            time.sleep(0.1)
        return seen

    def reach_step(self, step):
        """Returns its pid."""
        return int(
            self.until(lambda: [pid for at, pid in self.lines("step") if int(at) >= step])[0]
        )

    def rate(self, since):
        """Batches a second."""
        marks = [(int(done), float(at)) for done, at in self.lines("done") if float(at) >= since]
        return (marks[-1][0] - marks[0][0]) / (marks[-1][1] - marks[0][1])


def check_pause(trial):
    with Job(trial, "train") as alone:
        [expected] = alone.until(lambda: alone.lines("weights"))
    idle = {uuid: trial.cards.used_mib(uuid) for uuid in trial.uuids}
    left = []
    with Job(trial, "train") as job:
        for step in (300, 1000, 1700):
            job.reach_step(step)
            card = trial.ask("suspend", job.id)["devices"][0]["card"]
            left.append(trial.cards.used_mib(card) - idle[card])
            with Job(trial, "fill") as filler:
                trial.ask("wait", filler.id)
            trial.ask("resume", job.id)
        [weights] = job.until(lambda: job.lines("weights"))
        same = weights == expected and job.show()["attempt"] == 1
    found = f"weights {'the same' if same else 'DIFFER'}; MiB on the card while paused: {left}"
    return same and max(left) <= EMPTY_MIB, found


def copy_seconds(trial, pid):
    """The driver's own time, with nothing of Tranche's in the way."""
    cuda = ctypes.CDLL(trial.libraries + "libcuda.so.1")
    assert cuda.cuInit(0) == 0
    times = []
    for step in ("Lock", "Checkpoint", "Restore", "Unlock"):
        times.append(time.monotonic())
        assert getattr(cuda, f"cuCheckpointProcess{step}")(pid, (ctypes.c_uint64 * 8)()) == 0, step
    return times[2] - times[0]


def check_handover(trial):
    trial.ask("project", "create", "guest", "--limit", "1")
    with Job(trial, "train", "--project", "guest") as borrower:
        copy = copy_seconds(trial, borrower.reach_step(300))
        borrower.reach_step(600)
        asked = time.monotonic()
        now = [sys.executable, "-c", "import time; print(time.monotonic())"]
        took = float(trial.call("run", "--", *now).stdout) - asked
        borrower.until(lambda: borrower.lines("weights"))
        kept = borrower.show()["attempt"] == 1
    found = f"the owner started in {took:.2f} s, and the driver copies in {copy:.2f} s"
    return kept and took <= 1.2 * copy + 1, found + ("" if kept else "; the borrower was ended")


def check_idle_instance(trial):
    """A notebook's variable outlasts a pause for being idle."""

    def until(look):
        deadline = time.monotonic() + 60
        while not look():
            if time.monotonic() > deadline:
                raise RuntimeError(trial.call("instance", "show", "dev").stdout)
            time.sleep(0.2)

    def ask_notebook():
        asking = [sys.executable, trial.folder / "workloads.py", "ask"]
        return trial.call("instance", "exec", "dev", "--", *asking).stdout

    def used():
        return sum(trial.cards.used_mib(uuid) for uuid in trial.uuids)

    empty = used()
    size = next(each["name"] for each in trial.ask("sizes") if each["name"].endswith(".1of4"))
    notebook = [sys.executable, trial.folder / "workloads.py", "notebook", *["--demo"] * trial.demo]
    trial.ask("instance", "create", "dev", "--size", size, "--", *notebook)
    try:
        until(ask_notebook)
        before, held = ask_notebook(), used() - empty
        trial.ask("project", "set", "default", "--idle-time", "2s")
        until(lambda: trial.ask("instance", "show", "dev")["state"] == "suspended")
        trial.ask("project", "set", "default", "--idle-time", "none")
        left, asked = used() - empty, time.monotonic()
        same = ask_notebook() == before
        took = time.monotonic() - asked
    finally:
        trial.call("instance", "delete", "dev")
    found = (
        f"{size} held {held} MiB, and {left} while paused; it answered {took:.1f} s after a call"
    )
    return same and left <= EMPTY_MIB, found + ("" if same else ", WRONGLY")


def rates_of(trial, workload, seconds, *flags_of_each):
    with ExitStack() as stack:
        jobs = [stack.enter_context(Job(trial, workload, *flags)) for flags in flags_of_each]
        for job in jobs:
            job.until(lambda job=job: job.lines("done"))
        since = time.monotonic() + (WARM_UP if len(jobs) > 1 else 1)
        time.sleep(since + seconds - time.monotonic())
        return [job.rate(since) for job in jobs]


def check_compute(trial, workload):
    light, heavy = (("--gpu-memory", "6GiB", "--gpu-compute", part) for part in ("25", "75"))
    [whole] = rates_of(trial, workload, ALONE, ())
    [alone] = rates_of(trial, workload, ALONE, light)
    both = rates_of(trial, workload, TOGETHER, light, heavy)
    part, together, lost = (
        100 * both[0] / sum(both),
        100 * sum(both) / whole,
        100 - 100 * alone / whole,
    )
    found = (
        f"{part:.1f}:{100 - part:.1f}, together {together:.1f}%; a share alone loses {lost:.1f}%"
    )
    return abs(part - 25) <= 5 and together >= 88 and lost <= 2, found


CHECKS = {
    "pause": check_pause,
    "handover": check_handover,
    "idle-instance": check_idle_instance,
    **{
        f"compute-{workload}": lambda trial, workload=workload: check_compute(trial, workload)
        for workload in ("kernels", "cublas", "graphs")
    },
}
