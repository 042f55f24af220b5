"""Whether two busy shares of a card get 25% and 75% of its time."""

import os
import time
from functools import partial

from trial import Finding, Job, NotRunError, Trial

# In seconds. The driver says who has the card about five times a second. By chance alone that puts
# a share's part off by 2.5 points over one minute, and by half of that over four.
WARM_UP, ALONE, TOGETHER = 8, 8, 240
# The stand-in's readings are exact.
TOGETHER_IF_SIMULATED = 45


def rate_of(job: Job, since: float) -> float:
    """Batches a second."""
    marks = [(int(done), float(at)) for done, at in job.lines("done") if float(at) >= since]
    return (marks[-1][0] - marks[0][0]) / (marks[-1][1] - marks[0][1])


def rates_of(trial: Trial, workload: str, seconds: int, *asked: tuple[str, ...]) -> list[float]:
    jobs = [Job(trial, trial.workload(workload), *flags) for flags in asked]
    for job in jobs:
        job.until(partial(job.lines, "done"))
    since = time.monotonic() + (WARM_UP if len(jobs) > 1 else 1)
    time.sleep(since + seconds - time.monotonic())
    rates = [rate_of(job, since) for job in jobs]
    for job in jobs:
        job.cancel()
    return rates


def compute(workload: str, trial: Trial) -> Finding:
    if os.geteuid() != 0:
        raise NotRunError("only a server that is root holds shares to their time")
    trial.need_workloads()
    trial.use_one_card()
    light, heavy = (("--gpu-memory", "6GiB", "--gpu-compute", part) for part in ("25", "75"))
    [whole] = rates_of(trial, workload, ALONE, ())
    [alone] = rates_of(trial, workload, ALONE, light)
    both = rates_of(
        trial, workload, TOGETHER_IF_SIMULATED if trial.demo else TOGETHER, light, heavy
    )
    part, together, lost = (
        100 * both[0] / sum(both),
        100 * sum(both) / whole,
        100 - 100 * alone / whole,
    )
    figures = {
        "percent_of_the_25": round(part, 1),
        "percent_together": round(together, 1),
        "percent_lost_alone": round(lost, 1),
    }
    return Finding(abs(part - 25) <= 5 and together >= 88 and lost <= 2, figures)
