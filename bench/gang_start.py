"""How long a job takes to start on two nodes of the development cluster, beside one on one node.

    sudo python3 bench/gang_start.py [--rounds 15]

The time runs from `tranche run` until the command of its last part has begun. The nodes share this
machine's clock, so the command says when that is. It exits 1 if the target is missed.
"""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DEV_CLUSTER = Path(__file__).resolve().parent.parent / "scripts/dev-cluster"
TARGET = 1.5


def on_cluster(folder: str, *command: str) -> str:
    script = '. "$0/env.sh" && exec "$@"'
    return subprocess.run(
        ["bash", "-c", script, folder, *command], check=True, capture_output=True, text=True
    ).stdout


def start_time(folder: str, nodes: int) -> float:
    # A kubelet looks at its containers once a second, and no side may fall into step with that.
    time.sleep(1 + random.random())
    asked_at = time.time()
    run = ("tranche", "run", "--nodes", str(nodes), "--", "bash", "-c", "echo $EPOCHREALTIME")
    lines = on_cluster(folder, *run).splitlines()
    return max(float(line.split()[-1]) for line in lines) - asked_at


def measure(folder: str, rounds: int) -> float:
    on_cluster(
        folder, "kubectl", "label", "--overwrite", "nodes", "--all", "topology.kubernetes.io/zone=a"
    )
    size = ("--accelerator", "type=nvidia-tesla-a100,count=4", "--num-nodes", "2")
    on_cluster(folder, "tranche", "pool", "create", "both", *size)
    pairs = [(start_time(folder, 1), start_time(folder, 2)) for _ in range(rounds)]
    one, two = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"one node {one:.2f} s, two nodes {two:.2f} s: {two / one:.2f} times (target: {TARGET})")
    return float(two / one)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory(prefix="tranche-", dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        try:
            subprocess.run([DEV_CLUSTER, "up", folder], check=True)
            ratio = measure(folder, rounds)
        finally:
            subprocess.run([DEV_CLUSTER, "down", folder], check=True)
    sys.exit(ratio > TARGET)


if __name__ == "__main__":
    main()
