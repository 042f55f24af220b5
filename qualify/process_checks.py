"""Whether training works, and work of several processes."""

import re
import sys

from memory_checks import CAP, IN_A_SHARE, LEAST, most_got, program, watch
from trial import HERE, Finding, Job, Trial

TORCHRUN = ("-m", "torch.distributed.run", "--nproc-per-node", "2")
LEAST_ACCURACY = 95


def trains(trial: Trial, launcher: tuple[str, ...], flags: tuple[str, ...]) -> Finding:
    trial.need_real_card("torch")
    script = [*launcher, str(HERE / "train.py"), "--workers", "2"]
    seen = watch(trial, sys.executable, *script, flags=flags)
    accuracy = max(map(float, re.findall(r"^accuracy ([\d.]+)%", seen.output, re.M)), default=0)
    passed = seen.status == 0 and "training on cuda" in seen.output and accuracy >= LEAST_ACCURACY
    return Finding(passed, {"accuracy_percent": accuracy, "peak_mib": seen.peak_mib}, seen.output)


def train(trial: Trial) -> Finding:
    return trains(trial, (), IN_A_SHARE)


def two_ranks(trial: Trial) -> Finding:
    return trains(trial, TORCHRUN, IN_A_SHARE)


def nccl(trial: Trial) -> Finding:
    trial.need_cards(2)
    return trains(trial, TORCHRUN, ("--gpus", "2", *IN_A_SHARE))


def neighbours(trial: Trial) -> Finding:
    """A share that is full takes nothing from the next on its card."""
    trial.use_one_card()
    full = Job(trial, program("stay-full"), *IN_A_SHARE)
    full.until(lambda: full.lines("full"))
    beside = watch(trial, *program("plain"))
    got = [most_got(full.log()), most_got(beside.output)]
    passed = all(LEAST <= each < CAP for each in got) and full.show()["state"] == "running"
    return Finding(passed, {"got_mib": got}, beside.output)
