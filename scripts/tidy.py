"""Runs clang-tidy on each source file of a build, unless it has passed on the same inputs."""

import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

# The first that skips system headers, which makes it three times as fast.
TIDY = "clang-tidy-22"
ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tranche" / "tidy"


@cache
def digest_of(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def inputs_by_source(build: Path) -> dict[Path, list[Path]]:
    """Each source file with all that it includes, as Ninja recorded at the last build."""
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    inputs = {}
    for record in listing.split("\n\n"):
        paths = [Path(os.path.normpath(build / line.strip())) for line in record.splitlines()[1:]]
        if paths:
            inputs[paths[0]] = paths
    return inputs


def passes(build: Path, source: Path, command: str, inputs: list[Path]) -> bool:
    settings = [path for folder in source.parents if (path := folder / ".clang-tidy").exists()]
    key = hashlib.sha256(command.replace(str(ROOT), "").encode())
    for path in [*inputs, *settings, Path("/usr/bin") / TIDY]:
        key.update(digest_of(path))
    stamp = PASSED / key.hexdigest()
    if stamp.exists():
        return True
    result = subprocess.run(
        [TIDY, "--quiet", "-p", build, source], capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    PASSED.mkdir(parents=True, exist_ok=True)
    inputs = inputs_by_source(build)
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {
        Path(entry["file"]): entry["command"]
        for entry in entries
        if not entry["file"].endswith(".pb.cc")
    }
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(
            pool.map(
                lambda source: passes(build, source, commands[source], inputs[source]), commands
            )
        )
    print(f"clang-tidy: {sum(results)} of {len(results)} files pass")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
