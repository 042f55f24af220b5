"""Each way in which a pause can fail, and a crash at each of its steps."""

import os
import shutil
import signal

import pytest
from harness import PYTHON, TWO_CARDS, eventually
from pauses import (
    GUEST,
    ONE_CARD,
    WORK,
    driver_step,
    goes_on,
    helpers,
    is_frozen,
    kill_all,
    lend,
    memory_limit_mib,
    start,
    start_cuda,
    used_mib,
)

pytestmark = pytest.mark.root

QUICK = '[gpus]\npause_timeout = "1s"'
SMALL = "exec gpu-work 1MiB 1h"


def cuda_script(step):
    return f"""exec {PYTHON} -c '
import ctypes as c, time
cuda, context, address = c.CDLL("libcuda.so.1"), c.c_void_p(), c.c_uint64()
cuda.cuInit(0); cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0); cuda.cuCtxSetCurrent(context)
{step}
while cuda.cuCtxSynchronize() == 0: print(time.time(), flush=True); time.sleep(0.1)'"""


MANAGED = cuda_script("cuda.cuMemAllocManaged(c.byref(address), c.c_size_t(1 << 30), 1)")
IPC = cuda_script("cuda.cuIpcGetMemHandle(c.create_string_buffer(64), address)")

# A job, a fault of its card, the server's cards, and what its owner is told.
OBSTACLES = {
    "old driver": (WORK, "", 'driver = "550.54.15"' + ONE_CARD, "driver 550.54.15 cannot move"),
    "partition": (WORK, "", ONE_CARD + 'mig = "auto"', "off a MIG partition"),
    "managed": (MANAGED, "", ONE_CARD, "has managed memory"),
    "ipc": (IPC, "", ONE_CARD, "share GPU memory (IPC, NCCL)"),
    "no room": (
        "exec gpu-work 30GiB 1h",
        "",
        ONE_CARD.replace("96", "24"),
        "more than there is room for",
    ),
    "lock": (WORK, "lock-fails", ONE_CARD, "did not finish in time"),
    "checkpoint": (WORK, "checkpoint-fails", ONE_CARD, "refused to checkpoint"),
}


def start_with(make_server, obstacle, *flags):
    script, fault, cards, told = OBSTACLES[obstacle]
    server = make_server(cards=cards).start()
    server.set_fault(0, fault)
    job = start(lend(server.admin), script, *flags)
    return server.admin, job, told


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_a_suspend_that_cannot_work_says_why_and_leaves_the_job_running(make_server, obstacle):
    admin, job, told = start_with(make_server, obstacle)
    assert admin.refusal("suspend", job) in ("invalid-state", "insufficient-capacity")
    assert told in admin.message
    assert goes_on(admin, job)
    shown = admin.json("show", job)
    assert (shown["state"], shown["pause"]) == ("running", None)
    assert memory_limit_mib(admin.server, job) == shown["memory_mib"]


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_a_borrower_that_cannot_be_paused_is_queued_again_and_told_why(make_server, obstacle):
    admin, job, told = start_with(make_server, obstacle, *GUEST)
    assert admin.sh("echo mine") == "mine\n"
    [ended] = admin.json("show", job)["earlier_attempts"]
    assert (ended["reason"], ended["exit_code"]) == ("preempted", 143)
    assert "It could not be paused: " in ended["message"]
    assert told in ended["message"]


def test_an_old_driver_still_freezes_a_job_that_has_no_cuda_process(make_server):
    admin = make_server(cards=OBSTACLES["old driver"][2]).start().admin
    assert admin.json("suspend", start(admin, "echo up; sleep 99"))["state"] == "suspended"
    assert "Upgrade it to 580" in admin.tranche("doctor").stdout


