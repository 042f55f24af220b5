"""Whether work goes off its card, and comes back as it was."""

import ctypes
import shlex
import sys
import time
from collections.abc import Callable

from trial import Finding, Job, Trial

EMPTY_MIB = 64


def twice(command: list[str]) -> list[str]:
    return ["sh", "-c", f"{shlex.join(command)} & {shlex.join(command)}; wait"]


def same_weights(trial: Trial, processes: int, steps: tuple[int, ...]) -> Finding:
    """It is paused at each of those steps, and meanwhile another job fills the card."""
    trial.need_workloads()
    trial.use_one_card()
    idle, train = trial.cards.used_mib(), trial.workload("train")
    alone = Job(trial, train)
    expected = alone.until(lambda: alone.lines("weights"))
    alone.wait()
    job, left = Job(trial, train if processes == 1 else twice(train)), []
    job.until(lambda: len({pid for _, pid in job.lines("step")}) == processes)
    for step in steps:
        job.reach_step(step)
        trial.ask("suspend", job.id)
        left.append(trial.cards.used_mib() - idle)
        trial.ask("wait", Job(trial, trial.workload("fill")).id)
        trial.ask("resume", job.id)
    job.wait()
    same = job.lines("weights") == expected * processes and job.show()["attempt"] == 1
    figures = {"same_weights": same, "mib_on_the_card_while_paused": left}
    return Finding(same and max(left) <= EMPTY_MIB, figures, job.log())


def pause(trial: Trial) -> Finding:
    return same_weights(trial, 1, (300, 1000, 1700))


def pause_two_processes(trial: Trial) -> Finding:
    return same_weights(trial, 2, (300,))


def pause_refused(trial: Trial) -> Finding:
    """The driver would hang on several processes on several cards, so they are left running."""
    trial.need_workloads()
    trial.need_cards(2)
    job = Job(trial, twice(trial.workload("train")), "--gpus", "2")
    job.until(lambda: len({pid for _, pid in job.lines("step")}) == 2)
    asked = time.monotonic()
    said = trial.call("suspend", job.id).stderr
    took, before = time.monotonic() - asked, len(job.lines("step"))
    job.until(lambda: len(job.lines("step")) > before)
    return Finding("several CUDA processes" in said, {"refused_in_seconds": round(took, 2)}, said)


def copy_seconds(trial: Trial, pid: int) -> float:
    """The driver's own time to start and to copy, with nothing of Tranche's in the way."""
    began = time.monotonic()
    cuda = ctypes.CDLL(trial.libraries + "libcuda.so.1")
    cuda.cuInit(0)
    times = []
    for step in ("Lock", "Checkpoint", "Restore", "Unlock"):
        times.append(time.monotonic())
        if status := getattr(cuda, f"cuCheckpointProcess{step}")(pid, (ctypes.c_uint64 * 8)()):
            raise RuntimeError(f"cuCheckpointProcess{step} failed with CUDA error {status}")
    return times[2] - began


def handover(trial: Trial) -> Finding:
    """An owner has its card about as soon as the driver has copied a borrower off it."""
    trial.need_workloads()
    trial.use_one_card()
    trial.ask("project", "create", "guest", "--limit", "1")
    borrower = Job(trial, trial.workload("train"), "--project", "guest")
    copy = copy_seconds(trial, borrower.reach_step(300))
    borrower.reach_step(600)
    asked = time.monotonic()
    now = [sys.executable, "-c", "import time; print(time.monotonic())"]
    took = float(trial.call("run", "--", *now).stdout) - asked
    borrower.until(lambda: borrower.lines("weights"))
    kept = borrower.show()["attempt"] == 1
    figures = {"owner_started_seconds": round(took, 2), "copy_seconds": round(copy, 2)}
    return Finding(kept and took <= 1.2 * copy + 1, figures | {"borrower_kept": kept})


def idle_instance(trial: Trial) -> Finding:
    """A notebook's variable outlasts a pause for being idle."""

    def until(look: Callable[[], object]) -> None:
        while not look():
            time.sleep(0.2)

    def ask_notebook() -> str:
        return trial.call("instance", "exec", "dev", "--", *trial.workload("ask")).stdout

    trial.need_workloads()
    empty = trial.cards.used_mib()
    size = next(each["name"] for each in trial.ask("sizes") if each["name"].endswith(".1of4"))
    trial.ask("instance", "create", "dev", "--size", size, "--", *trial.workload("notebook"))
    until(ask_notebook)
    before, held = ask_notebook(), trial.cards.used_mib() - empty
    trial.ask("project", "set", "default", "--idle-time", "2s")
    until(lambda: trial.ask("instance", "show", "dev")["state"] == "suspended")
    trial.ask("project", "set", "default", "--idle-time", "none")
    left, asked = trial.cards.used_mib() - empty, time.monotonic()
    same = ask_notebook() == before
    figures = {
        "held_mib": held,
        "mib_while_paused": left,
        "woke_in_seconds": round(time.monotonic() - asked, 1),
        "same_answer": same,
    }
    return Finding(same and left <= EMPTY_MIB, figures)
