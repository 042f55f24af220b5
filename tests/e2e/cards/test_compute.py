"""Shares and their parts of a card's time. pacing_test.cpp has the exact proportions."""

import signal

import pytest
from harness import ADA, eventually
from pauses import ONE_CARD, WORK, goes_on, helpers, is_frozen, kill_all, start

STRICT = ("--gpu-compute", "10", "--strict-compute")


@pytest.fixture
def server(make_server):
    return make_server(cards=ONE_CARD).start()


def kernels(user, job):
    return int(user.out("logs", job).split()[-2])


def isolation(user, job):
    return user.json("show", job)["devices"][0]["isolation"]


@pytest.mark.root
@pytest.mark.parametrize(
    "flags",
    [
        [("--gpu-memory", "4GiB", "--gpu-compute", percent) for percent in ("15", "85%")],
        [("--gpu-memory", size) for size in ("5GiB", "30GiB")],
    ],
)
def test_busy_shares_get_time_by_their_weights(ada, flags):
    # Nobody is held on a card that goes partly idle, so their queues outlast a stall of the CPU.
    light, heavy = (start(ada, f"{WORK} 100", *each) for each in flags)

    def is_uneven_for_a_while():
        before = [kernels(ada, job) for job in (light, heavy)]
        eventually(lambda: kernels(ada, heavy) > before[1] + 5000)
        # With no control they would be level.
        return 0 < kernels(ada, light) - before[0] < (kernels(ada, heavy) - before[1]) / 2

    # Holding takes seconds to set in.
    eventually(is_uneven_for_a_while)


@pytest.mark.root
def test_a_share_is_never_held_beside_an_idle_one(server, ada):
    start(ada, "gpu-fill 1GiB 1h", "--gpu-compute", "90")
    job = start(ada, WORK, "--gpu-compute", "10")
    eventually(lambda: is_frozen(server, job) or kernels(ada, job) > 2500)
    assert kernels(ada, job) > 2500


@pytest.mark.root
@pytest.mark.parametrize("trouble", ["stop", "crash", "hung driver", "crash of both"])
def test_a_strict_share_is_held_alone_and_nothing_leaves_it_frozen(server, ada, trouble):
    job = start(ada, "exec gpu-work 1GiB 1h 1000", *STRICT)
    eventually(lambda: is_frozen(server, job))
    if trouble == "hung driver":
        server.set_fault(0, "hang")
    else:
        if trouble == "crash of both":
            server.process.send_signal(signal.SIGSTOP)
            kill_all(helpers(server, "hold"))
        server.stop(signal.SIGTERM if trouble == "stop" else signal.SIGKILL)
    if trouble == "crash of both":
        server.configure("[gpus]\nshare_time = false")
        server.start()
    eventually(lambda: not is_frozen(server, job))


@pytest.mark.root
def test_a_share_that_is_being_held_can_be_paused_and_cancelled(server, ada):
    job = start(ada, WORK, *STRICT)
    for _ in range(3):
        eventually(lambda: is_frozen(server, job))
        ada.out("suspend", job)
        assert ada.sh("gpu-work 1GiB 1s")
        assert is_frozen(server, job)
        ada.out("resume", job)
    assert goes_on(ada, job)
    assert ada.json("cancel", job)["exit_code"] == 143


@pytest.mark.root
def test_show_says_what_isolation_each_slice_really_has(make_server):
    cards = ONE_CARD + 'count = 2\n[[cards]]\nmodel = "nvidia-a100-40gb"\nmig = "auto"'
    admin = make_server(cards=cards).start().admin
    asked = [(), ("--mig", "7g.40gb"), ("--gpu-memory", "10GiB"), STRICT]
    *_, share, strict = jobs = [admin.submit("sleep 99", *each) for each in asked]
    assert [(it["memory"], it["compute"]) for it in (isolation(admin, job) for job in jobs)] == [
        ("card", "card"),
        ("hardware", "hardware"),
        ("capped", "weighted"),
        ("capped", "capped"),
    ]
    assert "it is due 25% of the time" in admin.out("show", share)

    admin.server.set_fault(admin.json("show", share)["devices"][0]["index"], "untimed")
    eventually(lambda: isolation(admin, strict)["compute"] == "none")
    assert admin.refusal("run", *STRICT, "--", "true", status=125) == "unavailable"


@pytest.mark.root
def test_a_server_that_is_not_root_says_that_it_holds_no_time(make_server):
    admin = make_server(uid=ADA).start().admin
    job = admin.submit("sleep 99", "--gpu-compute", "50")
    assert "time is not held, since the server is not root" in admin.out("show", job)
    assert admin.refusal("run", *STRICT, "--", "true", status=125) == "unavailable"


def test_Q7_a_share_counts_as_its_time_and_has_that_part_of_the_memory_by_default(ada):
    first = ada.json("show", ada.submit("sleep 99", "--gpu-compute", "60", "--gpu-memory", "4GiB"))
    assert (first["devices"][0]["gpus"], first["request"]["gpu_compute"]) == (0.6, 60)
    [device] = ada.json("show", ada.submit("sleep 99", "--gpu-compute", "25"))["devices"]
    assert (device["kind"], device["gpus"]) == ("share", 0.25)
    assert 10000 < device["memory_mib"] <= 10240
    assert "at most 15% of the time" in ada.out("why", ada.submit("true", "--gpu-compute", "16"))


@pytest.mark.parametrize(
    "flags",
    [
        *(("--gpu-compute", text) for text in ("0", "101", "0.25", "half", "")),
        ("--gpu-compute", "50", "--gpus", "0"),
        ("--gpu-compute", "50", "--mig", "1g.5gb"),
        ("--strict-compute",),
    ],
)
def test_a_part_of_the_time_that_makes_no_sense_is_refused(ada, flags):
    assert ada.refusal("run", *flags, "--", "true", status=125) == "invalid-argument"
