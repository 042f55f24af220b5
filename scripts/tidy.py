"""Runs clang-tidy on a build's sources, but for those that have passed with the same inputs.

    tidy.py BUILD [--each]

Most of its time goes on headers, so the files of a target are checked as one.
That also proves that any two of them can be compiled in one batch. --each checks every file alone
and takes several times as long. Only that finds a missing #include, or an unused `using`.
It also lets the analyzer follow five times as many steps through each function.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

# The first that skips system headers, which makes it three times as fast.
TIDY = Path("/usr/bin/clang-tidy-22")
ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tranche" / "tidy"
# What differs from one file to the next, and what only g++ understands.
NOT_FOR_CLANG = re.compile(
    r" (-o \S+|-c \S+|-O\S*|--param\S+|-Wno-subobject-linkage|-Winvalid-pch|-include \S+_pch\.hxx)"
)
# The analyzer takes most of the time. Its own limit is 75,000.
FEWER_STEPS = ("-Xclang", "-analyzer-config", "-Xclang", "max-nodes=15000")


@dataclass(frozen=True)
class Unit:
    name: str
    sources: tuple[Path, ...]
    flags: str


@cache
def digest_of(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def settings_of(source: Path) -> list[Path]:
    """From the nearest."""
    return [path for folder in source.parents if (path := folder / ".clang-tidy").exists()]


def units_of(build: Path, each: bool) -> list[Unit]:
    groups: dict[tuple[str, str], list[Path]] = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        target = re.findall(r" -o \S*/(\w+)\.dir/", entry["command"])[0]
        is_batch = file.parent.name == "Unity"
        names = re.findall(r'#include "(.*)"', file.read_text()) if is_batch else [file]
        for source in map(Path, names):
            if build not in source.parents:
                place = (source if each else settings_of(source)[0] / target).relative_to(ROOT)
                flags = NOT_FOR_CLANG.sub("", entry["command"]).partition(" ")[2]
                groups[str(place), flags].append(source)
    units = [Unit(name, tuple(sources), flags) for (name, flags), sources in groups.items()]
    # The longest first, so that none is left to run alone at the end.
    return sorted(units, key=lambda unit: -sum(each.stat().st_size for each in unit.sources))


def main_file_of(unit: Unit, build: Path) -> Path:
    if len(unit.sources) == 1:
        return unit.sources[0]
    # Clang's analyzer goes into the files that are included by one with this in its name.
    path = build / "tidy" / f"UnifiedSource-{hashlib.sha256(repr(unit).encode()).hexdigest()}.cpp"
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f'#include "{each}"  // NOLINT\n' for each in sorted(unit.sources)))
    return path


def passes(unit: Unit, build: Path, limits: tuple[str, ...]) -> bool:
    file, flags = main_file_of(unit, build), shlex.split(unit.flags)
    settings = settings_of(unit.sources[0])
    included = subprocess.check_output(["g++", "-M", *flags, file], text=True).split()[2:]
    key = hashlib.sha256(" ".join([unit.flags.replace(str(ROOT), ""), *limits]).encode())
    # Not the file that joins them, whose text has the checkout's path in it.
    inputs = [Path(each) for each in included if each not in ("\\", str(file))]
    for path in [*unit.sources, *inputs, *settings, TIDY]:
        key.update(digest_of(path))
    stamp = PASSED / key.hexdigest()
    if stamp.exists():
        return True
    command = [str(TIDY), "--quiet", f"--config-file={settings[0]}", str(file), "--", *flags]
    result = subprocess.run([*command, *limits], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    PASSED.mkdir(parents=True, exist_ok=True)
    each = "--each" in sys.argv
    units, limits = units_of(build, each), () if each else FEWER_STEPS
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda unit: passes(unit, build, limits), units))
    passed = sum(len(unit.sources) for unit, is_ok in zip(units, results, strict=True) if is_ok)
    print(f"clang-tidy: {passed} of {sum(len(unit.sources) for unit in units)} files pass")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