@pytest.mark.parametrize(
    ("driver", "cards", "pauses"),
    [
        ("570.86.15", 1, False),
        ("575.51.03", 1, False),
        ("570.86.15", 2, True),
        ("575.57.08", 1, True),
    ],
)
def test_a_job_with_only_some_cards_is_paused_only_where_it_could_resume(
    make_server, driver, cards, pauses
):
    admin = make_server(cards=f'driver = "{driver}"' + TWO_CARDS).start().admin
    job = start(admin, WORK, "--gpus", str(cards))
    if pauses:
        assert admin.json("suspend", job)["state"] == "suspended"
        assert admin.json("resume", job)["state"] == "running"
    else:
        assert admin.refusal("suspend", job) == "invalid-state"
        assert "only some of the server's cards" in admin.message
    assert goes_on(admin, job)
    assert ("Upgrade it to 580" in admin.tranche("doctor").stdout) == (driver != "575.57.08")


def start_two_ranks(admin, *flags):
    rank = cuda_script(
        "cuda.cuIpcGetMemHandle(c.create_string_buffer(64), address); print(dict(up=1))"
    )
    job = admin.submit(f"({rank}) & ({rank}) & wait", *flags)
    eventually(lambda: admin.out("logs", job).count("up") == 2)
    return job


def test_several_processes_on_several_cards_are_never_given_to_the_driver(make_server):
    server = make_server().start()
    for card in (0, 1):
        server.set_fault(card, "lock-hangs")
    job = start_two_ranks(server.admin, "--gpus", "2")
    assert server.admin.refusal("suspend", job) == "invalid-state"
    assert "several CUDA processes on several cards" in server.admin.message
    assert goes_on(server.admin, job)


def test_a_lock_that_hangs_behind_a_peers_is_given_up_soon_and_undone(make_server):
    server = make_server(cards=ONE_CARD, config='[gpus]\npause_timeout = "4s"').start()
    job = start_two_ranks(server.admin)
    server.admin.refusal("suspend", job)
    # With no time added for the memory that it has.
    assert "the driver took longer than 4s" in server.admin.message
    assert goes_on(server.admin, job)
    assert server.admin.state_of(job) == "running"


def test_an_operator_may_have_the_driver_tried_on_partitions_or_pause_nothing(make_server):
    config = "[gpus]\npause_partitions = true\n[scheduler]\npause = false"
    admin = lend(make_server(cards=OBSTACLES["partition"][2], config=config).start().admin)
    job = start(admin, WORK, *GUEST)
    admin.refusal("suspend", job)
    assert admin.message.startswith("it cannot be paused: ")
    assert "CUDA error" in admin.message
    admin.sh("true")
    assert "paused" not in admin.json("show", job)["earlier_attempts"][0]["message"]


@pytest.fixture
def server(make_server):
    server = make_server(cards=ONE_CARD).start()
    lend(server.admin)
    return server


def test_a_process_that_is_stopped_is_not_given_to_the_driver(admin):
    job, pid = start_cuda(admin)
    os.kill(pid, signal.SIGSTOP)
    admin.refusal("suspend", job)
    assert f"process {pid} (gpu-work) is stopped" in admin.message
    os.kill(pid, signal.SIGCONT)
    assert admin.json("suspend", job)["state"] == "suspended"


@pytest.mark.parametrize("step", ["lock", "checkpoint"])
def test_a_driver_that_hangs_holds_up_neither_the_server_nor_the_owner(make_server, step):
    server = make_server(cards=ONE_CARD, config=QUICK).start()
    job, pid = start_cuda(lend(server.admin), SMALL, *GUEST)
    server.set_fault(0, f"{step}-hangs")
    owner = server.admin.submit("true")
    eventually(lambda: driver_step(pid) == step)
    assert server.admin.sh("echo served", "--gpus", "0") == "served\n"
    server.admin.out("wait", owner)
    message = server.admin.json("show", job)["earlier_attempts"][0]["message"]
    assert "the driver took longer than" in message


def test_a_copy_that_is_only_slow_is_undone(make_server):
    server = make_server(cards=ONE_CARD, config=QUICK).start()
    job, _ = start_cuda(server.admin, SMALL)
    server.set_fault(0, "checkpoint-hangs")
    suspend = server.admin.start("suspend", job)
    copying = set(eventually(lambda: len(found := helpers(server, "step")) == 2 and found))
    eventually(lambda: set(helpers(server, "step")) - copying)
    server.set_fault(0, "")
    assert "took longer than" in suspend.communicate()[1]
    assert goes_on(server.admin, job)


