import os
import subprocess

import pytest
from harness import ROOT


def test_shares_hold_and_jobs_pause_on_a_real_card():
    # Never unasked: on a shared server the cards are somebody's.
    if not os.environ.get("TRANCHE_TEST_GPU"):
        pytest.skip("needs an idle NVIDIA GPU: run tests/gpu/run, or set TRANCHE_TEST_GPU=1")
    assert subprocess.run(ROOT / "tests/gpu/run").returncode == 0
