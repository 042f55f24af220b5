"""A clean Debian 12 that runs its own systemd, in namespaces, with no network."""

import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE, eventually

# systemd would otherwise set the machine's sysctls, and take over its /dev and its cgroups.
BOOT = """set -e; cd "$0"; mount --bind . .; cd "$0"; mkdir -p .old
mount -t proc proc proc; mount --bind -o ro proc/sys proc/sys; mount -t sysfs -o ro sysfs sys
mount -t tmpfs -o mode=755 tmpfs sys/fs/cgroup
for each; do
  mkdir "sys/fs/cgroup/${each#name=}"
  mount -t cgroup -o "${each/#name=/none,name=}" cgroup "sys/fs/cgroup/${each#name=}"
done
mount -t tmpfs -o mode=755 dev dev; mkdir dev/pts dev/net; cp -a /dev/net/tun dev/net
cp -a /dev/{null,zero,full,random,urandom,tty} dev; ln -s pts/ptmx dev
mount -t devpts -o newinstance,ptmxmode=666,gid=5,mode=620 devpts dev/pts
pivot_root . .old; umount --lazy .old; exec env container=other /sbin/init
"""
JOIN = 'for group in $GROUPS_TO_JOIN; do echo $$ >"$group/cgroup.procs"; done; exec "$@"'


class Booted:
    def __init__(self, root):
        lines = [line.split(":") for line in Path("/proc/self/cgroup").read_text().splitlines()]
        own = {name: path for _, name, path in lines if name}
        if "name=systemd" not in own:
            pytest.skip("needs cgroups v1")
        self.groups = [
            Path(f"/sys/fs/cgroup/{name.removeprefix('name=')}{path}") / root.parent.name
            for name, path in own.items()
        ]
        for group in self.groups:
            group.mkdir()
            for name in {"cpuset.cpus", "cpuset.mems"} & {each.name for each in group.iterdir()}:
                (group / name).write_text((group.parent / name).read_text())
        self.env = {"PATH": "/usr/sbin:/usr/bin", "GROUPS_TO_JOIN": " ".join(map(str, self.groups))}
        namespaces = ["--mount", "--pid", "--net", "--uts", "--ipc", "--cgroup"]
        unshare = ["unshare", *namespaces, "--kill-child", "bash", "-c"]
        self.unshare = subprocess.Popen(
            ["sh", "-c", JOIN, "sh", *unshare, BOOT, root, *own],
            env=self.env,
            stdin=subprocess.DEVNULL,
        )

    def enter(self):
        """The start of a command line that runs the rest inside, once it has booted."""
        children = Path(f"/proc/{self.unshare.pid}/task/{self.unshare.pid}/children")
        init = eventually(lambda: self.unshare.poll() or children.read_text().strip())
        eventually(lambda: Path(f"/proc/{init}/comm").read_text() == "systemd\n")
        enter = ["sh", "-c", JOIN, "sh", "nsenter", "--all", "--target", init]
        ask = [*enter, "systemctl", "is-active", "--quiet", "multi-user.target"]
        eventually(lambda: not subprocess.run(ask, env=self.env, capture_output=True).returncode)
        return enter

    def close(self):
        # A frozen process cannot die.
        for group in self.groups:
            for state in group.rglob("freezer.state"):
                state.write_text("THAWED")
        self.unshare.kill()
        self.unshare.wait(PATIENCE)
        for group in self.groups:
            remove = ["find", group, "-depth", "-type", "d", "-delete"]
            eventually(lambda it=remove: not subprocess.run(it, capture_output=True).returncode)
