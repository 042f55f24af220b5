"""The .deb as users have it: under systemd and cgroups v2, in an emulated machine."""

import json
import shutil
import subprocess

import pytest
from guest import Guest
from harness import eventually

pytestmark = [pytest.mark.full, pytest.mark.root]

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
for module in /modules/*; do insmod "$module"; done
mount -t devtmpfs dev /dev && mount /dev/vda /mnt -t ext4 && exec switch_root /mnt /sbin/init
"""
SHELL = """[Service]
ExecStart=/bin/sh -c 'stty -echo -onlcr; echo "<end>"; cat | HOME=/root bash'
StandardInput=tty
TTYPath=/dev/ttyS0
[Install]
WantedBy=multi-user.target
"""
SET_UP = """
as_user() { setpriv --reuid 61001 --regid 61001 --clear-groups env HOME=/tmp "$@"; }
serving() { until tranche ps >/dev/null 2>&1; do sleep 0.5; done; }
"""
# It answers each question that is put in /tmp/ask, from the same process all along.
WITNESS = """until [ -e /tmp/end ]; do
  if rm /tmp/ask 2>/dev/null; then echo $$ $(gpu-fill 1GiB) $(gpu-fill 9GiB 2>&1); fi; sleep 0.2
done; exit 7"""


def make_disk(debian, deb):
    shutil.copy(deb, debian.root / "old.deb")
    debian.install(
        "systemd-sysv", "dbus", "runc", "conmon", "libcurl4", "libssl3", "slirp4netns", "procps"
    )
    units = debian.root / "etc/systemd/system"
    (units / "shell.service").write_text(SHELL)
    (debian.root / "etc/default/tranche").write_text("TRANCHE_ARGS=--demo\n")
    debian.sh("""systemctl enable shell; rm /usr/sbin/policy-rc.d; dpkg-deb -R /old.deb /new
        sed -i 's/^Version: .*/&+1/' /new/DEBIAN/control; dpkg-deb -Znone -b /new /new.deb""")
    disk = debian.root.with_name("disk")
    subprocess.run(["/sbin/mkfs.ext4", "-q", "-d", debian.root, disk, "3G"], check=True)
    return disk


@pytest.fixture
def boot(debian, packages):
    disk, booted = make_disk(debian, packages[1]), []

    def start():
        machine = f"-M q35 -m 3G -smp 2 -drive file={disk},format=raw,if=virtio"
        booted.append(
            Guest(disk.parent, INIT, "virtio_pci virtio_blk tun", machine, "console=tty0")
        )
        booted[-1].sh(SET_UP)
        return booted[-1]

    yield start
    for guest in booted:
        if guest.qemu.poll() is None:
            guest.close()


def test_jobs_keep_their_cards_through_restarts_and_an_upgrade(boot):
    guest = boot()
    guest.sh("dpkg -i /old.deb; systemctl enable --now tranche; serving")
    assert guest.sh("stat -f -c %T /sys/fs/cgroup") == "cgroup2fs"
    job = guest.sh(f"as_user tranche run -d --gpu-memory 8GiB -- sh -c '{WITNESS}' 2>/dev/null")
    guest.sh("as_user tranche instance create dev --size a100-40gb.x1")
    answers = []

    def check_both_have_their_cards():
        guest.sh("serving; as_user touch /tmp/ask")
        eventually(lambda: len(guest.sh(f"tranche logs {job}").splitlines()) > len(answers))
        answers.append(guest.sh(f"tranche logs {job}").splitlines()[-1])
        assert "holding 1024 MiB gpu-fill: CUDA out of memory" in answers[-1]
        assert answers[-1] == answers[0]
        assert (
            guest.sh("as_user tranche instance exec dev -- gpu-fill 30GiB") == "holding 30720 MiB"
        )

    check_both_have_their_cards()
    main_pid = "systemctl show --property MainPID tranche"
    for step, restarts in (
        ("systemctl restart tranche", True),
        ("systemctl daemon-reload", False),
        ("systemctl daemon-reexec", False),
        ("dpkg -i /new.deb", True),
        (f"tranche suspend {job} && tranche resume {job}", False),
    ):
        before = guest.sh(main_pid)
        assert guest.sh(f"{{ {step}; }} >/tmp/said 2>&1 || cat /tmp/said") == ""
        assert (guest.sh(main_pid) != before) == restarts, step
        check_both_have_their_cards()
    assert guest.sh(f"touch /tmp/end; tranche wait {job} >/dev/null 2>&1; echo $?") == "7"

    requeued = guest.sh(
        "as_user tranche run -d -- sh -c 'echo >>/var/tmp/ran; sync; sleep 999' 2>/dev/null"
    )
    eventually(lambda: guest.sh("wc -l </var/tmp/ran") == "1")
    guest.sh("sync; tranche credits grant default 5")
    guest.close()
    guest = boot()
    shown = json.loads(guest.sh(f"serving; tranche show --json {requeued}"))
    (cut_short,) = shown["earlier_attempts"]
    assert cut_short["reason"] == "lost"
    assert "the machine restarted" in cut_short["message"]
    assert json.loads(guest.sh("tranche project show default --json"))["credits"] == "5"
    eventually(lambda: guest.sh("as_user tranche instance exec dev -- echo up") == "up")
    eventually(lambda: guest.sh("wc -l </var/tmp/ran") == "2")

    guest.sh("dpkg --purge tranche")
    assert (
        guest.sh("pgrep -x tranche; ls /var/lib/tranche-demo/tranche.db")
        == "/var/lib/tranche-demo/tranche.db"
    )
