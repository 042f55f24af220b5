"""What the README, the docs, the manual page and the completions say is so."""

import re
import subprocess

import pytest
from harness import BUILD, PYTHON, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.root
def test_the_readmes_commands(make_server):
    """Those of scripts/ are run by test_packaging.py, and in a clean root by tests/install."""
    server = make_server(cards=(ROOT / "catalog/demo.toml").read_text()).start()
    (server.work / "train.py").write_text("print('trained')")
    (server.work / "python").symlink_to(PYTHON)
    server.admin.env |= {"USER": "61001", "PATH": f"{server.admin.env['PATH']}:{server.work}"}
    lines = re.findall(r"(?m)^    ((?:sudo )?tranche .*)", PAGES[0].read_text())
    assert len(lines) > 10
    for line in lines:
        done = server.admin.shell(f'sudo() {{ "$@"; }}; {line}')
        if "out of memory" in line:
            assert "CUDA out of memory" in done.stderr
        else:
            assert done.returncode == 0, line + done.stderr
        assert all(size + "MiB" in done.stdout for size in re.findall(r"of (\d+) MiB", line))


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            assert not anchor or anchor in anchors_of(target), f"{page.name}: {name}#{anchor}"
    assert [page for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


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
    assert "\\fB-d, --detach\\fR" in page
