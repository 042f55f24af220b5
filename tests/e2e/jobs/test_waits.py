"""Waits that can be planned for."""

import json
import re

import pytest
from harness import eventually, request


def test_each_waiting_job_has_an_expected_start_where_time_limits_give_one(admin):
    def submit(*flags):
        return admin.submit("sleep 99", "--gpus", "2", "--grace", "0s", *flags)

    submit("--time", "1h")
    second, third, behind_no_limit = submit("--time", "2h"), submit(), submit("--time", "1h")
    waits = {job["id"]: job["expected_wait_seconds"] for job in admin.json("ps")}
    assert [round(waits[job] / 3600) for job in (second, third)] == [1, 3]
    assert waits[behind_no_limit] is None
    why = admin.json("why", third)
    assert why["due_at"] == admin.json("show", third)["expected_start_at"]
    assert re.search(r"by their time limits, in (3h|2h59m\S*), at 2", why["message"])
    assert "STARTS IN" in admin.out("ps")
    assert "expected start" in admin.out("show", third)

    admin.out("update", second, "--time", "5h")
    assert round(admin.json("show", third)["expected_wait_seconds"] / 3600) == 6


@pytest.mark.root
def test_a_job_goes_ahead_by_what_its_like_took_and_is_paused_if_it_overruns(server, ada, bob):
    script = "echo begun; while test -e slow; do sleep 0.05; done"
    ada.out("wait", ada.submit(script))
    server.restart()
    (server.work / "slow").touch()
    blocker = ada.submit("sleep 99", "--time", "1h")
    head = ada.submit("echo mine; sleep 99", "--gpus", "2")
    assert ada.state_of(ada.submit("sleep 98")) == "queued"
    guess = ada.submit(script)
    assert f"ahead of {head}: jobs like it have ended in time" in ada.json("why", guess)["message"]

    ada.out("cancel", "--now", blocker)
    assert ada.first_line(head) == "mine"
    assert "it ran longer than those" in ada.json("why", guess)["message"]
    (server.work / "slow").unlink()
    ada.out("cancel", "--now", head)
    assert ada.json("wait", guess)["attempt"] == 1


def test_a_job_that_joins_a_long_queue_is_explained_and_one_that_can_start_does(make_server):
    server = make_server(config="requests_per_second = 100000").start()
    admin = server.admin
    admin.out("project", "create", "owner", "--quota", "1")
    admin.out("project", "set", "default", "--limit", "2")
    holder = admin.submit("sleep 99", "--gpus", "2", "--no-pause")
    admin.submit("sleep 99", "--array", "1-3000", "--gpu-memory", "1GiB")
    last = admin.submit("true", "--gpu-memory", "2GiB")
    why = admin.json("why", last)
    assert (why["reason"], why["position"]) == ("insufficient-capacity", 3001)
    body = {"command": ["true"], "gpus": 0, "directory": "/"}
    assert request(server, "POST", "/v1/jobs", json.dumps(body).encode())[1]["state"] != "queued"
    admin.out("cancel", "array-2")
    admin.submit("sleep 99", "--array", "1-3000", "--gpus", "2")
    admin.submit("sleep 99", "--project", "owner")
    shown = admin.json("show", holder)
    assert shown["reason"] == "stopping" or shown["earlier_attempts"]
    eventually(lambda: admin.json("project", "show", "owner")["allocated"] == 1)
    admin.out("cancel", "--all", "--now")
