"""How soon the console's fleet page is usable with 1,000 cards, and what its first load weighs.

    sudo python3 bench/console_fleet.py

The server is real, and serves a real control plane with 125 fake nodes and 800 pods.
console/bench/fleet.spec.ts drives Chromium.
"""

import os
import subprocess
import sys
from pathlib import Path

from fake_cluster import ROOT, add_nodes, in_a_fresh_cluster, tranche, until

NODES, PODS = 125, 800


def measure(folder: Path) -> None:
    api, _ = add_nodes(folder, NODES, with_tranche=True)
    api.binding_rate(PODS)
    until(lambda: tranche("status")["running"] == PODS)
    subprocess.run(
        ["node_modules/.bin/playwright", "test", "--project", "bench"],
        cwd=ROOT / "console",
        env=os.environ | {"LINK": tranche("console")["url"]},
        stdout=sys.stderr,
        check=True,
    )
    print("{}")


if __name__ == "__main__":
    if "--inside" in sys.argv:
        measure(Path(sys.argv[-1]))
    else:
        in_a_fresh_cluster()
