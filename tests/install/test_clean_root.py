"""Each way to install, in a clean Debian 12, ends with a job on its share of a card."""

import shutil
import subprocess

import pytest
from harness import ROOT

pytestmark = [pytest.mark.full, pytest.mark.root]

JOB = "run --gpu-memory 10GiB -- nvidia-smi --query-gpu=memory.total --format=csv,noheader"
SERVE_AND_RUN = f"""
tranche serve --demo --listen none & trap "kill $!; wait" EXIT
until tranche ps >/dev/null 2>&1; do kill -0 $!; sleep 0.1; done
cd /; setpriv --reuid 61001 --regid 61001 --clear-groups tranche {JOB}
"""


def test_the_deb_and_its_removal(debian, packages):
    shutil.copy(packages[1], debian.root / "tranche.deb")
    debian.install("/tranche.deb")
    assert debian.sh(SERVE_AND_RUN) == "10240 MiB\n"

    debian.install("man-db", "bash-completion", "fish", "zsh")
    assert "tranche instance create" in debian.sh("man --warnings tranche 2>/warnings")
    assert (debian.root / "warnings").read_text() == ""
    load = ". /usr/share/bash-completion/bash_completion; __load_completion tranche"
    assert "_tranche" in debian.sh(f"{load}; complete -p tranche")
    assert debian.sh("fish -c \"complete -C 'tranche instance cr'\"") == "create\n"
    load = "compadd() { print ${(P)2} }; autoload _tranche"
    assert (
        debian.sh(f"zsh -c '{load}; words=(tranche gpu al); CURRENT=3; _tranche'") == "allocate\n"
    )

    debian.sh("apt-get purge -qq tranche")
    assert not (debian.root / "usr/bin/tranche").exists()
    assert (debian.root / "var/lib/tranche-demo/tranche.db").stat().st_size > 0


def test_the_tarball(debian, packages):
    shutil.copy(packages[0], debian.root / "tranche.tar.gz")
    debian.install("runc", "conmon", "libcurl4", "libssl3")
    debian.sh("tar -C /usr/local --strip-components=1 -xf /tranche.tar.gz")
    assert debian.sh(SERVE_AND_RUN) == "10240 MiB\n"


def test_a_clone_by_the_readmes_one_command(debian):
    debian.install("git")
    # So that it takes minutes. All the same, it must install each package that the build needs.
    cache = subprocess.check_output(["ccache", "--get-config", "cache_dir"], text=True).strip()
    script = f"""git -c safe.directory='*' clone -q file:///origin /tranche
        TRANCHE_LISTEN=none /tranche/scripts/up {JOB}; node --version | cut -d. -f1"""
    assert (
        debian.sh(script, f"{ROOT}:/origin", f"{cache}:/root/.cache/ccache") == "10240 MiB\nv18\n"
    )
