"""A server that an ordinary user starts."""

import os

import pytest
from harness import ADA, BOB, User

OWNER = ADA if os.geteuid() == 0 else os.geteuid()


@pytest.fixture
def server(make_server):
    return make_server(uid=OWNER).start()


def test_it_runs_its_owners_jobs_in_shares(admin):
    script = (
        "id -u; grep CapEff /proc/self/status; nvidia-smi -L | wc -l; gpu-fill 9GiB 2>&1 || true"
    )
    assert admin.sh(script, "--gpu-memory", "4GiB").splitlines() == [
        str(OWNER),
        "CapEff:\t" + "0" * 16,
        "1",
        "gpu-fill: CUDA out of memory after 3328 MiB",
    ]


def test_it_says_what_it_cannot_enforce(admin, server):
    for text in (server.log.read_text(), admin.out("status"), admin.out("doctor")):
        assert "cannot enforce their CPU or host memory limits" in text


def test_it_ends_a_job_on_another_card(admin, server):
    admin.submit("sleep 99")
    done = admin.tranche("run", "--", server.state / "demo/bin/gpu-fill", "1GiB", "99s")
    assert "on card 0, which it was not given" in done.stderr


def test_it_ends_all_that_a_job_started(admin):
    job = admin.submit("trap '' TERM; setsid sleep 99 & echo $!; wait", "--grace", "0s")
    pid = admin.first_line(job)
    admin.out("cancel", job)
    assert admin.shell(f"grep -z . /proc/{pid}/cmdline").returncode != 0


@pytest.mark.root
def test_it_serves_nobody_else(server):
    assert User(server, BOB).refusal("ps") == "unavailable"
    assert User(server).refusal("run", "--", "true", status=125) == "permission-denied"
