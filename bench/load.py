"""The API under load on loopback, and what past jobs cost.

    sudo apt-get install wrk && sudo python3 bench/load.py

wrk is the client, with a token. Submissions are of GPU jobs that wait, so the queue grows all the
while, and each is synced to disk before its answer.
"""

import json
import os
import re
import sqlite3
import statistics
import subprocess
import tempfile
import time
import urllib.request
from contextlib import closing
from pathlib import Path
from typing import Any

TRANCHE = Path(__file__).resolve().parent.parent / "build/release/bin/tranche"
CONNECTIONS = 32
USERS = range(61001, 61011)
SCRIPT = """
local tokens, turn = {%s}, 0
function request()
  turn = turn %% #tokens + 1
  local headers = {Authorization = "Bearer " .. tokens[turn]}
  return wrk.format("%s", nil, headers, %s)
end
"""


class Server:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.start()
        self.tokens = [self.ask("token", "create", "--user", str(uid))["token"] for uid in USERS]

    def start(self) -> float:
        """Returns the seconds until it serves."""
        flags = ["--demo", "--state-dir", str(self.folder / "state"), "--listen", "127.0.0.1:0"]
        began = time.perf_counter()
        self.process = subprocess.Popen(
            [TRANCHE, "serve", *flags], stderr=subprocess.PIPE, text=True
        )
        for line in self.process.stderr or []:
            if found := re.search(r"serving .* and (http\S+)", line):
                self.url = found[1]
                return time.perf_counter() - began
        raise RuntimeError("the server did not start")

    def stop(self) -> None:
        self.process.terminate()
        self.process.communicate()

    def ask(self, *words: str) -> Any:
        server = f"--server=unix:{self.folder}/state/tranche.sock"
        return json.loads(subprocess.check_output([TRANCHE, server, "--json", *words], cwd="/"))

    def load(self, method: str, path: str, seconds: int, body: object = None) -> str:
        tokens = ", ".join(map(json.dumps, self.tokens))
        script = self.folder / "load.lua"
        script.write_text(
            SCRIPT % (tokens, method, json.dumps(json.dumps(body)) if body else "nil")
        )
        flags = f"--latency --threads 1 --connections {CONNECTIONS} --duration {seconds}".split()
        report = subprocess.check_output(["wrk", *flags, "-s", script, self.url + path], text=True)
        if "Non-2xx" in report or "Socket errors" in report:
            raise RuntimeError(report)
        rate, p99, count = (
            re.findall(pattern, report)[0]
            for pattern in (r"Requests/sec: *(\d+)", r"99% +(\S+)", r"(\d+) requests in")
        )
        return f"{method} {path}: {rate} a second, p99 {p99} ({count} in all)"

    def seconds_to_get(self, path: str) -> float:
        request = urllib.request.Request(
            self.url + path, headers={"Authorization": f"Bearer {self.tokens[0]}"}
        )
        began = time.perf_counter()
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()
        return time.perf_counter() - began


def measure_load(server: Server) -> None:
    node = server.ask("node", "list")[0]["name"]
    server.ask("node", "drain", node)
    server.ask("run", "--detach", "--", "true")
    for path in ("/v1/jobs/job-1", "/v1/jobs", "/v1/status"):
        print(server.load("GET", path, 5))
    print(server.load("POST", "/v1/jobs", 5, {"command": ["true"]}))


def add_past_jobs(folder: Path, count: int) -> None:
    """Copies of the first, which has finished."""
    with closing(sqlite3.connect(folder / "state/tranche.db")) as store, store:
        [(last,)] = store.execute("SELECT max(id) FROM jobs")
        store.executemany(
            "INSERT INTO jobs SELECT ?1, project, uid, owner, name, finished,"
            " json_set(document, '$.id', ?1), instance FROM jobs WHERE id = 1",
            ((number,) for number in range(last + 1, count + 1)),
        )


def measure_past(server: Server) -> None:
    server.ask("wait", server.ask("run", "--detach", "--", "true")["id"])
    paths = ["/v1/jobs", "/v1/jobs?all=true&limit=100", "/v1/jobs?all=true&mine=true&limit=100"]
    costs: dict[str, list[float]] = {name: [] for name in ("restart", *paths)}
    for count in (10_000, 100_000):
        server.stop()
        add_past_jobs(server.folder, count)
        starts = [server.start()]
        while len(starts) < 9:
            server.stop()
            starts.append(server.start())
        costs["restart"].append(statistics.median(starts))
        for path in paths:
            costs[path].append(statistics.median(server.seconds_to_get(path) for _ in range(25)))
    for name, (few, many) in costs.items():
        print(f"{name}: {few * 1e3:.1f} ms at 10,000 and {many * 1e3:.1f} at 100,000")


def main() -> None:
    for measure in (measure_load, measure_past):
        # Not in /tmp, where a sync may cost nothing.
        with tempfile.TemporaryDirectory(prefix="tranche-", dir="/var/tmp") as name:
            os.chmod(name, 0o755)
            server = Server(Path(name))
            try:
                measure(server)
            finally:
                server.stop()
    print("targets: 5,000 reads and 1,000 submissions a second, p99 under 50 ms; at most twice")


if __name__ == "__main__":
    main()
