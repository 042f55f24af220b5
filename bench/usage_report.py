#!/usr/bin/python3
"""Times a month's usage report over a million ledger rows, beside SQLite adding up the same rows.

    bench/usage_report.py

It fails if the two disagree, or the report takes 1 s. Build first: cmake --build build/release
"""

import csv
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build/release"
MONTH = ["--from", "2026-05-01", "--to", "2026-05-31"]
SUM = "SELECT day, project, owner, model, -sum(amount) FROM ledger GROUP BY 1, 2, 3, 4"


def median_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def measure(state: Path) -> int:
    def report(*flags: str) -> str:
        command = [f"{BUILD}/bin/tranche", "--server", f"unix:{state}/tranche.sock", "usage"]
        return subprocess.check_output(
            [*command, *MONTH, *flags], text=True, stderr=subprocess.DEVNULL
        )

    store = sqlite3.connect(state / "tranche.db")
    rows = list(csv.reader(report("--csv").splitlines()))[1:]
    agree = [(*row[:4], Decimal(row[-1]) * 10**6) for row in rows] == store.execute(SUM).fetchall()
    print(f"{len(rows)} rows of report, which {'agree' if agree else 'DISAGREE'} with the ledger")
    ours = {
        "as a table": median_seconds(report),
        "--csv": median_seconds(lambda: report("--csv")),
        "--json": median_seconds(lambda: report("--json")),
        "--by project": median_seconds(lambda: report("--by", "project")),
    }
    for form, seconds in ours.items():
        print(f"tranche usage {form:14}{seconds:.2f} s")
    peer = median_seconds(lambda: store.execute(SUM).fetchall())
    print(f"{'SQLite, over the ledger':28}{peer:.2f} s")
    return 0 if agree and max(ours.values()) < 1 else 1


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="tranche-bench-", dir="/var/tmp") as name:
        state = Path(name)
        state.chmod(0o755)
        (state / "demo").mkdir()
        subprocess.run([BUILD / "bench/fill_ledger", state / "tranche.db"], check=True)
        serve = [f"{BUILD}/bin/tranche", "serve", "--state-dir", name, "--listen", "none", "--demo"]
        with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
            try:
                is_up = any(" serving " in line for line in server.stderr or [])
                return measure(state) if is_up else 1
            finally:
                server.terminate()


if __name__ == "__main__":
    sys.exit(main())
