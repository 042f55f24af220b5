"""Other tests again, on a server that is built with ThreadSanitizer."""

import os
import subprocess
import sys

import pytest
from harness import ROOT

FILES = (
    "api console web_ports access recovery pausing compute mig health instances credits outscale"
)
# glibc frees a finished thread's variables from another thread, under a lock that is not seen.
SUPPRESSIONS = "race:_dl_deallocate_tls\n"


@pytest.mark.full
@pytest.mark.root
def test_the_server_has_no_data_race(folder):
    (folder / "suppressions").write_text(SUPPRESSIONS)
    watched = {
        "TRANCHE_TEST_SERVER": str(ROOT / "build/threads/bin/tranche"),
        "TSAN_OPTIONS": f"log_path={folder}/race exitcode=0 suppressions={folder}/suppressions",
    }
    files = [next(ROOT.glob(f"tests/e2e/*/test_{name}.py")) for name in FILES.split()]
    command = [sys.executable, "-m", "pytest", *files, "-k", "not chromium"]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | watched)
    assert [path.read_text() for path in folder.glob("race*")] == []
    assert done.returncode == 0
