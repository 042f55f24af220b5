"""A job behaves in a shell as the bare command would."""

import json
import os
import random
import signal
import subprocess

import pytest
from harness import PATIENCE, PYTHON, eventually, is_alive

pytestmark = pytest.mark.everywhere


@pytest.mark.needs
def test_pipes_are_binary_and_streams_stay_apart(ada):
    data = random.Random(1).randbytes(3_000_000)
    done = ada.tranche("run", "--", "sh", "-c", "cat; echo oops >&2", input=data, text=False)
    assert (done.returncode, done.stdout == data, done.stderr) == (0, True, b"oops\n")


@pytest.mark.needs
def test_merged_streams_keep_their_order(ada):
    done = ada.shell("tranche run -- sh -c 'for i in 1 2 3; do echo $i; echo e$i >&2; done' 2>&1")
    assert done.stdout.split() == ["1", "e1", "2", "e2", "3", "e3"]


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["sh", "-c", "exit 42"], 42),
        (["sh", "-c", "exit 125"], 125),
        (["sh", "-c", "kill -SEGV $$"], 139),
        (["no-such-program"], 127),
        (["/dev/null"], 126),
    ],
)
@pytest.mark.needs
def test_exit_status(ada, command, status):
    assert ada.tranche("run", "--", *command).returncode == status
    job = ada.json("show", ada.last_job())
    assert (job["state"], job["reason"], job["exit_code"]) == ("failed", "exited", status)
    assert ada.tranche("wait", job["id"]).returncode == status
    assert ada.out("logs", job["id"]) == ""


@pytest.mark.needs
def test_arguments_arrive_byte_for_byte(ada):
    words = [b"", b"[a,b]", b"--json", b"--", b"$(id) 'x'", b"\xff\n", b"ps"]
    for dashes in (["--"], []):
        done = ada.tranche("run", *dashes, "printf", "%s|", *words, input=b"", text=False)
        assert done.stdout == b"|".join(words) + b"|"


@pytest.mark.needs
def test_environment_directory_umask_and_limits_are_the_callers(ada, server):
    done = ada.shell("""
        mkdir -p 'my env/bin' && cd 'my env'
        echo 'echo "$PWD|$ODD|$(umask)|$(ulimit -n)|$(nice)"' > bin/tool && chmod +x bin/tool
        umask 027; ulimit -n 333
        ODD=$'a b\\nc' PATH=$PWD/bin:$PATH nice -n 5 tranche run -- tool""")
    niceness = os.getpriority(os.PRIO_PROCESS, 0) + 5
    assert done.stdout == f"{server.work}/my env|a b\nc|0027|333|{niceness}\n"


@pytest.mark.needs
def test_a_job_starts_in_the_directory_that_is_named(ada, server):
    ada.sh("mkdir 'my work' && touch file")
    named = ("run", "--directory", "my work", "--")
    assert ada.out(*named, "pwd", "-P") == f"{server.work}/my work\n"
    done = ada.shell("tranche run --directory 'my work' -- printenv PWD")
    assert done.stdout == f"{server.work}/my work\n"
    for wrong in ("absent", "file"):
        assert (
            ada.refusal("run", "--directory", wrong, "--", "true", status=125) == "invalid-argument"
        )
        assert f'cannot start in "{wrong}"' in ada.message


def test_further_descriptors_are_passed_on_and_no_others(ada):
    assert ada.shell("tranche run -- cat <(echo inner)").stdout == "inner\n"
    assert ada.sh("ls /proc/$$/fd").split() == ["0", "1", "2"]


@pytest.mark.needs
def test_input_that_the_command_leaves_is_left(ada):
    done = ada.shell("printf 'a\\nb\\n' | while read x; do tranche run -- echo $x; done")
    assert done.stdout == "a\nb\n"
    for feed in ("seq 3 | both", "seq 3 >lines; both <lines"):
        both = "both() { tranche run -- sh -c 'read x; echo got $x'; cat; }"
        assert ada.shell(f"{both}; {feed}").stdout == "got 1\n2\n3\n"


@pytest.mark.needs
def test_a_closed_pipe_ends_the_writer(ada):
    assert ada.shell("tranche run -- yes | head -1; echo ${PIPESTATUS[0]}").stdout == "y\n141\n"


@pytest.mark.needs
def test_output_that_cannot_be_written_is_a_failure(ada):
    done = ada.shell("tranche run -- echo result > /dev/full")
    assert done.returncode == 125
    assert "No space left" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
@pytest.mark.needs
def test_signals_reach_the_command(ada, number):
    def heed_signals():
        signal.signal(number, signal.SIG_DFL)

    with ada.start("run", "--", "sh", "-c", "echo; exec sleep 99", preexec_fn=heed_signals) as run:
        run.stdout.readline()
        run.send_signal(number)
        assert run.wait(PATIENCE) == 128 + number


def test_losing_the_caller_is_a_hangup(ada):
    def undo_nohup():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    script = "trap 'exit 7' HUP; echo; sleep 99 & wait"
    with ada.start("run", "--", "sh", "-c", script, preexec_fn=undo_nohup) as run:
        run.stdout.readline()
        run.kill()
    assert ada.tranche("wait", "1").returncode == 7


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_queued_job_goes_with_its_caller(ada, server, number, status):
    ada.submit("sleep 99", "--gpus", "2")
    with ada.start("run", "--", "touch", "ran") as run:
        assert "number 1 in the queue" in run.stderr.readline()
        run.send_signal(number)
        assert run.wait(PATIENCE) == status
    assert ada.tranche("wait", "2").returncode == 125
    assert ada.state_of("2") == "cancelled"
    assert not (server.work / "ran").exists()


