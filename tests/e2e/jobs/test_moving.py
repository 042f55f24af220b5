"""A paused job whose card is taken goes on on another, or is told that it is stranded."""

import signal
import time

import pytest
from harness import TWO_CARDS, eventually
from pauses import GUEST, WORK, cgroup_of, goes_on, helpers, kill_all, lend, start, used_mib

pytestmark = pytest.mark.root

# It lists its cards' nodes and what the driver shows it, and then holds memory and works.
LOOKING = "echo /dev/nvidia[0-9]*; nvidia-smi -L"


def cards_of(user, job):
    return [device["index"] for device in user.json("show", job)["devices"]]


def strand(admin, *flags):
    """A borrower that is paused for an instance with no end, beside a card that is then free."""
    lend(admin, 2)
    other = start(admin, WORK, *GUEST)
    time.sleep(0.5)
    job = start(admin, WORK, *GUEST, *flags)
    admin.instance("create", "dev", "--size", "a100-40gb.x1")
    assert admin.state_of(job) == "suspended", "the one that has least to lose makes way"
    admin.out("cancel", other)
    return job


def test_it_goes_on_on_a_free_card_and_has_only_that(server, admin):
    assert "can resume on any nvidia-a100-40gb card" in admin.tranche("doctor").stdout
    job = strand(admin)
    assert goes_on(admin, job)
    shown = admin.json("show", job)
    assert (shown["attempt"], cards_of(admin, job)) == (1, [0])
    assert [used_mib(admin, card) for card in (0, 1)] == [2048 + 518, 0]
    nodes, listed = admin.out("exec", job, "--", "sh", "-c", LOOKING).splitlines()
    assert len(nodes.split()) == 1
    assert shown["devices"][0]["card"] in listed
    assert "on other cards" in admin.out("why", job)


def moved_by_hand(user, job):
    """Something else takes its card while it is paused."""
    [card] = cards_of(user, job)
    user.out("suspend", job)
    fillers = [user.submit("sleep 99") for _ in range(2)]
    for filler in fillers:
        eventually(lambda filler=filler: user.state_of(filler) == "running")
    user.out("cancel", "--now", *(it for it in fillers if cards_of(user, it) != [card]))
    return [it for it in fillers if cards_of(user, it) == [card]]


@pytest.mark.parametrize("kind", ["sandbox", "container"])
def test_a_share_keeps_its_cap_and_loses_its_old_card_at_each_move(server, ada, image, kind):
    flags = ("--gpu-memory", "4GiB", *(("--image", image) if kind == "container" else ()))
    job = start(ada, WORK, *flags)
    rules = cgroup_of(server, job)[0] / "devices.list"
    seen = []
    for _ in range(2):
        holders = moved_by_hand(ada, job)
        assert ada.json("resume", job)["state"] == "running"
        assert goes_on(ada, job)
        ada.out("cancel", "--now", *holders)
        nodes, listed = ada.out("exec", job, "--", "sh", "-c", LOOKING).splitlines()
        assert ada.json("show", job)["devices"][0]["card"] in listed
        seen.append((*cards_of(ada, job), nodes, rules.exists() and rules.read_text()))
        assert (
            "out of memory after 768 MiB"
            in ada.tranche("exec", job, "--", "gpu-fill", "2GiB").stderr
        )
    assert [card for card, *_ in seen] == [1, 0]
    assert seen[0][1] != seen[1][1]
    assert len(seen[0][1].split()) == 1
    if rules.exists():
        first, second = (set(each[2].splitlines()) for each in seen)
        assert len(first - second) == len(second - first) > 0


def test_a_job_of_two_cards_keeps_the_one_that_is_still_free(make_server):
    admin = make_server(cards=TWO_CARDS.replace("count = 2", "count = 3")).start().admin
    job = start(admin, WORK, "--gpus", "2")
    before = cards_of(admin, job)
    admin.out("suspend", job)
    admin.out("node", "drain", admin.json("node", "list")[0]["name"], "--card", str(before[0]))
    assert admin.json("resume", job)["state"] == "running"
    assert cards_of(admin, job) == [*({0, 1, 2} - set(before)), before[1]]
    assert goes_on(admin, job)


def test_a_crash_in_the_middle_of_a_move_loses_nothing(server, ada):
    job = start(ada)
    moved_by_hand(ada, job)
    server.set_fault(1, "restore-hangs")
    resuming = ada.start("resume", job)
    eventually(lambda: helpers(server, "step"))
    server.stop(signal.SIGKILL)
    kill_all(helpers(server, "step"))
    server.set_fault(1, "")
    server.start()
    resuming.communicate()
    assert goes_on(ada, job)
    assert (ada.json("show", job)["attempt"], cards_of(ada, job)) == (1, [1])


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"cards": 'driver = "575.57.08"' + TWO_CARDS}, "takes driver 580"),
        ({"config": "[gpus]\nmove_paused = false"}, "gpus.move_paused is false"),
    ],
    ids=["old driver", "turned off"],
)
def test_where_it_cannot_move_it_is_told_how_to_start_again(make_server, options, told):
    admin = make_server(**options).start().admin
    assert told in admin.tranche("doctor").stdout
    job = strand(admin)
    why = admin.json("why", job)
    assert why["reason"] == "stranded"
    assert "dev is in its place" in why["message"]
    assert f"tranche requeue {job}" in why["message"]
    assert "suspended (stranded)" in admin.out("ps")
    admin.out("requeue", job)
    eventually(lambda: admin.state_of(job) == "running")
    assert (admin.json("show", job)["attempt"], cards_of(admin, job)) == (2, [0])


@pytest.mark.parametrize(
    ("fault", "told"), [("move-fails", "CUDA error 801"), ("move-garbles", "was not the same")]
)
def test_a_driver_that_fails_the_probe_is_never_asked_to_move_a_job(server, admin, fault, told):
    server.stop()
    server.sql("DELETE FROM settings WHERE name LIKE 'moves_proved_on/%'")
    server.set_fault(0, fault)
    server.start()
    assert told in admin.tranche("doctor").stdout
    assert admin.json("why", strand(admin))["reason"] == "stranded"


def test_an_instance_spares_the_card_that_a_paused_job_must_go_back_to(make_server):
    admin = make_server(config="[gpus]\nmove_paused = false").start().admin
    for card in (0, 1):
        jobs = [start(admin) for _ in range(2)]
        [paused] = (job for job in jobs if cards_of(admin, job) == [card])
        admin.out("suspend", paused)
        admin.out("cancel", "--now", *(set(jobs) - {paused}))
        made = admin.instance("create", f"dev{card}", "--size", "a100-40gb.x1")
        assert [device["index"] for device in made["devices"]] == [1 - card]
        assert admin.json("resume", paused)["state"] == "running"
        admin.out("cancel", "--now", paused)
        admin.instance("delete", made["id"])
