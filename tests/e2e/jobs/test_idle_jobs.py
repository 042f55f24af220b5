"""Jobs and instances that hold GPUs for too long."""

import pytest
from harness import ADA, eventually
from pauses import WORK, start

pytestmark = pytest.mark.root


def test_an_idle_job_is_warned_and_paused_only_when_somebody_waits(admin, ada, bob):
    admin.out("project", "set", "default", "--idle-time", "2s")
    worker = start(bob, WORK)
    idler = start(ada, "exec gpu-fill 10GiB 1h")
    eventually(lambda: ada.json("show", idler)["is_idle"])
    shown = ada.json("show", idler)
    assert shown["state"] == "running"
    assert "is idle" in shown["notice"]

    status = admin.json("status")
    idle = {it["job"]: it["idle_seconds"] for card in status["cards"] for it in card["slices"]}
    assert idle[idler] >= 2 > (idle[worker] or 0)
    assert {it["user"]: it["idle_gpus"] for it in status["users"]}[str(ADA)] == 1
    assert "idle" in next(it for it in admin.out("top", "--once").splitlines() if idler in it)

    waiter = start(bob, WORK)
    assert (ada.state_of(idler), bob.state_of(worker)) == ("suspended", "running")
    assert f"{waiter} waited" in ada.out("why", idler)
    bob.out("cancel", waiter)
    eventually(lambda: ada.state_of(idler) == "running")

    ada.out("cancel", idler)
    row = next(it for it in admin.json("usage", "--by", "job") if it["job"] == idler)
    assert row["busy_gpu_hours"] < row["memory_gpu_hours"] < row["gpu_hours"]


def test_without_an_idle_time_no_job_makes_way(ada):
    idlers = [start(ada, "exec gpu-fill 1GiB 1h") for _ in range(2)]
    waiter = ada.submit("true")
    eventually(lambda: (ada.json("show", idlers[1])["idle_seconds"] or 0) >= 3)
    assert ada.state_of(waiter) == "queued"


def test_a_reboot_does_not_restart_an_instances_time_and_a_stop_frees_its_gpus(admin, ada):
    admin.out("project", "set", "default", "--max-instance-time", "1h")
    ada.instance("create", "dev", "--size", "a100-40gb.x1")

    def limit():
        return ada.json("show", ada.instance("show", "dev")["job"])["request"]["time_seconds"]

    ada.instance("reboot", "dev")
    assert limit() < 3600
    ada.instance("stop", "dev")
    assert ada.json("gpu", "list") == []
    ada.instance("start", "dev")
    assert limit() == 3600


def test_an_instance_gives_up_its_gpus_at_the_projects_limit_and_has_them_again(admin, ada):
    admin.out("project", "set", "default", "--max-instance-time", "3s")
    ada.instance("create", "plain", "--size", "cpu")
    ada.instance("create", "dev", "--size", "a100-40gb.x1")
    eventually(lambda: ada.instance("show", "dev")["state"] == "stopped")
    eventually(lambda: admin.json("status")["allocated_gpus"] == 0)
    assert "as long as project" in ada.out("instance", "show", "dev")
    assert ada.instance("show", "plain")["state"] == "running"
    admin.out("project", "set", "default", "--max-instance-time", "none")
    ada.instance("start", "dev")
    assert "A100" in ada.inside("dev", "nvidia-smi -L")
