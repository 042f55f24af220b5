"""The development cluster on an emulated machine that has only cgroups v2."""

import subprocess
from pathlib import Path

import pytest
from cluster import Cluster
from guest import Guest
from harness import ROOT, eventually

pytestmark = [pytest.mark.root, pytest.mark.full]
MODULES = """virtio_pci virtiofs overlay veth br_netfilter nft_compat nft_chain_nat xt_nat xt_mark
    xt_comment xt_conntrack xt_addrtype xt_tcpudp xt_statistic xt_MASQUERADE xt_nfacct ipt_REJECT"""
# It sees all of this machine, and what it writes stays in its own memory.
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
for module in /modules/*; do insmod "$module"; done
mkdir /host /own && mount -t virtiofs host /host && mount -t tmpfs own /own
mkdir /own/up /own/work
mount -t overlay -o lowerdir=/host,upperdir=/own/up,workdir=/own/work root /mnt && cd /mnt
mount -t proc proc proc && mount -t sysfs sys sys && mount -t devtmpfs dev dev
mkdir dev/shm dev/pts && mount -t devpts pts dev/pts && ln -s /proc/self/fd dev/fd
for folder in dev/shm run tmp; do mount -t tmpfs -o size=8g tmpfs $folder; done
mount -t cgroup2 cgroup sys/fs/cgroup
ip link set lo up
stty -echo -onlcr
echo '<end>'
exec switch_root . /bin/sh -c 'cat | PATH=/usr/local/bin:/usr/bin:/usr/sbin HOME=%s bash'
"""
SHARE = """mkdir "$0/host" && mount --bind -o ro / "$0/host" &&
mount --bind -o ro "$1" "$0/host$1" &&
exec /usr/lib/qemu/virtiofsd --socket-path="$0/fs" -o source="$0/host",cache=always,log_level=err"""
MACHINE = """-M q35,memory-backend=ram -m 8G -smp 2
    -object memory-backend-memfd,id=ram,size=8G,share=on
    -chardev socket,id=fs,path={0}/fs -device vhost-user-fs-pci,chardev=fs,tag=host"""
SCRIPT = f"""cd {ROOT}; PATIENCE=900 patience=900 scripts/dev-cluster up /tmp/lab 2>&1 | tail -n 20
. /tmp/lab/env.sh
tranche pool create one --accelerator type=nvidia-tesla-a100,count=1 >/dev/null
job=$(tranche run --detach --memory 256MiB -- gpu-work 1GiB 1h)
for _ in $(seq 100); do tranche logs $job | grep kernels >/dev/null && break; sleep 2; done
for _ in $(seq 20); do tranche suspend $job && break; sleep 2; done
echo frozen: $(cat $(find /sys/fs/cgroup -name cgroup.freeze) | grep -c 1)
tranche resume $job
echo limited: $(cat $(find /sys/fs/cgroup -name memory.max) | grep -c {256 << 20})
scripts/dev-cluster down /tmp/lab 2>&1
echo left: $(ls /sys/fs/cgroup | grep -c kube-up)
"""


def test_a_job_runs_and_is_paused_there(folder, cleanups):
    # The guest has no network, so this fetches and builds all that it will need.
    (folder / "here").mkdir()
    here = Cluster(folder / "here")
    cleanups.callback(here.down)
    here.up("--no-install")
    here.down()

    files = subprocess.Popen(["unshare", "--mount", "sh", "-c", SHARE, folder, ROOT])
    cleanups.callback(files.kill)
    eventually((folder / "fs").exists)
    # On one thread, the control plane misses its own deadlines.
    guest = Guest(
        folder, INIT % Path.home(), MODULES, MACHINE.format(folder), "console=ttyS0", 3600, "multi"
    )
    cleanups.callback(guest.close)
    said = guest.sh(SCRIPT)
    for line in ("frozen: 1", "job-1 is running.", "limited: 2", "left: 0"):
        assert line in said.splitlines(), said
