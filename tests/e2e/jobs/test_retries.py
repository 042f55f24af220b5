"""Running jobs again, holding them, and their stories."""

import datetime
import zoneinfo

import pytest
from harness import ADA, User, eventually
from pauses import GUEST, ONE_CARD, WORK, lend, start

# So that a job cannot fail before those that wait on it are submitted.
LATER = ("--begin", "+1h")


def story(user, job):
    return [each["event"] for each in user.json("why", job)["story"]]


def test_a_retry_is_the_same_job_in_the_callers_present_environment(server):
    before, after = User(server, WORD="old"), User(server, WORD="new")
    script = 'echo $WORD $PWD; test "$WORD" = new'
    job = before.submit(script, "--name", "train", "--gpu-memory", "2GiB", "--time", "1h", *LATER)
    waiter = before.submit("echo after", "--after", job)
    last = before.submit("echo last", "--after", waiter)
    before.out("update", job, "--begin", "now")
    assert before.tranche("wait", last).returncode != 0
    assert before.json("show", last)["reason"] == "dependency-failed"

    retried = after.json("retry", "train", "--gpu-memory", "8GiB")
    assert (retried["id"], retried["dependents"]) == (job, [waiter, last])
    after.out("wait", last)
    shown = after.json("show", job)
    assert (shown["state"], shown["attempt"]) == ("succeeded", 2)
    assert (shown["request"]["gpu_memory_mib"], shown["request"]["time_seconds"]) == (8192, 3600)
    assert after.out("logs", job).splitlines()[-1] == f"new {server.work}"
    first, second = ["submitted", "waited", "started", "ended"], ["retried", "started", "ended"]
    assert story(after, job) == first + second


def test_a_job_that_was_waited_for_is_waited_for_again(ada):
    assert ada.tranche("run", "--time", "1h", "--", "sh", "-c", "cat; exit 3").returncode == 3
    done = ada.tranche("retry", "job-1", "--time", "none", input="piped")
    assert (done.returncode, done.stdout) == (3, "piped")
    assert ada.json("show", "job-1")["request"]["time_seconds"] is None


@pytest.mark.root
def test_only_its_owner_retries_a_job_and_only_once_it_has_finished(admin, ada, bob):
    job = ada.submit("sleep 999")
    assert ada.refusal("retry", job, status=125) == "invalid-state"
    ada.out("cancel", job)
    for other in (bob, admin):
        assert other.refusal("retry", job, status=125) == "permission-denied"
    assert ada.refusal("retry", job, "--gpus", "9", status=125)
    assert ada.state_of(job) == "cancelled"


@pytest.mark.needs
@pytest.mark.everywhere
def test_an_array_reads_as_one_thing_and_its_failed_tasks_run_again(ada):
    script = "echo task $SLURM_ARRAY_TASK_ID; test $((SLURM_ARRAY_TASK_ID % 2)) = 1"
    array = ada.submit(script, "--array", "1-4", "--name", "sweep", "--gpus", "0")
    ada.tranche("wait", array)
    [row] = (
        line for line in ada.out("ps", "--name", "sweep", "--all").splitlines() if "sweep" in line
    )
    assert row.startswith(array)
    assert "2 succeeded, 2 failed" in row
    failed = ada.out("ps", "--array", "sweep", "--state", "failed")
    assert [line.split()[1] for line in failed.splitlines()[1:3]] == ["sweep[2]", "sweep[4]"]
    for command in ("show", "why"):
        assert [task["task"] for task in ada.json(command, array)["failed_tasks"]] == [2, 4]
        assert ada.out(command, array).count("it exited with status 1") == 2
    assert ada.out("logs", array) == "".join(f"sweep[{it}]: task {it}\n" for it in range(1, 5))
    assert ada.out("logs", "sweep[4]") == "task 4\n"

    assert len(ada.json("retry", "sweep")["retried"]) == 2
    ada.tranche("wait", array)
    assert [ada.json("show", f"sweep[{it}]")["attempt"] for it in range(1, 5)] == [1, 2, 1, 2]


@pytest.mark.root
def test_a_job_that_waits_again_has_its_owners_present_groups(server, ada):
    first = ada.submit("test -e go", *LATER)
    second = ada.submit("id -G", "--after", first)
    ada.out("update", first, "--begin", "now")
    ada.tranche("wait", second)
    ada.shell("touch go")
    server.user(ADA).out("retry", first)
    ada.out("wait", second)
    assert ada.out("logs", second).split() == [str(ADA)]


def test_a_retry_can_drop_a_dependency_and_cannot_split_an_array(admin):
    array = admin.submit("false", "--array", "1-2", *LATER)
    waiter = admin.submit("true", "--after", array)
    admin.out("update", array, "--begin", "now")
    for job in (array, waiter):
        admin.tranche("wait", job)
    admin.out("project", "create", "other", "--limit", "1")
    assert admin.refusal("retry", array, "--project", "other", status=125) == "invalid-argument"
    assert admin.refusal("retry", waiter, status=125) == "invalid-state"
    admin.out("retry", waiter, "--after", "none")
    admin.out("wait", waiter)


def test_ps_filters_by_time_and_state(ada):
    ada.sh("true")
    running = ada.submit("sleep 999")
    listed = lambda *flags: [job["id"] for job in ada.json("ps", *flags)]  # noqa: E731
    assert listed("--since", "1h ago") == ["job-1", running]
    assert listed("--since", "now") == [running]
    assert listed("--state", "succeeded,failed") == ["job-1"]
    assert ada.refusal("ps", "--since", "lately") == "invalid-argument"


