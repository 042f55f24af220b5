import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, ROOT

PROGRAM = BUILD / "tests/simulation"
SEEDS = {"local": ("local", "1", "20", "1000"), "kube": ("kube", "1", "10", "500")}
TOTALS = re.compile(
    r"(\d+) steps, (\d+) crashes, (\d+) failed commits, (\d+) attempts, (\d+) of them checked .*\n"
    r"(?:(\d+) open windows, (\d+) spent budgets\n)?"
    r"(?:(\d+) starts owed to a guarantee\n)?"
)

# A platform, a file, what is right in it, what is planted in its place, and what must be noticed.
BUGS = {
    "a job that is told to end frees its cards at once": (
        "local",
        "src/scheduler/pass.cpp",
        "  room_.take(tenant.use);",
        "  if (!job.status.stop) room_.take(tenant.use);",
        "was given what another has",
    ),
    "the machine is changed before the commit": (
        "local",
        "src/control/round/controller.cpp",
        "  State uncommitted;\n",
        "  State uncommitted;\n  act(Commit::done, now);\n",
        "before that was committed|started twice",
    ),
    "the cluster is changed before the commit": (
        "kube",
        "src/control/round/controller.cpp",
        "  State uncommitted;\n",
        "  State uncommitted;\n  act(Commit::done, now);\n",
        "before that was committed|started twice",
    ),
    "a new leader judges jobs before it has seen their pods": (
        "kube",
        "src/platform/kube/kube_inventory.cpp",
        "look_->fleet == nullptr",
        "false",
        "was finished while its pod ran",
    ),
    "a window's cards are not cleared": (
        "local",
        "src/scheduler/pass_windows.cpp",
        "if (input_.now < closure.clear_at) continue;",
        "if (input_.now < closure.end) continue;",
        "is on .*, which .* keeps",
    ),
    "a job that straddles its guarantee is never taken back": (
        "local",
        "src/scheduler/preemption/reclaim.cpp",
        "return is_over_its_guarantee(tenant);",
        "return false;",
        "is within its guarantee",
    ),
    "a member's budget counts no charge": (
        "local",
        "src/billing/funds.cpp",
        "if (funds.balance) *funds.balance -= spent->second.credits;",
        "",
        "has spent their credits",
    ),
    "a grant posts an open charge and does not move it on": (
        "local",
        "src/billing/bookkeeper.cpp",
        "books_.seconds_due(open_charge));\n    changes_.emplace_back(std::move(open_charge));",
        "books_.seconds_due(open_charge));",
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


def totals_of(*arguments):
    """None of them is 0, so the run did all that it is for."""
    done = simulate(*arguments)
    assert done.returncode == 0, done.stderr
    totals = TOTALS.fullmatch(done.stdout)
    assert totals, done.stdout
    assert "0" not in totals.groups(), done.stdout
    return totals.groups()


@pytest.mark.parametrize("platform", SEEDS)
def test_every_promise_holds_under_faults(platform):
    _, first, last, steps = SEEDS[platform]
    totals = totals_of(*SEEDS[platform])
    assert int(totals[0]) == (int(last) - int(first) + 1) * int(steps)
    assert all(totals) or platform == "kube"


@pytest.mark.parametrize("platform", SEEDS)
def test_and_wherever_the_server_dies(platform):
    totals_of(platform, "1", "2" if platform == "local" else "1", "60", "--every-crash")


@pytest.mark.parametrize("platform", SEEDS)
def test_a_seed_decides_everything(platform):
    assert totals_of(platform, "7", "7", "500") == totals_of(platform, "7", "7", "500")


@pytest.mark.full
@pytest.mark.parametrize(("platform", "seeds"), [("local", "1000"), ("kube", "200")])
def test_many_more_seeds(platform, seeds):
    totals_of(platform, "1", seeds, "1000")


@pytest.mark.full
@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught(bug, tmp_path):
    platform, name, right, wrong, complaint = BUGS[bug]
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
    assert re.search(complaint, simulate(*SEEDS[platform], program=tmp_path / "simulation").stderr)
