"""How fast GPU pods are bound on fake nodes: by the stock scheduler alone, and through Tranche.

    sudo python3 bench/binding_rate.py [--nodes 1000] [--pods 5000] [--most 10000] [--rounds 3]

Each side gets a fresh, real control plane. The time runs from the first pod's creation to the last
one's binding. Tranche has the chart's policies and rights, and PostgreSQL. It is measured with
the webhook, and on a cluster that has MutatingAdmissionPolicy.
"""

import argparse
import json
import re
import statistics
import time
from pathlib import Path

from fake_cluster import CARDS, Object, add_nodes, in_a_fresh_cluster, tranche, until


def measure(folder: Path, side: str, options: argparse.Namespace) -> Object:
    api, server = add_nodes(folder, options.nodes, side != "stock")
    time.sleep(3)
    figures: Object = {"rate": api.binding_rate(options.pods)}
    if server:
        api.create_pods(range(options.pods, options.most))
        full = min(options.most, CARDS * options.nodes)
        until(
            lambda: (
                (it := tranche("status"))["running"] == full and it["queued"] == options.most - full
            )
        )
        peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())
        figures["megabytes"] = int(peak[1]) * 1024 / 1e6 if peak else None
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in (("--nodes", 1000), ("--pods", 5000), ("--most", 10_000), ("--rounds", 3)):
        parser.add_argument(flag, type=int, default=default)
    parser.add_argument("--inside", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        print(json.dumps(measure(Path(options.inside[0]), options.inside[1], options)))
        return
    ratios: dict[str, list[float]] = {"webhook": [], "policy": []}
    for _ in range(options.rounds):
        stock = in_a_fresh_cluster("stock")["rate"]
        print(f"stock: {stock:.0f} pods/s")
        for side, found in ratios.items():
            ours = in_a_fresh_cluster(side, with_policies=side == "policy")
            print(f"by {side}: {ours['rate']:.0f} pods/s and {ours['megabytes']:.0f} MB")
            found.append(ours["rate"] / stock)
    for side, found in ratios.items():
        print(f"median ratio by {side}: {statistics.median(found):.2f}")
    print("targets: at least 0.8, and under 500 MB")


if __name__ == "__main__":
    main()
