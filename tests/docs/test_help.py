"""`--help`, the manual page, the completions and the generated reference."""

import re
import subprocess

import pytest
from harness import BUILD, PYTHON, ROOT
from manual import EXAMPLES, PROGRAM, described


def test_the_help_of_each_command_has_an_example_of_that_command():
    for command in described()["commands"]:
        words = command["name"].split()[1:]
        help_text = subprocess.check_output([PROGRAM, *words, "--help"], text=True)
        examples = help_text.partition("\nExamples:\n")[2].partition("\n\n")[0]
        assert re.search(rf"(?m)^    .*\b{command['name']}\b", examples), command["name"]


def test_no_example_is_of_a_command_that_is_gone():
    sections = re.findall(r"(?m)^## (.*)", EXAMPLES.read_text())
    assert sorted(sections) == sorted(each["name"] for each in described()["commands"])


def test_the_reference_is_what_the_program_gives(tmp_path):
    subprocess.run([PYTHON, ROOT / "scripts/reference.py", tmp_path], check=True)
    made = {page.name: page.read_text() for page in tmp_path.iterdir()}
    assert len(made) == 3
    stale = [name for name in made if made[name] != (ROOT / "docs/reference" / name).read_text()]
    assert stale == [], "run scripts/reference.py"


@pytest.mark.parametrize(
    ("line", "edited", "complaint"),
    [
        ('#half_life = "7d"', '#half_life = "8d"', 'scheduler.half_life its default, "7d"'),
        ('#half_life = "7d"', "", "lacks scheduler.half_life"),
        (
            '#half_life = "7d"',
            '#half_time = "7d"',
            "scheduler.half_time, which the server does not",
        ),
    ],
)
def test_the_sample_configuration_cannot_drift_from_the_program(
    monkeypatch, line, edited, complaint
):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from reference import setting_paragraphs

    sample = (ROOT / "deploy/tranche.toml").read_text().replace(line, edited)
    with pytest.raises(SystemExit, match=complaint):
        list(setting_paragraphs(sample, described()["settings"]))


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ins", "instance"),
        ("--json instance res", "reset-disks resize restore resume"),
        ("run --name instance --gpu-m", "--gpu-memory --gpu-model"),
        ("run --name ''", ""),
        ("run -- python --he", ""),
    ],
)
def test_completion_in_bash(typed, offered):
    script = f"""source {ROOT}/deploy/completion/tranche.bash; COMP_WORDS=(tranche {typed})
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _tranche {BUILD}/bin/tranche
        echo ${{COMPREPLY[@]}}"""
    assert (
        sorted(subprocess.check_output(["bash", "-c", script], text=True).split())
        == offered.split()
    )


def test_the_manual_page_has_every_command_and_its_flags():
    page = (BUILD / "tranche.1").read_text().replace("\\&", "").replace("\\-", "-")
    section = page.partition(".SS tranche project add-member\n")[2].partition(".SS")[0]
    assert "\\fB--role\\fR \\fIROLE\\fR" in section
    assert "--json" not in section
    assert ".nf\n    sudo tranche project add-member vision ada\n.fi" in section
    assert ".fi\n.PP\nA member is kept" in section
    assert "\\fB-d, --detach\\fR" in page
