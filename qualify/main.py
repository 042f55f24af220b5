"""`tranche doctor --qualify`: proves shares, pausing and containers on this machine's own cards.

Each check has a server of its own and runs in a process of its own, so that the rest go on after
one fails or hangs. None changes a card's settings.
"""

import argparse
import json
import multiprocessing
import os
import platform
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn, TextIO

import container_checks
import memory_checks
import pause_checks
import process_checks
import time_checks
from report import Report
from trial import Cards, Finding, NotRunError, Trial, serving

Check = Callable[[Trial], Finding]
# In seconds. A part leaves some of its eight minutes for cleaning up.
LONGEST_PART, LONGEST_CHECK = 435, 240


def capped(*names: str) -> dict[str, Check]:
    return {name: partial(memory_checks.capped, name) for name in names}


# The most important first, and so within each.
PARTS: dict[str, dict[str, Check]] = {
    "memory": {
        "doctor": memory_checks.doctor,
        "sizes": memory_checks.sizes,
        **capped("plain", "torch"),
        "train": process_checks.train,
        **capped("two-processes", "env-i"),
        "managed": memory_checks.managed,
        "nvml": memory_checks.nvml,
        "metrics": memory_checks.metrics,
    },
    "pausing": {
        "pause": pause_checks.pause,
        "handover": pause_checks.handover,
        "idle-instance": pause_checks.idle_instance,
    },
    "containers": {
        "container-size": container_checks.size,
        "container-cap": container_checks.cap,
        "container-second-user": container_checks.second_user,
        "container-pause": container_checks.pause,
    },
    "processes": {
        "neighbours": process_checks.neighbours,
        "two-ranks": process_checks.two_ranks,
        "pause-two-processes": pause_checks.pause_two_processes,
        "nccl": process_checks.nccl,
        "pause-refused": pause_checks.pause_refused,
    },
    "allocators": {
        **capped("torch-expandable", "torch-async", "torch-graphs", "torch-async-graphs"),
        **capped("jax", "jax-async", "cupy", "pool", "released-handles", "arrays", "stacks"),
        "frameworks": memory_checks.frameworks,
        "overhead": memory_checks.overhead,
    },
    **{
        f"compute-{workload}": {f"compute-{workload}": partial(time_checks.compute, workload)}
        for workload in ("kernels", "cublas", "graphs")
    },
}


def refuse(message: str, as_json: bool, code: str = "unavailable") -> NoReturn:
    if as_json:
        print(json.dumps({"error": {"code": code, "message": message}}))
    else:
        print("tranche: " + message.replace("\n", "\n  "), file=sys.stderr)
    sys.exit(1)


def carry_out(check: Check, trial: Trial, answer: Connection) -> None:
    # So that what it starts can be ended with it.
    os.setpgid(0, 0)
    try:
        found = check(trial)
        detail = "" if found.passed else found.output[-1500:]
        status = "passed" if found.passed else "failed"
        answer.send({"status": status, "figures": found.figures, "detail": detail})
    except NotRunError as why:
        answer.send({"status": "not run", "detail": str(why)})
    except Exception as error:
        answer.send({"status": "failed", "detail": f"{type(error).__name__}: {error}"})


def outcome_of(check: Check, demo: bool, seconds: float) -> dict[str, Any]:
    if seconds <= 0:
        return {"status": "failed", "detail": "the checks before it left it no time"}
    deadline = time.monotonic() + seconds
    try:
        with serving(demo, seconds) as trial:
            ours, theirs = multiprocessing.Pipe()
            context = multiprocessing.get_context("fork")
            child = context.Process(target=carry_out, args=(check, trial, theirs))
            child.start()
            theirs.close()
            try:
                if ours.poll(max(deadline - time.monotonic(), 0)):
                    return dict(ours.recv())
                return {"status": "failed", "detail": f"it did not end in {seconds:.0f} s"}
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid or 0, signal.SIGKILL)
                child.join(5)
    except (RuntimeError, EOFError, OSError) as error:
        return {"status": "failed", "detail": str(error) or "the check crashed"}


