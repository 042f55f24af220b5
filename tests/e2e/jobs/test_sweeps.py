"""Arrays, dependencies, and the other commands for many or long jobs."""

import json

import pytest
from harness import ADA, PYTHON, eventually

NO_GPU = ("--gpus", "0")
UNTIL_GO = "until test -e go; do sleep 0.02; done"


def states(user):
    return [job["state"] for job in user.json("ps", "--all")]


def test_an_array_runs_each_task_once_and_no_more_at_a_time_than_it_may(ada):
    script = f"echo $TRANCHE_ARRAY_TASK_ID $SLURM_ARRAY_TASK_ID $FROM_CALLER; {UNTIL_GO}"
    ada.env["FROM_CALLER"] = "kept"
    array = ada.submit(script, "--gpu-memory", "1GiB", "--array", "0-4:2,7%2")
    eventually(lambda: states(ada) == ["running", "running", "queued", "queued"])
    assert [ada.json("why", id)["reason"] for id in (array, f"{array}_7")] == ["array-limit"] * 2
    ada.shell("touch go")
    ada.out("wait", array)
    assert ada.out("logs", "--raw", array).splitlines() == [f"{n} {n} kept" for n in (0, 2, 4, 7)]
    assert [ada.out("logs", id) for id in (f"{array}_4", "1_4")] == ["4 4 kept\n"] * 2
    assert ada.refusal("cancel", "1") == "ambiguous-name"


@pytest.mark.everywhere
@pytest.mark.needs
def test_an_array_without_detach_prints_its_tasks_and_fails_as_the_first_that_failed(ada):
    script = "echo task $TRANCHE_ARRAY_TASK_ID; exit $((TRANCHE_ARRAY_TASK_ID * 3))"
    done = ada.tranche("run", "--array", "0-2", "--", "sh", "-c", script)
    assert (done.stdout, done.returncode) == ("task 0\ntask 1\ntask 2\n", 3)


@pytest.mark.parametrize("tasks", ["", "3-1", "a", "0-3%0", "0-3:0", "-1", "0-99999999999"])
@pytest.mark.needs("own_server")
def test_a_bad_array_is_refused(ada, tasks):
    assert ada.refusal("run", f"--array={tasks} ", "--", "true", status=125)
    assert states(ada) == []


@pytest.mark.needs
def test_an_array_with_a_failed_task_is_cancelled_like_any_other(ada):
    array = ada.submit("test $TRANCHE_ARRAY_TASK_ID != 0 && sleep 99", "--array", "0-3")
    eventually(lambda: "2 running, 1 queued, 1 finished" in ada.out("why", array))
    assert ada.out("cancel", array) == f"{array} cancelled\n"


def test_a_job_comes_after_all_of_an_array(server, ada):
    array = ada.submit(f"{UNTIL_GO}; echo task >>order", "--array", "1-3", *NO_GPU)
    last = ada.submit("echo last >>order", "--after", array)
    server.restart()
    assert ada.json("why", last)["reason"] == "dependency"
    ada.shell("touch go")
    ada.out("wait", last)
    assert ada.shell("cat order").stdout.split() == ["task"] * 3 + ["last"]


def test_a_failure_cancels_what_was_to_follow_its_success(ada):
    first = ada.submit(f"{UNTIL_GO}; exit 1")
    second = ada.submit("true", "--after", first)
    third = ada.submit("true", "--after", f"afterok:{second}")
    clean_up = ada.submit("true", "--after-any", third)
    ada.shell("touch go")
    ada.out("wait", clean_up)
    assert states(ada) == ["failed", "cancelled", "cancelled", "succeeded"]
    assert ada.json("why", third)["reason"] == "dependency-failed"
    assert ada.refusal("run", "--after", "job-99", "--", "true", status=125) == "not-found"


def test_output_goes_to_a_file_for_each_task(ada):
    script = "echo out $TRANCHE_ARRAY_TASK_ID; echo err >&2"
    array = ada.submit(script, "--array", "5-6", "--name", "fit", "--output", "%x-%A_%3a.log")
    ada.out("wait", array)
    assert ada.shell("cat fit-1_005.log fit-1_006.log").stdout == "out 5\nerr\nout 6\nerr\n"
    assert ada.out("logs", f"{array}_5") == "out 5\nerr\n"


@pytest.mark.root
def test_the_output_file_is_opened_with_the_users_rights(server, ada):
    roots = server.folder / "roots"
    roots.write_text("kept")
    (server.work / "link").symlink_to(roots)
    done = ada.tranche("run", "--output", "link", "--", "echo", "lost")
    assert (done.returncode, roots.read_text()) == (125, "kept")
    assert "Permission denied" in done.stderr
    ada.sh("true", "--output", "mine")
    assert (server.work / "mine").stat().st_uid == ADA


