"""Partitions, cut through the stand-in driver."""

import os
import re
import signal

import pytest
from harness import ADA, User, eventually


def cards(mig, model="nvidia-a100-40gb", count=1):
    return (
        f'cpus = 16\nmemory = "64GiB"\n[[cards]]\nmodel = "{model}"\ncount = {count}\nmig = "{mig}"'
    )


def card_of(server):
    return server.admin.json("status")["cards"][0]


def layout(server):
    return [(each["profile"], each["start"]) for each in card_of(server)["mig"]["partitions"]]


def holding(user, *flags):
    """A job that has got its partition, and that partition."""
    job = user.submit("echo up; sleep 99", *flags)
    assert user.first_line(job) == "up"
    return job, user.json("show", job)["devices"][0]


@pytest.fixture
def server(make_server):
    return make_server(cards=cards("auto")).start()


def test_M5_seven_partitions_run_and_an_eighth_waits(make_server):
    admin = make_server(cards=cards("1g.5gb")).start().admin
    jobs = [admin.submit("nvidia-smi -L; sleep 99", "--mig", "1g.5gb") for _ in range(8)]
    seen = [
        eventually(lambda job=job: re.findall(r"MIG (\S+) .*(MIG-[\w-]+)", admin.out("logs", job)))
        for job in jobs[:7]
    ]
    assert [[profile for profile, _ in each] for each in seen] == [["1g.5gb"]] * 7
    assert len({each[0][1] for each in seen}) == 7
    assert "leave no place for it" in admin.json("why", jobs[7])["message"]
    assert admin.json("project", "show", "default")["allocated"] <= 1
    assert admin.refusal("run", "--mig", "3g.20gb", "--", "true", status=125) == "invalid-argument"


def test_M9_a_partition_is_cut_beside_running_ones_and_merged_when_unused(server, admin):
    small, first = holding(admin, "--mig", "1g.5gb")
    _, second = holding(admin, "--mig", "4g.20gb")
    assert [(each["kind"], each["start"]) for each in (first, second)] == [("mig", 6), ("mig", 0)]
    assert admin.json("show", small)["devices"] == [first]
    large = admin.submit("echo up; sleep 99", "--mig", "3g.20gb")
    assert admin.state_of(large) == "queued"
    admin.out("cancel", small)
    assert admin.first_line(large) == "up"
    assert layout(server) == [("4g.20gb", 0), ("3g.20gb", 4)]
    assert admin.json("project", "show", "default")["allocated"] == 1
    admin.out("cancel", "--all")
    eventually(lambda: layout(server) == [])


@pytest.mark.parametrize(
    ("flags", "profile"),
    [
        (["--gpu-memory", "4GiB"], "1g.5gb"),
        (["--gpu-memory", "8GiB"], "1g.10gb"),
        (["--gpu-memory", "16GiB"], "3g.20gb"),
        (["--mig", "2G.10GB"], "2g.10gb"),
        ([], "7g.40gb"),
    ],
)
def test_the_smallest_profile_that_serves_is_cut(admin, flags, profile):
    assert admin.json("run", *flags, "--", "true")["devices"][0]["profile"] == profile


def test_the_smallest_profile_of_any_card_is_chosen(make_server):
    both = cards("2g.10gb") + '\n[[cards]]\nmodel = "nvidia-a100-40gb"\nmig = "auto"'
    admin = make_server(cards=both).start().admin
    assert holding(admin, "--gpu-memory", "1GiB")[1]["profile"] == "1g.5gb"


def test_a_partition_holds_only_its_own_memory(admin):
    assert admin.tranche("run", "--mig", "1g.5gb", "--", "gpu-fill", "4GiB").returncode == 0
    assert admin.tranche("run", "--mig", "1g.5gb", "--", "gpu-fill", "6GiB").returncode != 0


def test_a_job_gets_only_its_own_capability_nodes(admin):
    script = "echo $(ls /dev/nvidia-caps); sleep 99"
    jobs = [admin.submit(script, "--mig", "2g.10gb") for _ in range(2)]
    one, other = (set(admin.first_line(job).split()) for job in jobs)
    assert (len(one), len(other), one & other) == (2, 2, set())


def test_M9_profiles_come_from_the_driver(make_server):
    server = make_server(cards=cards("auto", "nvidia-a30")).start()
    assert holding(server.admin, "--gpu-memory", "10GiB")[1]["profile"] == "2g.12gb"
    assert server.admin.refusal("run", "--mig", "1g.5gb", "--", "true", status=125)
    assert "1g.6gb" in server.admin.message


@pytest.mark.parametrize(
    ("model", "profile", "is_known"),
    [("nvidia-a100-40gb", "1g.5gb", False), ("nvidia-h100-80gb", "1g.10gb", True)],
)
def test_M7_utilisation_that_the_driver_lacks_is_unknown(make_server, model, profile, is_known):
    server = make_server(cards=cards("auto", model)).start()
    holding(server.admin, "--mig", profile)
    busy = lambda: card_of(server)["slices"][0]["utilization_percent"]  # noqa: E731
    if is_known:
        eventually(lambda: busy() is not None)
    else:
        assert busy() is None
        assert re.search(r"1g\.5gb .* unknown", server.admin.out("status"))


