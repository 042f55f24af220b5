"""Instances that are suspended, by their owners or for being idle."""

import socket
import subprocess

import pytest
from harness import PATIENCE, PYTHON, User, eventually
from pauses import GUEST, ONE_CARD, WORK, goes_on, lend, start, used_mib

pytestmark = pytest.mark.root

SIZE = ("--size", "a100-40gb.x1")
# It holds GPU memory, and answers each message with how many it has had, by way of the card.
NOTEBOOK = """
import ctypes as c, socket
cuda, context = c.CDLL("libcuda.so.1"), c.c_void_p()
cuda.cuInit(0); cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0); cuda.cuCtxSetCurrent(context)
cuda.cuMemAlloc_v2(c.byref(c.c_uint64()), c.c_size_t(1 << 30))
listener, count = socket.create_server(("", 8888)), 0
while True:
    with listener.accept()[0] as caller:
        while caller.recv(99):
            count += cuda.cuCtxSynchronize() == 0
            caller.sendall(b"%d" % count)
"""
HELD = 1024 + 518


@pytest.fixture
def server(make_server):
    server = make_server(cards=ONE_CARD).start()
    lend(server.admin)
    return server


def notebook(user, *flags):
    user.instance("create", "dev", *SIZE, *flags, "--", PYTHON, "-c", NOTEBOOK)
    eventually(lambda: used_mib(user) == HELD)


def becomes(user, state):
    return eventually(lambda: user.instance("show", "dev")["state"] == state)


def let_it_sleep(user):
    """It stays awake once it is woken."""
    user.server.admin.out("project", "set", "default", "--idle-time", "1s")
    becomes(user, "suspended")
    user.server.admin.out("project", "set", "default", "--idle-time", "none")


def test_an_instance_is_suspended_lends_its_card_and_takes_it_back(admin, ada):
    notebook(ada)
    assert ada.json("suspend", "dev")["state"] == "suspended"
    assert ada.refusal("instance", "exec", "dev", "--", "true", status=125) == "invalid-state"
    admin.out("project", "set", "guest", "--quota", "1")
    assert admin.refusal("run", *GUEST, "--no-preempt", "--no-wait", "--", "true", status=125)
    assert "reserved for flexible GPUs" in admin.message
    borrower = start(admin, WORK, *GUEST)

    assert ada.instance("resume", "dev")["state"] == "running"
    assert (admin.state_of(borrower), used_mib(ada)) == ("suspended", HELD)
    ada.instance("suspend", "dev")
    assert goes_on(admin, borrower)
    assert ada.instance("start", "dev")["state"] == "running"


@pytest.mark.parametrize(
    ("command", "state"), [("stop", "stopped"), ("reboot", "running"), ("delete", "terminated")]
)
def test_a_suspended_instance_can_be_ended(ada, command, state):
    notebook(ada)
    ada.instance("suspend", "dev")
    assert ada.instance(command, "dev")["state"] == state


def test_an_idle_instance_is_warned_then_paused_and_exec_wakes_it(admin, ada):
    notebook(ada)
    assert admin.json("project", "set", "default", "--idle-time", "2s")["idle_time_seconds"] == 2
    eventually(lambda: "will be paused at" in ada.out("instance", "show", "dev"))
    becomes(ada, "suspended")
    assert "were quiet for 2s" in ada.out("instance", "show", "dev")
    borrower = start(admin, WORK, *GUEST)
    query = "nvidia-smi --query-gpu=memory.used --format=csv,noheader,nounits"
    assert ada.inside("dev", query) == f"{HELD}\n"
    assert admin.state_of(borrower) == "suspended"


def test_a_connection_or_data_on_an_open_one_wakes_it(server, ada):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    notebook(ada, "--publish", f"127.0.0.1:{port}:8888")
    let_it_sleep(ada)
    server.restart()
    with socket.create_connection(("127.0.0.1", port), timeout=PATIENCE) as browser:
        browser.sendall(b"run")
        assert browser.recv(9) == b"1"
        let_it_sleep(ada)
        assert used_mib(ada) == 0
        browser.sendall(b"run")
        assert browser.recv(9) == b"2"


def test_ssh_wakes_it_and_so_does_typing_in_an_open_session(server):
    root = User(server, SHELL="/bin/sh")
    notebook(root)
    let_it_sleep(root)
    session = root.start("instance", "ssh", "dev", "--", "cat", stdin=subprocess.PIPE, bufsize=1)
    for line in ("one\n", "two\n"):
        session.stdin.write(line)
        assert session.stdout.readline() == line
        let_it_sleep(root)
    session.stdin.close()
    assert session.wait(PATIENCE) == 0


def test_a_shell_is_told_and_a_key_wakes_it(ada, terminal):
    notebook(ada)
    terminal.type("tranche instance exec dev -- cat\nhello\n")
    terminal.expect("hello\r\nhello")
    let_it_sleep(ada)
    terminal.expect("dev is paused: .*\n.*Any key wakes it")
    terminal.type("again\n")
    terminal.expect("again\r\nagain")


def test_work_on_the_gpu_or_the_cpu_keeps_it_awake_and_a_neighbours_does_not(admin, ada):
    # With a deep queue, it hardly uses the CPU.
    busy = {"gpu": "gpu-work 1GiB 1h 20", "cpu": "while :; do :; done", "dev": "gpu-fill 1GiB 1h"}
    for name, script in busy.items():
        ada.instance("create", name, "--size", "a100-40gb.1of4", "--", "sh", "-c", script)
    ada.instance("create", "plain")
    job = start(ada, "echo up; sleep 99", "--gpu-memory", "1GiB")
    admin.out("project", "set", "default", "--idle-time", "2s")
    becomes(ada, "suspended")
    for name in ("gpu", "cpu", "plain"):
        shown = ada.instance("show", name)
        assert (shown["state"], shown["warnings"]) == ("running", [])
    assert ada.state_of(job) == "running"


def test_an_idle_instance_that_cannot_be_paused_runs_on_and_says_why(server, admin, ada):
    notebook(ada)
    server.set_fault(0, "checkpoint-fails")
    admin.out("project", "set", "default", "--idle-time", "1s")
    eventually(
        lambda: "could not be paused: the driver refused" in ada.out("instance", "show", "dev")
    )
    server.set_fault(0, "")
    becomes(ada, "suspended")
    assert admin.refusal("project", "set", "default", "--idle-time", "0s") == "invalid-argument"


def test_a_job_of_the_same_name_does_not_hide_an_instance(ada):
    notebook(ada)
    ada.sh("true", "--name", "dev", "--gpus", "0")
    assert "tranche instance resume dev" in ada.out("suspend", "dev")
    assert ada.out("resume", "dev") == "dev is running.\n"


def test_a_paused_job_is_told_which_instance_has_its_card(ada):
    job = start(ada)
    ada.out("suspend", job)
    notebook(ada)
    assert "dev is in its place" in ada.out("resume", job)
    assert "suspended (stranded)" in ada.out("ps")
