"""`run` and `wait` exit 0 only for a job that succeeded."""

import pytest
from harness import PATIENCE, eventually

OBLIGING = 'trap "exit 0" TERM; echo ready; sleep 99 & wait'


@pytest.mark.parametrize("flags", [[], ["--json"], ["--array", "0-1"]])
@pytest.mark.needs("own_server")
def test_a_command_that_exits_0_at_its_time_limit_gives_124(ada, flags):
    assert ada.tranche("run", *flags, "--time", "1s", "--", "sh", "-c", OBLIGING).returncode == 124
    assert ada.tranche("wait", "job-1").returncode == 124
    assert ada.json("show", "job-1")["exit_code"] == 0


def test_one_that_is_cancelled_gives_143_and_so_does_an_exec_in_it(ada):
    running = ada.start("run", "--", "sh", "-c", OBLIGING)
    assert running.stdout.readline() == "ready\n"
    inside = ada.start("exec", "job-1", "--", "sh", "-c", OBLIGING)
    assert inside.stdout.readline() == "ready\n"
    ada.out("cancel", "job-1")
    for caller in (running, inside):
        caller.communicate(timeout=PATIENCE)
        assert caller.returncode == 143
    assert ada.tranche("wait", "job-1").returncode == 143


@pytest.mark.everywhere
@pytest.mark.needs
def test_a_status_of_the_commands_own_stays(ada, target):
    script = OBLIGING.replace("exit 0", "exit 3")
    # The limit counts from when the job gets its cards, and so includes its pod's start.
    limit = "20s" if target == "kubernetes" else "1s"
    assert ada.tranche("run", "--time", limit, "--", "sh", "-c", script).returncode == 3


def test_it_is_not_0_though_the_server_is_not_there_to_say_why(ada, server):
    script = 'trap "touch told; until [ -e go ]; do sleep 0.05; done; exit 0" TERM; sleep 99 & wait'
    running = ada.start("run", "--time", "1s", "--", "sh", "-c", script)
    eventually((server.work / "told").exists)
    server.stop()
    (server.work / "go").touch()
    running.communicate(timeout=PATIENCE)
    assert running.returncode == 143
