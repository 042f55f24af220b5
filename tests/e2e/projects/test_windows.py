"""Reservations, and drains that are planned."""

import datetime
import signal
import zoneinfo

import pytest
from harness import eventually
from pauses import ONE_CARD, WORK, goes_on, start

COURSE = ("--project", "course")


def reserve(name, gpus, start_at, duration, *flags):
    terms = ("--gpus", str(gpus), "--start", start_at, "--duration", duration)
    return ("reservation", "create", name, *COURSE, *terms, *flags)


@pytest.fixture
def lab(make_server):
    admin = (
        make_server(cards=ONE_CARD, config='[billing]\ntime_zone = "Europe/Paris"').start().admin
    )
    admin.out("project", "create", "course", "--limit", "1")
    return admin


@pytest.mark.root
def test_a_class_gets_its_card_and_the_job_that_had_it_goes_on_afterwards(lab):
    job = start(lab)
    lab.out(*reserve("lab", 1, "+4s", "1h"))
    lab.server.stop(signal.SIGKILL)
    lab.server.start()
    eventually(lambda: lab.json("reservation", "show", "lab")["state"] == "active")
    eventually(lambda: lab.state_of(job) == "suspended")
    assert 'reservation "lab"' in lab.out("why", job)
    other = lab.submit("true")
    assert lab.json("why", other)["reason"] == "reservation"

    student = start(lab, WORK, *COURSE)
    assert [lab.state_of(it) for it in (job, other, student)] == ["suspended", "queued", "running"]
    lab.out("cancel", student)
    assert lab.state_of(other) == "queued"
    lab.out("reservation", "delete", "lab")
    goes_on(lab, job)
    assert lab.json("show", job)["attempt"] == 1


@pytest.mark.needs
@pytest.mark.everywhere
def test_before_a_window_only_what_will_be_gone_starts(admin):
    cards = admin.json("status")["cards_in_service"]
    admin.out("project", "create", "course", "--limit", str(cards))
    admin.out(*reserve("exam", cards, "+2h", "1h"))
    try:
        endless = admin.submit("true", "--no-pause")
        long = admin.submit("true", "--no-pause", "--time", "3h")
        for job in (endless, long):
            standing = admin.json("why", job)
            assert standing["reason"] == "reservation"
            assert "--time" in standing["message"]
        for flags in (("--no-pause", "--time", "1h"), ("--no-pause", *COURSE), ("--gpus", "0")):
            admin.out("wait", admin.submit("true", *flags))
        admin.out("update", long, "--time", "1h")
        admin.out("wait", long)
    finally:
        admin.out("reservation", "delete", "exam")
    admin.out("wait", endless)


@pytest.mark.root
def test_an_instance_is_kept_off_another_projects_reservation(lab):
    outsider = ("instance", "create", "outsider", "--size", "a100-40gb.x1")
    lab.out(*reserve("lab", 1, "+1d", "1h"))
    assert lab.refusal(*outsider) == "insufficient-capacity"
    lab.out("reservation", "delete", "lab")
    lab.out(*outsider)
    assert lab.refusal(*reserve("lab", 1, "+1d", "1h")) == "insufficient-capacity"


def test_a_job_that_no_week_has_room_for_is_not_told_to_sit_it_out(lab):
    lab.out(*reserve("lab", 1, "+1h", "1h", "--repeat", "weekly"))
    assert "each week" in lab.out("why", lab.submit("true", "--no-pause"))
    assert "that is over" in lab.out("why", lab.submit("true", "--no-pause", "--time", "2h"))


def test_a_job_is_told_when_a_planned_drain_ends(lab):
    node = lab.json("status")["name"]
    lab.out("node", "drain", node, "--start", "now", "--duration", "1h", "--reason", "new fan")
    job = lab.submit("true")
    assert lab.json("show", job)["reason"] == "maintenance"
    assert "new fan" in lab.out("why", job)
    assert "that is over" in lab.out("why", job)


def share_the_card_with_a_later_class(lab, start_at):
    lab.out("project", "set", "course", "--quota", "1")
    lab.out("project", "create", "seminar", "--limit", "1")
    lab.out(*reserve("lab", 1, "now", "12s"))
    terms = ("--gpus", "1", "--start", start_at, "--duration", "1h")
    lab.out("reservation", "create", "talk", "--project", "seminar", *terms)


