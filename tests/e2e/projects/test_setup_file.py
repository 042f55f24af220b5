"""`tranche export` and `tranche apply`."""

import pytest
import tomllib

LAB = """\
[[departments]]
name = "teaching"
quota = 1

[[projects]]
name = "course"
department = "teaching"
quota = 1
max_time = "4h"
idle_time = "30m"

[[projects.members]]
name = "61001"
role = "manager"
credits = 10

[[projects.members]]
name = "@61050"
limit = 0.25
gpu_hours = "5/week"

[[prices]]
subject = "nvidia-a100-40gb"
credits_per_hour = 2.5

[[reservations]]
name = "lab"
project = "course"
gpus = 1
start = "2099-01-13 14:00"
duration = "2h"
repeat = "weekly"

[[drains]]
node = "demo"
start = "2099-01-10 08:00"
duration = "4h"
reason = "a \\"new\\" driver"
"""


def applying(user, text, *flags):
    (user.server.work / "lab.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return ("apply", "lab.toml", *flags)


def changes(user, text, *flags):
    return [
        (it["action"], it["subject"]) for it in user.json(*applying(user, text, *flags))["changes"]
    ]


def test_a_file_is_made_so_and_changes_nothing_the_second_time(admin):
    empty = admin.out("export")
    planned = changes(admin, LAB, "--dry-run")
    assert admin.out("export") == empty
    assert changes(admin, LAB) == planned
    assert [action for action, _ in planned] == ["add"] * 7
    assert admin.json("project", "show", "course")["max_time_seconds"] == 4 * 3600
    assert changes(admin, LAB) == []
    assert "quota: 1 -> 0.5" in admin.out(
        *applying(admin, LAB.replace("1\nmax_t", "0.5\nlimit = 1\nmax_t"))
    )


def test_what_is_exported_makes_another_server_the_same(admin):
    admin.out(*applying(admin, LAB))
    exported = admin.out("export")
    assert tomllib.loads(exported)["drains"] == tomllib.loads(LAB)["drains"]
    assert changes(admin, exported, "--prune") == []
    bare = '[[projects]]\nname = "default"'
    assert changes(admin, bare) == []
    assert admin.out("export") == exported
    assert {action for action, _ in changes(admin, bare, "--prune")} <= {"remove", "change"}
    assert [it["name"] for it in admin.json("project", "list")] == ["default"]
    assert admin.json("reservation", "list") == []
    admin.out(*applying(admin, exported))
    assert admin.out("export") == exported


@pytest.mark.parametrize(
    ("right", "wrong", "line"),
    [
        ('max_time = "4h"', 'max_time = "long"', 9),
        ('max_time = "4h"', 'max_tme = "4h"', 9),
        ('max_time = "4h"', 'max_time = "4h', 9),
        ("credits = 10", "credits = -10", 15),
        ('subject = "nvidia-a100-40gb"', 'subject = "abacus"', 23),
        ('start = "2099-01-13 14:00"', 'start = "tomorrow 9:00"', 30),
        ('start = "2099-01-13 14:00"', 'start = "13 Jan 9:00"', 30),
        ("gpus = 1", "gpus = 3", 26),
        ('node = "demo"', 'node = "elsewhere"', 34),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_nothing_changes(admin, right, wrong, line):
    before = admin.out("export")
    assert admin.refusal(*applying(admin, LAB.replace(right, wrong)))
    assert admin.message.startswith(f"lab.toml:{line}:"), admin.message
    assert admin.out("export") == before


def test_pruning_is_refused_whole_if_a_project_still_has_work(admin):
    admin.out(*applying(admin, LAB))
    before = admin.out("export")
    admin.submit("sleep 999", "--project", "course")
    assert admin.refusal(*applying(admin, '[[projects]]\nname = "default"', "--prune"))
    assert admin.refusal(*applying(admin, "", "--prune")) == "invalid-argument"
    assert admin.out("export") == before


def test_a_file_as_windows_saves_it_is_the_same_file(admin):
    admin.out(*applying(admin, LAB))
    saved = LAB.replace("\n", "\r\n").replace('"2099-01-13 14:00"', "2099-01-13 14:00:00")
    assert changes(admin, saved.encode("utf-8-sig")) == []
    admin.refusal(*applying(admin, saved.encode("utf-16")))
    assert "Save the file as UTF-8" in admin.message


@pytest.mark.root
def test_they_are_for_administrators(ada):
    assert ada.refusal("export") == ada.refusal(*applying(ada, LAB)) == "permission-denied"
