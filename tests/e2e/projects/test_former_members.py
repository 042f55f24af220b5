"""Who may still do what, once they have left a project or it has run out."""

import json
import socket

import pytest
from harness import ADA, BOB, PYTHON, eventually

pytestmark = pytest.mark.root


@pytest.fixture
def vision(admin):
    admin.out("project", "create", "vision", "--quota", "2")
    admin.out("project", "add-member", "vision", str(ADA), "--limit", "1")


def test_after_removal_nothing_of_theirs_starts_resumes_or_grows(server, admin, ada, vision):
    admin.out("price", "set", "a100", "3600")
    admin.out("credits", "grant", "vision", "4321")
    paused = ada.submit("echo; sleep 99")
    ada.first_line(paused)
    admin.out("suspend", paused)
    running = ada.submit("echo kept; sleep 99", "--time", "1h")
    waiting = ada.submit("sleep 99")
    ada.out("resume", paused)
    ada.instance("create", "dev")
    ada.first_line(running)
    assert "credits" in ada.json("show", running)["notice"]

    said = admin.out("project", "remove-member", "vision", str(ADA))
    assert all(name in said for name in (paused, running, waiting, "instance dev"))
    server.restart()
    assert [ada.state_of(job) for job in (paused, running, waiting)] == [
        "suspended",
        "running",
        "queued",
    ]
    assert "no longer a member" in ada.out("why", waiting)
    assert ada.json("show", running)["notice"] is None
    for words in (
        ["extend", running, "--time", "+1h"],
        ["resume", paused],
        ["instance", "reboot", "dev"],
        ["project", "show", "vision"],
    ):
        assert ada.refusal(*words) == "permission-denied"
    for words in (["exec", running], ["instance", "exec", "dev"]):
        assert ada.refusal(*words, "--", "true", status=125) == "permission-denied"
    knock = f"import socket; socket.socket(socket.AF_UNIX, {socket.SOCK_SEQPACKET}).connect"
    door = str(server.state / f"run/attempts/{running}.1/exec")
    assert "PermissionError" in ada.call(PYTHON, "-c", f"{knock}({door!r})").stderr

    assert ada.out("logs", running) == "kept\n"
    ada.out("cancel", paused)
    ada.instance("stop", "dev")
    admin.out("project", "add-member", "vision", str(ADA))
    eventually(lambda: ada.state_of(waiting) == "running")
    ada.out("exec", running, "--", "true")


def test_an_instance_that_is_rebooting_at_the_removal_stays_stopped(server, admin, ada, vision):
    script = (
        "trap 'touch told; until [ -e go ]; do sleep 0.05; done; exit' TERM; echo; sleep 99 & wait"
    )
    ada.instance("create", "dev", "--", "sh", "-c", script)
    eventually(lambda: ada.out("instance", "logs", "dev"))
    rebooting = ada.start("instance", "reboot", "dev")
    eventually((server.work / "told").exists)
    admin.out("project", "remove-member", "vision", str(ADA))
    (server.work / "go").touch()
    rebooting.communicate()
    assert admin.instance("show", "dev")["state"] == "stopped"


@pytest.mark.needs("own_server")
def test_closing_the_default_project_holds_what_waits_there(admin, ada):
    holder = admin.submit("sleep 99", "--gpus", "2")
    waiting = ada.submit("true")
    admin.out("project", "set", "default", "--close")
    admin.out("cancel", holder)
    assert ada.json("why", waiting)["reason"] == "permission-denied"
    assert ada.out("cancel", "--project", "default") == f"{waiting} cancelled\n"


def test_metrics_tell_a_local_user_only_of_their_own_projects(server, admin, ada, bob, vision):
    admin.out("credits", "grant", "vision", "4321")
    scrape = ("curl", "-s", "--noproxy", "*", f"{server.url}/metrics")
    assert ["4321" in user.call(*scrape).stdout for user in (admin, ada, bob)] == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize(
    "limit",
    [["credits", "grant", "vision", "1"], ["project", "set", "vision", "--gpu-hours", "1/day"]],
)
@pytest.mark.needs("own_server", "sandbox_instances")
def test_those_who_are_held_to_credits_or_hours_need_leave_for_default(admin, ada, bob, limit):
    admin.out("project", "create", "vision", "--quota", "1")
    admin.out("project", "add-member", "vision", str(ADA))
    there = ("--project", "default")
    ada.instance("create", "earlier", "--stopped", *there)
    admin.out(*limit)
    assert ada.refusal("run", *there, "true", status=125) == "permission-denied"
    for words in (
        ["instance", "create", "dev", *there],
        ["instance", "start", "earlier"],
        ["gpu", "allocate", "--model", "a100-40gb", *there],
    ):
        assert ada.refusal(*words) == "permission-denied"
    bob.out("run", *there, "true")
    admin.out("project", "add-member", "default", str(ADA))
    ada.out("run", *there, "true")


@pytest.mark.needs("own_server")
def test_the_next_project_of_a_name_sees_nothing_of_the_last(admin, ada, bob, vision):
    admin.out("price", "set", "a100", "3600")
    admin.out("credits", "grant", "vision", "100", "--note", "secret")
    ada.out("run", "--", "echo", "secret")
    admin.out("project", "delete", "vision")
    admin.out("project", "create", "vision", "--quota", "1")
    admin.out("project", "add-member", "vision", str(BOB))
    bob.out("run", "--", "true")

    assert bob.refusal("show", "job-1") == "permission-denied"
    for flags in ([], ["--project", "vision"]):
        for words in (["ps", "--all"], ["credits", "ledger"], ["usage"]):
            assert [row["user"] for row in bob.json(*words, *flags)] == [str(BOB)]
    assert [job["id"] for job in ada.json("ps", "--all")] == ["job-1"]
    assert "secret" in json.dumps(admin.json("credits", "ledger", "--project", "vision"))
