"""Jobs that are paused, by their owners or to give a card back."""

import signal

import pytest
from harness import ADA, PATIENCE, PYTHON, TWO_CARDS, eventually, request
from pauses import (
    GUEST,
    ONE_CARD,
    WORK,
    cuda_pids,
    driver_step,
    goes_on,
    helpers,
    is_frozen,
    lend,
    memory_limit_mib,
    read,
    start,
    used_mib,
)

pytestmark = pytest.mark.root


@pytest.fixture
def server(make_server):
    server = make_server(cards=ONE_CARD).start()
    lend(server.admin)
    return server


@pytest.mark.parametrize("flags", [(), ("--gpu-memory", "4GiB")])
def test_a_suspended_job_leaves_its_card_and_goes_on_where_it_was(server, ada, flags):
    job = start(ada, "gpu-work 1GiB 3s & gpu-work 1GiB 3s; wait", *flags)
    eventually(lambda: used_mib(ada) == 2 * (1024 + 518))
    paused = ada.json("suspend", job)
    assert (paused["state"], paused["pause"]["cause"]) == ("suspended", "asked")
    assert is_frozen(server, job)
    assert (used_mib(ada), ada.json("project", "show", "default")["allocated"]) == (0, 0)
    status = ada.json("status")
    assert status["suspended"] == 1
    assert 48 <= status["allocated_memory_mib"] == paused["pause"]["memory_mib"] < 100
    assert ada.sh("gpu-fill 38GiB", "--no-wait") == "holding 38912 MiB\n"
    assert ada.refusal("exec", job, "--", "true", status=125) == "invalid-state"
    assert f"tranche resume {job}" in ada.out("why", job)

    assert ada.out("resume", job) == f"{job} is running.\n"
    done = ada.json("wait", job)
    assert (done["state"], done["attempt"], done["pause"]) == ("succeeded", 1, None)
    assert ada.out("logs", job).count("3000 kernels") == 2


def test_the_owner_pauses_the_borrower_which_then_goes_first(server, admin):
    # With no weight neither has a fair share, which would go to the one that has used less.
    admin.out("project", "set", "guest", "--weight", "0")
    admin.out("project", "create", "other", "--limit", "1", "--weight", "0", "--priority", "1")
    borrower = start(admin, WORK, *GUEST)
    waiting = admin.submit("true", "--project", "other")
    owner = start(admin, "gpu-fill 38GiB 1h")
    why = admin.json("why", borrower)
    assert (why["state"], why["reason"], why["evictions"]) == ("suspended", "preempted", 1)
    assert f"preempted for {owner}" in why["message"]
    assert f"go back to card 0, and {owner} is in its place" in admin.out("resume", borrower)
    assert "suspended (preempted)" in admin.out("ps")

    admin.out("cancel", owner)
    assert goes_on(admin, borrower)
    assert (admin.json("show", borrower)["attempt"], admin.state_of(waiting)) == (1, "queued")


def test_a_node_that_is_full_of_default_requests_pauses_every_borrower(make_server):
    admin = lend(make_server(cards=TWO_CARDS.replace("64GiB", "256GiB")).start().admin, 2)
    borrowers = [start(admin, "gpu-fill 38GiB 1h", *GUEST) for _ in range(2)]
    assert admin.json("status")["allocated_memory_mib"] == (256 - 80) * 1024
    assert admin.sh("nvidia-smi -L | wc -l", "--gpus", "2") == "2\n"
    eventually(lambda: [admin.state_of(job) for job in borrowers] == ["running"] * 2)
    assert [admin.json("show", job)["earlier_attempts"] for job in borrowers] == [[], []]
    assert [used_mib(admin, card) for card in (0, 1)] == [38912 + 518] * 2


def test_the_memory_limit_is_raised_for_the_copy_and_put_back(server, ada):
    job = start(ada, "gpu-fill 16GiB 1h", "--memory", "32MiB")
    assert ada.json("suspend", job)["pause"]["memory_mib"] > 256
    assert ada.json("resume", job)["state"] == "running"
    assert memory_limit_mib(server, job) == 32


