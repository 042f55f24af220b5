"""Where an end-to-end test runs: on a server's socket, over HTTPS, or on Kubernetes.

A test says what it needs with `@pytest.mark.needs(...)`, and runs wherever all of that is there.
The names are those that the server publishes as `capabilities`, and one more: `own_server`, for a
test that restarts the server, reads its files, sets faults, or counts on a fresh store, on the
machine's programs and pids, or on `init` standing above its command, which it does not in a pod.
A bare `needs` names none, so that test runs everywhere. A test with no mark needs `own_server` and
`local_callers`, so it runs on the socket alone.
"""

import os
import subprocess
import tempfile
from pathlib import Path

from harness import ADA, Server, User, eventually

TARGETS = ("socket", "https", "kubernetes")
UNMARKED = {"own_server", "local_callers"}
# A node may have these, and they still work only for a caller who is on it.
ON_THE_SOCKET = {"local_callers", "exec"}
# Root cannot run a job from afar, so an administrator there is somebody else.
ADMINISTRATOR = ADA - 1


def needs_of(item):
    marks = list(item.iter_markers("needs"))
    return {name for mark in marks for name in mark.args} if marks else UNMARKED


def offered_by(target, status):
    """What tests may need of it, given what `tranche status` publishes there."""
    published = {name for name, has_it in status["capabilities"].items() if has_it}
    if target != "socket":
        published -= ON_THE_SOCKET
    return published if target == "kubernetes" else published | {"own_server"}


def could_offer(target, needs):
    """False where that is plain before any server has been started."""
    if target != "socket" and needs & ON_THE_SOCKET:
        return False
    return target != "kubernetes" or "own_server" not in needs


def make_certificate(folder):
    """Returns the [tls] table that serves it, and its file."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=t"
    command += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*command.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True
    )
    return f'[tls]\ncertificate = "{certificate}"\nkey = "{key}"\n', certificate


class HttpsServer(Server):
    """A server whose users have tokens, and never touch its socket."""

    def __init__(self, program, folder):
        self.tls, self.certificate = make_certificate(folder)
        super().__init__(program, folder)
        self.on_socket = self.admin

    def configure(self, text):
        super().configure(f"{text}\n{self.tls}")

    def start(self, listen=None):
        """On the same port each time, where its users will look for it."""
        is_first = self.process is None
        super().start(listen or ("127.0.0.1:0" if is_first else self.url.partition("//")[2]))
        if is_first:
            self.admin = self.user(ADMINISTRATOR, flags=["--admin"])
        return self

    def user(self, uid, groups=(), flags=()):
        token = self.on_socket.json("token", "create", "--user", str(uid), *flags)["token"]
        trust = {"SSL_CERT_FILE": str(self.certificate)}
        return User(self, uid, groups, TRANCHE_SERVER=self.url, TRANCHE_TOKEN=token, **trust)

    def close(self):
        self.admin = self.on_socket
        super().close()


class ClusterServer:
    """The development cluster, with a pool of two cards as a test's own server has."""

    def __init__(self, program, cluster):
        self.program, self.cluster, self.url = program, cluster, cluster.env["TRANCHE_SERVER"]
        self.state = cluster.folder
        self.work = Path(tempfile.mkdtemp(dir=cluster.folder / "home"))
        os.chmod(self.work, 0o777)
        cluster.tidy_up(keeps="target")
        if not cluster.tranche("pool", "list"):
            cluster.pool("target", "count=2")
        eventually(lambda: sum(cluster.offered().values()) == 2, pause=0.3)
        self.admin = self.user(ADMINISTRATOR, flags=["--admin"])

    def user(self, uid, groups=(), flags=()):
        token = self.cluster.tranche("token", "create", "--user", str(uid), *flags)["token"]
        return User(self, uid, groups, TRANCHE_SERVER=self.url, TRANCHE_TOKEN=token)