@pytest.mark.root
@pytest.mark.needs
def test_many_jobs_are_cancelled_and_waited_for_at_once(admin, ada, bob):
    ada.submit("sleep 99", "--array", "0-3")
    bobs = bob.submit("sleep 99", *NO_GPU)
    assert len(ada.json("cancel", "--state", "queued")) == 2
    assert admin.json("cancel", "--all") == []
    assert [job["state"] for job in ada.json("cancel", "--all")] == ["cancelled"] * 2
    assert ada.refusal("cancel", "--user", bob.json("show", bobs)["user"]) == "permission-denied"
    assert [job["id"] for job in admin.json("ps")] == [bobs]
    assert ada.json("wait", "--all") == []


@pytest.mark.everywhere
@pytest.mark.needs
def test_exec_joins_the_jobs_slice_environment_and_folder(server, ada):
    ada.env["FROM_CALLER"] = "kept"
    job = ada.submit("sleep 99", "--gpu-memory", "4GiB")
    del ada.env["FROM_CALLER"]
    size = "nvidia-smi --query-gpu=memory.total --format=csv,noheader"
    script = f"{size}; echo $FROM_CALLER $TRANCHE_JOB_ID $PWD; cat; echo err >&2; exit 4"
    done = ada.tranche("exec", job, "--", "sh", "-c", script, input="typed\n", cwd="/")
    assert done.stdout == f"4096 MiB\nkept {job} {server.work}\ntyped\n"
    assert (done.stderr, done.returncode) == ("err\n", 4)
    assert ada.tranche("exec", job, "--", "gpu-fill", "8GiB").returncode not in (0, 125)
    assert ada.tranche("exec", job, "--", "no-such-program").returncode == 127
    assert (ada.state_of(job), ada.out("logs", job)) == ("running", "")


@pytest.mark.everywhere
@pytest.mark.needs
def test_exec_ends_with_its_job(ada):
    job = ada.submit(UNTIL_GO)
    assert ada.tranche("exec", job, "--", "sh", "-c", "touch go; sleep 99").returncode != 0
    assert ada.json("wait", job)["state"] == "succeeded"
    assert ada.refusal("exec", job, "--", "true", status=125) == "invalid-state"


@pytest.mark.root
@pytest.mark.everywhere
@pytest.mark.needs
def test_only_its_owner_can_exec_into_a_job_or_change_it(ada, bob):
    job = ada.submit("sleep 99", "--time", "1h")
    assert bob.refusal("exec", job, "--", "true", status=125) == "permission-denied"
    assert bob.refusal("update", job, "--time", "1s") == "permission-denied"


@pytest.mark.needs
def test_a_time_limit_can_be_changed_while_the_job_runs(ada):
    job = ada.submit("sleep 99", "--time", "1h")
    assert ada.json("extend", job, "--time", "+30m")["request"]["time_seconds"] == 5400
    soon = int(ada.json("show", job)["elapsed_seconds"]) + 4
    ada.out("update", job, "--time", f"{soon}s")
    assert json.loads(ada.tranche("--json", "wait", job).stdout)["reason"] == "time-limit"
    assert ada.refusal("extend", job, "--time", "+1h") == "invalid-state"


@pytest.mark.needs("own_server")
def test_more_time_is_refused_to_a_job_that_is_already_being_ended(ada):
    script = 'trap "echo told" TERM; echo ready; while :; do sleep 0.05; done'
    job = ada.submit(script, "--time", "1h", "--grace", "5m")
    ada.first_line(job)
    ada.out("update", job, "--time", "1s")
    eventually(lambda: "told" in ada.out("logs", job))
    assert ada.refusal("extend", job, "--time", "+1h") == "invalid-state"
    assert ada.json("show", job)["request"]["time_seconds"] == 1
    ada.out("cancel", job, "--now")


@pytest.mark.needs("own_server")
def test_each_job_has_a_port_of_its_own(ada):
    listen = (
        "import os, socket, time; port = int(os.environ['MASTER_PORT']);"
        "kept = socket.create_server(('127.0.0.1', port));"
        "print(port, os.environ['TRANCHE_PORT'], os.environ['PET_MASTER_PORT'], flush=True);"
        "time.sleep(99)"
    )
    jobs = [ada.json("run", "--detach", "--", PYTHON, "-c", listen)["id"] for _ in range(2)]
    ports = [ada.json("show", job)["port"] for job in jobs]
    assert [ada.first_line(job) for job in jobs] == [f"{port} {port} {port}" for port in ports]
    assert ports[0] != ports[1]
