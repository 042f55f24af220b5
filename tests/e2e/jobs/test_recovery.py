"""Jobs outlive the server, and nothing that it acknowledged is lost or done twice."""

import json
import os
import random
import re
import resource
import signal
import time
from pathlib import Path

import pytest
from harness import PATIENCE, eventually, is_alive

GATE = "until [ -e go ]; do sleep 0.05; done"


def bundle_of(server, job):
    return server.state / f"run/attempts/{job}.1/bundle"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_jobs_and_the_queue_outlive_the_server(ada, server, how):
    lasting = ada.submit("echo $$; exec sleep 99", "--gpu-memory", "40GiB")
    ending = ada.submit(f"echo $$; {GATE}; echo in the gap; exit 9")
    queued = ada.submit("echo $HOME")
    pids = [ada.first_line(job) for job in (lasting, ending)]
    assert ada.state_of(queued) == "queued"

    server.stop(how)
    (server.work / "go").touch()
    eventually(lambda: not is_alive(pids[1]))
    server.start()

    assert ada.tranche("wait", ending).returncode == 9
    assert ada.out("logs", ending) == f"{pids[1]}\nin the gap\n"
    assert ada.out("logs", "--follow", queued) == f"{server.work}\n"
    assert ada.state_of(lasting) == "running"
    assert is_alive(pids[0])
    assert ada.json("cancel", lasting)["exit_code"] == 143


@pytest.mark.root
def test_under_systemd_nothing_of_a_job_is_in_the_servers_cgroup(make_server):
    server = make_server()
    # The server takes this folder to mean systemd. It is made in a mount namespace of its own.
    # There, each v1 hierarchy begins at our own cgroup, so that the job stays within our limits.
    script = """set -e; mount -t tmpfs none /run; mkdir -p /run/systemd/system
        grep -v '::\\|:/$' /proc/self/cgroup | while IFS=:= read -r _ name path; do
            [ "$name" != name ] || continue
            mount --bind "/sys/fs/cgroup/$name$path" "/sys/fs/cgroup/$name"
        done; exec "$@" """
    server.wrapper = ["unshare", "--mount", "sh", "-c", script, "sh"]
    user = server.start().admin
    job = user.submit("echo $$; sleep 99")
    pids = user.first_line(job), (bundle_of(server, job) / "conmon.pid").read_text()
    for pid in pids:
        followed = re.findall(
            r"(?m)^\d+:(?:name=systemd)?:(.*)", Path(f"/proc/{pid}/cgroup").read_text()
        )
        assert re.fullmatch(r"/tranche/[^/]+", followed[0])


def test_a_job_that_the_last_release_started_keeps_its_status(ada, server):
    job = ada.submit(f"echo; {GATE}; exit 9")
    ada.first_line(job)
    server.stop()
    (server.work / "go").touch()
    status = bundle_of(server, job) / f"exit/{job}.1"
    eventually(status.exists)
    status.rename(bundle_of(server, job) / status.name)
    status.parent.rmdir()
    (bundle_of(server, job) / "status").unlink()
    server.start()
    assert ada.tranche("wait", job).returncode == 9


def test_callers_carry_on_through_a_crash(ada, server):
    running = ada.start(
        "run", "--gpus", "2", "--", "sh", "-c", f"echo one; {GATE}; echo two; exit 4"
    )
    assert running.stdout.readline() == "one\n"
    waiting = ada.start("run", "--", "echo", "three")
    assert "in the queue" in waiting.stderr.readline()

    server.stop(signal.SIGKILL)
    (server.work / "go").touch()
    assert (running.communicate(timeout=PATIENCE)[0], running.returncode) == ("two\n", 4)
    server.start()
    assert (waiting.communicate(timeout=PATIENCE)[0], waiting.returncode) == ("three\n", 0)


@pytest.mark.parametrize("rounds", [10, pytest.param(200, marks=pytest.mark.full)])
def test_each_accepted_job_runs_once_wherever_the_crash_falls(ada, server, rounds):
    chance = random.Random(rounds)
    accepted = set()
    for _ in range(rounds):
        command = ("run", "--json", "-d", "--", "sh", "-c", "echo $TRANCHE_JOB_ID >>ran")
        callers = [ada.start(*command) for _ in range(6)]
        time.sleep(chance.uniform(0, 0.12))
        server.stop(signal.SIGKILL)
        server.start()
        answers = [json.loads(caller.communicate(timeout=PATIENCE)[0]) for caller in callers]
        accepted |= {answer["id"] for answer in answers if "id" in answer}
    stored = [job["id"] for job in ada.json("ps", "--all")]
    assert accepted == set(stored)
    assert ada.tranche("wait", *stored).returncode == 0
    assert sorted((server.work / "ran").read_text().split()) == sorted(stored)
    eventually(lambda: not any((server.state / "run/attempts").iterdir()))


