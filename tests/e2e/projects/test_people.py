"""Each member's budget, all that a person holds, and the bills."""

import csv
import datetime
from decimal import Decimal

import pytest
from harness import ADA, BOB, STAFF, eventually
from pauses import WORK, goes_on, start

pytestmark = pytest.mark.root

COURSE = ("--project", "course")


@pytest.fixture
def course(admin):
    """A credit a second, for a whole card."""
    admin.out("price", "set", "nvidia-a100-40gb", "3600")
    admin.out("department", "create", "teaching", "--quota", "2")
    admin.out("project", "create", "course", "--quota", "2", "--department", "teaching")
    admin.out("project", "set", "default", "--limit", "1")
    admin.out("credits", "grant", "course", "100000")
    for member in (ADA, BOB):
        admin.out("project", "add-member", "course", str(member))
    return admin


@pytest.mark.parametrize(
    ("flag", "little", "plenty", "code"),
    [
        ("--credits", "3", "5000", "insufficient-credits"),
        ("--gpu-hours", "0.001/month", "9/month", "quota-exceeded"),
    ],
)
def test_one_member_cannot_spend_the_others_part(
    server, course, ada, bob, flag, little, plenty, code
):
    course.out("project", "add-member", "course", str(ADA), flag, little)
    hers, his = start(ada, WORK, *COURSE), start(bob, WORK, *COURSE)
    eventually(lambda: ada.state_of(hers) == "suspended")
    server.restart()
    assert ada.refusal("run", *COURSE, "--", "true", status=125) == code
    assert f"add-member course {ADA} {flag}" in ada.message
    ada.sh("true", *COURSE, "--gpus", "0")
    goes_on(bob, his)
    assert ada.refusal("project", "add-member", "course", str(ADA), flag, plenty)
    course.out("project", "add-member", "course", str(ADA), flag, plenty)
    goes_on(ada, hers)


def test_a_groups_budget_is_for_each_of_its_users_and_leaving_forgives_nothing(server, course, ada):
    course.out("project", "remove-member", "course", str(ADA))
    course.out("project", "add-member", "course", f"@{STAFF}", "--credits", "2")
    job = start(ada, WORK, *COURSE)
    eventually(lambda: ada.state_of(job) == "suspended")
    server.user(61003, [STAFF]).sh("true", *COURSE)
    course.out("project", "remove-member", "course", f"@{STAFF}")
    course.out("project", "add-member", "course", str(ADA), "--credits", "2")
    assert ada.refusal("run", *COURSE, "--", "true", status=125) == "insufficient-credits"


def test_a_roster_gives_each_student_their_own_credits(server, admin, ada):
    (server.work / "class.csv").write_text(
        f"project,user,credits\ncourse,{ADA},10\ncourse,{BOB},10\n"
    )
    admin.out("project", "import", "class.csv")
    project = ada.json("project", "show", "course")
    assert (project["credits"], project["own_budget"]["credits_left"]) == ("20", "10")


def test_a_user_is_shown_and_removed_and_their_disks_stay_until_told(course, ada, bob, image):
    job = ada.submit("sleep 999", *COURSE)
    others = bob.submit("sleep 999", *COURSE, "--gpus", "0")
    gpu = ada.allocate(*COURSE, model="nvidia-a100-40gb")
    ada.instance("create", "dev", *COURSE, "--size", "cpu", "--image", image)
    shown = course.json("user", "show", str(ADA))
    assert shown == ada.json("user", "show")
    assert [it["id"] for it in shown["jobs"] + shown["gpus"]] == [job, gpu]
    assert [it["name"] for it in shown["instances"]] == ["dev"]
    assert "course" in [it["name"] for it in shown["projects"]]
    assert bob.refusal("user", "show", str(ADA)) == "permission-denied"
    assert bob.refusal("user", "remove", str(ADA)) == "permission-denied"

    course.out("user", "remove", str(ADA))
    left = lambda: course.json("user", "show", str(ADA))  # noqa: E731
    eventually(lambda: [it["state"] for it in left()["instances"]] == ["stopped"])
    eventually(lambda: left()["jobs"] + left()["gpus"] + left()["projects"] == [])
    assert bob.state_of(others) == "running"
    assert ada.refusal("run", "--", "true", status=125) == "permission-denied"
    assert ada.refusal("instance", "start", "dev")
    course.out("user", "remove", str(ADA), "--delete-disks")
    eventually(lambda: left()["instances"] == [])
    course.out("user", "set", str(ADA), "--readmit")
    ada.sh("true")