@pytest.mark.parametrize("ending", ["true", "kill -9 $PPID; sleep 99"])
def test_all_that_a_job_started_ends_with_it(ada, ending):
    script = f"setsid sh -c 'trap \"\" TERM HUP; sleep 99' & echo $! >pid; {ending}"
    ada.tranche("run", "--", "sh", "-c", script)
    assert not is_alive(ada.shell("cat pid").stdout.strip())
    assert ada.json("status")["running"] == 0


@pytest.mark.needs
def test_cancel_terminates_and_after_the_grace_kills(ada):
    polite = ada.submit("trap 'echo saved; exit 0' TERM; echo; sleep 99 & wait")
    deaf = ada.submit("trap '' TERM; echo; sleep 99", "--grace", "200ms")
    ada.first_line(polite), ada.first_line(deaf)
    jobs = ada.json("cancel", polite, deaf)
    assert [(job["state"], job["exit_code"]) for job in jobs] == [
        ("cancelled", 0),
        ("cancelled", 137),
    ]
    assert ada.out("logs", polite) == "\nsaved\n"


@pytest.mark.needs
def test_a_helper_may_finish_what_the_command_wrote(ada):
    script = "exec > >(sleep 0.1; cat); echo result"
    assert ada.out("run", "--", "bash", "-c", script) == "result\n"


@pytest.mark.needs
def test_the_grace_period_is_also_for_what_a_shell_started(ada):
    job = ada.submit(
        """sh -c 'trap "sleep 1.5; echo saved; exit" TERM; echo; sleep 99 & wait'; true"""
    )
    ada.first_line(job)
    assert ada.json("cancel", job)["exit_code"] == 143
    assert ada.out("logs", job) == "\nsaved\n"


@pytest.mark.needs
def test_a_closed_folder_on_path_does_not_hide_a_typo(ada):
    assert (
        ada.shell("mkdir -m 0 closed; PATH=$PWD/closed:$PATH tranche run -- pyhton").returncode
        == 127
    )


def test_cpu_affinity_is_the_callers(ada):
    assert (
        ada.shell(f"taskset -c {min(os.sched_getaffinity(0))} tranche run -- nproc").stdout == "1\n"
    )


@pytest.mark.needs
def test_cancel_now_skips_the_grace(ada):
    job = ada.submit("trap '' TERM; echo; sleep 999", "--grace", "1h")
    ada.first_line(job)
    assert ada.json("cancel", "--now", job)["exit_code"] == 137


@pytest.mark.needs("own_server")
def test_a_job_can_be_cancelled_while_it_starts(ada):
    done = ada.shell(
        "for i in 1 2 3 4 5; do tranche cancel $(tranche run -d --grace 1h sleep 999); done"
    )
    assert done.stdout.count("cancelled") == 5


@pytest.mark.needs
def test_time_limit(ada, target):
    # A pod takes some seconds to start.
    limit = "8s" if target == "kubernetes" else "1s"
    done = ada.tranche("run", "--time", limit, "--", "sleep", "99")
    assert done.returncode == 143
    assert f"time limit of {limit}" in done.stderr
    assert ada.json("why", ada.last_job())["reason"] == "time-limit"


@pytest.mark.needs
def test_json_keeps_standard_output_to_itself(ada):
    done = ada.tranche("run", "--json", "--", "sh", "-c", "echo hello; exit 3")
    assert (done.returncode, json.loads(done.stdout)["exit_code"], done.stderr) == (3, 3, "hello\n")
    assert ada.json("logs", ada.last_job())["log"] == "hello\n"


@pytest.mark.needs
def test_logs_follow_a_job_to_its_end(ada, server):
    job = ada.submit(
        "echo one; until [ -e go ]; do sleep 0.05; done; echo two >&2", "--name", "slow"
    )
    with ada.start("logs", "-f", "slow") as logs:
        assert logs.stdout.readline() == "one\n"
        (server.work / "go").touch()
        assert logs.communicate(timeout=PATIENCE) == ("two\n", "")
    assert ada.state_of(job) == "succeeded"


def test_a_log_is_capped_and_the_pipe_is_not(make_server):
    user = make_server(config='[sandbox]\nlog_size = "1MiB"').start().admin
    assert user.shell("tranche run -- head -c 300000000 /dev/zero | wc -c").stdout == "300000000\n"
    logs = user.tranche("logs", "1")
    assert len(logs.stdout) == 2**20
    assert "no longer has" in logs.stderr


def test_a_job_has_the_hosts_network_and_a_large_dev_shm(ada, server):
    script = f"""
import multiprocessing.shared_memory as shared, urllib.request
block = shared.SharedMemory(create=True, size=200 << 20)
block.buf[:] = bytes(200 << 20)
block.unlink()
print(urllib.request.urlopen("{server.url}/healthz").status)"""
    assert ada.out("run", "--", PYTHON, "-c", script) == "200\n"


@pytest.mark.needs("own_server")
def test_many_callers_at_once(ada):
    runs = [ada.start("run", "--", "echo", str(n), stderr=subprocess.DEVNULL) for n in range(24)]
    assert [run.communicate(timeout=PATIENCE)[0] for run in runs] == [f"{n}\n" for n in range(24)]
    assert eventually(lambda: ada.json("ps") == [])
