"""What a server that is root must never let one user do to the machine or to another user."""

import os
import re
import stat
from pathlib import Path

import pytest
from harness import ADA, BOB, PYTHON, STAFF, User, eventually
from pauses import cgroup_of

pytestmark = pytest.mark.root


def test_a_job_is_its_caller_and_no_more(ada):
    assert ada.sh("id -u; id -G").split() == [str(ADA), str(ADA), str(STAFF)]
    status = dict(
        line.split(":\t") for line in ada.sh("grep -E 'Cap|NoNew' /proc/self/status").splitlines()
    )
    assert status.pop("NoNewPrivs") == "1"
    assert set(status.values()) == {"0" * 16}


@pytest.mark.needs("own_server")
def test_users_cannot_touch_each_others_jobs(ada, bob, admin, server):
    for owner, other in ((ada, bob), (bob, ada)):
        job = owner.submit("echo private; sleep 99")
        owner.first_line(job)
        assert other.refusal("cancel", job) == "permission-denied"
        assert other.refusal("logs", job) == "permission-denied"
        assert "private" not in other.shell(f"cat {server.state}/logs/{job}.1").stdout
        assert other.state_of(job) == "running"
        assert admin.out("logs", job) == "private\n"
        assert admin.json("cancel", job)["state"] == "cancelled"


def test_nobody_can_run_as_another(ada, server):
    pretender = User(server, BOB, USER=str(ADA), LOGNAME=str(ADA), SUDO_UID=str(ADA))
    assert pretender.sh("id -u") == f"{BOB}\n"
    assert pretender.refusal("token", "create", "--user", str(ADA)) == "permission-denied"
    assert pretender.refusal("token", "create", "--admin") == "permission-denied"


def test_nobody_else_can_attach_to_a_job(ada, bob):
    with ada.start("run", "--", "sh", "-c", "echo; sleep 99") as run:
        run.stdout.readline()
        path = ada.json("show", "1")["socket"]
        script = f"from socket import *; socket(AF_UNIX, SOCK_SEQPACKET).connect('{path}')"
        assert "PermissionError" in bob.call(PYTHON, "-c", script).stderr
        run.terminate()


def test_a_file_given_as_input_keeps_its_owner(ada, server):
    path = server.work / "roots"
    path.write_text("data")
    with path.open() as file:
        assert ada.out("run", "--", "cat", stdin=file) == "data"
    assert path.stat().st_uid == 0


def test_a_job_reads_only_what_its_user_can(ada, server):
    (server.work / "closed").mkdir(mode=0o700)
    assert "Permission denied" in ada.tranche("run", "--", "ls", "closed").stderr


def test_a_private_folder_is_entered_as_its_owner(ada, server):
    assert ada.shell("mkdir -m 700 mine && cd mine && tranche run -- touch made").returncode == 0
    assert (server.work / "mine/made").stat().st_uid == ADA


def test_only_its_own_cards_nodes_exist_or_can_be_opened(ada, server):
    job = ada.json("run", "--", "true")
    cards = ada.json("status")["cards"]
    own = next(card["minor"] for card in cards if card["uuid"] == job["devices"][0]["card"])
    assert own != job["devices"][0]["index"]
    assert ada.sh("cd /dev; echo nvidia[0-9]*") == f"nvidia{own}\n"
    errors = ada.tranche(
        "run", "--", "cat", *(f"{server.state}/demo/dev/nvidia{n}" for n in (own, 1 - own))
    )
    allowed, denied = errors.stderr.splitlines()
    assert "No such device" in allowed
    assert "Operation not permitted" in denied


def test_an_environment_is_kept_from_all_but_its_job(server, bob):
    secret = b"hunter2-7f3a"
    ada = User(server, ADA, API_KEY=secret.decode())
    job = ada.submit("echo ${#API_KEY}; sleep 99")
    assert ada.first_line(job) == str(len(secret))

    def holders():
        files = [path for path in server.folder.rglob("*") if path.is_file()]
        return [path for path in files if secret in path.read_bytes()]

    (context,) = holders()
    assert (context.stat().st_uid, stat.S_IMODE(context.stat().st_mode)) == (ADA, 0o600)
    assert secret.decode() not in ada.out("show", "--json", job)
    monitor = (server.state / f"run/attempts/{job}.1/bundle/conmon.pid").read_text()
    assert secret not in Path(f"/proc/{monitor}/environ").read_bytes()
    ada.out("cancel", job)
    assert not context.exists()
    eventually(lambda: not any((server.state / "run/attempts").iterdir()))
    assert holders() == []