def test_a_job_that_is_near_its_memory_limit_gains_none_by_being_paused(server, ada):
    script = (
        f"""exec {PYTHON} -uc 'x = b"x" * (232 << 20); print(); import time; time.sleep(1e3)'"""
    )
    job = start(ada, script, "--memory", "256MiB")
    ada.out("suspend", job)
    ada.out("resume", job)
    assert memory_limit_mib(server, job) == 256


def test_a_share_keeps_its_cap_and_its_tally_through_a_pause(ada):
    script = "gpu-fill 2GiB 1h & until test -e go; do sleep 0.05; done; gpu-fill 2GiB 2>&1"
    job = start(ada, script, "--gpu-memory", "4GiB")
    ada.out("suspend", job)
    ada.out("resume", job)
    ada.shell("touch go")
    assert ada.tranche("wait", job).returncode == 1
    assert "out of memory after 768 MiB" in ada.out("logs", job)


def test_a_job_with_no_cuda_process_is_just_frozen_and_its_time_stands_still(server, ada):
    server.set_fault(0, "lock-hangs")
    job = start(ada, "while :; do echo tick; sleep 0.05; done", "--time", "3s")
    ada.out("suspend", job)
    log, elapsed = ada.out("logs", job), ada.json("show", job)["elapsed_seconds"]
    eventually(lambda: ada.json("show", job)["paused_seconds"] > 3)
    assert (ada.out("logs", job), ada.json("show", job)["elapsed_seconds"]) == (log, elapsed)
    ada.out("resume", job)
    ada.tranche("wait", job)
    done = ada.json("show", job)
    assert done["reason"] == "time-limit"
    assert done["elapsed_seconds"] >= 3
    assert ada.out("logs", job) != log


@pytest.mark.parametrize("flags", [(), ("--now",)])
def test_a_paused_job_is_thawed_to_be_cancelled(ada, flags):
    job = start(ada, 'trap "echo saved; exit" TERM; gpu-work 1GiB 1h & wait')
    ada.out("suspend", job)
    assert ada.json("cancel", job, *flags)["state"] == "cancelled"
    assert ("saved" in ada.out("logs", job)) == (not flags)


def test_an_attached_run_is_told_and_carries_on(admin):
    run = admin.start("run", *GUEST, "--", "gpu-work", "1GiB", "2s")
    run.stdout.readline()
    owner = start(admin, "echo mine; sleep 99")
    assert "is paused: it was preempted" in run.stderr.readline()
    admin.out("cancel", owner)
    assert run.communicate(timeout=PATIENCE)[0].endswith("2000 kernels\n")
    assert run.returncode == 0


@pytest.mark.parametrize(
    ("sent", "reason"), [(signal.SIGTERM, "cancelled"), (signal.SIGKILL, "caller-gone")]
)
def test_a_run_can_be_ended_while_its_job_is_paused(admin, sent, reason):
    run = admin.start("run", "--name", "it", "--", "gpu-work", "1GiB", "1h")
    run.stdout.readline()
    admin.out("suspend", "it")
    run.send_signal(sent)
    assert run.wait(PATIENCE) in (128 + sent, -sent)
    eventually(lambda: admin.json("show", "it")["reason"] == reason)


def test_ctrl_c_at_a_terminal_ends_a_job_that_was_paused_for_an_owner(admin, terminal):
    admin.out("project", "add-member", "guest", str(ADA))
    terminal.type("tranche run -- gpu-work 1GiB 1h\n")
    terminal.expect("0 kernels")
    start(admin, "echo mine; sleep 99")
    terminal.type("\x03")
    terminal.expect_status(130)
    eventually(lambda: admin.state_of("job-1") == "cancelled")


def test_no_requeue_pauses_only_if_asked_to(admin):
    job = start(admin, WORK, *GUEST, "--no-requeue", "--pause")
    admin.sh("true")
    assert goes_on(admin, job)


