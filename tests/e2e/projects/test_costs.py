"""What a job or an instance has cost, which must agree with the ledger."""

from decimal import Decimal

import pytest
from harness import eventually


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
