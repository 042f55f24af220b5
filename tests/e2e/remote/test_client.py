"""The client alone."""

import json
import os
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ROOT

# The libraries that it builds with, whose headers are the same on any system.
HEADERS = "boost CLI fmt nlohmann tl toml++ re2 sodium sodium.h csv.h openssl"


@pytest.mark.needs("own_server")
def test_the_packages_client_is_one_file_that_runs_a_job(packages, laptop):
    laptop.program = shutil.copy(packages[2], laptop.home / "tranche")
    assert laptop.out("run", "--", "cat", input="piped") == "piped"
    assert laptop.tranche("serve").returncode == 2


@pytest.mark.full
def test_it_builds_alone_and_compiles_for_macos(folder):
    """Against Apple's headers, which Zig has. Nothing is linked or run for that system."""
    if not shutil.which("micromamba"):
        pytest.skip("Zig comes from conda-forge: install micromamba")
    subprocess.run([ROOT / "scripts/build", "client"], check=True)
    zig = ROOT / "build/zig/bin/zig"
    if not zig.exists():
        create = "micromamba create --yes --quiet --override-channels --channel conda-forge"
        subprocess.run([*create.split(), "--prefix", zig.parents[1], "zig=0.15"], check=True)
    for name in HEADERS.split():
        (folder / name).symlink_to(f"/usr/include/{name}")
    (folder / "curl").symlink_to("/usr/include/x86_64-linux-gnu/curl")
    (folder / "more").mkdir()
    (folder / "more/openssl").symlink_to("/usr/include/x86_64-linux-gnu/openssl")
    flags = ["-target", "aarch64-macos.14.0", "-std=c++20", "-w", "-O0", "-g0", "-c"]
    flags += [
        f"-I{it}" for it in (ROOT / "src", ROOT / "build/client/generated", folder, folder / "more")
    ]

    def errors_in(entry):
        defined = [word for word in shlex.split(entry["command"]) if word.startswith("-D")]
        output = folder / f"{abs(hash(entry['file']))}.o"
        command = [zig, "c++", *flags, *defined, entry["file"], "-o", output]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.stderr if done.returncode else ""

    entries = json.loads((ROOT / "build/client/compile_commands.json").read_text())
    sources = [it for it in entries if "cmake_pch" not in it["file"]]
    assert len(sources) > 20
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        errors = "".join(pool.map(errors_in, sources))
    assert not errors, errors
