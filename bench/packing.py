"""Packing on the openb traces, beside FGD and best fit, and how fast it places.

usage: python3 bench/packing.py OPENB_FOLDER [--seeds N] [--first-seed N] [--policies P,...]

The folder holds Alibaba's cluster-trace-gpu-v2023, as shipped with FGD (Weng et al., USENIX ATC
2023). It exits with 1 if a target is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, mean, median, stdev
from typing import Any

PROGRAM = Path(__file__).resolve().parent.parent / "build/release/bin/tranche"
NODES = "openb_node_list_gpu_node.csv"

# Best fit and FGD, as the FGD paper's artifact has them: percent allocated at 130% arrival.
PUBLISHED = {
    "default": (93.08, 95.39),
    "cpu050": (93.79, 95.21),
    "cpu100": (93.44, 95.35),
    "cpu200": (92.40, 95.05),
    "cpu250": (91.45, 93.41),
    "gpushare40": (91.69, 94.15),
    "gpushare60": (89.36, 91.40),
    "gpushare80": (87.01, 89.30),
    "gpushare100": (85.01, 86.90),
    "gpuspec10": (93.30, 94.95),
    "gpuspec20": (93.30, 94.84),
    "gpuspec25": (93.23, 94.74),
    "gpuspec33": (93.09, 94.55),
    "multigpu20": (93.93, 95.65),
    "multigpu30": (94.72, 96.46),
    "multigpu40": (95.23, 96.99),
    "multigpu50": (95.74, 97.18),
}


@dataclass
class Score:
    allocated: float
    large_refused: float
    spread: float


def pack(nodes: Path, pods: Path, policy: str, seed: int) -> dict[str, Any]:
    flags = ["--policy", policy, "--inflate", "130", "--seed", str(seed), "--json"]
    result: dict[str, Any] = json.loads(
        subprocess.check_output(
            [str(PROGRAM), "simulate", "pack", "--nodes", str(nodes), "--pods", str(pods), *flags]
        )
    )
    return result


def pods_of(folder: Path, trace: str) -> Path:
    return folder / f"openb_pod_list_{trace}.csv"


def score(folder: Path, trace: str, policy: str, seeds: range) -> Score:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        runs = list(
            pool.map(lambda seed: pack(folder / NODES, pods_of(folder, trace), policy, seed), seeds)
        )
    large = sum(run["multi_gpu_pods"] for run in runs)
    return Score(
        mean(run["mean_allocation_percent_at_end"] for run in runs),
        100 * sum(run["multi_gpu_pods_refused"] for run in runs) / max(large, 1),
        stdev(run["mean_allocation_percent_at_end"] for run in runs),
    )


def rate(nodes: Path, pods: Path, seed: int) -> float:
    run = pack(nodes, pods, "tranche", seed)
    return float((run["placed"] + run["refused"]) / run["placing_seconds"])


def speed_targets(folder: Path) -> dict[str, bool]:
    """Each round times every case once, so that a slow moment of the machine falls on all alike."""
    header, *rows = (folder / NODES).read_text().splitlines()
    with tempfile.TemporaryDirectory() as scratch:
        tenfold = Path(scratch) / "nodes.csv"
        tenfold.write_text("\n".join([header, *(f"{n}-{row}" for n in range(10) for row in rows)]))
        cases = {trace: (folder / NODES, pods_of(folder, trace)) for trace in PUBLISHED}
        cases["tenfold"] = (tenfold, pods_of(folder, "default"))
        rounds = [{name: rate(*files, seed) for name, files in cases.items()} for seed in range(9)]
    medians = {name: median(each[name] for each in rounds) for name in cases}
    slowest = min(PUBLISHED, key=medians.__getitem__)
    print("\nPlacements a second, learning included: the median of 9 runs, and their range.")
    for name, count in (("default", len(rows)), (slowest, len(rows)), ("tenfold", 10 * len(rows))):
        runs = [each[name] for each in rounds]
        print(
            f"{name:12}{count:6} nodes{medians[name]:10,.0f}  {min(runs):,.0f} to {max(runs):,.0f}"
        )
    cost = medians["default"] / medians["tenfold"]
    return {
        "200,000 placements a second on every trace": medians[slowest] >= 200_000,
        f"at most 10 times the cost at 10 times the nodes ({cost:.1f})": cost <= 10,
    }


def packing_targets(scores: dict[str, dict[str, Score]]) -> dict[str, bool]:
    targets = {}
    for policy, column in (("best-fit", 0), ("fgd", 1)):
        if policy in scores:
            off = max(abs(s.allocated - PUBLISHED[t][column]) for t, s in scores[policy].items())
            targets[f"{policy} within 0.2 of its published figures (worst: {off:.2f})"] = off <= 0.2
    if ours := scores.get("tranche"):
        lead = min(s.allocated - PUBLISHED[trace][1] for trace, s in ours.items())
        targets |= {
            f"0.3 above published FGD on each trace (least: {lead:.2f})": lead >= 0.3,
            "a mean of 95.1": mean(s.allocated for s in ours.values()) >= 95.1,
            "95.9 on default": ours["default"].allocated >= 95.9,
            "at most 4.4% of multi-GPU pods refused": (
                mean(s.large_refused for s in ours.values()) <= 4.4
            ),
        }
        if theirs := scores.get("fgd"):
            more = max(s.large_refused - theirs[trace].large_refused for trace, s in ours.items())
            targets[f"on no trace over 1 point more of those than FGD (most: {more:.1f})"] = (
                more <= 1
            )
    return targets


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--policies", default="best-fit,fgd,tranche")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    scores: dict[str, dict[str, Score]] = {policy: {} for policy in options.policies.split(",")}

    def print_row(name: str, published: tuple[float, float], row: list[Score]) -> None:
        cells = "".join(
            f"{s.allocated:8.2f} ± {s.spread:.2f} ({s.large_refused:4.1f})" for s in row
        )
        print(f"{name:12}{published[0]:10.2f}{published[1]:10.2f}{cells}", flush=True)

    print("Simulated: percent of GPUs allocated ± its standard deviation over the seeds")
    print("(and percent of multi-GPU pods refused). * is published.")
    print(f"{'':12}{'best-fit*':>10}{'fgd*':>10}" + "".join(f"{name:>22}" for name in scores))
    for trace, published in PUBLISHED.items():
        for policy, by_trace in scores.items():
            by_trace[trace] = score(options.folder, trace, policy, seeds)
        print_row(trace, published, [by_trace[trace] for by_trace in scores.values()])
    print_row(
        "mean",
        (mean(p[0] for p in PUBLISHED.values()), mean(p[1] for p in PUBLISHED.values())),
        [
            Score(*map(fmean, zip(*(vars(s).values() for s in t.values()), strict=True)))
            for t in scores.values()
        ],
    )
    targets = packing_targets(scores) | speed_targets(options.folder)
    print()
    for target, met in targets.items():
        print(f"{'met   ' if met else 'MISSED'}  {target}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
