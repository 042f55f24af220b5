"""The administrator's tutorial, on a fresh machine."""

import shutil

import pytest
from booted import Booted
from harness import ROOT
from transcripts import Reader, Step

SET_UP = """useradd --create-home admin; echo 'admin ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/admin
echo 127.0.0.1 localhost gpu-1 >/etc/hosts; echo gpu-1 >/etc/hostname; rm /usr/sbin/policy-rc.d
mkdir -p /home/admin/build/dist; mv /*.deb /home/admin/build/dist; chown -R admin /home/admin
chmod 755 /home/admin; apt-get install -qq --download-only /home/admin/build/dist/*.deb"""


@pytest.mark.root
def test_from_the_package_to_a_class(debian, packages):
    shutil.copy(packages[1], debian.root)
    debian.install("systemd-sysv", "dbus", "sudo")
    debian.sh(SET_UP)
    machine = Booted(debian.root)
    try:
        login = ["setpriv", "--reuid=admin", "--regid=admin", "--init-groups", "--reset-env"]
        shell = [*machine.enter(), *login, "env", "--chdir=/home/admin"]
        Reader(shell, env=machine.env).follow((ROOT / "docs/tutorials/first-server.md").read_text())
        # It has left the demo, and this machine has no driver.
        with Reader(shell, env=machine.env) as reader:
            reader.take(Step("sudo systemctl start tranche # fails", "Job for … failed …\n…"))
    finally:
        machine.close()