def test_a_later_class_on_the_same_card_does_not_keep_this_one_off_it(lab):
    share_the_card_with_a_later_class(lab, "+15s")
    firm = lab.submit("true", "--no-preempt", "--no-pause", *COURSE)
    job = lab.submit("sleep 999", "--no-pause", *COURSE)
    eventually(lambda: lab.state_of(job) == "running")
    eventually(lambda: lab.state_of(job) == "queued")
    for each in (firm, job):
        assert 'reservation "talk"' in lab.out("why", each)


@pytest.mark.root
def test_a_classs_instance_has_its_card_until_the_next_class_needs_it(lab):
    share_the_card_with_a_later_class(lab, "+25s")
    size = ("--size", "a100-40gb.x1")
    assert lab.refusal("instance", "create", "spare", *size, *COURSE, "--stopped")
    made = lab.instance("create", "notebook", *size, *COURSE)
    assert "another project's reservation" in made["warnings"][-1]
    lab.server.stop(signal.SIGKILL)
    lab.server.start()
    assert "A100" in lab.inside("notebook", "nvidia-smi -L")

    eventually(lambda: lab.instance("show", "notebook")["state"] == "stopped")
    assert lab.json("reservation", "show", "talk")["state"] != "active"
    assert "reserved for another project" in lab.instance("show", "notebook")["error"]["message"]
    assert lab.json("gpu", "list") == []
    assert lab.refusal("instance", "start", "notebook") == "insufficient-capacity"
    lab.out("reservation", "delete", "talk")
    assert lab.instance("start", "notebook")["warnings"] == []


def test_a_window_that_cannot_be_honoured_is_refused(lab):
    assert lab.refusal(*reserve("big", 2, "+1h", "1h")) == "insufficient-capacity"
    assert lab.refusal(*reserve("brief", 1, "+1h", "2:00")) == "invalid-argument"
    assert lab.refusal(*reserve("past", 1, "2020-01-01 9:00", "1h")) == "invalid-argument"
    job = lab.submit("sleep 999", "--no-preempt", "--time", "2h")
    assert lab.refusal(*reserve("early", 1, "+1h", "1h")) == "insufficient-capacity"
    assert job in lab.message
    assert lab.refusal("node", "drain", "demo", "--start", "+1h", "--duration", "1h")
    lab.out(*reserve("weekly", 1, "+3h", "1h", "--repeat", "weekly"))
    assert lab.refusal("update", job, "--time", "4h")
    assert lab.refusal(*reserve("clash", 1, "+171h", "2h")) == "insufficient-capacity"
    assert 'reservation "weekly"' in lab.message
    assert lab.refusal("node", "drain", "demo", "--start", "+3h", "--duration", "2h")
    assert lab.refusal("project", "delete", "course") == "invalid-state"
    lab.out("project", "set", "course", "--limit", "0")
    assert lab.refusal(*reserve("unusable", 1, "+5h", "1h")) == "quota-exceeded"
    assert [each["name"] for each in lab.json("reservation", "list")] == ["weekly"]


def test_a_weekly_window_keeps_its_hour_across_a_change_of_clocks(lab):
    paris = zoneinfo.ZoneInfo("Europe/Paris")
    in_summer = bool(datetime.datetime.now(paris).dst())
    first = "2024-01-09 09:00" if in_summer else "2024-07-09 09:00"
    window = lab.json(*reserve("lab", 1, first, "2h", "--repeat", "weekly"))
    begins = datetime.datetime.fromisoformat(window["start"].replace("Z", "+00:00"))
    assert f"{begins.astimezone(paris):%A %H:%M}" == "Tuesday 09:00"
    assert "09:00" in window["when"]
    assert "Europe/Paris" in window["when"]


@pytest.mark.root
def test_a_planned_drain_pauses_what_runs_and_ends_by_itself(lab):
    job = start(lab)
    lab.out("node", "drain", "demo", "--start", "+3s", "--duration", "8s", "--reason", "new driver")
    eventually(lambda: lab.state_of(job) == "suspended")
    waiter = lab.submit("true", "--gpus", "0", "--no-pause")
    assert lab.json("why", waiter)["reason"] == "maintenance"
    assert "new driver" in lab.out("reservation", "list")
    lab.out("wait", waiter)
    goes_on(lab, job)
    assert lab.json("reservation", "list") == []


@pytest.mark.root
def test_windows_are_seen_by_all_and_made_by_administrators(admin, ada):
    admin.out("project", "create", "course", "--limit", "1")
    assert ada.refusal(*reserve("mine", 1, "+1h", "1h")) == "permission-denied"
    admin.out(*reserve("lab", 1, "+1h", "1h"))
    assert ada.refusal("reservation", "delete", "lab") == "permission-denied"
    assert [each["name"] for each in ada.json("reservation", "list")] == ["lab"]
