import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, ROOT

PROGRAM = BUILD / "tests/simulation"
SEEDS = ("1", "20", "1000")

# A file, what is right in it, what is planted in its place, and how the simulation must notice.
BUGS = {
    "a job that is told to end frees its cards at once": (
        "src/scheduler/pass.cpp",
        "  room_.take(tenant.use);",
        "  if (!job.stop) room_.take(tenant.use);",
        "was given what another has",
    ),
    "the machine is changed before the commit": (
        "src/control/round/controller.cpp",
        "  decide(now);\n",
        "  decide(now);\n  act(now);\n",
        "before that was committed|started twice",
    ),
    "a grant posts a tab and does not move it on": (
        "src/billing/bookkeeper.cpp",
        "books_.seconds_due(tab));\n    changes_.emplace_back(std::move(tab));",
        "books_.seconds_due(tab));",
        "has not paid its seconds|was charged for",
    ),
}


def simulate(*arguments, program=PROGRAM):
    return subprocess.run([program, *arguments], capture_output=True, text=True)


def batch_of(source):
    """The text of the file that compiles `source` with its neighbours, and the compiler's words."""
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    texts = ((Path(it["file"]).read_text(), it["command"]) for it in commands)
    [(text, command)] = (pair for pair in texts if f'#include "{source}"' in pair[0])
    words = shlex.split(command)
    return text, [word for word in words[: words.index("-o")] if word != "-Werror"]


@pytest.mark.parametrize("arguments", [SEEDS, ("1", "2", "60", "--every-crash")], ids=" ".join)
def test_every_promise_holds_under_faults(arguments):
    done = simulate(*arguments)
    assert done.returncode == 0, done.stderr
    assert all(int(count) > 0 for count in re.findall(r"\d+", done.stdout)), done.stdout


def test_a_seed_decides_everything():
    assert simulate("7", "7", "500").stdout == simulate("7", "7", "500").stdout != ""


@pytest.mark.full
def test_a_million_steps():
    done = simulate("1", "1000", "1000")
    assert done.returncode == 0, done.stderr


@pytest.mark.full
@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught(bug, tmp_path):
    name, right, wrong, complaint = BUGS[bug]
    source = (ROOT / name).read_text()
    assert source.count(right) == 1
    (tmp_path / "bug.cpp").write_text(source.replace(right, wrong))
    batch, flags = batch_of(ROOT / name)
    (tmp_path / "batch.cpp").write_text(batch.replace(str(ROOT / name), "bug.cpp"))
    subprocess.run([*flags, "-c", "batch.cpp"], cwd=tmp_path, check=True)
    # An object that comes before the libraries takes the place of theirs.
    steps = ["ninja", "-t", "commands", "-s", "tests/simulation"]
    link = subprocess.check_output(steps, cwd=BUILD, text=True)
    link = link.replace("-o tests/simulation", f"{tmp_path}/batch.o -o {tmp_path}/simulation")
    subprocess.run(link, shell=True, cwd=BUILD, check=True)
    assert re.search(complaint, simulate(*SEEDS, program=tmp_path / "simulation").stderr)