def run_part(part: str, names: list[str], demo: bool, report: Report, screen: TextIO) -> list[str]:
    """Returns the status of each check."""
    print(f"\n{part}", file=screen, flush=True)
    deadline, statuses = time.monotonic() + LONGEST_PART, []
    for name in names:
        began = time.monotonic()
        allowed = min(deadline - began, LONGEST_CHECK) if len(names) > 1 else LONGEST_PART
        entry: dict[str, Any] = {
            "part": part,
            "figures": {},
            **outcome_of(PARTS[part][name], demo, allowed),
        }
        entry["seconds"] = round(time.monotonic() - began, 1)
        report.add(name, entry)
        statuses.append(entry["status"])
        figures = ", ".join(f"{key} {value}" for key, value in entry["figures"].items())
        said = "\n      ".join(filter(None, [figures, *entry["detail"].splitlines()]))
        print(
            f"  {entry['status']:9}{name:23}{entry['seconds']:4.0f} s  {said}",
            file=screen,
            flush=True,
        )
    return statuses


def describe_system(demo: bool) -> dict[str, Any]:
    with serving(demo) as trial:
        status = trial.ask("status")
        return {
            "tranche": trial.call("--version").stdout.split()[-1],
            "simulated": demo,
            "driver": status["driver_version"],
            "cards": [card["product"] for card in status["cards"]],
            "kernel": platform.release(),
            "root": os.geteuid() == 0,
        }


def check_cards_are_free(as_json: bool) -> None:
    try:
        cards = Cards("libnvidia-ml.so.1")
    except OSError as error:
        refuse(
            f"this machine has no working NVIDIA driver: {error}.\n"
            "Install one, or try the checks on simulated cards with --demo.",
            as_json,
        )
    obstacle = cards.obstacle()
    # Each check is a fork of this process, and starts NVML for itself.
    cards.call("nvmlShutdown")
    if obstacle:
        refuse(f"{obstacle}.\nQualify a server while all its cards are whole and idle.", as_json)


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--demo", action="store_true")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--report", type=Path, default=Path("tranche-qualification.json"))
    parser.add_argument("--part", action="append", default=[])
    options = parser.parse_args()
    asked = {name for each in options.part for name in each.lower().split(",")} or set(PARTS)
    if unknown := asked.difference(PARTS, *PARTS.values()):
        message = f'there is no part or check "{min(unknown)}".\nChoose from: {", ".join(PARTS)}.'
        refuse(message, options.json, "invalid-argument")
    if not options.demo:
        check_cards_are_free(options.json)
    try:
        system = describe_system(options.demo)
    except RuntimeError as error:
        refuse(f"{' '.join(str(error).split())}\nSee what is wrong: tranche doctor", options.json)
    try:
        report = Report(options.report, system)
    except OSError as error:
        refuse(f"{error}.\nName another file with --report.", options.json, "invalid-argument")

    screen = sys.stderr if options.json else sys.stdout
    cards = f"{len(system['cards'])} x {'simulated ' * options.demo}{system['cards'][0]}"
    print(f"Tranche {system['tranche']} on {cards}, driver {system['driver']}", file=screen)
    statuses = []
    for part, checks in PARTS.items():
        if names := [name for name in checks if {part, name} & asked]:
            statuses += run_part(part, names, options.demo, report, screen)
    counts = ", ".join(f"{statuses.count(each)} {each}" for each in ("passed", "failed", "not run"))
    print(f"\n{counts}. The report is in {options.report}.", file=screen)
    if options.json:
        print(json.dumps(report.document))
    return 1 if "failed" in statuses else 0


if __name__ == "__main__":
    # So that the server and the jobs of the check that is under way are cleaned up.
    for ending in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    sys.exit(main())
