"""What is past a limit is refused at once, by a server whose memory is capped, and it goes on."""

import contextlib
import re
import resource
import socket
import urllib.parse
from pathlib import Path

import pytest
from browser import Browser
from harness import PATIENCE, eventually, request

MIB = 1 << 20


@pytest.fixture
def server(make_server):
    server = make_server().start()
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    cap = int(re.search(r"VmData:\s+(\d+)", status)[1]) * 1024 + 384 * MIB
    resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (cap, resource.RLIM_INFINITY))
    yield server
    assert server.admin.json("status")["notices"] == []
    assert "failed" not in server.log.read_text()


@pytest.fixture
def connect(server):
    """From 127.0.0.N, so that one test can be several callers."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    address = ("127.0.0.1", urllib.parse.urlsplit(server.url).port)
    with contextlib.ExitStack() as stack:

        def open_one(sent=b"", caller=1):
            line = socket.create_connection(address, PATIENCE, (f"127.0.0.{caller}", 0))
            with contextlib.suppress(ConnectionError):
                stack.enter_context(line).sendall(sent)
            return line

        yield open_one


def status_of(line):
    return int(line.recv(4096).split()[1])


HEALTH = b"GET /healthz HTTP/1.1\r\n\r\n"
CHUNKED = b"POST /v1/jobs HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.mark.parametrize(
    "sent",
    [
        b"POST /v1/jobs HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % (MIB + 1),
        CHUNKED + b"%x\r\n" % (MIB + 1),
        CHUNKED + b"1;" + b"x" * MIB,
        b"GET /healthz HTTP/1.1\r\n" + b"X: y\r\n" * 2000,
        b"GET /" + b"x" * 9000,
    ],
    ids=["body", "chunk", "chunk's header", "headers", "path"],
)
def test_what_is_too_long_is_refused_before_it_ends(connect, sent):
    assert status_of(connect(sent)) == 413


@pytest.mark.parametrize("opening", [b"[", b'{"a":'])
def test_nesting(server, opening):
    status, answer = request(server, "POST", "/v1/jobs", opening * (MIB // 5))
    assert (status, "nested more than 16 deep" in answer["error"]["message"]) == (400, True)


def test_connections_of_one_address_and_of_all(server, connect):
    for caller in range(1, 5):
        held = [connect(HEALTH, caller) for _ in range(1024)]
        assert {status_of(line) for line in held} == {200}
        assert b"one caller may have 1024 connections" in connect(caller=caller).recv(4096)
    assert b"the server may have 4096 connections" in connect(caller=5).recv(4096)
    assert server.admin.json("ps") == []
    held[0].close()
    eventually(lambda: status_of(connect(caller=5, sent=HEALTH)) == 200)


def test_large_bodies_that_never_end(server, connect):
    head = b"POST /v1/jobs HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n" % MIB
    for caller in range(1, 20):
        lines = [connect(head, caller) for _ in range(40)]
        invited = [line for line in lines if status_of(line) == 100]
        assert len(invited) == (32 if caller <= 4 else 0)
        for line in invited:
            line.sendall(bytes(MIB - 1))
    assert status_of(connect(HEALTH)) == 200
    server.admin.submit(": " + "x" * 100_000)


def test_a_slow_client_is_cut_off_however_it_trickles(connect):
    silent, trickling = connect(), connect(b"GET /healthz HTTP/1.1\r\nX: ")
    trickling.settimeout(1)

    def is_cut_off():
        try:
            trickling.sendall(b"x")
            return trickling.recv(1) == b""
        except TimeoutError:
            return False
        except ConnectionError:
            return True

    eventually(is_cut_off)
    assert silent.recv(1) == b""


def test_failed_sign_ins_lock_nobody_out(server, admin):
    tries = [Browser(server).send("POST", "/v1/sign-in", {"token": "wrong"}) for _ in range(25)]
    assert [each.status for each in tries] == [401] * 20 + [429] * 5
    assert Browser(server).send("POST", "/v1/sign-in", {"code": "any"}).status == 429
    assert Browser(server).sign_in(admin).send("GET", "/v1/jobs").status == 200


def test_queued_jobs_of_a_user(admin):
    admin.out("node", "drain", "demo")
    admin.submit("true", "--array", "1-10000")
    assert admin.refusal("run", "--detach", "--", "true", status=125) == "quota-exceeded"
    assert "10000 that one user may have" in admin.message
    admin.out("cancel", "array-1")


def test_work_with_no_gpu_starts_on_a_server_whose_cards_are_all_held(ada):
    jobs = [ada.submit("echo $TRANCHE_JOB_CPUS; sleep 99") for _ in range(5)]
    assert [ada.first_line(job) for job in jobs[:2]] == ["8", "8"]
    assert ada.sh("echo plotted", "--gpus", "0", "--no-wait") == "plotted\n"
    assert ada.instance("create", "dev")["state"] == "running"
    ada.submit("sleep 99", "--gpus", "0", "--cpus", "6", "--no-wait")
    ada.out("cancel", jobs[0])
    assert ada.state_of(jobs[2]) == "running"