def test_a_container_is_paused_too(ada, image):
    job = start(ada, WORK, "--image", image)
    ada.out("suspend", job)
    assert used_mib(ada) == 0
    ada.out("resume", job)
    assert goes_on(ada, job)


def test_a_server_that_is_not_root_pauses_by_signals(make_server):
    admin = make_server(uid=ADA).start().admin
    job = start(admin)
    card = admin.json("suspend", job)["devices"][0]["index"]
    [pid] = cuda_pids(admin.server)
    assert used_mib(admin, card) == 0
    eventually(lambda: "T (stopped)" in read(f"/proc/{pid}/status"))
    admin.out("resume", job)
    assert goes_on(admin, job)


def test_a_paused_jobs_partition_stays_as_it_is_and_is_lent(make_server):
    admin = lend(make_server(cards=ONE_CARD + 'mig = "auto"').start().admin)
    job = start(
        admin, "echo up; until test -e go; do sleep 0.05; done; gpu-fill 1GiB", "--mig", "7g.40gb"
    )
    [device] = admin.json("suspend", job)["devices"]
    assert device["uuid"] in admin.sh("nvidia-smi -L", "--mig", "7g.40gb")
    small = admin.submit("true", "--mig", "1g.5gb")

    admin.server.configure('[[cards]]\nmig = "off"')
    admin.server.restart()
    assert f"once it is free of {job}" in admin.json("status")["cards"][0]["fault"]
    admin.server.configure("")
    admin.server.restart()
    assert admin.state_of(small) == "queued"
    admin.shell("touch go")
    admin.out("resume", job)
    admin.out("wait", job, small)


def test_a_change_of_mig_mode_that_waits_for_a_paused_job_lets_it_finish(make_server):
    admin = make_server(cards=ONE_CARD).start().admin
    job = start(admin, "echo up; until test -e go; do sleep 0.05; done; gpu-fill 1GiB")
    admin.out("suspend", job)
    admin.server.configure('[[cards]]\nmig = "auto"')
    admin.server.restart()
    assert f"once it is free of {job}" in admin.json("status")["cards"][0]["fault"]
    assert admin.json("resume", job)["state"] == "running"
    admin.shell("touch go")
    admin.out("wait", job)
    eventually(lambda: admin.json("status")["cards"][0]["healthy"])


def test_only_a_running_job_of_ones_own_is_suspended(server, ada, bob):
    job, queued = start(ada), ada.submit("true")
    assert bob.refusal("suspend", job) == bob.refusal("resume", job) == "permission-denied"
    assert ada.refusal("suspend", queued) == ada.refusal("resume", queued) == "invalid-state"
    assert ada.refusal("suspend", "nothing") == "not-found"
    array = ada.submit("true", "--array", "1-2")
    assert ada.refusal("suspend", array) == "invalid-argument"
    assert ada.json("resume", job)["state"] == "running"
    assert [ada.json("suspend", job)["state"] for _ in range(2)] == ["suspended"] * 2
    ada.out("wait", queued)
    assert ada.refusal("suspend", queued) == "invalid-state"
    assert request(server, "POST", f"/v1/jobs/{job}/resume")[1]["pause"]["resumes"]


def test_a_job_can_be_suspended_the_moment_it_is_submitted(ada):
    for _ in range(5):
        job = ada.submit("exec gpu-work 1GiB 1s")
        ada.out("suspend", job)
        assert used_mib(ada) == 0
        ada.out("resume", job)
        assert goes_on(ada, job)
        ada.out("cancel", job)


def test_the_server_never_calls_cuda_itself(server, ada):
    ada.out("suspend", start(ada))
    assert driver_step(server.process.pid) is None
    eventually(lambda: not helpers(server, "step"))


@pytest.mark.parametrize("command", [("wait",), ("logs", "-f")])
def test_whoever_waits_for_a_suspended_job_is_told_so(ada, command):
    job = start(ada)
    ada.out("suspend", job)
    waiter = ada.start(*command, job)
    assert f"{job} is paused" in waiter.stderr.readline()
    ada.out("cancel", "--now", job)
    waiter.communicate(timeout=PATIENCE)