def test_a_restart_leaves_a_running_partition_alone(server, admin):
    job, device = holding(admin, "--mig", "3g.20gb")
    server.stop(signal.SIGKILL)
    server.start()
    holding(admin, "--mig", "1g.5gb")
    assert admin.state_of(job) == "running"
    assert device["uuid"] in [each["uuid"] for each in card_of(server)["mig"]["partitions"]]


def test_M4_a_fixed_layout_is_rebuilt_after_a_reboot(make_server):
    server = make_server(cards=cards("2g.10gb")).start()
    three = [("2g.10gb", start) for start in (0, 2, 4)]
    eventually(lambda: layout(server) == three)
    server.stop()
    (server.state / "demo/state/mig/0").unlink()
    server.start()
    eventually(lambda: layout(server) == three)


def test_a_partition_that_an_outsider_uses_is_marked(make_server):
    server = make_server(cards=cards("3g.20gb")).start()
    eventually(lambda: len(layout(server)) == 2)

    def marks():
        return sorted(each["outside"] for each in card_of(server)["mig"]["partitions"])

    assert marks() == [False, False]
    with server.admin.start("1GiB", "99s", executable=server.state / "demo/bin/gpu-fill") as other:
        try:
            eventually(lambda: marks() == [False, True])
        finally:
            other.kill()


def test_M4_the_mode_waits_for_a_process_in_its_way_and_names_it(make_server):
    server = make_server(cards=cards("off")).start()
    outsider = User(server, ADA if os.geteuid() == 0 else None).start(
        "1GiB", "99s", executable=server.state / "demo/bin/gpu-fill"
    )
    try:
        eventually(lambda: card_of(server)["outside_processes"])
        server.configure('[[cards]]\nindex = 0\nmig = "auto"')
        server.restart()
        eventually(lambda: f"pid {outsider.pid} (gpu-fill)" in (card_of(server)["fault"] or ""))
    finally:
        outsider.kill()
        outsider.communicate()
    eventually(lambda: card_of(server)["healthy"])
    holding(server.admin, "--mig", "1g.5gb")


def test_M4_a_card_that_needs_a_reset_says_so_and_takes_no_work(make_server):
    server = make_server(cards=cards("off")).start()
    server.set_fault(0, "reset")
    server.configure('[[cards]]\nmig = "auto"')
    server.restart()
    job = server.admin.submit("true")
    eventually(lambda: "reset of the card or a reboot" in server.admin.json("why", job)["message"])


def test_the_mode_changes_only_where_it_is_configured(make_server):
    server = make_server(cards=cards("1g.5gb")).start()
    server.admin.sh("true", "--mig", "1g.5gb")
    server.configure('[[cards]]\nmig = "as-is"')
    server.restart()
    eventually(lambda: "MIG mode is on" in card_of(server)["fault"])
    server.configure('[[cards]]\nmodel = "nvidia-a100-40gb"\nmig = "off"')
    server.restart()
    assert server.admin.json("run", "--", "true")["devices"][0]["kind"] == "whole"


def test_a_partition_that_cannot_be_cut_fails_its_job_and_spares_the_next(server, admin):
    server.set_fault(0, "uncuttable")
    assert admin.tranche("run", "--mig", "1g.5gb", "--", "true").returncode == 125
    assert "its partition could not be cut: 1g.5gb at 6" in admin.json("why", "1")["message"]
    assert "could not be cut" in admin.json("why", admin.submit("true"))["message"]


def test_a_borrowed_partition_is_taken_back(admin):
    admin.out("project", "create", "guest", "--limit", "1")
    borrower, _ = holding(admin, "--project", "guest", "--mig", "1g.5gb")
    assert admin.json("run", "--", "true")["devices"][0]["profile"] == "7g.40gb"
    eventually(lambda: admin.out("logs", borrower) == "up\nup\n")


@pytest.mark.parametrize(
    ("model", "mig", "words"),
    [("nvidia-t4", "auto", "has no MIG"), ("nvidia-a100-40gb", "9g.99gb", "1g.5gb")],
)
def test_M2_a_setting_that_the_card_cannot_have_is_refused(make_server, model, mig, words):
    server = make_server(cards=cards(mig, model))
    flags = [
        "--state-dir",
        server.state,
        "--listen",
        "none",
        "--demo",
        server.folder / "cards.toml",
    ]
    assert server.admin.refusal("serve", *flags) == "invalid-argument"
    assert words in server.admin.message


def test_M2_no_partition_is_asked_of_a_server_without_mig(make_server):
    admin = make_server().start().admin
    assert admin.refusal("run", "--mig", "1g.5gb", "--", "true", status=125) == "invalid-argument"
