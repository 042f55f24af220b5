import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import ROOT

# runc cannot work under a chroot, so it is pivoted to, in a mount namespace of its own.
ENTER = """set -e; cd "$0"; mount --bind . .; cd "$0"; mkdir -p .old
mount -t proc proc proc; mount --rbind /sys sys; mount --rbind /dev dev; mount -t tmpfs run run
script=$1; shift
for each; do mkdir -p ".${each#*:}"; mount --bind "${each%:*}" ".${each#*:}"; done
pivot_root . .old; umount --lazy .old; exec bash -ec "$script"
"""


class Debian:
    """A Debian 12 with nothing installed."""

    def __init__(self, base, root):
        self.root = root
        subprocess.run(["cp", "-a", base, root], check=True)
        for name in ("etc/resolv.conf", "etc/hosts"):
            shutil.copy(f"/{name}", root / name)
        # Whatever this machine trusts, for a registry that is behind a proxy.
        shutil.copy("/etc/ssl/certs/ca-certificates.crt", root / "authorities.pem")
        (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
        (root / "usr/sbin/policy-rc.d").chmod(0o755)

    def sh(self, script, *binds):
        """What it prints. Each of `binds` is FOLDER:TARGET."""
        variables = {
            "PATH": "/usr/local/bin:/usr/sbin:/usr/bin",
            "HOME": "/root",
            "DEBIAN_FRONTEND": "noninteractive",
            "NODE_EXTRA_CA_CERTS": "/authorities.pem",
        }
        command = ["unshare", "--mount", "sh", "-c", ENTER, self.root, script, *binds]
        return subprocess.check_output(command, env=variables, stdin=subprocess.DEVNULL, text=True)

    def install(self, *packages):
        self.sh(
            f"apt-get update -qq; apt-get install -qq --no-install-recommends {' '.join(packages)}"
        )


@pytest.fixture(scope="session")
def base():
    subprocess.run(["bash", "-c", ". scripts/common.sh; need_debian_root"], cwd=ROOT, check=True)
    return ROOT / "build/debian"


@pytest.fixture
def debian(base):
    with tempfile.TemporaryDirectory(prefix="tranche-", dir="/var/tmp") as name:
        os.chmod(name, 0o755)
        yield Debian(base, Path(name) / "root")
