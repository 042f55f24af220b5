"""An owner gets its quota, and CPUs and memory count against it too."""

import pytest
from harness import eventually
from pauses import goes_on, start


@pytest.fixture
def admin(server):
    """Each project has one of the two cards, which come with 8 CPUs and 32 GiB each."""
    for name in ("wide", "owner"):
        server.admin.out("project", "create", name, "--quota", "1", "--limit", "2")
    return server.admin


@pytest.mark.root
def test_a_job_that_straddles_its_quota_is_paused_for_an_owner(admin):
    wide = start(admin, "exec gpu-work 1GiB 1h", "--project", "wide", "--gpus", "2")
    assert admin.sh("echo mine", "--project", "owner") == "mine\n"
    assert goes_on(admin, wide)
    assert admin.json("show", wide)["attempt"] == 1


def test_guarantees_shrink_while_a_card_is_drained(admin):
    def guarantees():
        return [admin.json("project", "show", name)["guarantee"] for name in ("wide", "owner")]

    node = admin.json("node", "list")[0]["name"]
    admin.out("node", "drain", node, "--card", "0")
    assert guarantees() == [0.5, 0.5]
    admin.out("node", "resume", node, "--card", "0")
    assert guarantees() == [1, 1]


def test_a_small_share_with_most_of_the_memory_counts_by_that_and_is_taken_back(admin):
    greedy = ("--gpu-memory", "1GiB", "--memory", "60GiB", "--no-pause")
    job = admin.submit("sleep 99", "--project", "wide", *greedy)
    eventually(lambda: admin.state_of(job) == "running")
    project = admin.json("project", "show", "wide")
    assert (project["allocated"], project["borrowed"]) == (1.875, 0.875)
    assert admin.json("status")["allocated_gpus"] == 0.025
    assert "1.875 GPUs, by its CPUs or memory" in admin.out("show", job)
    assert admin.sh("echo mine", "--project", "owner") == "mine\n"

    admin.out("project", "set", "wide", "--limit", "1")
    flags = ("--project", "wide", *greedy)
    assert admin.refusal("run", *flags, "--", "true", status=125) == "quota-exceeded"
    assert "a card comes with 8 CPUs and 32 GiB" in admin.message
