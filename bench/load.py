"""The API under load on loopback, what past jobs cost, and what one user costs another.

    sudo apt-get install wrk
    sudo python3 bench/load.py [load] [past] [queue] [arrays] [sizes] [reports]

wrk is the client, with a token. Submissions are of GPU jobs that wait, so the queue grows all the
while, and each is synced to disk before its answer.
"""

import http.client
import json
import os
import random
import re
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parent.parent / "build/release"
CONNECTIONS = 32
SUBMITTERS = 16
USERS = range(61001, 61011)
GREEDY, NEIGHBOUR = USERS[:2]
ON_A100 = ("--gpu-model", "nvidia-a100-40gb")
REPORTS = ("/v1/usage?from=2000-01-01", "/v1/ledger?limit=10000", "/v1/jobs?all=true", "/v1/status")
SCRIPT = """
local tokens, turn = {%s}, 0
function request()
  turn = turn %% #tokens + 1
  local headers = {Authorization = "Bearer " .. tokens[turn]}
  return wrk.format("%s", nil, headers, %s)
end
"""


class Server:
    def __init__(self, folder: Path, config: str) -> None:
        self.folder = folder
        # A copy that every user can reach, wherever the checkout is.
        for part in ("bin", "lib"):
            shutil.copytree(BUILD / part, folder / part)
        self.program = folder / "bin/tranche"
        (folder / "config.toml").write_text(config)
        self.start()
        self.tokens = [self.ask("token", "create", "--user", str(uid))["token"] for uid in USERS]

    def start(self) -> float:
        """Returns the seconds until it serves."""
        flags = ["--demo", "--state-dir", str(self.folder / "state"), "--listen", "127.0.0.1:0"]
        flags += ["--config", str(self.folder / "config.toml")]
        began = time.perf_counter()
        self.process = subprocess.Popen(
            [self.program, "serve", *flags], stderr=subprocess.PIPE, text=True
        )
        for line in self.process.stderr or []:
            if found := re.search(r"serving .* and (http\S+)", line):
                self.url = found[1]
                return time.perf_counter() - began
        raise RuntimeError("the server did not start")

    def stop(self) -> None:
        self.process.terminate()
        self.process.communicate()

    def output(self, *words: str, uid: int = 0) -> bytes:
        command = [str(self.program), f"--server=unix:{self.folder}/state/tranche.sock", *words]
        return subprocess.check_output(command, cwd="/", user=uid, group=uid, extra_groups=[])

    def ask(self, *words: str, uid: int = 0) -> Any:
        return json.loads(self.output("--json", *words, uid=uid))

    def seconds_for(self, *words: str, uid: int) -> float:
        began = time.perf_counter()
        self.output(*words, uid=uid)
        return time.perf_counter() - began

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6

    def cpu_seconds(self) -> float:
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    def submit_all(self, jobs: Iterable[object]) -> None:
        """As the first user, who waits when told to."""
        connection = http.client.HTTPConnection(self.url.removeprefix("http://"))
        headers = {"Authorization": f"Bearer {self.tokens[0]}"}
        for job in jobs:
            while True:
                connection.request("POST", "/v1/jobs", json.dumps(job), headers)
                response = connection.getresponse()
                answer = response.read()
                if response.status != 429:
                    break
                time.sleep(int(response.headers["Retry-After"]))
            if response.status != 201:
                raise RuntimeError(answer)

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


class Neighbour:
    """Runs jobs on the H100s, while the greedy user's wait for the A100s that it holds."""

    def __init__(self, server: Server) -> None:
        self.server = server
        server.ask("run", "-d", "--gpus", "4", *ON_A100, "--", "sleep", "3000", uid=GREEDY)
        self.idle = self.seconds_to_run()

    def seconds_to_run(self) -> float:
        words = ("run", "--gpu-model", "nvidia-h100-80gb", "--", "true")
        return statistics.median(self.server.seconds_for(*words, uid=NEIGHBOUR) for _ in range(41))

    def report(self, case: str) -> None:
        busy = self.seconds_to_run()
        listing = self.server.seconds_for("ps", uid=NEIGHBOUR)
        print(
            f"{case}: another's run takes {busy * 1e3:.0f} ms,"
            f" {busy / self.idle:.2f} times its idle {self.idle * 1e3:.0f},"
            f" and their ps {listing:.2f} s;"
            f" the server's peak is {self.server.peak_megabytes():.0f} MB"
        )

    def finish(self) -> None:
        seconds = self.server.seconds_for("cancel", "--all", uid=GREEDY)
        if self.server.ask("ps"):
            raise RuntimeError("cancel --all left some")
        print(f"  cancel --all: {seconds:.2f} s; peak memory {self.server.peak_megabytes():.0f} MB")


