import pytest
from harness import ADA, BOB

CLEAN = f"""user,project,limit,credits
{ADA},vision,0.5,1200.5
{BOB},vision,0.25,100
{BOB},speech,,
"""


def imported(admin, text, *flags):
    (admin.server.work / "list.csv").write_text(text, newline="")
    return admin.json("project", "import", "list.csv", *flags)


def projects(admin):
    return {
        each["name"]: (
            each["quota"],
            each["credits"],
            [(m["limit"], m["name"]) for m in each["members"]],
        )
        for each in admin.json("project", "list")
        if each["name"] != "default"
    }


EXPECTED = {
    "speech": (1, None, [(None, str(BOB))]),
    "vision": (0.75, "1300.5", [(0.5, str(ADA)), (0.25, str(BOB))]),
}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace(",", "\t").replace("user", "User Name"),
        f"Class list;;;\n;;;\nCredits;PROJECT;Limit;Login;Email\n1 200,50;vision;0,5;{ADA};a@x\n"
        f"100;Vision;0,25; {BOB} ;\n;speech;;{BOB}\n;;;",
        CLEAN.replace("1200.5", '"1,200.50"').replace(str(ADA), f'"{ADA:,}"'),
    ],
    ids=["clean", "windows", "tabs", "continental", "thousands"],
)
@pytest.mark.needs("own_server")
def test_a_list_reads_the_same_however_it_was_saved(admin, text):
    imported(admin, text)
    assert projects(admin) == EXPECTED


@pytest.mark.needs("own_server")
def test_a_capitalised_name_is_the_account_that_exists(admin):
    imported(admin, "User,Project\nNobody,vision\n")
    assert projects(admin) == {"vision": (1, None, [(None, "nobody")])}
    for name in ("Zed", "zed"):
        imported(admin, f"user,project,credits\n{name},vision,5\n")
    assert projects(admin)["vision"][1] == "5"


@pytest.mark.needs("own_server")
def test_a_project_that_could_not_work_is_pointed_out(admin):
    warnings = imported(admin, f"user,project,limit,credits,quota\n{ADA},p,2,0,1\n")["warnings"]
    assert "has no credits" in str(warnings)
    assert "limit is over the 1" in str(warnings)


def test_a_dry_run_says_the_same_and_changes_nothing(admin):
    tried = imported(admin, CLEAN, "--dry-run")
    assert (projects(admin), admin.json("audit"), admin.json("credits", "ledger")) == ({}, [], [])
    assert imported(admin, CLEAN) == {**tried, "dry_run": False}


@pytest.mark.needs("own_server")
def test_importing_again_grants_only_what_is_new(admin):
    imported(admin, CLEAN)
    imported(admin, CLEAN)
    assert projects(admin) == EXPECTED
    done = imported(admin, CLEAN.replace("0.25,100", "0.5,150") + "61003,vision,0.1,7\n")
    vision = done["projects"][1]
    assert (vision["members_added"], vision["limits_changed"]) == (1, 1)
    assert (vision["credits_granted"], projects(admin)["vision"][1]) == ("57", "1357.5")


@pytest.mark.parametrize(
    "row",
    [
        f"{ADA},no good,1,1",
        f"{ADA},VISION,1,1",
        "@no-such-group,vision,1,1",
        ",vision,1,1",
        "61003,vision,many,1",
        "61003,vision,1,-5",
        "61003,vision,0.0001,1",
    ],
)
@pytest.mark.needs("own_server")
def test_one_bad_row_is_named_and_nothing_is_applied(admin, row):
    (admin.server.work / "list.csv").write_text(CLEAN + row)
    assert admin.refusal("project", "import", "list.csv") in ("invalid-argument", "not-found")
    assert admin.message.startswith("list.csv:5: ")
    assert (projects(admin), admin.json("credits", "ledger")) == ({}, [])


@pytest.mark.needs("own_server")
def test_the_largest_list_is_taken_and_a_larger_refused(admin):
    rows = [f"{62000 + each},class{each % 50},1,10\n" for each in range(5001)]
    header = "user,project,limit,credits\n"
    assert imported(admin, header + "".join(rows[1:]))["rows"] == 5000
    (admin.server.work / "list.csv").write_text(header + "".join(rows))
    assert admin.refusal("project", "import", "list.csv") == "too-large"


@pytest.mark.root
@pytest.mark.needs("own_server")
def test_only_an_administrator_imports(ada):
    (ada.server.work / "list.csv").write_text(CLEAN)
    assert ada.refusal("project", "import", "list.csv", "--dry-run") == "permission-denied"
