"""What the tests of pausing share."""

import os
import signal
from pathlib import Path

from harness import eventually

ONE_CARD = """
cpus = 8
memory = "96GiB"
[[cards]]
model = "nvidia-a100-40gb"
"""
GUEST = ("--project", "guest")
# It goes on until it is ended, and says each second how far it has got.
WORK = "exec gpu-work 2GiB 1h"


def lend(admin, cards=1):
    """`default` owns the cards, and `guest` may borrow them."""
    admin.out("project", "create", "guest", "--limit", str(cards))
    return admin


def start(user, script=WORK, *flags):
    """A job that has begun to work."""
    job = user.submit(script, *flags)
    user.first_line(job)
    return job


def start_cuda(user, script=WORK, *flags):
    """The same, and the pid of its CUDA process."""
    job = start(user, script, *flags)
    return job, eventually(lambda: cuda_pids(user.server))[0]


def goes_on(user, job):
    before = user.out("logs", job)
    return eventually(lambda: user.out("logs", job) != before)


def used_mib(user, card=0):
    return user.json("status")["cards"][card]["used_memory_mib"]


def read(path):
    try:
        return Path(path).read_text()
    except OSError:
        return ""


def pids():
    return [int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit()]


def driver_step(pid):
    """The stand-in names its thread after the checkpoint call that it is in."""
    try:
        names = [read(task / "comm").strip() for task in Path(f"/proc/{pid}/task").iterdir()]
    except OSError:
        return None
    return next((name[5:] for name in names if name.startswith("cuda-")), None)


def cuda_pids(server):
    """Of the jobs that were submitted from this server's folder."""
    home = f"HOME={server.work}\0"
    return [pid for pid in pids() if driver_step(pid) and home in read(f"/proc/{pid}/environ")]


def helpers(server, role):
    """This server's tranche-pause processes."""
    return [pid for pid in pids() if f"\0{role}\0{server.state}/" in read(f"/proc/{pid}/cmdline")]


def kill_all(processes):
    for pid in processes:
        try:
            os.kill(pid, signal.SIGKILL)
        except ProcessLookupError:
            continue


def cgroup_of(server, job):
    """The folders of its processes, memory and freezer."""
    folders = read(server.state / f"run/attempts/{job}.1/bundle/cgroup").splitlines()
    return [Path(folder) for folder in folders]


def is_frozen(server, job):
    freezer = cgroup_of(server, job)[2]
    return "FROZEN" in read(freezer / "freezer.state") or "1" in read(freezer / "cgroup.freeze")


def memory_limit_mib(server, job):
    memory = cgroup_of(server, job)[1]
    return int(read(memory / "memory.max") or read(memory / "memory.limit_in_bytes")) >> 20
