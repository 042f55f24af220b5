import pytest
from harness import ADA, BOB, STAFF


@pytest.mark.needs("own_server")
def test_Q1_allocated_stands_beside_quota_and_used(admin):
    admin.out("project", "create", "vision", "--quota", "1.5")
    admin.submit("sleep 99", "--project", "vision", "--gpu-memory", "10GiB")
    project = admin.json("project", "show", "vision")
    assert [
        project[key] for key in ("quota", "limit", "allocated", "borrowed", "used", "credits")
    ] == [1.5, 1.5, 0.25, 0, 0, None]
    assert admin.json("project", "show", "default")["quota"] == 0.5
    for screen in (admin.out("status"), admin.out("project", "list")):
        assert ["vision", "0.25", "1.5", "1.5", "0"] in [
            line.split() for line in screen.splitlines()
        ]
        assert "simulated" in screen


@pytest.mark.everywhere
@pytest.mark.needs
def test_Q2_a_job_waits_for_quota_and_starts_when_there_is_some(admin):
    admin.out("project", "create", "vision", "--quota", "1")
    inside = ("--project", "vision")
    admin.submit("sleep 99", *inside)
    assert admin.refusal("run", *inside, "--no-wait", "--", "true", status=125) == "quota-exceeded"
    assert (
        admin.refusal("run", *inside, "--gpus", "2", "--", "true", status=125) == "quota-exceeded"
    )
    waiting = admin.submit("true", *inside)
    why = admin.json("why", waiting)
    assert why["reason"] == "quota-exceeded"
    assert 'project "vision" holds 1 of its 1 GPU, and this needs 1 more' in why["message"]
    admin.out("project", "set", "vision", "--limit", "2")
    assert admin.tranche("wait", waiting).returncode == 0
    assert admin.json("project", "set", "vision", "--limit", "default")["limit"] == 1


@pytest.mark.needs
def test_a_quota_that_strands_queued_jobs_is_warned_of(admin):
    admin.submit("sleep 99")
    admin.submit("true", "--gpus", "2")
    assert "no room for 1 queued job" in admin.out("project", "create", "vision", "--quota", "1")


@pytest.mark.needs("own_server")
def test_Q7_a_limit_for_one_model(admin):
    project = admin.json("project", "set", "default", "--model-limit", "nvidia-tesla-a100=0.5")
    assert project["model_limits"] == {"nvidia-a100-40gb": 0.5}
    assert admin.refusal("run", "--", "true", status=125) == "quota-exceeded"
    assert admin.sh("echo half", "--gpu-memory", "20GiB") == "half\n"


def test_a_large_job_goes_before_later_small_ones(admin):
    first = admin.submit("sleep 99", "--gpu-memory", "1GiB")
    large = admin.submit("echo large >>order", "--gpus", "2")
    small = [admin.submit("echo small >>order", "--gpu-memory", "1GiB") for _ in range(3)]
    assert f"kept for {large}" in admin.json("why", small[0])["message"]
    admin.out("cancel", first)
    admin.out("wait", large, *small)
    assert admin.shell("cat order").stdout.split() == ["large", "small", "small", "small"]


@pytest.mark.root
@pytest.mark.parametrize("member", [str(ADA), f"@{STAFF}"])
def test_only_members_work_in_a_project_or_see_its_jobs(admin, ada, bob, member):
    admin.out("project", "create", "vision", "--quota", "1")
    admin.out("project", "add-member", "vision", member, "--limit", "1")
    assert [it.json("project", "show", "vision")["own_limit"] for it in (ada, admin)] == [1, None]
    job = ada.submit("sleep 99")
    assert ada.json("show", job)["project"] == "vision"
    assert (
        bob.refusal("run", "--project", "vision", "--", "true", status=125) == "permission-denied"
    )
    assert bob.refusal("show", job) == "permission-denied"
    assert bob.json("ps", "--all") == []
    assert [project["name"] for project in bob.json("project", "list")] == ["default"]
    admin.out("project", "remove-member", "vision", member)
    assert [each["id"] for each in ada.json("ps")] == [job]
    assert ada.json("run", "--", "true")["project"] == "default"


@pytest.mark.root
@pytest.mark.needs("own_server")
def test_only_administrators_change_projects(bob):
    for command in (
        ["create", "mine"],
        ["set", "default", "--limit", "9"],
        ["add-member", "default", str(BOB)],
        ["delete", "default"],
    ):
        assert bob.refusal("project", *command) == "permission-denied"


@pytest.mark.needs
def test_a_project_is_deleted_only_once_it_is_idle(admin):
    assert "may hold no GPU" in admin.out("project", "create", "vision")
    job = admin.submit("sleep 99", "--project", "vision", "--gpus", "0")
    assert admin.refusal("project", "delete", "vision") == "invalid-state"
    admin.out("cancel", job)
    admin.out("project", "delete", "vision")
    assert admin.refusal("project", "show", "vision") == "not-found"
    assert admin.state_of(job) == "cancelled"


@pytest.mark.needs
def test_a_name_that_two_unfinished_jobs_have_is_ambiguous(admin):
    first, second = (admin.submit("sleep 99", "--name", "a/b c?") for _ in range(2))
    assert admin.refusal("cancel", "a/b c?") == "ambiguous-name"
    admin.out("cancel", second)
    assert admin.json("show", "a/b c?")["id"] == first
