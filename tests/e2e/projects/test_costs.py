"""What a job or an instance has cost, which must agree with the ledger."""

from decimal import Decimal

import pytest
from harness import ADA, eventually


@pytest.fixture(autouse=True)
def priced(admin):
    """A credit a second, for a whole card."""
    admin.out("price", "set", "a100-40gb", "3600")


def charged(user, *holders):
    entries = user.json("credits", "ledger")
    return -sum(Decimal(it["amount"]) for it in entries if it["holder"].split(".")[0] in holders)


def test_a_jobs_cost_grows_and_ends_as_the_ledgers(admin):
    job = admin.submit("sleep 99")
    eventually(lambda: Decimal(admin.json("show", job)["cost"]) >= 2)
    admin.out("cancel", "--now", job)
    cost = admin.json("show", job)["cost"]
    assert Decimal(cost) == charged(admin, job)
    assert [each["cost"] for each in admin.json("ps", "--all")] == [cost]
    assert f"{cost} credits" in admin.out("show", job)


def test_an_array_costs_what_its_tasks_do(admin):
    array = admin.submit("true", "--array", "0-2")
    admin.out("wait", array)
    shown = admin.json("show", array)
    assert Decimal(shown["cost"]) == charged(admin, *shown["tasks"]) >= 3


def test_an_instance_pays_for_a_gpu_only_while_it_has_it(admin):
    def cost(name):
        return Decimal(admin.instance("show", name)["cost"])

    for name in ("first", "second"):
        admin.instance("create", name, "--stopped")
    gpu = admin.json("gpu", "allocate", "--model", "a100-40gb")["id"]
    admin.out("gpu", "attach", gpu, "first")
    eventually(lambda: cost("first") >= 1)
    admin.out("gpu", "detach", gpu)
    kept = cost("first")
    admin.out("gpu", "attach", gpu, "second")
    eventually(lambda: cost("second") >= 1)
    admin.out("gpu", "detach", gpu)
    admin.out("gpu", "release", gpu)
    assert cost("first") == kept
    assert kept + cost("second") <= charged(admin, gpu)
    assert "credit" in admin.out("instance", "show", "first")


def test_work_from_before_costs_were_kept_has_its_cost(server, admin):
    admin.out("run", "--", "true")
    admin.instance("create", "dev", "--size", "a100-40gb.x1")
    admin.out("price", "set", "a100-40gb", "0")
    admin.instance("stop", "dev")
    before = admin.json("show", "job-1")["cost"], admin.instance("show", "dev")["cost"]
    assert "0" not in before
    server.stop()
    for table in ("windows", "users", "notifications", "spending"):
        server.sql(f"DROP TABLE {table}")
    for table, column in (("jobs", "finished_at"), ("ledger", "memory"), ("usage", "memory")):
        server.sql(f"ALTER TABLE {table} DROP COLUMN {column}")
    server.sql("DROP TABLE costs; ALTER TABLE jobs DROP COLUMN state; PRAGMA user_version = 7")
    server.start()
    assert (admin.json("show", "job-1")["cost"], admin.instance("show", "dev")["cost"]) == before


def test_cpus_and_memory_are_paid_for_once_they_have_a_price(admin):
    small = ("--cpus", "2", "--memory", "4GiB")
    admin.sh("true", "--gpus", "0", *small)
    assert admin.json("credits", "ledger") == []
    admin.out("price", "set", "CPU", "360")
    admin.out("price", "set", "memory", "36")
    for flags, hourly in ((("--gpus", "0"), 864), (("--gpu-memory", "4GiB"), 864 + 360)):
        job = admin.json("wait", admin.submit("true", *flags, *small))
        [entry] = (it for it in admin.json("credits", "ledger") if it["holder"] == f"{job['id']}.1")
        assert Decimal(job["credits_per_hour"]) == hourly
        assert Decimal(job["cost"]) == Decimal(hourly * entry["seconds"]) / 3600
    assert {row["model"] for row in admin.json("usage")} == {"host", "nvidia-a100-40gb"}
    assert admin.refusal("price", "set", "cpu", "2", "--reserved", "1") == "invalid-argument"
    assert admin.refusal("price", "set", "disk", "1001") == "invalid-argument"


def test_work_with_no_gpu_then_stops_when_the_credits_run_out(admin):
    admin.out("price", "set", "cpu", "900")
    admin.out("credits", "grant", "default", "0.25")
    job = admin.submit("sleep 99", "--gpus", "0", "--cpus", "1", "--no-pause")
    eventually(lambda: admin.json("show", job)["reason"] == "unfunded")
    assert admin.refusal("run", "--gpus", "0", "--", "true", status=125) == "insufficient-credits"
    admin.out("price", "set", "cpu", "none")
    assert admin.sh("echo free", "--gpus", "0") == "free\n"


@pytest.mark.root
def test_an_instance_pays_for_its_cpus_while_it_runs_and_its_disk_until_it_is_deleted(admin, image):
    admin.out("price", "set", "cpu", "36")
    admin.out("price", "set", "disk", "900")
    made = admin.instance("create", "dev", "--image", image, "--disk", "2GiB")
    assert Decimal(made["present_credits_per_hour"]) == 1800 + 36 * made["vcpus"]
    assert made["credits_per_hour"] == made["present_credits_per_hour"]
    assert Decimal(admin.instance("stop", "dev")["present_credits_per_hour"]) == 1800
    gone = admin.instance("delete", "dev")
    assert Decimal(gone["present_credits_per_hour"]) == 0
    assert Decimal(gone["cost"]) == charged(admin, made["id"]) >= Decimal("0.5")


def test_a_members_credits_stop_work_with_no_gpu_though_the_gpu_hours_ran_out_first(admin, ada):
    admin.out("project", "create", "class", "--quota", "1", "--gpu-hours", "0.001/day")
    admin.out("project", "add-member", "class", str(ADA), "--credits", "0.25")
    admin.out("price", "set", "a100-40gb", "0")
    burner = ada.submit("sleep 99", "--project", "class", "--no-pause")
    eventually(lambda: ada.json("show", burner)["reason"] == "unfunded")
    admin.out("price", "set", "cpu", "900")
    job = ada.submit("sleep 99", "--project", "class", "--gpus", "0", "--cpus", "1", "--no-pause")
    eventually(lambda: ada.json("show", job)["reason"] == "unfunded")


@pytest.mark.root
def test_a_sizes_price_covers_its_cpus_only_while_it_has_its_gpu(admin):
    admin.out("price", "set", "cpu", "36")
    admin.out("price", "set", "a100-40gb.x1", "7")
    made = admin.instance("create", "dev", "--size", "a100-40gb.x1")
    assert Decimal(made["present_credits_per_hour"]) == 7
    admin.instance("stop", "dev")
    [gpu] = admin.json("gpu", "list")
    admin.out("gpu", "detach", gpu["id"])
    admin.out("gpu", "release", gpu["id"])
    started = admin.instance("start", "dev")
    assert Decimal(started["present_credits_per_hour"]) == 36 * made["vcpus"]


@pytest.mark.root
def test_a_disk_costs_nothing_once_the_credits_are_gone(admin, image):
    admin.out("price", "set", "disk", "900")
    admin.out("credits", "grant", "default", "1")
    admin.instance("create", "dev", "--image", image, "--disk", "2GiB")
    eventually(lambda: Decimal(admin.instance("show", "dev")["present_credits_per_hour"]) == 0)
    assert admin.instance("show", "dev")["state"] == "running"
    admin.out("credits", "grant", "default", "1000")
    assert Decimal(admin.instance("show", "dev")["present_credits_per_hour"]) == 1800