def measure_arrays(server: Server) -> None:
    neighbour = Neighbour(server)
    for _ in range(6):
        server.ask("run", "-d", "--array", "1-300", *ON_A100, "true", "x" * 40_000, uid=GREEDY)
    neighbour.report("6 arrays of 300 tasks with a 40 kB command")
    neighbour.finish()


def measure_sizes(server: Server) -> None:
    neighbour = Neighbour(server)
    began = time.perf_counter()
    job = {"command": ["true"], "gpu_model": ON_A100[1], "directory": "/"}
    # With the one that holds the cards, that is as many as one user may have.
    jobs = [job | {"gpu_memory": f"{1024 + size}MiB"} for size in range(9_999)]
    with ThreadPoolExecutor(SUBMITTERS) as pool:
        list(pool.map(server.submit_all, (jobs[each::SUBMITTERS] for each in range(SUBMITTERS))))
    neighbour.report(f"10,000 jobs of different sizes, sent in {time.perf_counter() - began:.0f} s")
    neighbour.finish()


def measure_queue(server: Server) -> None:
    """What a submission costs, and the idle server, behind jobs that each ask for another share."""
    server.ask("run", "-d", "--gpus", "4", *ON_A100, "--", "sleep", "3000", uid=NEIGHBOUR)
    sizes = list(range(1024, 11_024))
    random.Random(1).shuffle(sizes)
    job = {"command": ["true"], "gpu_model": ON_A100[1], "directory": "/"}
    jobs = [job | {"gpu_memory": f"{size}MiB"} for size in sizes]
    sent, timed = 0, 200
    for waiting in (1_000, 10_000):
        server.submit_all(jobs[sent : waiting - timed])
        began, cpu = time.perf_counter(), server.cpu_seconds()
        server.submit_all(jobs[waiting - timed : waiting])
        each, each_cpu = (time.perf_counter() - began) / timed, (server.cpu_seconds() - cpu) / timed
        sent = waiting
        cpu = server.cpu_seconds()
        time.sleep(30)
        print(
            f"{waiting} waiting: one more takes {each * 1e3:.2f} ms, and {each_cpu * 1e3:.2f} ms"
            f" of the server's CPU; idle, it uses {(server.cpu_seconds() - cpu) / 30:.2%} of a core"
        )
    for uid in (GREEDY, NEIGHBOUR):
        server.ask("cancel", "--all", uid=uid)


def measure_reports(server: Server) -> None:
    """With a million charges and 100,000 past jobs, and tokens that may read them all."""
    server.ask("run", "--", "true", uid=GREEDY)
    server.stop()
    add_past_jobs(server.folder, 100_000)
    filler = BUILD / "bench/fill_ledger"
    subprocess.run([filler, server.folder / "state/tranche.db"], check=True)
    server.start()
    neighbour = Neighbour(server)
    for number, path in enumerate(REPORTS):
        # Each has its whole allowance.
        token = server.ask("token", "create", "--user", f"auditor{number}", "--admin")["token"]
        flags = f"--threads 1 --connections {CONNECTIONS} --duration 1h --timeout 1m".split()
        header = f"Authorization: Bearer {token}"
        with subprocess.Popen(
            ["wrk", *flags, "--header", header, server.url + path], stdout=subprocess.DEVNULL
        ) as flood:
            try:
                time.sleep(1)
                neighbour.report(f"a flood of {path}")
            finally:
                flood.terminate()
    neighbour.finish()


# Two measure the server, and not its limit on a caller's rate.
CASES = {
    "load": (measure_load, "requests_per_second = 1000000"),
    "past": (measure_past, ""),
    "queue": (measure_queue, "requests_per_second = 1000000"),
    "arrays": (measure_arrays, ""),
    "sizes": (measure_sizes, ""),
    "reports": (measure_reports, ""),
}


def main() -> None:
    for measure, config in (CASES[name] for name in sys.argv[1:] or CASES):
        # Not in /tmp, where a sync may cost nothing.
        with tempfile.TemporaryDirectory(prefix="tranche-", dir="/var/tmp") as name:
            os.chmod(name, 0o755)
            server = Server(Path(name), config)
            try:
                measure(server)
            finally:
                server.stop()
    print(
        "targets: 5,000 reads and 1,000 submissions a second, p99 under 50 ms;\n"
        "  past jobs, a longer queue and another's run, at most twice; idle under 1%;\n"
        "  under 200 MB; cancel --all under 3 s"
    )


if __name__ == "__main__":
    main()
