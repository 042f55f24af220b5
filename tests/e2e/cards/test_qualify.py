"""`tranche doctor --qualify`, on simulated cards. The parts that measure speed are left out."""

import json
import os
import shutil
import subprocess

import pytest
from harness import PYTHON

pytestmark = pytest.mark.root


def qualify(program, folder, *flags, python=PYTHON):
    command = [program, "doctor", "--qualify", "--python", python, *flags]
    variables = {"PATH": os.environ["PATH"], "TRANCHE_SERVER": "unix:/none"}
    return subprocess.run(command, capture_output=True, text=True, cwd=folder, env=variables)


def report_in(folder):
    return json.loads((folder / "tranche-qualification.json").read_text())


def test_parts_that_are_run_one_at_a_time_leave_one_report(program, folder, pytorch):
    for part in ("memory", "containers,neighbours"):
        done = qualify(program, folder, "--demo", "--part", part, python=pytorch / "bin/python")
        assert done.returncode == 0, done.stdout + done.stderr
    report = report_in(folder)
    assert (report["system"]["driver"], report["system"]["simulated"]) == ("580.178.04", True)
    checks = report["checks"]
    assert checks["two-processes"]["figures"] == {"peak_mib": 3852, "got_mib": 2816, "status": 1}
    assert checks["container-second-user"]["figures"]["got_mib"] == 3328
    assert {name for name in checks if checks[name]["status"] != "passed"} == {"torch", "train"}


def test_the_checks_of_pausing(program, folder):
    done = qualify(
        program, folder, "--demo", "--json", "--part", "pause-two-processes,pause-refused"
    )
    assert [each["status"] for each in json.loads(done.stdout)["checks"].values()] == ["passed"] * 2


def test_it_goes_on_after_a_failure(program, folder):
    prefix = shutil.copytree(program.parents[1], folder / "broken")
    (prefix / "lib/tranche/qualify/programs.py").write_text("print('got 9999')")
    done = qualify(prefix / "bin/tranche", folder, "--demo", "--part", "plain", "--part", "metrics")
    assert done.returncode == 1
    statuses = {name: each["status"] for name, each in report_in(folder)["checks"].items()}
    assert statuses == {"plain": "failed", "metrics": "passed"}


def test_it_overwrites_nothing_else_and_names_its_parts(program, folder):
    (folder / "notes").write_text("mine")
    assert "Name another file" in qualify(program, folder, "--demo", "--report", "notes").stderr
    assert (folder / "notes").read_text() == "mine"
    assert "memory, pausing" in qualify(program, folder, "--demo", "--part", "all").stderr