def test_what_the_host_mounts_later_reaches_a_running_job(make_server, folder):
    # In a mount namespace of the server's own, so that the host's mounts are left alone.
    server = make_server()
    server.wrapper = ["unshare", "--mount", "sh", "-c", 'mount --make-rshared / && exec "$@"', "sh"]
    user = server.start().admin
    (server.work / "home").mkdir()
    job = user.submit("echo; until [ -e home/mounted ]; do sleep 0.05; done", "--time", "30s")
    user.first_line(job)
    mount = f"cd {server.work} && mount -t tmpfs none home && touch home/mounted"
    assert (
        user.call("nsenter", "-m", "-t", str(server.process.pid), "sh", "-c", mount).returncode == 0
    )
    assert user.tranche("wait", job).returncode == 0


def test_the_hosts_own_preloads_are_kept_beneath_the_guard(make_server, folder):
    # The server sees a copy of /etc, so that the host's is left alone.
    server = make_server()
    server.admin.call("cp", "-a", "/etc", folder)
    (folder / "etc/ld.so.preload").write_text("libm.so.6\n")
    script = f'mount --bind {folder}/etc /etc && exec "$@"'
    server.wrapper = ["unshare", "--mount", "sh", "-c", script, "sh"]
    preloads = server.start().admin.sh("cat /etc/ld.so.preload", "--gpu-memory", "1GiB").split()
    assert (preloads[0], preloads[-1]) == ("/run/tranche/libtranche-guard.so", "libm.so.6")


@pytest.mark.needs("own_server")
def test_a_share_has_the_hosts_etc_and_leaves_it_alone(ada):
    existed = os.path.exists("/etc/ld.so.preload")
    script = "cat /etc/passwd /etc/os-release; getent hosts localhost; date +%Z"
    assert ada.sh(script, "--gpu-memory", "1GiB") == ada.shell(script).stdout
    assert os.path.exists("/etc/ld.so.preload") == existed


@pytest.mark.needs
def test_a_job_cannot_change_its_cap_or_its_guard(ada):
    script = """for file in /run/tranche/gpu-memory /etc/ld.so.preload /run/tranche/*.so; do
                  (: >>$file || rm -f $file) 2>/dev/null && echo $file; done; true"""
    assert ada.sh(script, "--gpu-memory", "1GiB") == ""


@pytest.mark.needs("own_server")
def test_the_hosts_sockets_are_out_of_sight(ada):
    seen = set(ada.sh("ls /run").split()) - {"lock", "tranche", "user"}
    assert seen <= {"systemd", "resolvconf", "NetworkManager", "nscd", "nslcd", "samba"} | {
        name for name in seen if name.startswith("nvidia")
    }


def test_the_operator_can_narrow_what_jobs_see(make_server):
    user = make_server(config="[sandbox]\ntrees = []").start().admin
    assert user.sh("ls -A /var /home 2>/dev/null; true") == ""
    done = user.tranche("run", "--", "true", cwd="/var")
    assert done.returncode == 125
    assert "sandbox.trees" in done.stderr


@pytest.mark.needs("own_server")
def test_host_memory_is_limited(ada):
    done = ada.tranche("run", "--memory", "64MiB", "--", PYTHON, "-c", "b'x' * (256 << 20)")
    assert done.returncode == 137
    assert "ran out of its 64 MiB of host memory" in done.stderr


def test_cpus_that_were_asked_for_are_a_ceiling(ada, server):
    job = ada.submit("echo; sleep 99", "--cpus", "0.5")
    ada.first_line(job)
    group = cgroup_of(server, job)[0]
    # With cgroups v1, each controller has a tree of its own.
    own = re.search(
        r"(?m)^\d+:(?:cpu|cpu,cpuacct|):(.*)",
        ada.out("exec", job, "--", "cat", "/proc/self/cgroup"),
    )
    v1 = Path(f"/sys/fs/cgroup/cpu{own[1]}/cpu.cfs_quota_us")
    limit = v1 if v1.exists() else group / "cpu.max"
    assert limit.read_text().split()[0] == "50000"


@pytest.mark.needs("own_server")
def test_one_users_text_cannot_drive_anothers_terminal(ada, bob):
    job = ada.json("run", "--detach", "--", "\x1b]0;owned\x07")["id"]
    ada.tranche("wait", job)
    for command in (["ps", "--all"], ["show", job], ["why", job]):
        screen = bob.out(*command)
        assert "owned" in screen
        assert "\x1b" not in screen