def test_a_removed_users_groups_give_them_nothing(course, ada, bob):
    course.out("project", "add-member", "course", f"@{STAFF}", "--role", "manager")
    job = bob.submit("sleep 999", *COURSE)
    course.out("user", "remove", str(ADA))
    for command in (("project", "add-member", "course", str(ADA)), ("show", job), ("cancel", job)):
        assert ada.refusal(*command) == "permission-denied"
    assert ada.json("ps") == ada.json("project", "list") == []
    course.out("user", "set", str(ADA), "--readmit")
    assert ada.state_of(job) == "running"


def test_only_readmitting_lets_a_removed_user_back(course, ada, folder):
    course.out("project", "add-member", "course", str(ADA))
    (folder / "old.toml").write_text(course.out("export"))
    (folder / "old.csv").write_text(f"user,project\n{ADA},course\n")
    course.out("user", "remove", str(ADA))
    for user, *command in (
        (course, "project", "add-member", "course", str(ADA)),
        (course, "apply", folder / "old.toml"),
        (course, "project", "import", folder / "old.csv"),
        (ada, "token", "create"),
    ):
        done = user.tranche(*command)
        assert done.returncode == 1
        assert "--readmit" in done.stderr
    assert ada.json("project", "list") == []


def test_an_administrator_cancels_a_projects_jobs_after_a_question(course, ada, bob):
    jobs = [user.submit("sleep 999", *COURSE) for user in (ada, bob, ada)]
    outside = course.submit("sleep 999", "--gpus", "0")
    for answer in ("", "n\n"):
        done = course.tranche("cancel", *COURSE, input=answer)
        assert done.returncode == 1
        assert "3 jobs of 2 users" in done.stderr
    assert len(course.json("ps")) == 4
    bob.out("cancel", *COURSE)
    assert [course.state_of(job) == "cancelled" for job in jobs] == [False, True, False]
    course.out("cancel", *COURSE, input="y\n")
    assert [job["id"] for job in course.json("ps")] == [outside]


def test_bills_by_department_month_and_job_come_to_the_ledger(course, ada):
    ada.sh("sleep 1", *COURSE)
    course.sh("sleep 2")
    costs = {job: Decimal(course.json("show", job)["cost"]) for job in ("job-1", "job-2")}

    def by(key):
        return {row[key]: Decimal(row["credits"]) for row in course.json("usage", "--by", key)}

    today = datetime.date.fromisoformat(course.json("credits", "ledger")[0]["day"])
    assert by("job") == costs
    assert by("department") == {"teaching": costs["job-1"], None: costs["job-2"]}
    assert by("month") == {f"{today:%Y-%m}": sum(costs.values())}
    assert [row["job"] for row in ada.json("usage", "--by", "job", *COURSE)] == ["job-1"]

    course.out("credits", "grant", "course", "1", "--note", '=SUM(A1), "so"')
    ledger = ("credits", "ledger", "--csv")
    rows = list(csv.DictReader(course.out(*ledger, "--from", f"{today:%d %b %Y}").splitlines()))
    assert rows[0]["note"] == '\'=SUM(A1), "so"'
    assert -sum(Decimal(it["amount"]) for it in rows if it["kind"] == "charge") == sum(
        costs.values()
    )
    yesterday = str(today - datetime.timedelta(days=1))
    assert len(course.out(*ledger, "--to", yesterday).splitlines()) == 1