def test_retries_are_made_unasked_until_one_succeeds_or_none_is_left(ada):
    assert ada.sh("echo try >> tries; test $(wc -l < tries) = 2", "--retries", "5") == ""
    assert ada.json("show", "job-1")["attempt"] == 2
    job = ada.submit("exit 7", "--retries", "1", *LATER)
    waiter = ada.submit("true", "--after", job)
    ada.out("update", job, "--begin", "now")
    assert ada.tranche("wait", job).returncode == 7
    assert ada.json("show", job)["attempt"] == 2
    assert ada.state_of(waiter) == "cancelled"
    stopped = ada.submit("sleep 999", "--retries", "3")
    ada.out("cancel", stopped)
    assert ada.state_of(stopped) == "cancelled"


@pytest.mark.needs
@pytest.mark.everywhere
def test_a_job_is_held_requeued_and_released(ada):
    job = start(ada, "echo began; exec sleep 999", "--gpus", "0", "--grace", "1s")
    ada.out("requeue", job)
    eventually(lambda: ada.json("show", job)["attempt"] == 2)
    late = ada.submit("true", "--gpus", "0", "--begin", "+1h")
    ada.out("hold", late)
    ada.out("update", late, "--begin", "now")
    assert ada.json("why", late)["reason"] == "held"
    ada.out("release", late)
    ada.out("wait", late)
    assert story(ada, late) == ["submitted", "held", "released", "started", "ended"]


@pytest.mark.root
def test_an_administrators_hold_is_not_the_owners_to_release(admin, ada, bob):
    job = ada.submit("true", "--begin", "+1h")
    assert bob.refusal("hold", job) == "permission-denied"
    admin.out("hold", job)
    assert ada.refusal("release", job) == "permission-denied"


def test_a_job_begins_at_its_time_which_is_read_and_echoed_in_the_billing_zone(make_server):
    server = make_server(config='[billing]\ntime_zone = "Asia/Kolkata"').start()
    user = server.admin
    today = datetime.datetime.now(zoneinfo.ZoneInfo("Asia/Kolkata")).date()
    for typed, instant in {
        "2099-01-15 09:00": "2099-01-15T03:30:00",
        "2099-01-15 09:00 Europe/Paris": "2099-01-15T08:00:00",
        "2099-01-15T09:00Z": "2099-01-15T09:00:00",
        "Tomorrow 9am": f"{today + datetime.timedelta(days=1)}T03:30:00",
    }.items():
        assert user.json("show", user.submit("true", "--begin", typed))["begin_at"][:19] == instant
    assert "2099-01-15 09:00 Asia/Kolkata" in user.out("why", "job-1")
    for typed in ("2001-01-01 09:00", "03/04/2099", "soon"):
        assert user.refusal("run", "--begin", typed, "--", "true", status=125) == "invalid-argument"

    job = user.submit("true", "--begin", "+3s")
    server.restart()
    user.out("wait", job)
    shown = user.json("show", job)
    assert shown["started_at"] >= shown["begin_at"] > shown["submitted_at"]


@pytest.mark.root
def test_the_story_says_for_whom_a_job_was_paused(make_server):
    admin = lend(make_server(cards=ONE_CARD).start().admin)
    borrower = start(admin, WORK, *GUEST)
    admin.sh("true")
    eventually(lambda: "resumed" in story(admin, borrower))
    admin.out("cancel", borrower)
    admin.server.restart()
    events = {each["event"]: each["message"] for each in admin.json("why", borrower)["story"]}
    assert list(events) == ["submitted", "started", "preempted", "resumed", "ended"]
    assert 'project "default"' in events["preempted"]
    assert story(admin, "job-2") == ["submitted", "waited", "started", "ended"]


def test_the_story_says_that_a_closed_terminal_ended_a_job(ada, terminal):
    terminal.type("tranche run -- sh -c 'echo started $((6 * 7)); exec sleep 999'\n")
    terminal.expect("started 42")
    terminal.hang_up()
    eventually(lambda: ada.json("show", "job-1")["finished_at"])
    told = ada.out("why", "job-1")
    assert "terminal" in told
    assert "--detach" in told


@pytest.mark.parametrize("flags", ["--begin +1h", "--array 1-4"])
def test_so_it_does_of_a_queued_job_and_of_an_array(ada, terminal, flags):
    terminal.type(f"tranche run {flags} -- sleep 999\n")
    eventually(lambda: ada.json("ps"))
    terminal.hang_up()
    eventually(lambda: not ada.json("ps"))
    assert "terminal was closed" in ada.out("why", "job-1")
    assert "--detach" in ada.out("why", "job-1")


def test_a_retry_keeps_a_time_to_begin_that_is_still_ahead(ada):
    job = ada.submit("true", "--begin", "+1h")
    begin = ada.json("show", job)["begin_at"]
    ada.out("cancel", job)
    assert ada.json("retry", job)["begin_at"][:19] == begin[:19]
    ada.out("cancel", job)
    ada.out("retry", job, "--begin", "none")
    ada.out("wait", job)


def test_an_output_file_has_all_the_attempts_of_the_last_run(ada, server):
    job = ada.submit("echo $TRANCHE_ATTEMPT; false", "--retries", "1", "--output", "out")
    assert ada.tranche("wait", job).returncode == 1
    assert (server.work / "out").read_text() == "1\n2\n"
    assert story(ada, job)[2:5] == ["ended", "retried", "waited"]
    ada.out("retry", job)
    assert ada.tranche("wait", job).returncode == 1
    assert (server.work / "out").read_text() == "3\n4\n"
