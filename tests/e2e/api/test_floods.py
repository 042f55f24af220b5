"""What one user asks for costs the others little. bench/load.py has the times."""

import json
import os
import re
import time
from pathlib import Path

import pytest
from harness import ADA, User, eventually, request

LONG = ("true", "x" * 40_000)


def peak_mib(server):
    return (
        int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1])
        >> 10
    )


@pytest.mark.needs("own_server")
def test_an_arrays_command_is_kept_once_and_lists_have_only_its_start(server, admin):
    admin.out("node", "drain", "demo")
    for _ in range(6):
        admin.out("run", "-d", "--array", "1-300", "--", *LONG)
    server.restart()
    listed = admin.json("ps")
    assert {(len("".join(job["command"])) < 1000, job["command_is_cut"]) for job in listed} == {
        (True, True)
    }
    admin.out("cancel", "--all")
    for job in ("job-7", "array-1", "array-1_5"):
        assert admin.json("show", job)["command"] == list(LONG)
    if not os.environ.get("TRANCHE_TEST_SERVER"):
        assert peak_mib(server) < 200
    server.stop()
    assert (server.state / "tranche.db").stat().st_size < 20 << 20


@pytest.mark.needs("own_server")
def test_a_long_command_is_run_whole_after_a_restart(server, admin):
    admin.out("node", "drain", "demo")
    words = ["sh", "-c", 'echo "${#1}"', "sh", "x" * 40_000]
    assert request(server, "POST", "/v1/jobs", {"command": words, "array": "0-1"})[0] == 201
    server.restart()
    admin.out("node", "resume", "demo")
    assert admin.out("logs", "-f", "--raw", "array-1") == "40000\n" * 2


def test_cancel_all_is_one_change(server, admin):
    running = admin.submit("sleep 99", "--gpus", "2")
    for size in range(1, 40):
        request(server, "POST", "/v1/jobs", {"command": ["true"], "gpu_memory": f"{size}MiB"})
    before = len(admin.json("audit"))
    cancelled = admin.json("cancel", "--all")
    assert [job["state"] for job in cancelled] == ["cancelled"] * 40
    assert [job["id"] for job in cancelled if job["started_at"]] == [running]
    assert len(admin.json("audit")) == before + 1


@pytest.mark.root
def test_a_caller_who_asks_too_often_is_told_to_wait_and_the_cli_does(make_server):
    server = make_server(config="requests_per_second = 2").start()
    greedy, other = (
        server.admin.json("token", "create", "--user", it)["token"] for it in (str(ADA), "other")
    )
    ask = ("curl", "-si", "--noproxy", "*", "-H", f"Authorization: Bearer {greedy}")
    answer = eventually(
        lambda: re.search(
            r"(?s)HTTP/1.1 429.*", server.admin.call(*ask, f"{server.url}/v1/jobs").stdout
        )
    )[0]
    assert "Retry-After: 1" in answer
    assert json.loads(answer.splitlines()[-1])["error"]["code"] == "rate-limited"
    assert request(server, "GET", "/v1/jobs", token=other)[0] == 200
    began = time.monotonic()
    assert User(server, ADA).sh("echo patient", "--gpus", "0") == "patient\n"
    assert time.monotonic() - began > 0.5
