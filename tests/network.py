"""Another machine's network: a namespace whose only way out is a relay to one port of ours."""

import os
import signal
import subprocess
from pathlib import Path

from harness import eventually


class FarNetwork:
    """127.0.0.1:PORT there leads to 127.0.0.1:PORT here."""

    def __init__(self, folder, port):
        self.port, self.bridge = port, folder / "bridge.sock"
        self.holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "ip link set lo up; echo; exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.holder.stdout.readline()
        self.enter = ["nsenter", f"--net=/proc/{self.holder.pid}/ns/net"]
        self.bridge.unlink(missing_ok=True)
        self.near = self.relay([], f"UNIX-LISTEN:{self.bridge}", f"TCP:127.0.0.1:{port},nodelay")
        eventually(self.bridge.exists)
        self.mend()

    @staticmethod
    def relay(prefix, listens, leads_to):
        command = [*prefix, "socat", "-b65536", "-t0", f"{listens},fork,backlog=256", leads_to]
        return subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True)

    def mend(self):
        listens = f"TCP-LISTEN:{self.port},bind=127.0.0.1,reuseaddr,nodelay"
        self.far = self.relay(self.enter, listens, f"UNIX-CONNECT:{self.bridge}")
        table = Path(f"/proc/{self.holder.pid}/net/tcp")
        eventually(lambda: f":{self.port:04X} 00000000:0000 0A" in table.read_text())

    def cut(self):
        """Connections are closed, and what was on its way is lost."""
        os.killpg(self.far.pid, signal.SIGKILL)
        self.far.wait()

    def go_silent(self):
        """The connections that are open carry nothing more, and nobody is told."""
        relay = self.far.pid
        for child in Path(f"/proc/{relay}/task/{relay}/children").read_text().split():
            os.kill(int(child), signal.SIGSTOP)

    def close(self):
        for relay in (self.far, self.near):
            if relay.poll() is None:
                os.killpg(relay.pid, signal.SIGKILL)
                relay.wait()
        self.holder.communicate()