@pytest.mark.needs("own_server")
def test_a_job_whose_monitor_is_killed_is_lost_and_leaves_nothing(ada, server):
    job = ada.submit("echo $$; exec sleep 99")
    pid = ada.first_line(job)
    eventually((bundle_of(server, job) / "init.pid").exists)
    os.kill(int((bundle_of(server, job) / "conmon.pid").read_text()), signal.SIGKILL)
    assert ada.tranche("wait", job).returncode == 125
    assert ada.json("why", job)["reason"] == "lost"
    assert not is_alive(pid)


@pytest.mark.needs("own_server")
def test_a_job_that_a_shutdown_ends_has_not_succeeded(ada):
    job = ada.submit("""trap 'exit 0' TERM; sh -c "echo $PPID; exec sleep 99" & wait""")
    os.kill(int(ada.first_line(job)), signal.SIGTERM)
    ended = json.loads(ada.tranche("wait", "--json", job).stdout)
    assert (ended["state"], ended["reason"]) == ("failed", "lost")


@pytest.mark.root
def test_a_full_disk_refuses_commands_and_loses_nothing(server, admin):
    job = admin.submit(f"{GATE}; exit 6")
    pid = server.process.pid
    # To the server, a limit on the size of its files is a disk with no room.
    limits = resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    assert admin.refusal("project", "create", "vision") == "unavailable"
    (server.work / "go").touch()
    assert "cannot write" in admin.out("status")
    resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    assert admin.tranche("wait", job).returncode == 6
    assert admin.json("status")["notices"] == []
    assert admin.refusal("project", "show", "vision") == "not-found"


def test_a_hung_driver_holds_up_only_new_work_on_the_cards(server, admin):
    running = admin.submit(f"{GATE}; exit 0", "--cpus", "1")
    server.set_fault(0, "hang")
    eventually(lambda: not any(card["healthy"] for card in admin.json("status")["cards"]))
    waiting = admin.submit("true")
    assert "the driver does not answer" in admin.out("why", waiting)
    assert admin.sh("echo served", "--gpus", "0") == "served\n"
    (server.work / "go").touch()
    admin.out("wait", running)
    server.set_fault(0, "")
    admin.out("wait", waiting)


def reboot(server):
    server.stop()
    server.sql(
        "UPDATE jobs SET document = json_set(document, '$.attempt.boot_id', 'old')"
        " WHERE json_extract(document, '$.attempt') IS NOT NULL"
    )
    server.start()


def test_after_a_reboot_a_detached_job_has_its_old_place_unless_it_may_not_be_requeued(ada, server):
    script = (
        "echo $TRANCHE_JOB_ID.$TRANCHE_ATTEMPT >>ran; echo; [ $TRANCHE_ATTEMPT = 2 ] || sleep 99"
    )
    again, once = ada.submit(script), ada.submit(script, "--no-requeue")
    behind = ada.submit("echo behind >>ran", "--gpus", "2")
    for job in (again, once):
        ada.first_line(job)
    reboot(server)
    assert "the machine restarted" in ada.tranche("wait", once).stderr
    ada.out("wait", again, behind)
    assert (server.work / "ran").read_text().split()[2:] == [f"{again}.2", "behind"]
    assert "the machine restarted" in ada.json("show", again)["earlier_attempts"][0]["message"]


@pytest.mark.needs("own_server")
def test_a_job_that_the_shutdown_before_a_reboot_ended_is_requeued_too(ada, server):
    job = ada.submit("echo $PPID; [ $TRANCHE_ATTEMPT = 2 ] || exec sleep 99")
    init = int(ada.first_line(job))
    monitor = int((bundle_of(server, job) / "conmon.pid").read_text())
    server.stop()
    os.kill(init, signal.SIGTERM)
    eventually(lambda: not is_alive(monitor))
    reboot(server)
    assert ada.json("wait", job)["attempt"] == 2


def test_a_sandbox_that_cannot_be_made_fails_its_job_with_the_reason(ada, server):
    holder = ada.submit("sleep 99", "--gpus", "2")
    before = set((server.state / "contexts").iterdir())
    job = ada.submit("true")
    (context,) = set((server.state / "contexts").iterdir()) - before
    context.unlink()
    ada.out("cancel", holder)
    done = ada.tranche("wait", job)
    assert done.returncode == 125
    assert "its sandbox could not be made" in done.stderr
    assert context.name in done.stderr
    assert ada.sh("echo next", "--gpus", "2") == "next\n"