@pytest.mark.parametrize(
    "fault",
    ["checkpoint-breaks", "restore-fails", "restore-breaks", "restore-hangs", "unlock-fails"],
)
@pytest.mark.parametrize("flags", [(), ("--no-requeue",)])
def test_a_job_that_the_driver_breaks_is_ended_and_never_left_stuck(make_server, fault, flags):
    admin = make_server(cards=ONE_CARD, config=QUICK).start().admin
    job = start(admin, SMALL, *flags)
    admin.server.set_fault(0, fault)
    if not fault.startswith("checkpoint"):
        admin.out("suspend", job)
    admin.tranche("resume" if admin.state_of(job) == "suspended" else "suspend", job)
    shown = eventually(lambda: (it := admin.json("show", job))["pause"] is None and it)
    ended = shown if flags else shown["earlier_attempts"][0]
    assert ended["reason"] == "pause-failed"
    assert shown["state"] == ("failed" if flags else "running")


@pytest.mark.parametrize("step", ["lock", "checkpoint", "restore", "unlock"])
@pytest.mark.parametrize("victims", ["server", "helper", "both"])
def test_a_crash_in_any_step_leaves_the_job_paused_or_running(server, admin, step, victims):
    job, pid = start_cuda(admin, WORK, *GUEST)
    is_pausing = step in ("lock", "checkpoint")
    server.set_fault(0, f"{step}-hangs")
    owner = admin.submit("echo mine; until test -e go; do sleep 0.05; done")
    if not is_pausing:
        admin.shell("touch go")
    eventually(lambda: driver_step(pid) == step)

    if victims != "helper":
        server.stop(signal.SIGKILL)
    if victims != "server":
        kill_all(helpers(server, "step"))
    server.set_fault(0, "")
    if victims == "server":
        # The step is seen through with no server.
        eventually(lambda: not helpers(server, "step"))
        assert is_frozen(server, job) == is_pausing
    if victims != "helper":
        server.start()

    assert admin.first_line(owner) == "mine"
    if is_pausing:
        assert (admin.state_of(job), used_mib(admin)) == ("suspended", 0)
        admin.shell("touch go")
    assert goes_on(admin, job)
    eventually(lambda: admin.json("show", job)["pause"] is None)
    assert admin.json("show", job)["attempt"] == 1


def test_a_job_stays_paused_through_a_crash(server, admin):
    job = start(admin)
    admin.out("suspend", job)
    server.stop(signal.SIGKILL)
    server.start()
    eventually(lambda: helpers(server, "hold"))
    assert admin.state_of(job) == "suspended"
    assert is_frozen(server, job)
    admin.out("resume", job)
    assert goes_on(admin, job)


def test_a_job_can_be_cancelled_in_the_middle_of_its_copy(server, admin):
    job, pid = start_cuda(admin, 'trap "" TERM; ' + WORK, "--grace", "2s")
    server.set_fault(0, "checkpoint-hangs")
    suspend = admin.start("suspend", job)
    eventually(lambda: driver_step(pid) == "checkpoint")
    cancel = admin.start("cancel", job)
    assert "is being ended" in suspend.communicate()[1]
    server.set_fault(0, "")
    assert cancel.communicate()[0] == f"{job} cancelled\n"
    assert admin.sh("gpu-fill 38GiB", "--no-wait")


def test_a_helper_that_cannot_be_started_costs_the_job_nothing(make_server):
    server = make_server(cards=ONE_CARD)
    prefix = shutil.copytree(server.program.parents[1], server.folder / "own", symlinks=True)
    server.program, helper = prefix / "bin/tranche", prefix / "lib/tranche/tranche-pause"
    admin = server.start().admin
    job = start(admin)
    for action, state in (("suspend", "running"), ("resume", "suspended")):
        helper.chmod(0o644)
        assert [admin.refusal(action, job) for _ in range(2)] == ["invalid-state"] * 2
        assert admin.state_of(job) == state
        helper.chmod(0o755)
        admin.out(action, job)
    assert goes_on(admin, job)
