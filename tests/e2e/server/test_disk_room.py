"""A state folder that fills up, and users who would fill it."""

import os
import signal
import time

import pytest
from harness import ADA, BOB, User, eventually, is_alive, request

pytestmark = pytest.mark.root

GATE = "until [ -e go ]; do sleep 0.05; done"
GAP = "[tranche: output is missing here, since the server's disk was full]"


def fill(server):
    """With small writes last, since a large one can fail while there is still a little room."""
    script = "fallocate -l 99g ballast; sync -f .; dd if=/dev/zero bs=1k >>ballast; sync -f ."
    server.admin.shell(f"cd {server.state}; {script}")


def fill_for_the_server_too(server):
    def is_refused():
        fill(server)
        note = {"amount": "1", "note": "x" * 200}
        return request(server, "POST", "/v1/projects/default/credits/grant", note)[0] == 503

    eventually(lambda: is_refused() and (server.state / "reserve").stat().st_size == 0)
    eventually(is_refused)


def monitor_of(server, job):
    return int((server.state / f"run/attempts/{job}.1/bundle/conmon.pid").read_text())


@pytest.mark.parametrize("crashes", [False, True])
def test_a_job_that_ends_on_a_full_disk_pays_to_its_end_and_keeps_its_reason(small_disk, crashes):
    server = small_disk(64)
    admin = server.admin
    plain = admin.submit(f"echo; {GATE}; yes | head -c 1000000; exit 6")
    limited = admin.submit("echo; exec sleep 99", "--time", "6s")
    began = time.monotonic()
    monitors = [admin.first_line(job) or monitor_of(server, job) for job in (plain, limited)]
    fill_for_the_server_too(server)
    assert admin.refusal("project", "create", "vision") == "unavailable"
    (server.work / "go").touch()
    eventually(lambda: not any(map(is_alive, monitors)))
    ended = time.monotonic()
    time.sleep(3)
    if crashes:
        server.stop(signal.SIGKILL)
    (server.state / "ballast").unlink()
    if crashes:
        # As a server does when it starts, if the last one had not come to it.
        for job in (plain, limited):
            (server.state / f"run/attempts/{job}.1/bundle/another.lock").touch()
        server.start()

    assert [admin.tranche("wait", job).returncode for job in (plain, limited)] == [6, 143]
    assert admin.json("why", limited)["reason"] == "time-limit"
    charges = [entry for entry in admin.json("credits", "ledger") if entry["kind"] == "charge"]
    for job in (plain, limited):
        paid = sum(entry["seconds"] for entry in charges if entry["holder"] == f"{job}.1")
        assert 0 < paid < ended - began + 2
    assert GAP in admin.out("logs", plain)
    assert admin.refusal("project", "show", "vision") == "not-found"
    assert admin.sh("echo next", "--gpus", "2") == "next\n"


def test_a_log_goes_on_after_its_gap_and_doctor_leaves_shares_on(small_disk):
    server = small_disk(64)
    admin = server.admin
    admin.out("run", "--gpu-memory", "1GiB", "--", "true")
    job = admin.submit(
        f"echo; {GATE}; yes | head -c 1000000; rm go; {GATE}; echo after", "--gpus", "0"
    )
    admin.first_line(job)
    fill_for_the_server_too(server)
    (server.work / "go").touch()
    eventually(lambda: not (server.work / "go").exists())
    admin.tranche("doctor")
    (server.state / "ballast").unlink()
    (server.work / "go").touch()
    log = admin.out("logs", "-f", job)
    assert GAP in log
    assert f"{GAP}\n\n{GAP}" not in log
    assert log.endswith("after\n")
    assert admin.sh("echo shared", "--gpu-memory", "1GiB") == "shared\n"


def test_the_server_has_room_that_nobody_else_can_take(small_disk):
    server = small_disk(256)
    fill(server)
    for number in range(20):
        server.admin.out("project", "create", f"p{number}")
    assert User(server, BOB).sh("echo served", "--gpus", "0") == "served\n"


def test_a_project_that_passes_its_disk_quota_is_stopped_and_others_are_not(small_disk, image):
    server = small_disk(1024)
    admin, ada, bob = server.admin, User(server, ADA), User(server, BOB)
    admin.out("project", "create", "vision")
    admin.out("project", "add-member", "vision", str(ADA))
    assert 400 < ada.json("project", "show", "vision")["disk_quota_mib"] <= 512
    admin.out("project", "set", "vision", "--disk-quota", "100MiB")
    assert ada.refusal("instance", "create", "x", "--image", image, "--disk", "2TiB") == (
        "quota-exceeded"
    )
    for user in (ada, bob):
        user.instance("create", "dev", "--image", image, "--disk", "2GiB")
    gate = ada.submit("sleep 99", "--gpus", "0")
    queued = ada.submit("true", "--gpus", "0", "--image", image, "--after-any", gate)
    write = (
        "for i in $(seq 90); do dd if=/dev/zero of=/$i bs=1M count=10 conv=fsync; sleep 0.1; done"
    )
    assert ada.tranche("instance", "exec", "dev", "--", "sh", "-c", write).returncode != 0
    eventually(lambda: ada.instance("show", "dev")["state"] == "stopped")
    assert "its quota is 100 MiB" in ada.instance("show", "dev")["error"]["message"]
    assert ada.refusal("instance", "snapshot", "dev", "more") == "quota-exceeded"
    assert ada.refusal("run", "--gpus", "0", "--image", image, "true", status=125) == (
        "quota-exceeded"
    )
    assert bob.inside("dev", "echo fine >/file; cat /file") == "fine\n"

    admin.out("cancel", gate)
    assert "its quota is 100 MiB" in ada.out("why", queued)

    ada.instance("start", "dev")
    ada.inside("dev", "rm /[0-9]*; sync")
    ada.out("wait", queued)
    eventually(lambda: ada.json("project", "show", "vision")["disk_used_mib"] < 100)
    eventually(lambda: ada.tranche("run", "--gpus", "0", "--image", image, "true").returncode == 0)


def test_one_users_logs_push_out_only_their_own(make_server):
    server = make_server(config='sandbox.all_logs_size = "3MiB"').start()
    ada, bob = User(server, ADA), User(server, BOB)
    bob.sh("echo precious", "--gpus", "0")
    time.sleep(1)
    for _ in range(5):
        ada.sh("yes | head -c 1000000", "--gpus", "0")
    server.restart()
    eventually(lambda: len(os.listdir(server.state / "logs")) == 4)
    assert bob.out("logs", "job-1") == "precious\n"


def test_a_log_that_its_user_has_made_larger_is_cut(small_disk):
    server = small_disk(512)
    ada = User(server, ADA)
    job = ada.submit("echo; fallocate -l 440m /run/tranche/log; touch grown; sleep 99")
    eventually((server.work / "grown").exists)
    eventually(lambda: (server.state / f"logs/{job}.1").stat().st_size < 100 << 20)
