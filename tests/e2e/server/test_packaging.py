import os
import re
import subprocess

import pytest
from harness import BUILD, ROOT
from training import check_trained


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def newest(library, path):
    needed = re.findall(rf"\b{library}_(\d[\d.]*)", output_of("objdump", "-p", path))
    return max((tuple(map(int, version.split("."))) for version in needed), default=())


def test_the_guard_needs_only_an_old_libc_and_exports_only_the_calls_that_get_gpu_memory():
    guard = BUILD / "lib/tranche/libtranche-guard.so"
    assert re.findall(r"NEEDED\s+(\S+)", output_of("objdump", "-p", guard)) == ["libc.so.6"]
    assert (2,) < newest("GLIBC", guard) <= (2, 28)
    exported = output_of("nm", "-D", "--defined-only", "--format=just-symbols", guard)
    assert exported.split() == ["ioctl", "mmap", "mmap64", "munmap"]


def test_built_on_debian_12_the_programs_need_no_more_than_ubuntu_22_04_has():
    if os.confstr("CS_GNU_LIBC_VERSION") != "glibc 2.36":
        pytest.skip("packages for older systems are built on Debian 12")
    for path in [BUILD / "bin/tranche", *(BUILD / "lib").rglob("*")]:
        # That is the machine's own, and is in no package.
        if path.is_file() and path.name != "sshd" and path.suffix != ".py":
            assert newest("GLIBC", path) <= (2, 35), path
            assert newest("GLIBCXX", path) <= (3, 4, 30), path


def test_our_declarations_match_nvidias_headers():
    check = BUILD / "tests/check_declarations"
    if not check.exists():
        pytest.skip("needs NVIDIA's headers: install micromamba, and run scripts/test")
    lines = subprocess.run(check, capture_output=True, text=True).stdout.splitlines()
    assert "ok nvmlDeviceGetMinorNumber" in lines
    assert [line for line in lines if not line.startswith("ok ")] == []


def test_the_stand_ins_programs_bring_no_path_to_the_driver():
    for program in (BUILD / "lib/tranche/sim/bin").iterdir():
        assert not re.search("RPATH|RUNPATH", output_of("objdump", "-p", program)), program


def test_the_packages_hold_a_program_that_works_wherever_it_is_put(packages, make_server, folder):
    tarball, deb, _ = packages
    listing = output_of("dpkg-deb", "--contents", deb)
    for path in (
        "usr/bin/tranche",
        "usr/lib/tranche/tranche-init",
        "usr/lib/tranche/tranche-node",
        "usr/lib/tranche/qualify/main.py",
        "lib/systemd/system/tranche.service",
    ):
        assert f" ./{path}\n" in listing

    (folder / "some place").mkdir()
    output_of("tar", "-C", folder / "some place", "--strip-components=1", "-xf", tarball)
    server = make_server()
    server.program = folder / "some place/bin/tranche"
    assert server.start().admin.sh("gpu-fill 1GiB", "--gpu-memory", "2GiB") == "holding 1024 MiB\n"


def places_in(folder):
    return {
        "TRANCHE_PREFIX": str(folder / "prefix"),
        "TRANCHE_STATE_DIR": str(folder / "state"),
        "TRANCHE_LISTEN": "none",
    }


@pytest.mark.root
def test_the_guides_training_run(folder, pytorch):
    [line] = re.findall(
        r"(?m)^    (scripts/up run .*train\.py)", (ROOT / "docs/guides/jobs.md").read_text()
    )
    path = {"PATH": f"{pytorch}/bin:{os.environ['PATH']}"}
    check_trained(output_of(*line.split(), cwd=ROOT, env=os.environ | places_in(folder) | path))


@pytest.mark.root
def test_up_run_serves_runs_and_stops(folder):
    places = places_in(folder)
    script = "pwd; cat; nvidia-smi --query-gpu=memory.total --format=csv,noheader; exit 3"
    done = subprocess.run(
        [ROOT / "scripts/up", "run", "--gpu-memory", "4GiB", "--", "sh", "-c", script],
        input="piped\n",
        capture_output=True,
        text=True,
        cwd=folder,
        env={**os.environ, **places},
    )
    assert (done.returncode, done.stdout) == (3, f"{folder}\npiped\n4096 MiB\n"), done.stderr
    assert not (folder / "state/tranche.sock").exists()
