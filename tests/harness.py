"""Drives the built program as its users do."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import sqlite3
import subprocess
import time
import urllib.parse
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "release"
PYTHON = "/usr/bin/python3"
PATIENCE = int(os.environ.get("TRANCHE_TEST_PATIENCE", "60"))
BOOT_ID = Path("/proc/sys/kernel/random/boot_id").read_text().strip()

# Numbers that no account has, so that the tests need change none.
ADA, BOB, STAFF = 61001, 61002, 61050

TWO_CARDS = """
cpus = 16
memory = "64GiB"
[[cards]]
model = "nvidia-a100-40gb"
count = 2
"""


CLOUD = """
zone = "eu-west-2a"
cpus = 96
memory = "1TiB"

[[cards]]
model = "nvidia-p100"
count = 2

[[cards]]
model = "nvidia-v100"
count = 4

[[cards]]
model = "nvidia-p6"
"""


def eventually(look, patience=PATIENCE, pause=0.02):
    """Waits for `look` to return something true, and returns that."""
    deadline = time.monotonic() + patience
    while not (seen := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return seen


def is_alive(pid):
    try:
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    except OSError:
        return False


def as_user(uid, groups=()):
    return (
        {} if uid in (None, os.geteuid()) else {"user": uid, "group": uid, "extra_groups": groups}
    )


def request(server, method, path, body=None, token=None, key=None):
    """Over TCP, or with no token over the Unix socket."""
    connection = http.client.HTTPConnection(
        urllib.parse.urlsplit(server.url).netloc, timeout=PATIENCE
    )
    if token is None:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(str(server.state / "tranche.sock"))
    text = body if isinstance(body, bytes | None) else json.dumps(body)
    headers = {"Authorization": token and f"Bearer {token}", "Idempotency-Key": key}
    connection.request(method, path, text, {name: it for name, it in headers.items() if it})
    response = connection.getresponse()
    data = response.read()
    connection.close()
    is_json = response.headers["Content-Type"] == "application/json"
    return response.status, json.loads(data) if is_json else data


class User:
    """Somebody at a shell."""

    def __init__(self, server, uid=None, groups=(), **variables):
        self.server, self.program = server, server.program
        self.env = {
            "PATH": f"{server.program.parent}:/usr/bin:/bin",
            "HOME": str(server.work),
            "TRANCHE_SERVER": f"unix:{server.state}/tranche.sock",
            **variables,
        }
        self.options = {"env": self.env, "cwd": server.work, **as_user(uid, groups)}
        # What each of their commands is run through.
        self.prefix = []

    def start(self, *arguments, **options):
        piped = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {"text": True, **piped, **self.options, **options}
        return subprocess.Popen([*self.prefix, self.program, *arguments], **options)

    def call(self, *command, **options):
        options = {"text": True, "input": "", **self.options, **options}
        if "stdin" in options:
            del options["input"]
        return subprocess.run(
            [*self.prefix, *command], capture_output=True, timeout=PATIENCE, **options
        )

    def tranche(self, *arguments, **options):
        return self.call(self.program, *arguments, **options)

    def shell(self, script):
        return self.call("bash", "-c", script)

    def out(self, *arguments, **options):
        done = self.tranche(*arguments, **options)
        assert done.returncode == 0, done.stderr + done.stdout
        return done.stdout

    def json(self, *arguments):
        return json.loads(self.out("--json", *arguments))

    def refusal(self, *arguments, status=1):
        """The error's code. Its message must say what happened and then what to do."""
        done = self.tranche("--json", *arguments)
        assert done.returncode == status, done.stdout + done.stderr
        error = json.loads(done.stdout)["error"]
        assert len(error["message"].splitlines()) == 2, error
        self.message = error["message"]
        return error["code"]

    def sh(self, script, *flags):
        """What a script prints as a job."""
        return self.out("run", *flags, "--", "sh", "-c", script)

    def submit(self, script, *flags):
        return self.json("run", "--detach", *flags, "--", "sh", "-c", script)["id"]

    def instance(self, *arguments):
        return self.json("instance", *arguments)

    def inside(self, instance, script):
        """What a script prints in an instance."""
        return self.out("instance", "exec", instance, "--", "sh", "-c", script)

    def allocate(self, *flags, model="nvidia-p100"):
        return self.json("gpu", "allocate", "--model", model, *flags)["id"]

    def last_job(self):
        return max((job["id"] for job in self.json("ps", "--all")), key=lambda it: (len(it), it))

    def state_of(self, job):
        return self.json("show", job)["state"]

    def first_line(self, job):
        return eventually(lambda: self.out("logs", job)).splitlines()[0]


class Server:
    """`tranche serve --demo`, in a folder of its own."""

    def __init__(self, program, folder, cards=TWO_CARDS, config="", uid=None):
        self.program, self.folder, self.uid = program, folder, uid
        self.work = folder / "work"
        self.work.mkdir(exist_ok=True)
        self.work.chmod(0o777)
        self.state = (folder if uid is None else self.work) / "state"
        self.log = folder / "server.log"
        (folder / "cards.toml").write_text(cards)
        self.configure(config)
        self.process = None
        self.wrapper = []
        self.admin = User(self, uid)

    def user(self, uid, groups=()):
        return User(self, uid, groups)

    def configure(self, text):
        (self.folder / "config.toml").write_text(text)

    def launch(self, listen="127.0.0.1:0"):
        watched = self.program.with_name("watched-server")
        command = [
            *self.wrapper,
            watched if watched.exists() else self.program,
            "serve",
            "--state-dir",
            self.state,
            "--listen",
            listen,
        ]
        command += ["--demo", self.folder / "cards.toml", "--config", self.folder / "config.toml"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stderr=log, cwd="/", **as_user(self.uid)
            )

    def start(self, listen="127.0.0.1:0"):
        self.launch(listen)

        def announced():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"serving .* and (http\S+)\n", self.log.read_text())

        self.url = eventually(announced)[1]
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)

    def restart(self):
        self.stop()
        self.start()

    def sql(self, script):
        """Changes the store of a server that is stopped."""
        with contextlib.closing(sqlite3.connect(self.state / "tranche.db")) as store:
            store.executescript(script)

    def set_fault(self, card, word):
        (self.state / "demo/state/faults" / str(card)).write_text(word)

    def close(self):
        """Jobs and instances outlive a server, so they are ended first."""
        if self.process is None:
            return
        for fault in (self.state / "demo/state/faults").iterdir():
            fault.unlink()
        if self.process.poll() is not None:
            self.configure("")
            self.start()
        for instance in self.admin.instance("list"):
            self.admin.tranche("instance", "stop", "--now", instance["id"])
        if jobs := [job["id"] for job in self.admin.json("ps")]:
            self.admin.out("cancel", *jobs)
        assert self.stop() == 0
