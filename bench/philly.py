"""Philly on 600 GPUs: hard quotas against lending, and Tranche's packing against best fit.

usage: python3 bench/philly.py PHILLY_JOBS.csv

The file holds the jobs of Microsoft's Philly trace (Jeon et al., USENIX ATC 2019). Quotas are in
proportion to each tenant's use, and the scheduler sees the whole queue.
"""

import argparse
import itertools
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROGRAM = Path(__file__).resolve().parent.parent / "build/release/bin/tranche"
QUOTAS = {"hard": "--no-lend", "lending": "--lend"}
POLICIES = ("tranche", "best-fit")


def row_for(jobs: Path, gpus: int, quotas: str, policy: str) -> str:
    flags = ["--gpus", str(gpus), QUOTAS[quotas], "--policy", policy, "--queue-depth", "0"]
    result = json.loads(
        subprocess.check_output(
            [str(PROGRAM), "simulate", "replay", "--jobs", str(jobs), *flags, "--json"],
            stderr=subprocess.PIPE,
        )
    )
    waits = "".join(
        f"{result[f'{n}_wait_seconds'] / 3600:10.1f}" for n in ("mean", "median", "p99")
    )
    return (
        f"{quotas:9}{policy:10}{waits}{result['evictions']:11,}{result['gpu_hours_lost']:11,.0f}"
        f"{result['gpu_hours']:11,.0f}{result['refused']:9}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", type=Path)
    parser.add_argument("--gpus", type=int, default=600)
    options = parser.parse_args()
    print("Simulated. Waits are in hours; what is lost and finished is in GPU-hours.")
    print(
        f"{'quotas':9}{'packing':10}{'mean wait':>10}{'median':>10}{'p99':>10}"
        f"{'evictions':>11}{'lost':>11}{'finished':>11}{'refused':>9}"
    )
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        cases = itertools.product(QUOTAS, POLICIES)
        for row in pool.map(lambda case: row_for(options.jobs, options.gpus, *case), cases):
            print(row, flush=True)


if __name__ == "__main__":
    main()
