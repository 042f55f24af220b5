"""The measurements of bench/run, which starts Slurm and then runs this where it can reach it."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

Command = list[str]
LATENCY_RUNS = 100
BATCH_JOBS = 200
BATCH_RUNS = 3
IDLE_SECONDS = 60


def call(command: Command) -> str:
    return subprocess.check_output(
        command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


def seconds_for(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turns(works: list[Callable[[], object]], runs: int) -> list[float]:
    """The median time of each. They take turns, so that any noise falls on all alike."""
    rounds = [[seconds_for(work) for work in works] for _ in range(runs)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def batch(submit: Command, is_busy: Callable[[], bool]) -> None:
    for _ in range(BATCH_JOBS):
        call(submit)
    while is_busy():
        time.sleep(0.1)


def idle_use(pid: int) -> tuple[float, float]:
    """Megabytes resident, and percent of a core with all threads together."""

    def cpu_seconds() -> float:
        stats = Path(f"/proc/{pid}/task").glob("*/schedstat")
        return sum(int(path.read_text().split()[0]) for path in stats) / 1e9

    before = cpu_seconds()
    time.sleep(IDLE_SECONDS)
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6, (cpu_seconds() - before) / IDLE_SECONDS * 100


def report(what: str, found: str, target: str, met: bool) -> bool:
    print(f"{what}: {found} (target: {target}; {'met' if met else 'MISSED'})", flush=True)
    return met


def measure(tranche: str, folder: Path, server_pid: int) -> bool:
    whole, share, srun = in_turns(
        [
            lambda: call([tranche, "run", "--", "true"]),
            lambda: call([tranche, "run", "--gpu-memory", "10GiB", "--", "true"]),
            lambda: call(["srun", "--gres=gpu:1", "true"]),
        ],
        LATENCY_RUNS,
    )
    sbatch = ["sbatch", "--quiet", "--gres=gpu:1", "--output=/dev/null", "--wrap=true"]
    ours, slurms = in_turns(
        [
            lambda: batch(
                [tranche, "run", "--detach", "--", "true"],
                lambda: bool(json.loads(call([tranche, "ps", "--json"]))),
            ),
            lambda: batch(sbatch, lambda: bool(call(["squeue", "--noheader"]))),
        ],
        BATCH_RUNS,
    )
    succeeded = [
        job["state"] for job in json.loads(call([tranche, "ps", "--all", "--json"]))
    ].count("succeeded")
    completed = (folder / "completed.txt").read_text().count("JobState=COMPLETED")
    batched = BATCH_JOBS * BATCH_RUNS
    if (succeeded, completed) != (2 * LATENCY_RUNS + batched, LATENCY_RUNS + batched):
        sys.exit(
            f"Some jobs failed: {succeeded} of Tranche's succeeded, and {completed} of Slurm's."
        )
    megabytes, percent = idle_use(server_pid)
    results = [
        report(
            "one job",
            f"{whole * 1000:.0f} ms ({share * 1000:.0f} ms in a share), srun {srun * 1000:.0f} ms",
            "at most twice srun",
            whole <= 2 * srun,
        ),
        report(
            f"{BATCH_JOBS} jobs",
            f"{ours:.1f} s, Slurm {slurms:.1f} s, {slurms / ours:.1f} times as fast",
            "twice as fast",
            2 * ours <= slurms,
        ),
        report("idle memory", f"{megabytes:.0f} MB", "under 50 MB", megabytes < 50),
        report("idle CPU", f"{percent:.3f}% of a core", "under 1%", percent < 1),
    ]
    return all(results)


def main(tranche: str, folder: Path) -> int:
    state = folder / "tranche"
    os.environ["TRANCHE_SERVER"] = f"unix:{state}/tranche.sock"
    print(f"{call(['srun', '--version']).strip()}, {os.cpu_count()} cores, 8 simulated cards each")
    serve = [tranche, "serve", "--demo", "--state-dir", str(state), "--listen", "none"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        try:
            if not any(" serving " in line for line in server.stderr or []):
                sys.exit("The server did not start. See why: tranche serve --demo")
            return 0 if measure(tranche, folder, server.pid) else 1
        finally:
            server.terminate()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
