"""How long a stopped instance takes to start, beside Podman. Run it as root, after scripts/test."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TRANCHE = str(ROOT / "build/release/bin/tranche")
RUNS = 30
# The image comes from the tests' own registry, on loopback.
SERVE_IMAGE = """
import pathlib, sys, images
registry = images.Registry(pathlib.Path(sys.argv[1]))
print(registry.push("tools", [images.busybox_layer(), images.glibc_layer()]), flush=True)
sys.stdin.read()
registry.close()
"""

Command = list[str]


def call(command: Command) -> None:
    subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)


def seconds_until_usable(start: Command, use: Command, stop: Command) -> tuple[float, float]:
    """Until the start returns, and until a command has run inside."""
    began = time.perf_counter()
    call(start)
    started = time.perf_counter()
    call(use)
    used = time.perf_counter()
    call(stop)
    return started - began, used - began


def measure(folder: Path, image: str) -> bool:
    instance = [TRANCHE, "instance"]
    podman = [
        "podman",
        "--root",
        f"{folder}/store",
        "--runroot",
        f"{folder}/run",
        "--runtime",
        "runc",
    ]
    podman += ["--cgroup-manager", "cgroupfs", "--events-backend", "none"]
    limits = ["--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024"]
    call(
        [
            *podman,
            "create",
            "--tls-verify=false",
            "--name",
            "peer",
            "--network",
            "slirp4netns",
            *limits,
            image,
            "sleep",
            "99",
        ]
    )
    contenders: dict[str, tuple[Command, Command, Command]] = {
        "Podman": (
            [*podman, "start", "peer"],
            [*podman, "exec", "peer", "true"],
            [*podman, "stop", "-t0", "peer"],
        )
    }
    targets = {"sandbox": 0.5, "container": 1.5}
    runtimes: dict[str, Command] = {"sandbox": [], "container": ["--image", image]}
    for name, flags in runtimes.items():
        call([*instance, "create", name, "--size", "a100-40gb.x1", "--stopped", *flags])
        contenders[name] = (
            [*instance, "start", name],
            [*instance, "exec", name, "true"],
            [*instance, "stop", name],
        )

    # They take turns, so that any noise falls on all alike.
    rounds = [[seconds_until_usable(*each) for each in contenders.values()] for _ in range(RUNS)]
    call([*podman, "rm", "peer"])
    subprocess.run(["umount", "--quiet", f"{folder}/store/overlay"], check=False)
    met = True
    for place, name in enumerate(contenders):
        starts, uses = ([each[place][part] for each in rounds] for part in (0, 1))
        line = f"{name}: starts in {statistics.median(starts):.3f} s, at worst {max(starts):.3f}"
        line += f"; has run a command after {statistics.median(uses):.3f} s"
        if name in targets:
            is_met = statistics.median(starts) < targets[name]
            line += f" (target: under {targets[name]} s; {'met' if is_met else 'MISSED'})"
            met &= is_met
        print(line)
    return met


def main() -> int:
    # Under /var/tmp, since /tmp may be in memory, where a commit would cost nothing.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        os.environ["TRANCHE_SERVER"] = f"unix:{folder}/state/tranche.sock"
        serve = [TRANCHE, "serve", "--demo", "--listen", "none", "--state-dir", f"{folder}/state"]
        with (
            subprocess.Popen(
                [sys.executable, "-c", SERVE_IMAGE, name],
                cwd=ROOT / "tests",
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            ) as registry,
            subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server,
        ):
            assert registry.stdout
            assert server.stderr
            try:
                next(line for line in server.stderr if "serving" in line)
                return 0 if measure(folder, registry.stdout.readline().strip()) else 1
            finally:
                server.terminate()


if __name__ == "__main__":
    sys.exit(main())
