"""Philly on 600 GPUs: lending with pausing, beside hard quotas, ending borrowers and best fit.

usage: python3 bench/philly.py PHILLY_JOBS.csv [--seeds N] [--first-seed N] [--what-if]

The file holds the jobs of Microsoft's Philly trace (Jeon et al., USENIX ATC 2019). Quotas are in
proportion to each tenant's use. Each seed puts off each tenant's jobs by up to a week, so that the
tenants meet each other differently. It exits with 1 if a target is missed.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from statistics import mean, stdev

PROGRAM = Path(__file__).resolve().parent.parent / "build/release/bin/tranche"
WEEK_SECONDS = 7 * 86_400
CASES = {
    "hard quotas": "--no-lend",
    "ending borrowers": "--lend --no-pause",
    "pausing": "--lend",
    "pausing, best fit": "--lend --policy best-fit",
}
WHAT_IF = {
    "pausing, and moving": "--lend --move-paused",
    "pausing one-card jobs": "--lend --pause-up-to 1",
    "pausing, all memory used": "--lend --memory-used 100",
    "ending, hourly saves": "--lend --no-pause --checkpoint-every 1h",
}


@dataclass
class Replay:
    mean_wait: float
    p99_wait: float
    percent_lost: float
    refused: float
    seconds: float


def with_offsets(trace: Path, seed: int, folder: Path) -> Path:
    with trace.open() as file:
        rows = list(csv.DictReader(file))
    draw = random.Random(seed)
    tenants = sorted({row["cluster"] for row in rows})
    offsets = {name: timedelta(seconds=draw.randrange(WEEK_SECONDS)) for name in tenants}
    for row in rows:
        row["timestamp"] = str(datetime.fromisoformat(row["timestamp"]) + offsets[row["cluster"]])
    path = folder / f"{seed}.csv"
    with path.open("w") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def replay(jobs: Path, gpus: int, flags: str) -> Replay:
    command = [str(PROGRAM), "simulate", "replay", "--jobs", str(jobs), "--gpus", str(gpus)]
    began = time.perf_counter()
    output = subprocess.check_output(
        [*command, *flags.split(), "--no-compare", "--json"], stderr=subprocess.PIPE
    )
    result = json.loads(output)
    return Replay(
        result["mean_wait_seconds"] / 3600,
        result["p99_wait_seconds"] / 3600,
        100 * result["gpu_hours_lost"] / result["gpu_hours"],
        result["refused"],
        time.perf_counter() - began,
    )


def cell(values: Sequence[float], digits: int) -> str:
    return f"{mean(values):.{digits}f} ± {stdev(values):.{digits}f}".rjust(16)


def targets_in(runs: dict[str, list[Replay]]) -> dict[str, bool]:
    wait = {name: mean(run.mean_wait for run in each) for name, each in runs.items()}
    slowest = max(run.seconds for run in runs["pausing"])
    return {
        "under 2% of the GPU-hours lost": mean(run.percent_lost for run in runs["pausing"]) < 2,
        "at most half the wait of hard quotas": wait["pausing"] <= wait["hard quotas"] / 2,
        "no longer a wait than best fit": wait["pausing"] <= wait["pausing, best fit"],
        f"each replay in under 30 s (slowest: {slowest:.0f})": slowest < 30,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", type=Path)
    parser.add_argument("--gpus", type=int, default=600)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--what-if", action="store_true", help="try other assumptions too")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    print("Simulated: means and standard deviations over the seeds. Waits are in hours.")
    columns = ("mean wait", "p99 wait", "% lost", "refused", "seconds")
    print(" " * 26 + "".join(name.rjust(16) for name in columns))
    runs: dict[str, list[Replay]] = {}
    with (
        tempfile.TemporaryDirectory() as scratch,
        ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool,
    ):
        traces = [with_offsets(options.jobs, seed, Path(scratch)) for seed in seeds]
        pending = {
            name: [pool.submit(replay, trace, options.gpus, flags) for trace in traces]
            for name, flags in (CASES | (WHAT_IF if options.what_if else {})).items()
        }
        for name, futures in pending.items():
            runs[name] = [future.result() for future in futures]
            by_column = zip(*(vars(run).values() for run in runs[name]), strict=True)
            cells = map(cell, by_column, (1, 0, 2, 0, 0))
            print(f"{name:26}{''.join(cells)}", flush=True)
    targets = targets_in(runs)
    print()
    for target, met in targets.items():
        print(f"{'met   ' if met else 'MISSED'}  {target}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
