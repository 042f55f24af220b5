"""The README's command and the researcher's tutorial. The other two tutorials are followed by
tests/install/test_first_server.py and tests/kubernetes/test_first_cluster.py."""

import os
import re

import pytest
from harness import ADA, ROOT
from transcripts import Reader, Step, matches

DEMO = (ROOT / "catalog/demo.toml").read_text()


def test_the_readmes_second_command(make_server):
    """test_packaging.py and tests/install run the first."""
    text = (ROOT / "README.md").read_text()
    [(line, size)] = re.findall(r"(?m)^    (tranche .*) # one card, of (\d+) MiB", text)
    assert f"{size}MiB" in make_server(cards=DEMO).start().admin.shell(line).stdout


def test_a_researchers_first_jobs(make_server):
    server = make_server(cards=DEMO).start()
    # The reader comes after the server's first test of its cards, which this waits for.
    server.admin.out("doctor")
    user = server.user(ADA if os.geteuid() == 0 else None)
    name = user.shell("id -un 2>/dev/null").stdout.strip()
    page = (ROOT / "docs/tutorials/first-jobs.md").read_text()
    Reader(**user.options).follow(page.replace(" ada ", f" {name} "))


@pytest.mark.parametrize(
    ("shown", "printed", "same"),
    [
        ("job-1  running  3s\n", "job-1 running 1m12s\n", True),
        ("job-1  running  3s\n", "job-1 queued 3s\n", False),
        ("a\n…\nd\n", "a\nb\nc\nd\n", True),
        ("a\n…\nd\n", "a\nb\nc\n", False),
        ("holds … now\n", "holds 136 MiB now\n", True),
        ("4096 MiB\n", "40960 MiB\n", False),
        ("", "a warning\n", False),
    ],
)
def test_output_is_compared_but_for_what_varies(shown, printed, same):
    assert matches(shown, printed) == same


@pytest.mark.parametrize("step", [Step("false", ""), Step("true # fails", ""), Step("echo a", "b")])
def test_a_step_that_goes_otherwise_fails(step):
    with Reader() as reader, pytest.raises(AssertionError, match="where the page shows"):
        reader.take(step)
